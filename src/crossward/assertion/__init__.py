"""Assertion classification: finding disease mentions, and deciding whether the patient has each disease.

`cues` holds the rules, in the manner of NegEx and ConText. `mentions` finds diseases in notes and reads tables of them.
`model` and `training` hold the trained classifiers. `classifier.Classifier` is the entry point.
"""
