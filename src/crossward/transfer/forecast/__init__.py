"""Forecasts of how well a model will score on unlabelled notes."""
