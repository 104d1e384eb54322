"""The codes worth scoring for a note, each with all that speaks for it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from crossward.assertion.cues import Label, Reason
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.counts import Counts
from crossward.coding.documents import Attended, Proposal, Stretch
from crossward.coding.sightings import Sightings, TermSighting
from crossward.icd.entries import is_block, undotted
from crossward.icd.spelling import dotted

_COMMONEST = 10
_MOST_BY_PHRASE = 60
_PLACES_KEPT = 8


class PhraseSighting(NamedTuple):
    agreement: float
    """The F1 of the phrase as a predictor of the code, shrunk for small counts."""
    precision: float
    recall: float
    notes: int
    standing: float
    """Its agreement against that of the phrase's best code."""
    words: int
    stretches: list[Stretch]
    reason: Reason


@dataclass(slots=True)
class Candidate:
    code: str
    terms: list[TermSighting] = field(default_factory=list)
    term_code: str = ""
    """The code whose terms those are: this one, or a close relative that the site writes as this one."""
    phrases: list[PhraseSighting] = field(default_factory=list)
    ruled: Proposal | None = None
    attended: Attended | None = None


class Proposer:
    """Term evidence: candidates from official terms, from learned phrases and from the built-in coder."""

    def __init__(self, builtin: BuiltinCoder, counts: Counts) -> None:
        self.builtin, self.counts, self.system = builtin, counts, builtin.system
        self._as_labels = lru_cache(1 << 16)(self._labels_for)
        self._variants: dict[str, list[str]] = {}
        endings: Counter[str] = Counter()
        for code in counts.commonest:
            if entry := self.system.nearest(code):
                self._variants.setdefault(entry.code, []).append(code)
                endings.update([undotted(code)[6:]] if entry.sevenths else [])
        self._endings = [ending for ending, _ in endings.most_common()]

    def candidates(self, sightings: Sightings, top: int = 0) -> dict[str, Candidate]:
        found: dict[str, Candidate] = {}

        def candidate(code: str) -> Candidate:
            return found.get(code) or found.setdefault(code, Candidate(code))

        for term_code, terms in sightings.terms.items():
            for each in map(candidate, self._as_labels(term_code)):
                if not each.terms or _rank(terms[0]) > _rank(each.terms[0]):
                    each.terms, each.term_code = terms, term_code
        for proposal in sightings.ruling.proposals.values():
            for each in map(candidate, self._as_labels(proposal.code)):
                if not each.ruled or proposal.probability > each.ruled.probability:
                    each.ruled = proposal
        by_phrase = self._by_phrase(sightings)
        for place, code in enumerate(sorted(by_phrase, key=lambda code: (-by_phrase[code][0].agreement, code))):
            if place < _MOST_BY_PHRASE + len(sightings.document.words) // 20 or code in found:
                candidate(code).phrases = by_phrase[code]
        for code in self.counts.commonest[: max(_COMMONEST, top)]:
            candidate(code)
        return found

    def _labels_for(self, code: str) -> list[str]:
        """The code as the site may write it: with a seventh character, as its default, or as the code above."""
        lineage = [entry.code for entry in self.system.lineage(code) if not is_block(entry.code)] or [code]
        default = self.builtin.completer.default(lineage[0])
        labels = [code, default, *(label for each in (default, *lineage) for label in self._variants.get(each, ()))]
        completions = self.system.completions(default)
        usual = (dotted(undotted(default).ljust(6, "X") + ending) for ending in self._endings if completions)
        labels += [next((each for each in usual if each in completions or len(each) < 8), code)]
        return list(dict.fromkeys(labels))

    def _by_phrase(self, sightings: Sightings) -> dict[str, list[PhraseSighting]]:
        counts, document = self.counts, sightings.document
        found: dict[str, list[PhraseSighting]] = {}
        for phrase, places in sightings.phrases.items():
            if phrase not in counts.phrases:
                continue
            total, pairs = counts.phrases[phrase]
            reasons = {place: document.assertion(*place).reason for place in places}
            asserted = [place for place in places if reasons[place].label != Label.NO] or places
            stretches = [document.stretch(*place) for place in asserted[:_PLACES_KEPT]]
            agreements = {code: (2 * count - 1) / (total + counts.codes[code] + 2) for code, count in pairs.items()}
            best = max(agreements.values())
            for code, count in pairs.items():
                rates = agreements[code], count / (total + 1), count / max(counts.codes[code], count)
                sighting = PhraseSighting(
                    *rates, count, agreements[code] / best, phrase.count(" ") + 1, stretches, reasons[asserted[0]]
                )
                found.setdefault(code, []).append(sighting)
        for each in found.values():
            each.sort(key=lambda sighting: (sighting.reason.label == Label.NO, -sighting.agreement))
        return found


def _rank(sighting: TermSighting) -> tuple[bool, float]:
    return sighting.reason.label != Label.NO, sighting.strength
