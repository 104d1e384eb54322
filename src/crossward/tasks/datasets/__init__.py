"""Labelled notes and labelled mentions."""
