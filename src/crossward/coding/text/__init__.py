"""Notes as normalized words and spans."""
