"""The page on which coders check suggestions, and the database of their decisions."""
