"""The coder that needs no training."""
