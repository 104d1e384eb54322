"""The review's database."""
