"""What the scorer sees of a candidate. No feature names a code, so one scorer serves codes that it never met."""

from collections.abc import Sequence
from functools import lru_cache
from math import log, log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.batch_lookup import REASONS, Reasons
from crossward.assertion.cues.context import Reason
from crossward.coding.ranking.candidate_table import CandidateTable
from crossward.coding.ranking.candidates import CandidateGenerator, Candidates
from crossward.coding.ranking.evidence_spans import evidence_of
from crossward.coding.ranking.margin_features import rivalry
from crossward.coding.sources.attention_scores import AttendToBatch
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.ragged import IndexArray, Vocabulary, segment_max, segment_sum
from crossward.coding.text.spans import SpanArray
from crossward.icd.entries import undotted
from crossward.icd.system import Status

FEATURES = 90
_OF_CODE = 22
_TERM_TRAITS = (TermFlag.INCLUSION, TermFlag.INDEX, TermFlag.ONE_OF_SEVERAL, TermFlag.OTHER, TermFlag.WITHOUT)
_CODE_TRAITS = (
    TermFlag.OTHER,
    TermFlag.UNSPECIFIED,
    TermFlag.SIDED,
    TermFlag.HAS_CHILDREN,
    TermFlag.TAKES_SEVENTH,
    TermFlag.ELSEWHERE,
)
_REASONS = (Reason.HISTORICAL, Reason.UNCERTAIN, Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL)
_TERMS_MET = 4  # of a candidate's matches, those that other sources are compared with

Columns = list[NDArray[Any]]
"""Some features, each with a value for every candidate."""


class _Code(NamedTuple):
    entry: str
    """The nearest that the code system has."""
    hit_rate: float
    """How often its official terms proved right."""
    features: NDArray[np.float32]


class FeatureExtractor:
    """The order of the features is part of the model format: a new one goes last, with a migration."""

    def __init__(self, proposer: CandidateGenerator) -> None:
        self._proposer, self._counts, self._system = proposer, proposer.counts, proposer.system
        self._of_code = lru_cache(1 << 17)(self._code)

    def describe(self, term_matches: TermMatches, attend: AttendToBatch | None, top: int = 0) -> CandidateTable:
        """The notes' candidates: at least `top` for each, if training saw so many codes."""
        candidates, batch = self._proposer.candidates(term_matches, attend, top), term_matches.batch
        note, evidence = candidates.note, evidence_of(candidates)
        strongest = evidence.first(1)
        reasons = np.full(len(candidates), REASONS.index(Reason.PRESENT), np.uint8)
        reasons[strongest.segment] = batch.assertions.reasons(note[strongest.segment], strongest.start, strongest.end)

        distinct = Vocabulary(candidates.codes)
        code = distinct.of(candidates.codes)
        known = list(map(self._of_code, distinct.names))
        of_code = np.array([each.features for each in known], np.float32).reshape(-1, _OF_CODE)[code].T
        category = np.unique(np.array(distinct.names, "U3"), return_inverse=True)[1][code]
        by_term = term_matches.spans.first(_TERMS_MET).take_segments(candidates.term)
        by_phrase = candidates.phrases.best_places().take_segments(candidates.phrase)
        strengths = _strengths(candidates, strongest)
        withheld = [each.withheld for each in term_matches.guideline_results]
        columns = [
            *strengths,
            *of_code,
            *_terms(candidates, np.array([each.hit_rate for each in known])[code]),
            *_relatives(candidates, [each.entry for each in known], code),
            *_phrases(candidates, by_phrase, by_term),
            *_attention(candidates, by_term, by_phrase),
            *_place(candidates, evidence, strongest, reasons),
            [name in withheld[own] for name, own in zip(candidates.codes, note.tolist(), strict=True)],
            np.log1p(np.bincount(batch.note, minlength=len(batch)))[note],
            *rivalry(note, category, strongest, strengths),
        ]
        return CandidateTable(term_matches, note, candidates.codes, evidence, reasons, np.array(columns, np.float32).T)

    def _code(self, code: str) -> _Code:
        counts, key = self._counts, undotted(code)
        lineage = [entry.code for entry in self._system.lineage(code)]
        own = lineage[0] if lineage else code
        flags = self._proposer.builtin.index.description(own)[0] if lineage else TermFlag(0)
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
            *(flag in flags for flag in _CODE_TRAITS),
            log1p(named),
            log1p(named - hits),
            hit_rate := (hits + 0.5) / (named + 2),
            (hits + 0.5) / (count + 1),
        ]
        return _Code(own, hit_rate, np.array(features, np.float32))


