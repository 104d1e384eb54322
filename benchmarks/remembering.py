"""Dozens of a benchmark's models share one frozen encoder, and would each read the notes again."""

from functools import cache

import numpy as np
import torch

from crossward.coding.attention import predictor
from crossward.encoding import note_states, word_states
from crossward.encoding.encoder import Encoder


@cache
def read_each_note_once():
    """Only for runs in which no encoder is tuned."""
    states, vectors, embed = {}, {}, Encoder.embed

    def remembered_states(encoder, texts):
        keys = [(encoder.name, each.tokens.ids.tobytes()) for each in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in states}
        with torch.no_grad():
            states.update(zip(new, word_states.word_states(encoder, list(new.values())), strict=True))
        return [states[key] for key in keys]

    def remembered_vectors(encoder, texts, *task):
        new = [text for text in dict.fromkeys(texts) if (encoder.name, text) not in vectors]
        vectors.update(zip([(encoder.name, text) for text in new], embed(encoder, new, *task), strict=True))
        return np.array([vectors[encoder.name, text] for text in texts]).reshape(-1, encoder.width)

    Encoder.embed = remembered_vectors
    predictor.word_states = note_states.word_states = remembered_states
