"""crossward."""
