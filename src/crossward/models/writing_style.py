"""How a set of texts is written, as sums of a fixed length, by which a forecast tells kinds of note apart.

Only punctuation, the presence of numbers, and words of up to three letters are read. They mark a language and a kind
of note, as they mark an author, and change little with the subject.
"""

import math
import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

WIDTH = 256
MIN_TEXTS = 10
_MAX_TEXTS, _MIN_PATIENTS, _MAX_LETTERS = 2000, 3, 3
_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese put no space between words, so each character is a token.
_TOKEN = re.compile(rf"[^\W\d_{_UNSPACED}]+|\d+|\S")


@dataclass(frozen=True, slots=True)
class WritingStyle:
    """The sums of texts' style vectors and of the logarithms of their lengths. It is all zeros if nothing is known.

    It holds no word: each of the `WIDTH` sums mixes the many tokens that are hashed to it.
    """

    count: int = 0
    total: tuple[float, ...] = (0.0,) * WIDTH
    log_length: float = 0.0

    @classmethod
    def of(cls, texts: Sequence[str], patients: Sequence[Hashable] | None = None) -> Self:
        """The style of cleaned texts, estimated from a sample of the distinct ones.

        A token is left out unless three patients have it or, where `patients` is None, three texts. Nothing is kept of
        fewer than `MIN_TEXTS` texts or three patients.
        """
        pairs = zip(texts, texts if patients is None else patients, strict=True)
        patient_of = {text: patient for text, patient in pairs if text.strip()}
        sample = random.Random(0).sample(list(patient_of), min(len(patient_of), _MAX_TEXTS))
        if len(sample) < MIN_TEXTS or len({patient_of[text] for text in sample}) < _MIN_PATIENTS:
            return cls()
        tokens = [short_tokens(text) for text in sample]
        patients_with = defaultdict(set)
        for text, counts in zip(sample, tokens, strict=True):
            for token in counts:
                patients_with[token].add(patient_of[text])
        common = {token for token, having in patients_with.items() if len(having) >= _MIN_PATIENTS}
        mean = np.mean([style_vector(counts, common) for counts in tokens], axis=0)
        count = len(patient_of)
        return cls(count, tuple((count * mean).tolist()), count * mean_log_length(sample))

    def __add__(self, other: Self) -> Self:
        total = tuple(np.add(self.total, other.total).tolist())
        return type(self)(self.count + other.count, total, self.log_length + other.log_length)

    def to_data(self) -> dict[str, Any]:
        """The sums as JSON data."""
        return {"count": self.count, "total": self.total, "log_length": self.log_length}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The sums that `to_data` stored."""
        return cls(data["count"], tuple(data["total"]), data["log_length"])


def short_tokens(text: str) -> Counter[str]:
    """Count a text's punctuation marks and short words, without case. Every number counts as `0`."""
    tokens = ("0" if token[0].isdigit() else token for token in _TOKEN.findall(text.casefold()))
    return Counter(token for token in tokens if len(token) <= _MAX_LETTERS)


def style_vector(tokens: Counter[str], allowed: Container[str] | None = None) -> NDArray[np.float64]:
    """Return the square roots of the tokens' shares, hashed with random signs. Its length is about 1."""
    vector, total = np.zeros(WIDTH), tokens.total()
    for token, count in tokens.items():
        if allowed is None or token in allowed:
            hashed = zlib.crc32(token.encode("utf-8", "replace"))
            vector[hashed % WIDTH] += math.sqrt(count / total) * (1 if hashed >> 16 & 1 else -1)
    return vector


def mean_log_length(texts: Iterable[str]) -> float:
    """Return the mean logarithm of the number of characters, other than spaces, in texts that have some."""
    return float(np.mean([math.log(sum(map(len, text.split()))) for text in texts]))
