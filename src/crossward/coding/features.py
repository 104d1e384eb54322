"""What the scorer sees of a candidate. No feature names a code, so one scorer serves codes that it never met."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import log, log1p

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues import Label, Reading, Reason
from crossward.coding.candidates import Candidate, Proposer
from crossward.coding.documents import Attend, Stretch
from crossward.coding.evidence import evidence_of, overlap
from crossward.coding.sightings import Sightings
from crossward.coding.terms import TermReader, Trait
from crossward.icd.entries import undotted
from crossward.icd.system import Status

FEATURES = 90
_TERM_TRAITS = (Trait.INCLUSION, Trait.INDEX, Trait.ONE_OF_SEVERAL, Trait.OTHER, Trait.WITHOUT)
_CODE_TRAITS = (Trait.OTHER, Trait.UNSPECIFIED, Trait.SIDED, Trait.HAS_CHILDREN, Trait.TAKES_SEVENTH, Trait.ELSEWHERE)
_REASONS = (Reason.HISTORICAL, Reason.UNCERTAIN, Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL)


@dataclass(frozen=True, slots=True)
class Slate:
    """A note's candidates: a code, its evidence and a row of features each."""

    codes: list[str]
    evidence: list[list[Stretch]]
    features: NDArray[np.float32]


class Describer:
    """The order of the features is part of the model format: a new one goes last, with a migration."""

    def __init__(self, proposer: Proposer) -> None:
        self._proposer, self._counts, self._system = proposer, proposer.counts, proposer.system
        self._terms = TermReader(proposer.system, proposer.builtin.wording)
        self._of_code = lru_cache(1 << 16)(self._code)

    def slate(self, sightings: Sightings, attend: Attend | None, top: int = 0) -> Slate:
        """The note's candidates: at least `top` of them, if training saw so many codes."""
        proposed = self._proposer.candidates(sightings, top)
        for code, attended in attend(proposed).items() if attend else ():
            proposed.setdefault(code, Candidate(code)).attended = attended
        candidates, reading = list(proposed.values()), sightings.document.reading
        if not candidates:
            return Slate([], [], np.zeros((0, FEATURES), np.float32))
        evidence = [evidence_of(each, reading) for each in candidates]
        own = np.array(
            [
                [
                    *_strengths(each, stretches),
                    *self._of_code(each.code),
                    *self._term(each),
                    *_phrases(each),
                    *_attention(each),
                    *_place(stretches, reading),
                    each.code in sightings.ruling.withheld,
                    log1p(len(sightings.document.words)),
                ]
                for each, stretches in zip(candidates, evidence, strict=True)
            ],
            np.float32,
        )
        codes = [each.code for each in candidates]
        return Slate(codes, evidence, np.hstack([own, rivalry(codes, evidence, own[:, :5])]))

    def _code(self, code: str) -> list[float]:
        counts, key = self._counts, undotted(code)
        entry = self._system.nearest(code)
        traits = self._terms.description(entry).traits if entry else Trait(0)
        count, status = counts.codes[code], self._system.status(code)
        above = [counts.codes[each.code] for each in self._system.lineage(code) if each.code != code]
        return [
            log1p(count),
            count == 0,
            log((count + 0.5) / (counts.notes + 1)),
            log1p(counts.by_category[key[:3]] - count),
            (count + 0.2) / (counts.by_category[key[:3]] + 1),
            (count + 0.2) / (counts.by_subcategory[key[:4]] + 1),
            log1p(sum(above)),
            (counts.hits_by_initial[key[:1]] + 1) / (counts.named_by_initial[key[:1]] + 4),
            len(key) == 3,
            len(key) >= 6,
            status == Status.BILLABLE,
            status == Status.UNKNOWN,
            *(trait in traits for trait in _CODE_TRAITS),
        ]

    def _term(self, candidate: Candidate) -> list[float]:
        entry = self._system.nearest(candidate.code)
        own = entry.code if entry else candidate.code
        named, hits = self._counts.named[own], self._counts.hits[own]
        record = [
            log1p(named),
            log1p(named - hits),
            (hits + 0.5) / (named + 2),
            (hits + 0.5) / (self._counts.codes[candidate.code] + 1),
        ]
        if not candidate.terms:
            return record + [0] * (16 + len(_TERM_TRAITS))
        best = candidate.terms[0]
        match = best.match
        return [
            *record,
            *(match[name] for name in ("coverage", "likeness", "unexplained", "uncontested")),
            *(log1p(match[name]) for name in ("weight", "words", "missing", "gap", "crossings")),
            *(match["traits"] & trait > 0 for trait in _TERM_TRAITS),
            best.reason.label == Label.NO,
            best.is_plain,
            best.is_plain * record[2],
            log1p(len({each.stretch.start for each in candidate.terms if each.is_plain})),
            any(each.reason.label == Label.NO for each in candidate.terms),
            candidate.term_code != own,
            candidate.term_code != own and candidate.term_code.startswith(own),
        ]


