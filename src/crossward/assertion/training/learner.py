"""The sentence classifier on the one gradient loop."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import Instance
from crossward.assertion.model.cue_regression import barred
from crossward.assertion.model.network import Network
from crossward.encoding.batching import shuffled
from crossward.encoding.training_loop import Learner, trained_weights

PAPER_RATE = 3e-5
_RATES = {"encoder": 5e-5, "linear": 1e-3, "cue_weights": 2e-2}
_MOST_MENTIONS = 16


class AssertionLearner(Learner):
    """Cross-entropy over `classes`, with warm-up. Each of `training` and `validation` is targets and their classes."""

    warm_up = 0.1

    def __init__(
        self,
        network: Network,
        training: tuple[Sequence[Instance], Sequence[int]],
        validation: tuple[Sequence[Instance], Sequence[int]],
        classes: Collection[Label],
        batch_tokens: int,
        *,
        cautious: bool = False,
    ) -> None:
        self._rates = _RATES | ({"linear": _RATES["linear"] / 10} if cautious else {})
        self.module = self.network = network
        self.decay = 0.0 if network.paper else 0.9
        self._marked, self._truth = network.mark(training[0]), training[1]
        self._validation, self._batch_tokens = validation, batch_tokens
        self._barred = torch.tensor(barred(classes))

    @property
    def windowed(self) -> int:
        """How many training mentions are read in a window of their text."""
        return sum(each.windowed for each in self._marked)

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = trained_weights(self.module)
        groups = {part: [each for name, each in trained.items() if name.startswith(part)] for part in _RATES}
        return [
            {"params": weights, "lr": PAPER_RATE if self.network.paper else self._rates[part]}
            for part, weights in groups.items()
            if weights
        ]

    def batches(self, seed: int) -> list[list[int]]:
        return shuffled([len(each.ids) for each in self._marked], self._batch_tokens, _MOST_MENTIONS, seed)

    def loss(self, batch: list[int]) -> Tensor:
        logits = self.network([self._marked[row] for row in batch])
        return self._cross_entropy(logits, [self._truth[row] for row in batch])

    def validation_loss(self, part: slice) -> tuple[float, int]:
        targets, truth = self._validation[0][part], self._validation[1][part]
        if not truth:
            return 0.0, 0
        return float(self._cross_entropy(torch.tensor(self.network.logits(targets)), truth)) * len(truth), len(truth)

    def _cross_entropy(self, logits: Tensor, truth: Sequence[int]) -> Tensor:
        return functional.cross_entropy(logits + self._barred.to(logits), torch.tensor(truth, device=logits.device))
