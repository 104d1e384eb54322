"""The named features of each candidate. None identifies a code, so one scorer also serves codes that it never saw."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import log, log1p

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.batch_lookup import REASONS, Reasons
from crossward.assertion.cues.context import Reason
from crossward.coding.ranking.candidate_table import CandidateTable, Features
from crossward.coding.ranking.candidates import CandidateGenerator, Candidates
from crossward.coding.ranking.evidence_spans import evidence_of
from crossward.coding.ranking.format_1 import FORMAT_1_ADAPTED_FEATURES
from crossward.coding.ranking.margin_features import margin_features
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.base import EvidenceSource
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.document import ScoreCodes
from crossward.coding.text.ragged import Vocabulary, segment_sum
from crossward.coding.text.spans import SpanArray
from crossward.icd.entries import undotted
from crossward.icd.system import CodeStatus

_CODE_FLAGS = (
    TermFlag.OTHER | TermFlag.UNSPECIFIED | TermFlag.SIDED | TermFlag.HAS_CHILDREN | TermFlag.TAKES_SEVENTH
) | TermFlag.ELSEWHERE
_QUESTION_DISTANCE = 12  # characters
_REASONS = (Reason.HISTORICAL, Reason.UNCERTAIN, Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL)


class FeatureExtractor:
    """Finds the candidates of a batch of notes, and computes their features.

    A scorer selects its features by name. So features may be added or reordered freely, but a stored model needs each
    of its names to keep its meaning.
    """

    def __init__(self, builtin: BuiltinCoder, counts: Counts, sources: Sequence[EvidenceSource]) -> None:
        self._builtin, self._counts, self._generator = builtin, counts, CandidateGenerator(builtin, counts, sources)
        self._code_feature_names = list(self._code_features(""))
        self._code_row = lru_cache(1 << 17)(self._code_vector)

    def feature_names(self) -> tuple[str, ...]:
        """Return the names of all the features, in the order of a new scorer's columns: format 1's, then any others."""
        names = self.extract(TermMatches([], self._builtin), None).features
        return tuple(dict.fromkeys([*(name for name in FORMAT_1_ADAPTED_FEATURES if name in names), *names]))

    def extract(self, terms: TermMatches, attention: Iterable[ScoreCodes] | None, top: int = 0) -> CandidateTable:
        """Return the candidates of a batch, with their evidence and features.

        Args:
            terms: The notes, and the official terms found in them.
            attention: Each note's label attention, or `None` without an encoder.
            top: Each note gets at least this many candidates, if training saw that many codes.
        """
        candidates, batch = self._generator.candidates(terms, attention, top), terms.batch
        note, evidence = candidates.note, evidence_of(candidates)
        strongest = evidence.first(1)
        reasons = np.full(len(candidates), REASONS.index(Reason.PRESENT), np.uint8)
        reasons[strongest.segment] = batch.assertions.reasons(note[strongest.segment], strongest.start, strongest.end)

        distinct = Vocabulary(candidates.codes)
        code = distinct.of(candidates.codes)
        by_code = np.array(list(map(self._code_row, distinct.names))).reshape(-1, len(self._code_feature_names))
        category = np.unique(np.array(distinct.names, "U3"), return_inverse=True)[1][code]
        strengths = _strengths(candidates, strongest)
        withheld = [terms.guideline_results[number].withheld for number in note.tolist()]
        features = {
            **{f"{source}.strength": strength for source, strength in strengths.items()},
            **{f"code.{name}": values for name, values in zip(self._code_feature_names, by_code[code].T, strict=True)},
            **_source_features(candidates),
            **_overlap_features(candidates),
            **_evidence_features(candidates, evidence, strongest, reasons),
            "rule.withheld": np.array(list(map(dict.__contains__, withheld, candidates.codes))),
            "note.log_words": np.log1p(np.bincount(batch.note, minlength=len(batch)))[note],
            **_wording_features(candidates, strongest),
        }
        features |= margin_features(note, category, strongest, strengths | _learned_strengths(features))
        return CandidateTable(terms, note, candidates.codes, evidence, reasons, features)

    def _code_vector(self, code: str) -> NDArray[np.float32]:
        return np.array(list(self._code_features(code).values()), np.float32)

    def _code_features(self, code: str) -> dict[str, float]:
        """Return the features that depend only on the code: its training counts and its place in the code system."""
        counts, system, key = self._counts, self._builtin.system, undotted(code)
        lineage = [entry.code for entry in system.lineage(code)]
        entry = lineage[0] if lineage else code
        flags = self._builtin.index.description(entry)[0] if lineage else TermFlag(0)
        count, status = counts.codes[code], system.status(code)
        matches, true_positives = counts.term_matches[entry], counts.term_true_positives[entry]
        return {
            "log_count": log1p(count),
            "unseen": count == 0,
            "log_prior": log((count + 0.5) / (counts.notes + 1)),
            "log_others_in_category": log1p(counts.by_category[key[:3]] - count),
            "share_of_category": (count + 0.2) / (counts.by_category[key[:3]] + 1),
            "share_of_subcategory": (count + 0.2) / (counts.by_subcategory[key[:4]] + 1),
            "log_ancestor_count": log1p(sum(counts.codes.get(above, 0) for above in lineage if above != code)),
            "letter_term_precision": (counts.true_positives_by_letter[key[:1]] + 1)
            / (counts.matches_by_letter[key[:1]] + 4),
            "is_category": len(key) == 3,
            "is_long": len(key) >= 6,
            "billable": status == CodeStatus.BILLABLE,
            "unknown": status == CodeStatus.UNKNOWN,
            **{str(flag.name).lower(): flag in flags for flag in _CODE_FLAGS},
            "log_term_matches": log1p(matches),
            "log_term_false_positives": log1p(matches - true_positives),
            "term_precision": counts.term_precision(entry),
            "term_recall": (true_positives + 0.5) / (count + 1),
        }


def _strengths(candidates: Candidates, strongest: SpanArray) -> dict[str, NDArray[np.float32]]:
    """Return each source's strength by name, and under "evidence" the weight of each candidate's strongest span."""
    strengths = {
        source: candidates.column(source, matches.strength)
        for source, matches in candidates.matches.items()
        if matches.strength is not None
    }
    strengths["evidence"] = segment_sum(strongest.segment, strongest.weight, len(candidates))
    return {source: strength.astype(np.float32) for source, strength in strengths.items()}


def _learned_strengths(features: Features) -> dict[str, NDArray[np.float32]]:
    """Return what training has shown of how a site prefers one code to another that the same words suggest."""
    strengths = {
        "count": features["code.log_count"] * np.minimum(features["evidence.strength"], 1),
        "term_precision": features["term.precision_if_clear"],
        "phrase_precision": features["phrase.max_precision"],
        # Attention is never taught that an unseen code is wrong, so its scores for those run high.
        "attention.if_seen": features["attention.probability"] * (1 - features["code.unseen"]),
    }
    return {name: strength.astype(np.float32) for name, strength in strengths.items()}


def _wording_features(candidates: Candidates, strongest: SpanArray) -> Features:
    """Return how the note words each candidate's strongest span: its length, and the punctuation around it."""
    texts, rows = candidates.terms.texts, np.zeros((len(candidates), 3), np.float32)
    spans = zip(
        candidates.note[strongest.segment].tolist(), strongest.start.tolist(), strongest.end.tolist(), strict=True
    )
    rows[strongest.segment] = np.reshape([_punctuation(texts[note], start, end) for note, start, end in spans], (-1, 3))
    return {
        "evidence.log_length": segment_sum(strongest.segment, np.log1p(strongest.end - strongest.start), len(rows)),
        **dict(zip(("evidence.opens_sentence", "evidence.ends_clause", "evidence.questioned"), rows.T, strict=True)),
    }


