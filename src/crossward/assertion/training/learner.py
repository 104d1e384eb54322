"""The neural assertion classifier's batches, loss and learning rates, for the shared training loop."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import Instance
from crossward.assertion.model.cue_regression import class_mask
from crossward.assertion.model.network import Network
from crossward.encoding.batching import shuffled
from crossward.encoding.training_loop import Learner, trained_weights

_PAPER_LEARNING_RATE = 3e-5
_LEARNING_RATES = {"encoder": 5e-5, "linear": 1e-3, "cue_weights": 2e-2}
_MAX_BATCH_SIZE = 16


class AssertionLearner(Learner):
    """Trains a `Network` with cross-entropy.

    Args:
        network: The network, which is trained in place.
        training: The training instances, and the index of each one's label in `LABELS`.
        validation: The same for validation.
        classes: The labels that the model may predict.
        batch_tokens: The maximum number of tokens in a batch.
        cautious: Whether to train the linear layer at a tenth of its usual rate, to stay close to the cues.
    """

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
        self._rates = _LEARNING_RATES | ({"linear": _LEARNING_RATES["linear"] / 10} if cautious else {})
        self.module = self.network = network
        self.decay = 0.0 if network.paper else 0.9
        self._marked, self._truth = network.tokenize(training[0]), training[1]
        self._validation, self._batch_tokens = validation, batch_tokens
        self._class_mask = torch.tensor(class_mask(classes))

    @property
    def windowed(self) -> int:
        """The number of training mentions whose text was cut to a window around the disease."""
        return sum(marked.windowed for marked in self._marked)

    def parameter_groups(self) -> list[dict[str, Any]]:
        trained = trained_weights(self.module)
        groups = {
            part: [weight for name, weight in trained.items() if name.startswith(part)] for part in _LEARNING_RATES
        }
        return [
            {"params": weights, "lr": _PAPER_LEARNING_RATE if self.network.paper else self._rates[part]}
            for part, weights in groups.items()
            if weights
        ]

    def batches(self, seed: int) -> list[list[int]]:
        return shuffled([len(marked.ids) for marked in self._marked], self._batch_tokens, _MAX_BATCH_SIZE, seed)

    def loss(self, batch: list[int]) -> Tensor:
        logits = self.network([self._marked[row] for row in batch])
        return self._cross_entropy(logits, [self._truth[row] for row in batch])

    def validation_loss(self, part: slice) -> tuple[float, int]:
        instances, truth = self._validation[0][part], self._validation[1][part]
        if not truth:
            return 0.0, 0
        return float(self._cross_entropy(torch.tensor(self.network.logits(instances)), truth)) * len(truth), len(truth)

    def _cross_entropy(self, logits: Tensor, truth: Sequence[int]) -> Tensor:
        return functional.cross_entropy(logits + self._class_mask.to(logits), torch.tensor(truth, device=logits.device))
