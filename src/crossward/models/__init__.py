"""What all trained models share: training settings, the folder format, checkpoints and the training data's profile."""
