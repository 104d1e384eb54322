"""Evaluation metrics for coding and assertion, with bootstrap confidence intervals."""
