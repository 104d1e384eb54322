"""`mentions`: every disease mentioned in a set of notes."""
