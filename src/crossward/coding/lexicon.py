"""The words of a code system's terms, and which of them a word in a note may stand for."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from crossward.coding.words import unaccented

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

Likeness = tuple[int, float]


def skeleton(word: str) -> str:
    """A word's spelling without what varies between languages and inflections."""
    spelled = _SPELLING.sub(lambda match: _SPELLINGS[match.group()], unaccented(word))
    return _EDGES.sub("", _DOUBLED.sub(r"\1", spelled))


class Lexicon:
    """`stems` are numbered by their place, and `forms` maps each word as terms write it to its stem's number."""

    def __init__(self, stems: Sequence[str], official: int, forms: dict[str, int]) -> None:
        self.stems, self.official, self.forms = stems, official, forms
        self.number = {stem: number for number, stem in enumerate(stems)}
        self.resembles = lru_cache(1 << 17)(self._resembles)
        self.key = lru_cache(1 << 17)(self._key)

    def __reduce__(self) -> tuple[type["Lexicon"], tuple[Sequence[str], int, dict[str, int]]]:
        return Lexicon, (self.stems, self.official, self.forms)

    def is_official(self, key: str) -> bool:
        """Whether the code system itself has this word. The first `official` stems are its own."""
        return self.number.get(key, self.official) < self.official

    def _key(self, stem: str, written: str) -> str:
        """The name under which a word is counted: a stem of the lexicon if it is one in any spelling."""
        if stem in self.number or not written.isalpha():
            return stem
        bones = skeleton(written if written < "а" else stem)
        return self.stems[self._skeletons[bones]] if len(bones) >= _SHORTEST and bones in self._skeletons else bones

    def _resembles(self, stem: str, written: str) -> tuple[Likeness, ...]:
        """The stems that a word is, or else is spelled most like, each with a likeness of at most 1."""
        from rapidfuzz import fuzz, process

        if stem in self.number:
            return ((self.number[stem], 1.0),)
        bones = skeleton(written if written < "а" else stem)
        if len(bones) < _SHORTEST - 1 or not written.isalpha():
            return ()
        alike = process.extract(bones, self._skeleton_list, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS, limit=3)
        best = {
            self._skeletons[other]: 0.95 * score / 100 for other, score, _ in reversed(alike) if score > alike[0][1] - 5
        }
        return tuple(best.items())

    @cached_property
    def _skeletons(self) -> dict[str, int]:
        return {
            skeleton(form if form < "а" else self.stems[number]): number
            for form, number in reversed(self.forms.items())
        }

    @cached_property
    def _skeleton_list(self) -> list[str]:
        return list(self._skeletons)
