"""Clinical notes: reading, cleaning, sentences, splits, and writing tables."""