def _at(values: NDArray[Any] | Sequence[float], places: IndexArray) -> NDArray[Any]:
    """The values at these places, and zero at -1."""
    return np.append(values, 0)[places]


def _strengths(candidates: Candidates, strongest: SpanArray) -> NDArray[np.float32]:
    """What each source says, in one number, and what all say of the best place. These are compared with rivals'."""
    terms, phrases = candidates.terms, candidates.phrases
    strengths = [
        _at(terms.spans.weight[terms.best], candidates.term),
        _at(phrases.agreement[phrases.best], candidates.phrase),
        _at([each.probability for each in candidates.scored_codes], candidates.ruled),
        _at(np.maximum(candidates.attention.logit + 12, 0) / 12, candidates.attended),
        segment_sum(strongest.segment, strongest.weight, len(candidates)),
    ]
    return np.array(strengths, np.float32)


def _terms(candidates: Candidates, hit_rate: NDArray[np.float64]) -> Columns:
    terms, groups = candidates.terms, len(candidates.terms.best)
    match, plain = terms.matches.take(terms.best), terms.spans[terms.plain]
    width = plain.start.max(initial=0) + 1
    of_group = [
        *(match[name] for name in ("coverage", "similarity", "max_relative_quality", "min_relative_quality")),
        *(np.log1p(match[name], dtype=float) for name in ("weight", "words", "missing", "gap", "crossings")),
        *(match["flags"] & flag > 0 for flag in _TERM_TRAITS),
        terms.denied[terms.best],
        terms.plain[terms.best],
        np.log1p(np.bincount(np.unique(plain.segment * width + plain.start) // width, minlength=groups)),
        segment_sum(terms.spans.segment, terms.denied, groups) > 0,
    ]
    *of_best, is_plain, plain_places, is_ever_denied = (_at(each, candidates.term) for each in of_group)
    return [*of_best, is_plain, is_plain * hit_rate, plain_places, is_ever_denied]


def _relatives(candidates: Candidates, entries: Sequence[str], code: IndexArray) -> Columns:
    """Whether the terms found are another entry's, and whether that lies under the candidate's own."""
    rows = np.flatnonzero(candidates.term >= 0)
    found = [candidates.terms.codes[group] for group in candidates.term[rows].tolist()]
    own = [entries[each] for each in code[rows].tolist()]
    other, under = np.zeros((2, len(candidates)), bool)
    other[rows], under[rows] = list(map(str.__ne__, found, own)), list(map(str.startswith, found, own))
    return [other, other & under]


def _phrases(candidates: Candidates, by_phrase: SpanArray, by_term: SpanArray) -> Columns:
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
        segment_max(group, precision, groups),
        np.log1p(segment_sum(group, agreement**2, groups)),
        segment_max(group, precision * (phrases.standing > 0.99), groups),
    ]
    return [
        *(_at(each[best], candidates.phrase) for each in of_best),
        np.log1p(np.bincount(by_phrase.segment, minlength=size)),
        *(_at(each, candidates.phrase) for each in of_asserted),
        segment_sum(by_phrase.segment, by_phrase.overlaps_any(by_term), size) > 0,
    ]


def _attention(candidates: Candidates, by_term: SpanArray, by_phrase: SpanArray) -> Columns:
    attention, size = candidates.attention, len(candidates)
    words = attention.words.take_segments(candidates.attended)
    of_code = 0.5 + 0.5 * np.tanh(attention.logit / 2), attention.peak, attention.plain_peak
    return [
        *(_at(each, candidates.attended) for each in of_code),
        _at(attention.words.first(1).weight, candidates.attended),
        segment_sum(words.segment, words.weight, size),
        *(
            segment_sum(words.segment, words.weight * words.overlaps_any(others), size)
            for others in (by_term, by_phrase)
        ),
    ]


def _place(candidates: Candidates, evidence: SpanArray, strongest: SpanArray, reasons: Reasons) -> Columns:
    size = len(candidates)
    lengths = np.array([len(document.analyzed.text) for document in candidates.terms.batch.documents])
    return [
        segment_sum(strongest.segment, strongest.start / lengths[candidates.note[strongest.segment]], size),
        np.log1p(np.bincount(evidence.segment, minlength=size)),
        *(reasons == REASONS.index(each) for each in _REASONS),
    ]
