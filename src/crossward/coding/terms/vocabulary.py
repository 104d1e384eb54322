"""The words of a code system's terms, and which of them a word in a note may stand for."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from operator import add

import numpy as np

from crossward.coding.text.normalization import Word, unaccented

# Medical words come from Greek and Latin, so that hydronephrosis and hidronefrosis differ only by rule.
_SPELLINGS = {
    "ph": "f", "th": "t", "rh": "r", "ch": "c", "qu": "c", "k": "c", "y": "i", "ae": "e", "oe": "e", "z": "s",
    "mph": "nf", "mm": "nm", "tion": "cion", "pn": "n", "ps": "s", "ct": "t",
}  # fmt: skip
_SPELLING = re.compile("|".join(sorted(_SPELLINGS, key=len, reverse=True)))
_DOUBLED = re.compile(r"(.)\1")
_EDGES = re.compile(r"^e(?=s[cptf])|(?<=....)(?:ous|um|[aeiou]{1,2}s?|s)$")
_MIN_LENGTH = 5
_MIN_SIMILARITY = 82
_CACHE_SIZE, _BATCH_SIZE = 1 << 16, 512

SimilarStem = tuple[int, float]


def spelling_key(word: str) -> str:
    """Return a word's spelling without what varies between languages and inflections."""
    spelled = _SPELLING.sub(lambda match: _SPELLINGS[match.group()], unaccented(word))
    return _EDGES.sub("", _DOUBLED.sub(r"\1", spelled))


@lru_cache(_CACHE_SIZE)
def _spelling_of(stem: str, written: str) -> str:
    """Return a word's spelling key. A Russian word's comes from its stem, since Russian has too many endings."""
    return spelling_key(written if written < "а" else stem)


class TermVocabulary:
    """The stems of a code system's terms, with exact and fuzzy lookup.

    Args:
        stems: The stems. A stem's number is its index here.
        official: How many of the first stems come from the code system itself, and not from added synonyms.
        first_local: The number of the first stem that only the names in the notes' language have. A word with such a
            stem still stands for the others that are spelled like it, as "hidronefrosis" does for "hydronephrosis".
        forms: Each word as the terms write it, with its stem's number.
    """

    def __init__(self, stems: Sequence[str], official: int, first_local: int, forms: dict[str, int]) -> None:
        self.stems, self.official, self.first_local, self.forms = stems, official, first_local, forms
        self._common = frozenset(stems[:first_local])
        self.number = {stem: number for number, stem in enumerate(stems)}
        self._key_of = lru_cache(_CACHE_SIZE)(self._key)
        self._exact = {stem: ((number, 1.0),) for stem, number in self.number.items()}
        self._similar: dict[str, tuple[SimilarStem, ...]] = {}

    def __reduce__(self) -> tuple[type["TermVocabulary"], tuple[Sequence[str], int, int, dict[str, int]]]:
        return TermVocabulary, (self.stems, self.official, self.first_local, self.forms)

    def is_official(self, key: str) -> bool:
        """Whether the code system itself has this stem."""
        return self.number.get(key, self.official) < self.official

    def exact_lookup(self, words: Sequence[Word]) -> list[tuple[SimilarStem, ...]]:
        """Return, for each word, its stem's number with a similarity of 1, or nothing if no term has that stem."""
        return [self._exact.get(word.stem, ()) for word in words]

    def fuzzy_lookup(self, words: Sequence[Word]) -> list[tuple[SimilarStem, ...]]:
        """Return, for each word, its own stem or else the most similarly spelled stems, each with its similarity."""
        stems = self.exact_lookup(words)
        out_of_vocabulary = {
            position: spelling
            for position, word in enumerate(words)
            if word.stem not in self._common
            and word.written.isalpha()
            and len(spelling := _spelling_of(*word[:2])) >= _MIN_LENGTH - 1
        }
        similar = self._similar = self._similar if len(self._similar) < _CACHE_SIZE else {}
        new = [spelling for spelling in set(out_of_vocabulary.values()) if spelling not in similar]
        common, local = (_most_similar(new, known) for known in self._stems_by_spelling)
        similar.update(zip(new, map(add, common, local), strict=True))
        for position, spelling in out_of_vocabulary.items():
            exact = stems[position]
            stems[position] = exact + tuple(pair for pair in similar[spelling] if not exact or pair[0] != exact[0][0])
        return stems

    def keys(self, words: Sequence[Word]) -> list[str]:
        """Return the key under which each word is counted: a term's stem if it spells one, or else its spelling key."""
        return [word.stem if word.stem in self._common else self._key_of(word.stem, word.written) for word in words]

    def _key(self, stem: str, written: str) -> str:
        if not written.isalpha():
            return stem
        spelling = _spelling_of(stem, written)
        common = self._stems_by_spelling[0]
        return self.stems[common[spelling]] if len(spelling) >= _MIN_LENGTH and spelling in common else spelling

    @cached_property
    def _stems_by_spelling(self) -> tuple[dict[str, int], dict[str, int]]:
        """The number of each spelling's stem: of those before `first_local`, and of the rest."""
        tables: tuple[dict[str, int], dict[str, int]] = {}, {}
        for form, number in reversed(self.forms.items()):
            tables[number >= self.first_local][spelling_key(form if form < "а" else self.stems[number])] = number
        return tables


def _most_similar(spellings: Sequence[str], stem_by_spelling: dict[str, int]) -> Iterator[tuple[SimilarStem, ...]]:
    """Yield each spelling's most similar stems. A fast bulk comparison comes first, and leaves few to rank."""
    from rapidfuzz import fuzz, process

    known = list(stem_by_spelling) if spellings else []
    for start in range(0, len(spellings), _BATCH_SIZE):
        batch = spellings[start : start + _BATCH_SIZE]
        scores = process.cdist(batch, known, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY, dtype=np.uint8)
        for spelling, row in zip(batch, scores > 0, strict=True):
            near = [known[column] for column in row.nonzero()[0].tolist()]
            similar = process.extract(spelling, near, scorer=fuzz.ratio, limit=3) if near else []
            best = [(other, score) for other, score, _ in reversed(similar) if score > similar[0][1] - 5]
            yield tuple({stem_by_spelling[other]: 0.95 * score / 100 for other, score in best}.items())
