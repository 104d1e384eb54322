"""The scorer: a small neural network, shared by all codes, that turns a candidate's features into a logit."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crossward.coding.ranking.blend import BLENDED, UNTRAINED_BLEND, blended, fit_blend
from crossward.coding.ranking.principal import UNTRAINED_PRINCIPAL
from crossward.models.folder import Arrays

FOLDS = 5
_HIDDEN = 64
_EPOCHS, _MIN_STEPS, _MAX_STEPS = 10, 600, 6000
_SNAPSHOTS = 20
_DROPOUT = 0.1  # of the features. Many say nearly the same thing, and no one of them should be relied on.
_BLOCK_SIZE = 2048  # rows; 4,000 long notes have millions of candidates, too many to copy at once
_LAYERS = ("hidden", "output", "hidden_bias", "output_bias")


@dataclass(frozen=True, eq=False)
class Scorer:
    """An ensemble of one-hidden-layer networks, with one member for each fold.

    A member is never trained on its own fold, so it gives that fold out-of-fold scores. A new note gets the members'
    mean.
    """

    weights: Arrays
    """The features' `mean` and `scale`, and each layer with the members along its first axis.

    A scorer that has the built-in coder's rulings also has the weights of its `blend` and of the `principal` diagnosis.
    """
    feature_names: tuple[str, ...]
    """The name of each input column."""

    @classmethod
    def initial(cls, features: NDArray[np.float32], feature_names: tuple[str, ...], seed: int) -> Self:
        """Return an untrained scorer. Only its mean and scale depend on the data, so several sites' can be averaged."""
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
        if set(BLENDED) <= set(feature_names):
            weights |= {"blend": UNTRAINED_BLEND, "principal": UNTRAINED_PRINCIPAL}
        return cls({name: array.astype(np.float32) for name, array in weights.items()}, feature_names)

    def widened(self, features: NDArray[np.float32], feature_names: tuple[str, ...]) -> Self:
        """Return this scorer for a larger set of features. The new ones start with zero weight."""
        known = [feature_names.index(name) for name in self.feature_names]
        fresh = self.initial(features, feature_names, 0).weights
        fresh["hidden"][:] = 0
        fresh["mean"][known], fresh["scale"][known] = self.weights["mean"], self.weights["scale"]
        fresh["hidden"][:, known] = self.weights["hidden"]
        return type(self)(
            fresh | self.weights | {name: fresh[name] for name in ("mean", "scale", "hidden")}, feature_names
        )

    def fitted(
        self,
        features: NDArray[np.float32],
        labels: NDArray[np.bool_],
        fold: NDArray[np.intp],
        seed: int,
        share: float = 1,
    ) -> Self:
        """Return this scorer after training on these candidates.

        Args:
            features: A row for each candidate, with the columns of `feature_names`.
            labels: Whether each candidate is a true code of its note.
            fold: Each candidate's fold. Rows with a negative fold are not used.
            seed: The seed for the order of the rows, and for dropout.
            share: The share of a full training's steps to take.
        """
        members = []
        for member in range(FOLDS):
            rows = (fold >= 0) & (fold != member)
            rows = rows if rows.any() else fold >= 0  # With two patients there may be only one fold.
            layers = [self.weights[name][member].copy() for name in _LAYERS]
            if rows.any():
                random = np.random.default_rng(seed + member)
                layers = self._fit(layers, features, labels, _steps(np.flatnonzero(rows), random, share), random)
            members.append(layers)
        trained = dict(zip(_LAYERS, map(np.stack, zip(*members, strict=True)), strict=True))
        if "blend" in self.weights:
            used = fold >= 0
            logits = type(self)(self.weights | trained, self.feature_names)._network_logits(features, fold)
            columns = features[:, list(map(self.feature_names.index, BLENDED))]
            trained["blend"] = fit_blend(logits[used], columns[used], BLENDED, labels[used])
        return type(self)(self.weights | trained, self.feature_names)

    def logits(self, features: NDArray[np.float32], fold: NDArray[np.intp] | None = None) -> NDArray[np.float32]:
        """Return the members' mean logit or, for a row in a `fold`, that of the member that was not trained on it."""
        logits = self._network_logits(features, fold)
        if "blend" not in self.weights:
            return logits
        return blended(self.weights["blend"], logits, features, self.feature_names)

    def _network_logits(self, features: NDArray[np.float32], fold: NDArray[np.intp] | None) -> NDArray[np.float32]:
        by_member = np.empty((len(features), FOLDS), np.float32)
        for rows in _blocks(len(features)):
            standard = self._standardized(features[rows])
            layers = zip(*map(self.weights.__getitem__, _LAYERS), strict=True)
            by_member[rows] = np.hstack(
                [np.maximum(standard @ hidden + bias, 0) @ output + last for hidden, output, bias, last in layers]
            )
        if fold is None:
            return np.asarray(by_member.mean(1))
        return np.where(fold >= 0, by_member[np.arange(len(by_member)), np.maximum(fold, 0)], by_member.mean(1))

    def _standardized(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        # Clipped, since a network is unreliable far outside its training range, as for the length of a 600-page note.
        return np.asarray(np.clip((features - self.weights["mean"]) / self.weights["scale"], -8, 8))

    def _fit(
        self,
        start: Sequence[NDArray[np.float32]],
        features: NDArray[np.float32],
        labels: NDArray[np.bool_],
        steps: NDArray[np.intp],
        random: np.random.Generator,
    ) -> list[NDArray[np.float32]]:
        """Return one member's layers after training from `start`, with one Adam step for each row of `steps`.

        `MLPClassifier` has no argument for initial weights, which federated rounds need. So a first `partial_fit`
        builds the network, and then `coefs_` and `intercepts_` are replaced. Adam keeps its moments from that first
        step.
        """
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            (_HIDDEN,), alpha=0.05, batch_size=steps.shape[1], learning_rate_init=3e-3, shuffle=False, random_state=0
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Training interrupted")  # scikit-learn would swallow Ctrl-C and carry on
            network.partial_fit(self._standardized(features[steps[0]]), labels[steps[0]], classes=[False, True])
            network.coefs_, network.intercepts_ = list(start[:2]), list(start[2:])
            # The mean of the weights over the second half of training varies less than their last value.
            snapshots = []
            for part in np.array_split(steps, _SNAPSHOTS):
                inputs = self._standardized(features[part.ravel()])
                inputs *= (random.random(inputs.shape, np.float32) >= _DROPOUT) / np.float32(1 - _DROPOUT)
                try:
                    network.partial_fit(inputs, labels[part.ravel()])
                except UserWarning:
                    raise KeyboardInterrupt from None
                snapshots.append([layer.copy() for layer in (*network.coefs_, *network.intercepts_)])
        return [np.mean(layer, axis=0) for layer in zip(*snapshots[_SNAPSHOTS // 2 :], strict=True)]


def _steps(rows: NDArray[np.intp], random: np.random.Generator, share: float) -> NDArray[np.intp]:
    """Return a matrix with the rows of one minibatch for each training step."""
    batch = 512 if len(rows) >= 10_000 else 128
    steps = share * np.clip(_EPOCHS * len(rows) / batch, _MIN_STEPS, _MAX_STEPS)
    return np.resize(random.permutation(rows), (max(int(steps), _SNAPSHOTS), batch))


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_SIZE) for start in range(0, count, _BLOCK_SIZE)]
