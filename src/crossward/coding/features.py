"""What the scorer sees of a candidate. No feature names a code, so one scorer serves codes that it never met."""

from collections.abc import Sequence
from functools import lru_cache
from math import log, log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.claims import REASONS, Reasons
from crossward.assertion.cues import Reason
from crossward.coding.attended import AttendToBatch, one_by_one
from crossward.coding.candidates import Candidates, Proposer
from crossward.coding.documents import Attend
from crossward.coding.evidence import evidence_of
from crossward.coding.ragged import Numbering, Places, maxima, totals
from crossward.coding.rivalry import rivalry
from crossward.coding.sightings import Sightings
from crossward.coding.slates import Slate
from crossward.coding.stretches import Stretches
from crossward.coding.terms import Trait
from crossward.icd.entries import undotted
from crossward.icd.system import Status

FEATURES = 90
_OF_CODE = 22
_TERM_TRAITS = (Trait.INCLUSION, Trait.INDEX, Trait.ONE_OF_SEVERAL, Trait.OTHER, Trait.WITHOUT)
_CODE_TRAITS = (Trait.OTHER, Trait.UNSPECIFIED, Trait.SIDED, Trait.HAS_CHILDREN, Trait.TAKES_SEVENTH, Trait.ELSEWHERE)
_REASONS = (Reason.HISTORICAL, Reason.UNCERTAIN, Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL)
_TERMS_MET = 4  # of a candidate's matches, those that other sources are compared with

Columns = list[NDArray[Any]]
"""Some features, each with a value for every candidate."""


class _Code(NamedTuple):
    entry: str
    features: NDArray[np.float32]
    """The last four are the record of its official terms."""


class Describer:
    """The order of the features is part of the model format: a new one goes last, with a migration."""

    def __init__(self, proposer: Proposer) -> None:
        self._proposer, self._counts, self._system = proposer, proposer.counts, proposer.system
        self._of_code = lru_cache(1 << 17)(self._code)

    def slate(self, sightings: Sightings, attend: Attend | None, top: int = 0) -> Slate:
        """Of one note."""
        return self.describe(sightings, one_by_one([attend]) if attend else None, top)

    def describe(self, sightings: Sightings, attend: AttendToBatch | None, top: int = 0) -> Slate:
        """The notes' candidates: at least `top` for each, if training saw so many codes."""
        candidates, batch = self._proposer.candidates(sightings, attend, top), sightings.batch
        note, evidence = candidates.note, evidence_of(candidates)
        strongest = evidence.first(1)
        reasons = np.full(len(candidates), REASONS.index(Reason.PRESENT), np.uint8)
        reasons[strongest.owner] = batch.claims.reasons(note[strongest.owner], strongest.start, strongest.end)

        distinct = Numbering(candidates.codes)
        code = distinct.of(candidates.codes)
        known = list(map(self._of_code, distinct.names))
        of_code = np.array([each.features for each in known], np.float32).reshape(-1, _OF_CODE)[code].T
        category = np.unique(np.array(distinct.names, "U3"), return_inverse=True)[1][code]
        by_term = sightings.stretches.first(_TERMS_MET).taken(candidates.term)
        by_phrase = candidates.phrases.places.taken(
            _at(candidates.phrases.use[candidates.phrases.best], candidates.phrase, -1)
        )
        strengths = _strengths(candidates, strongest)
        withheld = [each.withheld for each in sightings.rulings]
        columns = [
            *strengths,
            *of_code,
            *_terms(candidates, hit_rate=of_code[-2]),
            *_relatives(candidates, [each.entry for each in known], code),
            *_phrases(candidates, by_phrase, by_term),
            *_attention(candidates, by_term, by_phrase),
            *_place(candidates, evidence, strongest, reasons),
            [name in withheld[own] for name, own in zip(candidates.codes, note.tolist(), strict=True)],
            np.log1p(np.bincount(batch.note, minlength=len(batch)))[note],
            *rivalry(note, category, strongest, strengths),
        ]
        return Slate(sightings, note, candidates.codes, evidence, reasons, np.array(columns, np.float32).T)

    def _code(self, code: str) -> _Code:
        counts, key = self._counts, undotted(code)
        lineage = [entry.code for entry in self._system.lineage(code)]
        own = lineage[0] if lineage else code
        traits = self._proposer.builtin.index.description(own)[0] if lineage else Trait(0)
        count, status, named, hits = counts.codes[code], self._system.status(code), counts.named[own], counts.hits[own]
        features = [
            log1p(count),
            count == 0,
            log((count + 0.5) / (counts.notes + 1)),
            log1p(counts.by_category[key[:3]] - count),
            (count + 0.2) / (counts.by_category[key[:3]] + 1),
            (count + 0.2) / (counts.by_subcategory[key[:4]] + 1),
            log1p(sum(counts.codes.get(each, 0) for each in lineage if each != code)),
            (counts.hits_by_initial[key[:1]] + 1) / (counts.named_by_initial[key[:1]] + 4),
            len(key) == 3,
            len(key) >= 6,
            status == Status.BILLABLE,
            status == Status.UNKNOWN,
            *(trait in traits for trait in _CODE_TRAITS),
            log1p(named),
            log1p(named - hits),
            (hits + 0.5) / (named + 2),
            (hits + 0.5) / (count + 1),
        ]
        return _Code(own, np.array(features, np.float32))


