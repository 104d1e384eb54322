"""The review page, where clinical coders check a model's suggestions, and the database of their decisions."""
