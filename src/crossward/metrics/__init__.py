"""Scores, from counts that add up across notes and sites."""
