"""Training, evaluation and the listing of mentions, for both the coding task and the assertion task."""
