"""A vector for each code, from its description, its inclusion terms and its synonyms."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.sparse import csr_array

from crossward.coding.text.normalization import Normalizer
from crossward.coding.text.ragged import Vocabulary, segment_ids
from crossward.encoding.encoder import Encoder
from crossward.errors import CrosswardError
from crossward.files import cache_folder, replacing
from crossward.icd.entries import Entry, undotted
from crossward.icd.system import CodeSystem

_MAX_TERMS = 4
_PHRASE_BREAK = re.compile(r"[,;()\[\]]|\. | (?:of|with|without|in|due to|by|from|at|on|and|or|to|for|as) ")


@dataclass(frozen=True, eq=False)
class LabelEmbeddings:
    """The codes' embeddings, centred and of unit length. A code without one uses its nearest ancestor's."""

    system: CodeSystem
    codes: list[str]
    vectors: NDArray[np.float16]

    @staticmethod
    def of(system: CodeSystem, normalizer: Normalizer, encoder: Encoder, by_phrase: bool = True) -> "LabelEmbeddings":
        """Return a code system's embeddings under an encoder. They are computed once, and then read from the cache."""
        names = {
            entry.code: [entry.description, *entry.terms[:_MAX_TERMS]]
            for entry in system.entries.values()
            if not _only_adds_laterality(entry, system)
        }
        for code, name in normalizer.data["index"] if system.is_icd10cm else ():
            names.get(code, []).append(name)
        for code, name in normalizer.data.get("local_names", ()):
            names.get(code, []).append(name)
        phrases = [_phrases(name, code) if by_phrase else [name] for code, group in names.items() for name in group]
        key = f"{encoder.fingerprint()}{'cased' * encoder.cased}{json.dumps([list(names), phrases])}"
        digest = hashlib.blake2b(key.encode(), digest_size=12).hexdigest()
        path = cache_folder() / f"definitions-{digest}.safetensors"
        with suppress(OSError, SafetensorError):
            return LabelEmbeddings(system, list(names), load_file(path)["vectors"])

        by_name = _embedded(phrases, encoder)
        vectors = _unit(np.add.reduceat(by_name, np.cumsum([0, *map(len, names.values())])[:-1]))
        centred = _unit(vectors - vectors.mean(0)).astype(np.float16)
        with suppress(CrosswardError), replacing(path, private=False) as draft:
            draft.write_bytes(save({"vectors": centred}))
        return LabelEmbeddings(system, list(names), centred)

    def __getitem__(self, codes: Sequence[str]) -> NDArray[np.float32]:
        """Return a vector for each code. It is zero for a code that has no ancestor in the code system."""
        rows = np.array([self._row(code) for code in codes], np.intp)
        return np.asarray(self.vectors[rows] * (rows >= 0)[:, None], np.float32)

    def _row(self, code: str) -> int:
        if code in self._rows:
            return self._rows[code]
        return next((self._rows[entry.code] for entry in self.system.lineage(code) if entry.code in self._rows), -1)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {code: row for row, code in enumerate(self.codes)}


def _phrases(name: str, code: str) -> list[str]:
    """Return the parts of a code's name that are embedded separately.

    The names of detailed codes, injuries and external causes are combinations of rather few phrases. Embedding each
    phrase once more than halves the time that ICD-10-CM takes.
    """
    if len(undotted(code)) < 5 and code[0] not in "STVWXY":
        return [name]
    return [phrase for part in _PHRASE_BREAK.split(name) if (phrase := part.strip())] or [name]


def _embedded(names: Sequence[Sequence[str]], encoder: Encoder) -> NDArray[np.float32]:
    """Return a unit vector for each name: the mean of its phrases' vectors, weighted by their words."""
    phrases = list(chain.from_iterable(names))
    distinct = Vocabulary(phrases)
    vectors = _unit(encoder.embed(distinct.names, "Embedding the code system"))
    words = np.array([phrase.count(" ") + 1 for phrase in phrases], np.float32)
    weights = csr_array((words, (segment_ids(names), distinct.of(phrases))), (len(names), len(distinct)))
    return _unit(weights @ vectors)


def _only_adds_laterality(entry: Entry, system: CodeSystem) -> bool:
    """Whether a code only adds left, right or bilateral. Skipping these saves a third of ICD-10-CM's embedding time."""
    words = entry.description.replace(",", " ").split()
    return system.is_icd10cm and len(entry.code) > 6 and not {"right", "left", "bilateral"}.isdisjoint(words)


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))
