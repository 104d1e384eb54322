"""What a note shows before any training: its official terms, its phrases and the built-in coder's ruling."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from crossward.assertion.cues import Label, Reason
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.conventions import Ruling
from crossward.coding.documents import Document, Stretch
from crossward.coding.matching import MATCH
from crossward.coding.phrases import phrases_in
from crossward.coding.results import Setting

_FIELDS = MATCH.names or ()


class TermSighting(NamedTuple):
    """One match of a term, with the fields of `matching.MATCH`."""

    match: dict[str, Any]
    strength: float
    stretch: Stretch
    reason: Reason

    @property
    def is_plain(self) -> bool:
        """Whether the note asserts the term, nearly whole and with nothing fuller on its words."""
        return self.reason.label != Label.NO and self.match["coverage"] >= 0.75 and self.match["unexplained"] >= 0.8


@dataclass(frozen=True, slots=True)
class Sightings:
    document: Document
    terms: dict[str, list[TermSighting]]
    """By code, those that the note asserts first and then the strongest."""
    phrases: dict[str, list[tuple[int, int]]]
    ruling: Ruling

    @staticmethod
    def of(text: str, builtin: BuiltinCoder) -> "Sightings":
        document, index = builtin.read(text), builtin.index
        matches = index.find(
            document.words, [index.lexicon.resembles(each.stem, each.written) for each in document.words]
        )
        strengths = builtin.probabilities(matches)
        terms: dict[str, list[TermSighting]] = {}
        for place in np.argsort(-strengths, kind="stable").tolist():
            match, strength = dict(zip(_FIELDS, matches[place].tolist(), strict=True)), float(strengths[place])
            where = match["first"], match["last"]
            sighting = TermSighting(
                match, strength, document.stretch(*where, strength), document.assertion(*where).reason
            )
            terms.setdefault(index.codes[match["code"]], []).append(sighting)
        for sightings in terms.values():
            sightings.sort(key=lambda each: each.reason.label == Label.NO)

        phrases: dict[str, list[tuple[int, int]]] = {}
        for phrase, first, last in phrases_in(document.words, index.lexicon):
            phrases.setdefault(phrase, []).append((first, last))
        return Sightings(
            document, terms, phrases, builtin.rule(document, matches[matches["likeness"] == 1], Setting.INPATIENT)
        )

    def named(self) -> list[str]:
        """The codes whose official terms the note plainly holds."""
        return [code for code, sightings in self.terms.items() if any(each.is_plain for each in sightings)]
