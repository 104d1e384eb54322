"""`train`: from labelled data to a model folder."""
