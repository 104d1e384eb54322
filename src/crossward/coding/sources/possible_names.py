"""The words of a code system that may be a patient's name, such as Wilson, Baker or Brown.

Without patient ids, a phrase in three notes may be one patient's. So a phrase with a possible name is stored only for a
code whose own terms have that word, and for which it therefore reveals nothing. A word may be a name if:

- it is an eponym of the code system, or
- any note capitalizes it in the middle of a sentence, or
- no note with the code writes it in lower case, as when a name always begins a line.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from crossward.coding.text.batch import Batch
from crossward.coding.text.normalization import Normalizer
from crossward.icd.entries import Entry, is_block
from crossward.icd.system import CodeSystem

_WORD = re.compile(r"([^\W\d_]{2,})(['’]s?(?!\w))?")
_LETTER = re.compile(r"[^\W\d_]")
_SENTENCE_END = re.compile(r"(?:[^\W\d_]{5}|[\d)])[.!?]+ ?$")  # Even with no space after it. A title is shorter.


def capitalization(batch: Batch, normalizer: Normalizer) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return whether each word of a batch is capitalized, and whether it is so in the middle of a sentence.

    The words that an abbreviation in capitals stands for are not capitalized. A translated word keeps its case.
    """
    capitalized, mid_sentence = np.zeros((2, len(batch.words)), np.bool_)
    for position, (word, note) in enumerate(zip(batch.words, batch.note.tolist(), strict=True)):
        analyzed = batch.documents[note].analyzed
        token = analyzed.text[word.start : word.end]
        if token[:1].isupper() and (
            not token.isupper() or token.lower().startswith(word.written) or normalizer.translates(token)
        ):
            capitalized[position] = True
            start = analyzed.sentences[word.sentence][0]
            if not _SENTENCE_END.search(analyzed.text, max(word.start - 10, 0), word.start):
                mid_sentence[position] = bool(_LETTER.search(analyzed.text, start, word.start))
    return capitalized, mid_sentence


class OfficialWords:
    """How a code system writes its words. All words are given as stems."""

    def __init__(self, system: CodeSystem, normalizer: Normalizer) -> None:
        self._system, self._stems = system, cache(normalizer.stems)

    def eponyms(self) -> set[str]:
        """Return the words that are capitalized with a possessive, or mostly capitalized in the middle of a term."""
        possessive, capitalized, lower = set[str](), Counter[str](), Counter[str]()
        for term in {term for entry in self._system.entries.values() for term in _terms(entry)}:
            for position, (word, apostrophe) in enumerate(_WORD.findall(term)):
                if not word.istitle():
                    lower[word.lower()] += 1
                elif apostrophe:
                    possessive.add(word.lower())
                elif position:
                    capitalized[word.lower()] += 1
        words = possessive | {word for word, count in capitalized.items() if count > lower[word]}
        return {stem for word in words for stem in self._stems(word)}

    def of_code(self, code: str) -> set[str]:
        """Return the words of a code's own terms, and of those of the codes above it up to its category."""
        entries = (entry for entry in self._system.lineage(code) if not is_block(entry.code) or entry.code == code)
        return {stem for entry in entries for term in _terms(entry) for stem in self._stems(term)}


def _terms(entry: Entry) -> Iterable[str]:
    return entry.description, *entry.terms
