"""Dozens of a benchmark's models share one frozen encoder and one code system, and would each read the notes again."""

from functools import cache

import torch

from crossward.coding import attender
from crossward.coding.sightings import Sightings
from crossward.encoding import note_states, word_states


@cache
def read_each_note_once():
    """Only for runs in which no encoder is tuned."""
    states, sightings, sight = {}, {}, Sightings.of

    def remembered_states(encoder, texts):
        keys = [(encoder.name, each.tokens.ids.tobytes()) for each in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in states}
        with torch.no_grad():
            states.update(zip(new, word_states.word_states(encoder, list(new.values())), strict=True))
        return [states[key] for key in keys]

    def remembered_sightings(text, builtin):
        return sightings.get(text) or sightings.setdefault(text, sight(text, builtin))

    attender.word_states = note_states.word_states = remembered_states
    Sightings.of = staticmethod(remembered_sightings)
