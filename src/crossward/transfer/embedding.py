"""Mean-pooled vectors of texts. They are kept in memory only, since a note can be partly rebuilt from its vector."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crossward.errors import CrosswardError
from crossward.models.settings import DEFAULT_ENCODER, NO_ENCODER
from crossward.notes.cleaning import clean
from crossward.transfer.distance.mcd import Vectors, unit

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

_TEXTS_AT_ONCE = 256


def tidy(text: str) -> str:
    """A text as it is embedded. Two that differ only in spacing or in the form of a character are the same."""
    return " ".join(clean(text).text.split())


def named_encoder(name: str | None, device: str | None) -> "Encoder":
    if name == NO_ENCODER:
        raise CrosswardError("Distances are between an encoder's vectors. Name an encoder, or leave --encoder out.")
    from crossward.encoding.encoder import Encoder

    return Encoder.load(name or DEFAULT_ENCODER, device)


def embed_sets(encoder: "Encoder", sets: Sequence[Sequence[str]]) -> list[Vectors]:
    """Unit vectors for each set of tidy texts. A text is embedded once, however many sets have it."""
    rows = {text: row for row, text in enumerate(sorted({text for texts in sets for text in texts}))}
    vectors = unit(encoder.embed(list(rows)))
    return [vectors[np.array([rows[text] for text in texts], np.intp)] for texts in sets]


def token_lengths(encoder: "Encoder", texts: Sequence[str]) -> list[int]:
    starts = range(0, len(texts), _TEXTS_AT_ONCE)
    return [len(tokens) for start in starts for tokens in encoder.tokenize(texts[start : start + _TEXTS_AT_ONCE])]
