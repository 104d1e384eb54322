"""Trained assertion models."""