def _strengths(candidate: Candidate, evidence: Sequence[Stretch]) -> list[float]:
    """What each source says, in one number, and what all say of the best place. These are compared with rivals'."""
    return [
        candidate.terms[0].strength if candidate.terms else 0,
        candidate.phrases[0].agreement if candidate.phrases else 0,
        candidate.ruled.probability if candidate.ruled else 0,
        max(candidate.attended.logit + 12, 0) / 12 if candidate.attended else 0,
        evidence[0].weight if evidence else 0,
    ]


def _phrases(candidate: Candidate) -> list[float]:
    if not candidate.phrases:
        return [0] * 11
    best = candidate.phrases[0]
    asserted = [each for each in candidate.phrases if each.reason.label != Label.NO]
    return [
        best.precision,
        best.recall,
        log1p(best.notes),
        best.standing,
        best.words,
        best.reason.label == Label.NO,
        log1p(len(best.stretches)),
        max((each.precision for each in asserted), default=0),
        log1p(sum(each.agreement**2 for each in asserted)),
        max((each.precision for each in asserted if each.standing > 0.99), default=0),
        _meet(best.stretches, (each.stretch for each in candidate.terms[:4])),
    ]


def _attention(candidate: Candidate) -> list[float]:
    if not (attended := candidate.attended):
        return [0] * 7
    words = [Stretch(start, end, share) for (start, end), share in zip(attended.spans, attended.shares, strict=True)]
    by_terms = [each.stretch for each in candidate.terms[:4]]
    by_phrase = candidate.phrases[0].stretches if candidate.phrases else []
    return [
        0.5 + 0.5 * np.tanh(attended.logit / 2),
        attended.peak,
        attended.plain_peak,
        attended.shares[0],
        sum(attended.shares),
        *(sum(word.weight for word in words if _meet([word], stretches)) for stretches in (by_terms, by_phrase)),
    ]


def _place(evidence: Sequence[Stretch], reading: Reading) -> list[float]:
    if not evidence:
        return [0] * (2 + len(_REASONS))
    reason = reading.assertion(evidence[0].start, evidence[0].end).reason
    return [evidence[0].start / len(reading.text), log1p(len(evidence)), *(reason == each for each in _REASONS)]


def _meet(stretches: Iterable[Stretch], others: Iterable[Stretch]) -> bool:
    return any(overlap(one, other) for other in others for one in stretches)


def rivalry(
    codes: Sequence[str], evidence: Sequence[Sequence[Stretch]], scores: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Each column of scores less the best of a candidate's rivals: for its words, in its category, and both."""
    spans = np.array([stretches[0][:2] if stretches else (0, 0) for stretches in evidence]).reshape(-1, 2)
    _, category = np.unique([code[:3] for code in codes], return_inverse=True)
    margins = []
    for start in range(0, len(codes), 256):
        block = slice(start, start + 256)
        others = np.arange(len(codes))[block, None] != np.arange(len(codes))
        same_words = (spans[block, :1] < spans[:, 1]) & (spans[:, 0] < spans[block, 1:]) & others
        same_category = (category[block, None] == category) & others
        rivals = (same_words, same_category, same_words & same_category)
        margins.append(np.hstack([scores[block] - (each[:, :, None] * scores).max(1) for each in rivals]))
    return np.vstack(margins)
