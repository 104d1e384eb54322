"""Labelled data. `base.Dataset` is the interface, with a class for coded notes and one for labelled mentions."""
