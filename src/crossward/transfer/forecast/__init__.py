"""How well a model will do on notes that nobody has labelled."""
