"""Whether a model will work at another site: distances, maps, the generalization study and forecasts."""
