"""The built-in coder, which needs no training, and the coding guidelines that it applies."""
