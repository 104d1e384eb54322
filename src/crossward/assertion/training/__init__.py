"""Training an assertion model."""
