"""Mean-pooled vectors of texts. They are kept in memory only, since a note can be partly rebuilt from its vector."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from crossward.errors import CrosswardError
from crossward.models.settings import DEFAULT_ENCODER, NO_ENCODER
from crossward.notes.cleaning import clean
from crossward.transfer.distance.mcd import Vectors, unit_length

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

_TOKENIZER_BATCH_SIZE = 256


def normalize(text: str) -> str:
    """Return a text as it is embedded: cleaned, and with each run of whitespace reduced to one space."""
    return " ".join(clean(text).text.split())


def load_encoder(name: str | None, device: str | None) -> "Encoder":
    """Load the encoder with this name or folder, or the default one."""
    if name == NO_ENCODER:
        raise CrosswardError("Distances are between an encoder's vectors. Name an encoder, or leave --encoder out.")
    from crossward.encoding.encoder import Encoder

    return Encoder.load(name or DEFAULT_ENCODER, device)


def embed_sets(encoder: "Encoder", sets: Sequence[Sequence[str]]) -> list[Vectors]:
    """Return unit vectors for each set of normalized texts. A text that is in several sets is embedded once."""
    rows = {text: row for row, text in enumerate(sorted({text for texts in sets for text in texts}))}
    vectors = unit_length(encoder.embed(list(rows)))
    return [vectors[np.array([rows[text] for text in texts], np.intp)] for texts in sets]


def token_lengths(encoder: "Encoder", texts: Sequence[str]) -> list[int]:
    """Return the number of tokens in each text."""
    starts = range(0, len(texts), _TOKENIZER_BATCH_SIZE)
    return [
        len(tokens) for start in starts for tokens in encoder.tokenize(texts[start : start + _TOKENIZER_BATCH_SIZE])
    ]
