"""A federation of separate machines, connected over TLS."""