def _punctuation(text: str, start: int, end: int) -> tuple[bool, bool, bool]:
    after = text[end : end + _QUESTION_DISTANCE]
    return text[max(start - 2, 0) : start].strip() in ("", "."), after[:1] in ".,;\n", "?" in after.partition(".")[0]


def _source_features(candidates: Candidates) -> Features:
    return {
        f"{source}.{name}": candidates.column(source, values)
        for source, matches in candidates.matches.items()
        for name, values in matches.features.items()
    }


def _overlap_features(candidates: Candidates) -> Features:
    """Return the features that say whether terms, phrases and attention point at the same words."""
    terms, phrases, words = map(candidates.best_spans, ("term", "phrase", "attention"))
    size = len(candidates)
    return {
        "phrase.overlaps_term": segment_sum(phrases.segment, phrases.overlaps_any(terms), size) > 0,
        "attention.weight_on_term": segment_sum(words.segment, words.weight * words.overlaps_any(terms), size),
        "attention.weight_on_phrase": segment_sum(words.segment, words.weight * words.overlaps_any(phrases), size),
    }


def _evidence_features(candidates: Candidates, evidence: SpanArray, strongest: SpanArray, reasons: Reasons) -> Features:
    """Return the number of spans, and the strongest span's relative position in the note and its assertion."""
    size, lengths = len(candidates), np.array(list(map(len, candidates.terms.texts)))
    position = strongest.start / lengths[candidates.note[strongest.segment]]
    return {
        "evidence.position": segment_sum(strongest.segment, position, size),
        "evidence.log_spans": np.log1p(np.bincount(evidence.segment, minlength=size)),
        **{f"evidence.{reason.value}": reasons == REASONS.index(reason) for reason in _REASONS},
    }
