"""The paper's two trainings: on the codes' definitions, and then on notes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from crossward.coding.paper.network import PaperNetwork
from crossward.coding.training.targets import truth_of
from crossward.encoding.batching import by_length, most_notes, shuffled
from crossward.encoding.distributed import ProcessGroup
from crossward.encoding.encoder import Encoder
from crossward.encoding.training_loop import Learner
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.histogram import Histogram

LEARNING_RATE = 5e-5
_MOST_DEFINITIONS = 64


class PaperLearner(Learner):
    """Binary cross-entropy at a constant learning rate. `notes` are token ids, already cut to the encoder's length."""

    def __init__(
        self,
        network: PaperNetwork,
        codes: Sequence[str],
        notes: Sequence[NDArray[np.int32]],
        labels: Sequence[Sequence[str]],
        validating: NDArray[np.bool_],
        batch_tokens: int,
    ) -> None:
        self.module = self.network = network
        self._row = {code: row for row, code in enumerate(codes)}
        self._notes, self._labels, self._batch_tokens = notes, labels, batch_tokens
        self._lengths = np.array([len(note) for note in notes])
        self._trained_rows, self._validating_rows = np.flatnonzero(~validating), np.flatnonzero(validating)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [each for each in self.module.parameters() if each.requires_grad], "lr": LEARNING_RATE}]

    def batches(self, seed: int) -> list[list[int]]:
        rows, budget = self._trained_rows, self._batch_tokens
        batches = shuffled(self._lengths[rows].tolist(), budget, most_notes(budget), seed)
        return [rows[batch].tolist() for batch in batches]

    def loss(self, batch: list[int]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(*self._scored(batch))

    def validation_loss(self, part: slice) -> tuple[float, int]:
        batches = self._validation_batches(part)
        return sum(float(self.loss(batch)) * len(batch) for batch in batches), sum(map(len, batches))

    @torch.no_grad()
    def validate(self) -> tuple[Histogram, ConfusionCounts]:
        """The validation notes' scores, and a row of tallies for each in their order."""
        rows = self._validating_rows.tolist()
        histogram = Histogram(never_proposed=sum(code not in self._row for row in rows for code in self._labels[row]))
        counts = np.zeros((2, len(self._notes)))
        for batch in self._validation_batches():
            logits, truth = (each.cpu().numpy() for each in self._scored(batch))
            histogram += Histogram.of(logits.ravel(), truth.ravel())
            counts[:, batch] = ((logits >= 0) * truth).sum(1), (logits >= 0).sum(1)
        return histogram, ConfusionCounts.of_counts(
            counts[0, rows], counts[1, rows], [len(self._labels[row]) for row in rows]
        )

    def _validation_batches(self, part: slice = slice(None)) -> list[list[int]]:
        rows = self._validating_rows[part]
        return [rows[batch].tolist() for batch in by_length(self._lengths[rows].tolist(), self._batch_tokens)]

    def _scored(self, batch: list[int]) -> tuple[Tensor, Tensor]:
        logits = self.network([self._notes[row] for row in batch])
        return logits, truth_of([self._labels[row] for row in batch], self._row, logits.device)


class DefinitionLearner(Learner):
    """Fine-tunes an encoder to tell definitions apart, and gives their vectors. The paper names no objective.

    Ours is contrastive: each definition must find itself among its batch's when read twice, under different dropout.
    """

    def __init__(self, encoder: Encoder, definitions: Sequence[str], batch_tokens: int) -> None:
        self.module = self.encoder = encoder
        self._definitions = [each.ids[: encoder.capacity] for each in encoder.tokenize(definitions)]
        self._lengths, self._batch_tokens = [len(each) for each in self._definitions], batch_tokens

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [each for each in self.module.parameters() if each.requires_grad], "lr": LEARNING_RATE}]

    def batches(self, seed: int) -> list[list[int]]:
        return shuffled(self._lengths, self._batch_tokens // 2, _MOST_DEFINITIONS, seed)

    def loss(self, batch: list[int]) -> Tensor:
        first, second = functional.normalize(self._vectors(batch * 2), dim=1).chunk(2)
        return functional.cross_entropy(20 * first @ second.T, torch.arange(len(batch), device=first.device))

    def share_of_loss(self, batch: list[int], team: ProcessGroup) -> Tensor:
        """Each definition is set against all the others, so every process takes the whole batch."""
        return self.loss(batch) / team.size

    def validation_loss(self, part: slice) -> tuple[float, int]:
        return 0.0, 0

    @torch.no_grad()
    def label_vectors(self) -> Tensor:
        rows = range(len(self._definitions))
        return torch.cat([self._vectors(rows[start : start + 512]) for start in rows[::512]])

    def _vectors(self, rows: Sequence[int]) -> Tensor:
        states = self.encoder([self._definitions[row] for row in rows], framed=True)
        return torch.stack([torch.tanh(each).mean(0) for each in states])
