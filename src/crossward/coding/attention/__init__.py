"""Label attention over an encoder."""
