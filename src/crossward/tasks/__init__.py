"""Train, evaluate, compare and pick, for any kind of model."""
