"""The candidates of a batch of notes with their features, and their conversion to scored codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.batch_lookup import REASONS, Reasons, denies
from crossward.assertion.cues.context import Label, Reason
from crossward.coding.results import CareSetting, Check
from crossward.coding.rules.guidelines import GuidelineResult
from crossward.coding.scored_codes import ScoredCode
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.ragged import IndexArray, segment_rank
from crossward.coding.text.spans import SpanArray

Features = dict[str, NDArray[Any]]
"""By feature name, a value for each candidate."""

_FAMILY_HISTORY = {10: ("Z80", "Z81", "Z82", "Z83", "Z84"), 9: ("V16", "V17", "V18", "V19")}
_DENIED = "Its only evidence is denied, a relative's or hypothetical, and the training labels did not code such things."


@dataclass(frozen=True, slots=True)
class CandidateTable:
    """A row for each candidate, note by note. `spans` is its evidence, and `reasons` its strongest span's assertion."""

    terms: TermMatches
    note: IndexArray
    codes: list[str]
    spans: SpanArray
    reasons: Reasons
    features: Features

    def matrix(self, names: Sequence[str]) -> NDArray[np.float32]:
        """Return the named features as a matrix, with a row for each candidate."""
        return np.array([self.features[name] for name in names], np.float32).T

    def denied(self) -> NDArray[np.bool_]:
        """Return whether each candidate's evidence is denied, a relative's or hypothetical.

        A code is not, if the built-in coder finds it affirmed elsewhere, or if it is that of a family history.
        """
        builtin = self.terms.builtin
        is_affirmed = (self.features["rule.strength"] >= builtin.threshold) | (
            self.features.get("billing.affirmed", 0) > 0
        )
        prefixes = _FAMILY_HISTORY.get(builtin.system.icd_version or 10, ())
        is_family_history = np.array([code.startswith(prefixes) for code in self.codes], bool)
        is_family_history &= self.reasons == REASONS.index(Reason.FAMILY)
        return np.asarray(denies(self.reasons) & ~is_affirmed & ~is_family_history)

    def assigned_by_term_matching(self) -> list[bool]:
        """Return whether the term-matching coder, which needs no training, assigns each candidate."""
        results, threshold = self.terms.guideline_results, self.terms.builtin.threshold
        found = (
            results[note].scored_codes.get(code) for note, code in zip(self.note.tolist(), self.codes, strict=True)
        )
        return [scored is not None and scored.is_assigned(threshold) for scored in found]

    def scored_codes(
        self,
        probabilities: NDArray[np.float64],
        setting: CareSetting,
        top: int = 0,
        min_probability: float = 0,
        withheld: NDArray[np.bool_] | None = None,
        ranks: NDArray[np.float32] | None = None,
    ) -> list[list[ScoredCode]]:
        """Return each note's `top` most probable candidates, and all others that reach `min_probability`.

        A trained coder follows the site's labels, so `setting` changes only which conflicts with the guidelines are
        reported. `withheld` marks the denied candidates, and `ranks` has their logits as the principal diagnosis.
        """
        batch = self.terms.batch
        rows = np.flatnonzero(probabilities >= self._cutoff(probabilities, top, min_probability))
        codes = [self.codes[row] for row in rows.tolist()]
        reasons = [REASONS[number] for number in self.reasons[rows].tolist()]
        evidence = self.spans.take_segments(rows).to_lists(len(rows))
        scored_codes = list(map(ScoredCode, codes, probabilities[rows].tolist(), evidence, reasons))
        for row, scored in zip(rows.tolist(), scored_codes, strict=True):
            scored.withheld = withheld is not None and bool(withheld[row])
            scored.rank = 0.0 if ranks is None else float(ranks[row])
        notes = zip(batch.documents, batch.split(self.note[rows]), self.terms.guideline_results, strict=True)
        return [
            self._with_checks(scored_codes[note_rows], result, setting)
            if any(map(str.isalnum, document.analyzed.text))
            else []
            for document, note_rows, result in notes
        ]

    def _cutoff(
        self, probabilities: NDArray[np.float64], top: int, min_probability: float
    ) -> NDArray[np.float64] | float:
        """Return, for each candidate, the lowest probability that is returned for its note."""
        if not top:
            return min_probability
        best = np.lexsort((-probabilities, self.note))[segment_rank(self.note) < top]
        cutoff = np.full(len(self.terms.batch), float(min_probability))
        np.minimum.at(cutoff, self.note[best], probabilities[best])
        return cutoff[self.note]

    def _with_checks(
        self, scored_codes: list[ScoredCode], result: GuidelineResult, setting: CareSetting
    ) -> list[ScoredCode]:
        """Add a check to each code that conflicts with the guidelines."""
        guidelines = self.terms.builtin.guidelines
        for scored in scored_codes:
            conflict = result.withheld.get(scored.code) or guidelines.violation(scored.code, scored.reason, setting)
            if conflict and not (scored.reason.label == Label.NO and scored.code in result.scored_codes):
                scored.checks.append(conflict)
            elif scored.withheld:
                scored.checks.append(Check(scored.reason.value, _DENIED))
        return scored_codes
