"""A federation of real processes, over TLS."""
