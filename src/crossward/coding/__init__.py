"""Coders: term evidence, label attention, the scorer and the coding rules."""
