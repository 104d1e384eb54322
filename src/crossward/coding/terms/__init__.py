"""A code system's terms, and the matcher that finds them in notes."""
