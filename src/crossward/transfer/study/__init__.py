"""The generalization study: a model for each combination of groups, every model on every test set, and statistics."""