def _at(values: NDArray[Any] | Sequence[float], places: Places, lacking: int = 0) -> NDArray[Any]:
    """The values at these places, of which -1 is none."""
    return np.append(values, lacking)[places]


def _strengths(candidates: Candidates, strongest: Stretches) -> NDArray[np.float32]:
    """What each source says, in one number, and what all say of the best place. These are compared with rivals'."""
    terms, phrases = candidates.terms, candidates.phrases
    strengths = [
        _at(terms.stretches.weight[terms.best], candidates.term),
        _at(phrases.agreement[phrases.best], candidates.phrase),
        _at([each.probability for each in candidates.proposals], candidates.ruled),
        _at(np.maximum(candidates.attention.logit + 12, 0) / 12, candidates.attended),
        totals(strongest.owner, strongest.weight, len(candidates)),
    ]
    return np.array(strengths, np.float32)


def _terms(candidates: Candidates, hit_rate: NDArray[np.float32]) -> Columns:
    terms, groups = candidates.terms, len(candidates.terms.best)
    match, plain = terms.matches.take(terms.best), terms.stretches[terms.plain]
    width = plain.start.max(initial=0) + 1
    of_group = [
        *(match[name] for name in ("coverage", "likeness", "unexplained", "uncontested")),
        *(np.log1p(match[name], dtype=float) for name in ("weight", "words", "missing", "gap", "crossings")),
        *(match["traits"] & trait > 0 for trait in _TERM_TRAITS),
        terms.denied[terms.best],
        terms.plain[terms.best],
        np.log1p(np.bincount(np.unique(plain.owner * width + plain.start) // width, minlength=groups)),
        totals(terms.stretches.owner, terms.denied, groups) > 0,
    ]
    *of_best, is_plain, plain_places, is_ever_denied = (_at(each, candidates.term) for each in of_group)
    return [*of_best, is_plain, is_plain * hit_rate, plain_places, is_ever_denied]


def _relatives(candidates: Candidates, entries: Sequence[str], code: Places) -> Columns:
    """Whether the terms found are another entry's, and whether that lies under the candidate's own."""
    rows = np.flatnonzero(candidates.term >= 0)
    found = [candidates.terms.codes[group] for group in candidates.term[rows].tolist()]
    own = [entries[each] for each in code[rows].tolist()]
    other, under = np.zeros((2, len(candidates)), bool)
    other[rows], under[rows] = list(map(str.__ne__, found, own)), list(map(str.startswith, found, own))
    return [other, other & under]


def _phrases(candidates: Candidates, by_phrase: Stretches, by_term: Stretches) -> Columns:
    phrases, size = candidates.phrases, len(candidates)
    best, group, groups = phrases.best, phrases.group, len(phrases.best)
    precision, agreement = phrases.precision * ~phrases.denied, phrases.agreement * ~phrases.denied
    of_best = (
        phrases.precision,
        phrases.recall,
        np.log1p(phrases.notes),
        phrases.standing,
        phrases.words,
        phrases.denied,
    )
    of_asserted = [
        maxima(group, precision, groups),
        np.log1p(totals(group, agreement**2, groups)),
        maxima(group, precision * (phrases.standing > 0.99), groups),
    ]
    return [
        *(_at(each[best], candidates.phrase) for each in of_best),
        np.log1p(np.bincount(by_phrase.owner, minlength=size)),
        *(_at(each, candidates.phrase) for each in of_asserted),
        totals(by_phrase.owner, by_phrase.meet(by_term), size) > 0,
    ]


def _attention(candidates: Candidates, by_term: Stretches, by_phrase: Stretches) -> Columns:
    attention, size = candidates.attention, len(candidates)
    words = attention.words.taken(candidates.attended)
    of_code = 0.5 + 0.5 * np.tanh(attention.logit / 2), attention.peak, attention.plain_peak
    return [
        *(_at(each, candidates.attended) for each in of_code),
        _at(attention.words.first(1).weight, candidates.attended),
        totals(words.owner, words.weight, size),
        *(totals(words.owner, words.weight * words.meet(others), size) for others in (by_term, by_phrase)),
    ]


def _place(candidates: Candidates, evidence: Stretches, strongest: Stretches, reasons: Reasons) -> Columns:
    size = len(candidates)
    lengths = np.array([len(document.reading.text) for document in candidates.terms.batch.documents])
    return [
        totals(strongest.owner, strongest.start / lengths[candidates.note[strongest.owner]], size),
        np.log1p(np.bincount(evidence.owner, minlength=size)),
        *(reasons == REASONS.index(each) for each in _REASONS),
    ]
