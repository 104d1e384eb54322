"""Distances between two sets of texts."""
