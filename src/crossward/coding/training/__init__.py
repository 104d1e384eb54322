"""Training the default coder."""
