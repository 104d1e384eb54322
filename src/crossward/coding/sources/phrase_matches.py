"""Learned phrases as a source of evidence."""

from dataclasses import replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import phrases_in
from crossward.coding.terms.vocabulary import TermVocabulary
from crossward.coding.text.batch import Batch
from crossward.coding.text.ragged import (
    IndexArray,
    Vocabulary,
    factorize,
    segment_ids,
    segment_max,
    segment_rank,
    segment_rows,
    segment_starts,
    segment_sum,
)
from crossward.coding.text.spans import SpanArray

_MAX_SPANS = 8  # of one phrase in one note
_MAX_PHRASES = 3  # whose spans are a code's evidence
_MAX_CODES = 60  # for a note, plus one for every 20 words


class PhraseSource(EvidenceSource):
    """Suggests the codes that a note's phrases went with in training."""

    name = "phrase"

    def find(self, given: SourceInput) -> SourceMatches:
        """Return a row for each of a note's best-supported codes, and for each earlier candidate that has a phrase."""
        batch, codes = given.terms.batch, given.counts.phrase_codes
        phrases = PhraseMatches(batch, self.builtin.index.vocabulary, given.counts)
        best, group, groups = phrases.best, phrases.group, len(phrases.best)

        earlier = np.array([codes.get(code, -1) for code in chain.from_iterable(given.candidates)], np.intp)
        earlier = (segment_ids(given.candidates) * len(codes) + earlier)[earlier >= 0]
        order = np.lexsort((-phrases.f1[best], phrases.note))
        limit = _MAX_CODES + np.bincount(batch.note, minlength=len(batch)) // 20
        is_candidate = np.isin((phrases.note * len(codes) + phrases.code)[order], earlier)
        kept = order[(segment_rank(phrases.note) < limit[phrases.note]) | is_candidate]

        best_spans = phrases.spans.take_segments(phrases.occurrence[best[kept]])
        asserted_precision, asserted_f1 = phrases.precision * ~phrases.denied, phrases.f1 * ~phrases.denied
        by_group = {
            "precision": phrases.precision[best],
            "recall": phrases.recall[best],
            "log_notes": np.log1p(phrases.notes[best]),
            "relative_f1": phrases.relative_f1[best],
            "words": phrases.words[best],
            "denied": phrases.denied[best],
            "max_precision": segment_max(group, asserted_precision, groups),
            "log_squared_f1_sum": np.log1p(segment_sum(group, asserted_f1**2, groups)),
            "max_precision_as_best_code": segment_max(group, asserted_precision * (phrases.relative_f1 > 0.99), groups),
        }
        features = {name: values[kept] for name, values in by_group.items()}
        features["log_mentions"] = np.log1p(np.bincount(best_spans.segment, minlength=len(kept)))
        labels = [codes.names[number] for number in phrases.code[kept].tolist()]
        strength = phrases.f1[best[kept]]
        return SourceMatches(
            phrases.note[kept], labels, phrases.evidence(kept), strength, features, best_spans=best_spans
        )


class PhraseMatches:
    """The learned phrases in a batch of notes, with a row for each note, phrase and code of that phrase.

    Rows are in groups, one for each note and code. In a group, asserted phrases come first, and then by `f1`.

    Attributes:
        group: Each row's group.
        best: Each group's first row. `note` and `code` (a number in `Counts.phrase_codes`) are by group too.
        occurrence: Each row's segment in `spans`, which says where the note has the phrase.
        f1: The smoothed F1 of the phrase as a predictor of the code, in training.
        relative_f1: `f1`, divided by that of the phrase's best code.
        notes: The number of training notes that had both the phrase and the code.
    """

    def __init__(self, batch: Batch, vocabulary: TermVocabulary, counts: Counts) -> None:
        phrases, note, denied, self.spans = _occurrences(batch, vocabulary, counts)
        codes, pairs = counts.phrase_codes, [counts.phrases[phrase][1] for phrase in phrases]
        occurrence, code = segment_ids(pairs), codes.of(chain.from_iterable(pairs))
        both = np.fromiter(chain.from_iterable(map(dict.values, pairs)), np.intp)
        with_phrase = np.array([counts.phrases[phrase][0] for phrase in phrases], np.intp)[occurrence]
        distinct, inverse = np.unique(code, return_inverse=True)
        with_code = np.array([counts.codes[codes.names[number]] for number in distinct.tolist()], np.intp)[inverse]
        f1 = (2 * both - 1) / (with_phrase + with_code + 2)

        key = note[occurrence] * len(codes) + code
        order = np.lexsort((-f1, 2 * key + denied[occurrence]))
        self.occurrence = occurrence[order]
        self.group, self.best = np.cumsum(segment_starts(key[order])) - 1, np.flatnonzero(segment_starts(key[order]))
        self.note, self.code = note[self.occurrence[self.best]], code[order[self.best]]
        self.denied, self.notes, self.f1 = denied[self.occurrence], both[order], f1[order]
        self.precision = (both / (with_phrase + 1))[order]
        self.recall = (both / np.maximum(with_code, both))[order]
        self.relative_f1 = self.f1 / segment_max(occurrence, f1, len(phrases))[self.occurrence]
        self.words = np.array([phrase.count(" ") + 1 for phrase in phrases], np.intp)[self.occurrence]

    def evidence(self, groups: IndexArray) -> SpanArray:
        """Return the spans of each group's first few phrases, weighted by their F1."""
        first_rows = np.flatnonzero(segment_rank(self.group) < _MAX_PHRASES)
        segment, selected = segment_rows(self.group[first_rows], groups)
        rows = first_rows[selected]
        spans = self.spans.take_segments(self.occurrence[rows])
        return replace(spans, segment=segment[spans.segment], weight=self.f1[rows[spans.segment]])


def _occurrences(
    batch: Batch, vocabulary: TermVocabulary, counts: Counts
) -> tuple[list[str], IndexArray, NDArray[np.bool_], SpanArray]:
    """Return each note's distinct learned phrases, their note, whether every mention is denied, and their spans."""
    phrases, first, last = phrases_in(batch, vocabulary)
    known = np.flatnonzero(np.fromiter(map(counts.phrases.__contains__, phrases), bool))
    phrases, first, last = [phrases[row] for row in known.tolist()], first[known], last[known]
    occurrence, first_rows = factorize(Vocabulary(phrases).of(phrases) * len(batch) + batch.note[first])
    asserted = ~denies(batch.reasons(first, last))
    denied = ~segment_max(occurrence, asserted, len(first_rows))
    shown = np.flatnonzero(asserted | denied[occurrence])
    spans = SpanArray(occurrence, batch.start[first], batch.end[last], np.ones(len(occurrence)))
    spans = spans[shown[np.argsort(occurrence[shown], kind="stable")]].first(_MAX_SPANS)
    return [phrases[row] for row in first_rows.tolist()], batch.note[first[first_rows]], denied, spans
