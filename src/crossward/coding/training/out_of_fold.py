"""The candidates of a site's held-out notes, on which the scorer is fitted and validated."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.principal import fit_principal
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.results import Scope
from crossward.coding.training.label_policy import BUILT_IN, DENIED, of_assigned
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.histogram import Histogram


@dataclass(frozen=True, slots=True)
class OutOfFoldCandidates:
    """The scorer's training data: candidates whose features come from counts and heads that never saw their note.

    `is_true` says whether each is a label of its note, and `row` is that note's row in the corpus.
    """

    features: NDArray[np.float32]
    feature_names: tuple[str, ...]
    is_true: NDArray[np.bool_]
    row: NDArray[np.intp]
    fold: NDArray[np.intp]
    true_counts: dict[int, int]
    """By corpus row, the number of true codes of each validation note, whether they are candidates or not."""
    is_denied: NDArray[np.bool_]
    is_principal: NDArray[np.bool_]
    is_builtin: NDArray[np.bool_]
    """Whether the term-matching coder assigns it, which is the built-in coder outside ICD-10-CM."""

    @property
    def validating(self) -> NDArray[np.bool_]:
        """Whether each candidate belongs to a validation note."""
        return np.isin(self.row, list(self.true_counts))

    def fit(self, scorer: Scorer, seed: int, share: float = 1) -> Scorer:
        """Return the scorer after `share` of a full training on these candidates."""
        scorer = scorer.fitted(self._features(scorer), self.is_true, self.fold, seed, share)
        if "principal" not in scorer.weights:
            return scorer
        true = self.is_true & (self.fold >= 0)
        principal = fit_principal(self.features[true], self.feature_names, self.row[true], self.is_principal[true])
        return replace(scorer, weights=scorer.weights | {"principal": principal})

    def histogram(self, scorer: Scorer) -> Histogram:
        """Return the histogram of the validation candidates' out-of-fold logits."""
        kept = self.validating
        is_true, true_counts = self.is_true[kept], sum(self.true_counts.values())
        return Histogram.of(self._logits(scorer)[kept], is_true, true_counts - int(is_true.sum()))

    def label_histograms(self, scorer: Scorer) -> dict[str, Histogram]:
        """Return the histograms of the denied candidates and of the built-in coder's codes, by their keys."""
        kept, true = self.validating, sum(self.true_counts.values())
        denied = kept & self.is_denied
        histograms = {DENIED: Histogram.of(self._logits(scorer)[denied], self.is_true[denied])}
        assigned = {Scope.MENTIONED: self.is_builtin}
        if "blend" in scorer.weights:
            assigned = {scope: self._assigned_by_builtin(scope) for scope in Scope}
        for scope, rows in assigned.items():
            right = int((kept & rows & self.is_true).sum())
            histograms[BUILT_IN[scope]] = of_assigned(right, int((kept & rows).sum()), true)
        return histograms

    def confusion(self, coder: TrainedCoder) -> ConfusionCounts:
        """Return the confusion counts of each validation note, in corpus order, at the coder's threshold."""
        kept = self.validating
        features = dict(zip(self.feature_names, self.features.T, strict=True))
        probabilities = coder.with_builtin_rulings(coder.calibration(self._logits(coder.scorer)), features)
        assigned = probabilities[kept] >= coder.threshold
        assigned &= coder.assigns_denied | ~self.is_denied[kept]
        note, notes = np.searchsorted(list(self.true_counts), self.row[kept]), len(self.true_counts)
        true_positives, predicted = (
            np.bincount(note, selected, notes) for selected in (assigned & self.is_true[kept], assigned)
        )
        return ConfusionCounts.of_counts(true_positives, predicted, list(self.true_counts.values()))

    def _assigned_by_builtin(self, scope: Scope) -> NDArray[np.bool_]:
        return self.features[:, self.feature_names.index(f"billing.{scope}")] > 0

    def _logits(self, scorer: Scorer) -> NDArray[np.float32]:
        return scorer.logits(self._features(scorer), self.fold)

    def _features(self, scorer: Scorer) -> NDArray[np.float32]:
        if scorer.feature_names == self.feature_names:  # the usual case, in which the large matrix is not copied
            return self.features
        return self.features[:, list(map(self.feature_names.index, scorer.feature_names))]
