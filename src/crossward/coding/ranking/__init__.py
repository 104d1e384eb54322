"""Features and scores of candidate codes, and the trained coder."""
