"""One small network, shared by all codes, that turns a candidate's features into a logit."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crossward.coding.training.folds import FOLDS
from crossward.models.folder import Arrays

_HIDDEN = 64
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 10, 600, 6000
_STRETCHES = 20
_ROWS_AT_ONCE = 2048  # 4,000 long notes have millions of candidates, of which no copy is made
_LAYERS = ("hidden", "output", "hidden_bias", "output_bias")


@dataclass(frozen=True, eq=False)
class Scorer:
    """A member for each fold, which never learns from that fold's notes. A new note gets the members' mean."""

    weights: Arrays
    """`mean` and `scale` of the features, and each of the layers with the members along its first axis."""

    @classmethod
    def initial(cls, features: NDArray[np.float32], seed: int) -> Self:
        """Only the features' mean and scale depend on a site, so that several sites' can be averaged."""
        mean = features.mean(0, np.float64)
        variance = sum(((features[rows] - mean) ** 2).sum(0) for rows in _blocks(len(features))) / len(features)
        random = np.random.default_rng(seed)
        weights = {
            "mean": mean,
            "scale": np.sqrt(variance) + 0.1,
            "hidden": random.normal(0, 0.5 / np.sqrt(len(mean)), (FOLDS, len(mean), _HIDDEN)),
            "output": random.normal(0, 0.5 / np.sqrt(_HIDDEN), (FOLDS, _HIDDEN, 1)),
            "hidden_bias": np.zeros((FOLDS, _HIDDEN)),
            "output_bias": np.full((FOLDS, 1), -2.0),
        }
        return cls({name: each.astype(np.float32) for name, each in weights.items()})

    def widened(self, features: NDArray[np.float32]) -> Self:
        """The same scorer, for features that have more columns after its own. It starts by ignoring them."""
        known, fresh = len(self.weights["mean"]), self.initial(features, 0).weights
        fresh["hidden"][:] = 0
        fresh["mean"][:known], fresh["scale"][:known] = self.weights["mean"], self.weights["scale"]
        fresh["hidden"][:, :known] = self.weights["hidden"]
        return type(self)(self.weights | {name: fresh[name] for name in ("mean", "scale", "hidden")})

    def fitted(
        self,
        features: NDArray[np.float32],
        right: NDArray[np.bool_],
        fold: NDArray[np.intp],
        seed: int,
        share: float = 1,
    ) -> Self:
        """This scorer after `share` of a full training on these candidates. Rows outside the folds are not used."""
        segment_rows = []
        for member in range(FOLDS):
            rows = (fold >= 0) & (fold != member)
            rows = rows if rows.any() else fold >= 0  # With two patients, one fold is all there is.
            layers = [self.weights[name][member].copy() for name in _LAYERS]
            if rows.any():
                layers = self._fit(layers, features, right, _steps(np.flatnonzero(rows), seed + member, share))
            segment_rows.append(layers)
        return type(self)(
            self.weights | dict(zip(_LAYERS, map(np.stack, zip(*segment_rows, strict=True)), strict=True))
        )

    def logits(self, features: NDArray[np.float32], fold: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
        """The members' mean or, for rows in a `fold`, the logit of the member that never learned from it."""
        each = np.empty((len(features), FOLDS), np.float32)
        for rows in _blocks(len(features)):
            standard, layers = self._standard(features[rows]), zip(*map(self.weights.__getitem__, _LAYERS), strict=True)
            each[rows] = np.hstack(
                [np.maximum(standard @ hidden + bias, 0) @ output + last for hidden, output, bias, last in layers]
            )
        if fold is None:
            return np.asarray(each.mean(1))
        return np.where(fold >= 0, each[np.arange(len(each)), np.maximum(fold, 0)], each.mean(1))

    def _standard(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        # Far outside what training saw, as for the length of a 600-page note, a network's guess is wild.
        return np.asarray(np.clip((features - self.weights["mean"]) / self.weights["scale"], -8, 8))

    def _fit(
        self,
        start: Sequence[NDArray[np.float32]],
        features: NDArray[np.float32],
        right: NDArray[np.bool_],
        steps: NDArray[np.intp],
    ) -> list[NDArray[np.float32]]:
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            (_HIDDEN,), alpha=0.05, batch_size=steps.shape[1], learning_rate_init=2e-3, shuffle=False, random_state=0
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Training interrupted")  # scikit-learn would swallow Ctrl-C and carry on
            network.partial_fit(self._standard(features[steps[0]]), right[steps[0]], classes=[False, True])
            network.coefs_, network.intercepts_ = list(start[:2]), list(start[2:])
            # The mean of the weights along the second half of the path is steadier than their last value.
            path = []
            for part in np.array_split(steps, _STRETCHES):
                try:
                    network.partial_fit(self._standard(features[part.ravel()]), right[part.ravel()])
                except UserWarning:
                    raise KeyboardInterrupt from None
                path.append([each.copy() for each in (*network.coefs_, *network.intercepts_)])
        return [np.mean(layer, axis=0) for layer in zip(*path[_STRETCHES // 2 :], strict=True)]


def _steps(rows: NDArray[np.intp], seed: int, share: float) -> NDArray[np.intp]:
    """The rows of each step of training."""
    batch = 512 if len(rows) >= 10_000 else 128
    steps = share * np.clip(_PASSES * len(rows) / batch, _FEWEST_STEPS, _MOST_STEPS)
    return np.resize(np.random.default_rng(seed).permutation(rows), (max(int(steps), _STRETCHES), batch))


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, count, _ROWS_AT_ONCE)]
