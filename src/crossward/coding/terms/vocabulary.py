"""The words of a code system's terms, and which of them a word in a note may stand for."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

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
_SHORTEST = 5
_LEAST_LIKENESS = 82
_REMEMBERED, _AT_ONCE = 1 << 16, 512

SimilarStem = tuple[int, float]


def spelling_key(word: str) -> str:
    """A word's spelling without what varies between languages and inflections."""
    spelled = _SPELLING.sub(lambda match: _SPELLINGS[match.group()], unaccented(word))
    return _EDGES.sub("", _DOUBLED.sub(r"\1", spelled))


@lru_cache(_REMEMBERED)
def _bones(stem: str, written: str) -> str:
    """Russian endings are too many for `skeleton`, and are off the stem already."""
    return spelling_key(written if written < "а" else stem)


class TermVocabulary:
    """`stems` are numbered by their place, and `forms` maps each word as terms write it to its stem's number."""

    def __init__(self, stems: Sequence[str], official: int, forms: dict[str, int]) -> None:
        self.stems, self.official, self.forms = stems, official, forms
        self.number = {stem: number for number, stem in enumerate(stems)}
        self._key_of = lru_cache(_REMEMBERED)(self._key)
        self._exactly = {stem: ((number, 1.0),) for stem, number in self.number.items()}
        self._alike: dict[str, tuple[SimilarStem, ...]] = {}

    def __reduce__(self) -> tuple[type["TermVocabulary"], tuple[Sequence[str], int, dict[str, int]]]:
        return TermVocabulary, (self.stems, self.official, self.forms)

    def is_official(self, key: str) -> bool:
        """Whether the code system itself has this word. The first `official` stems are its own."""
        return self.number.get(key, self.official) < self.official

    def exact_lookup(self, words: Sequence[Word]) -> list[tuple[SimilarStem, ...]]:
        """For each word, the stem that it is, if the lexicon has it."""
        return [self._exactly.get(word.stem, ()) for word in words]

    def fuzzy_lookup(self, words: Sequence[Word]) -> list[tuple[SimilarStem, ...]]:
        """For each word, the stem that it is, or else those it is spelled most like, with a likeness of at most 1."""
        readings = self.exact_lookup(words)
        strange = {
            at: bones
            for at, word in enumerate(words)
            if not readings[at] and word.written.isalpha() and len(bones := _bones(*word[:2])) >= _SHORTEST - 1
        }
        alike = self._alike = self._alike if len(self._alike) < _REMEMBERED else {}
        alike.update(self._most_alike([bones for bones in set(strange.values()) if bones not in alike]))
        for at, bones in strange.items():
            readings[at] = alike[bones]
        return readings

    def keys(self, words: Sequence[Word]) -> list[str]:
        """The name under which each word is counted: a stem of the lexicon if it is one in any spelling."""
        return [word.stem if word.stem in self.number else self._key_of(word.stem, word.written) for word in words]

    def _key(self, stem: str, written: str) -> str:
        if not written.isalpha():
            return stem
        bones = _bones(stem, written)
        return self.stems[self._skeletons[bones]] if len(bones) >= _SHORTEST and bones in self._skeletons else bones

    def _most_alike(self, spellings: Sequence[str]) -> Iterator[tuple[str, tuple[SimilarStem, ...]]]:
        """Comparing many at once takes a fraction of the time, so that comes first and leaves few to rank."""
        from rapidfuzz import fuzz, process

        known = self._skeleton_list
        for start in range(0, len(spellings), _AT_ONCE):
            some = spellings[start : start + _AT_ONCE]
            scores = process.cdist(some, known, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS, dtype=np.uint8)
            for bones, row in zip(some, scores > 0, strict=True):
                near = [known[place] for place in row.nonzero()[0].tolist()]
                alike = process.extract(bones, near, scorer=fuzz.ratio, limit=3) if near else []
                best = [(other, score) for other, score, _ in reversed(alike) if score > alike[0][1] - 5]
                yield bones, tuple({self._skeletons[other]: 0.95 * score / 100 for other, score in best}.items())

    @cached_property
    def _skeletons(self) -> dict[str, int]:
        return {
            spelling_key(form if form < "а" else self.stems[number]): number
            for form, number in reversed(self.forms.items())
        }

    @cached_property
    def _skeleton_list(self) -> list[str]:
        return list(self._skeletons)
