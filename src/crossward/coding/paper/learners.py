"""The federated ICD-10 paper's two training stages: on the codes' definitions, and then on notes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from crossward.coding.paper.network import PaperNetwork
from crossward.coding.training.targets import label_matrix
from crossward.encoding.batching import by_length, most_notes, shuffled
from crossward.encoding.distributed import ProcessGroup
from crossward.encoding.encoder import Encoder
from crossward.encoding.training_loop import Learner
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.histogram import Histogram

LEARNING_RATE = 5e-5
_MAX_DEFINITIONS = 64
_STEPS_PER_EPOCH, _MIN_NOTES_PER_STEP = 160, 8  # The learning rate is fixed, so few notes need smaller steps to learn.


class PaperLearner(Learner):
    """Trains the network on notes, with binary cross-entropy at a constant learning rate.

    Args:
        network: The network to train.
        codes: The codes, in the order of the network's outputs.
        notes: Each note's token ids, already cut to the encoder's length.
        labels: Each note's true codes.
        validating: Whether each note is held out for validation.
        batch_tokens: The maximum number of tokens in a batch.
    """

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
        return [
            {
                "params": [parameter for parameter in self.module.parameters() if parameter.requires_grad],
                "lr": LEARNING_RATE,
            }
        ]

    def batches(self, seed: int) -> list[list[int]]:
        rows, budget = self._trained_rows, self._batch_tokens
        max_notes = int(np.clip(len(rows) // _STEPS_PER_EPOCH, _MIN_NOTES_PER_STEP, most_notes(budget)))
        batches = shuffled(self._lengths[rows].tolist(), budget, max_notes, seed)
        return [rows[batch].tolist() for batch in batches]

    def loss(self, batch: list[int]) -> Tensor:
        return functional.binary_cross_entropy_with_logits(*self._logits_and_labels(batch))

    def validation_loss(self, part: slice) -> tuple[float, int]:
        batches = self._validation_batches(part)
        return sum(float(self.loss(batch)) * len(batch) for batch in batches), sum(map(len, batches))

    @torch.no_grad()
    def validate(self) -> tuple[Histogram, ConfusionCounts]:
        """Return the histogram of the validation notes' logits, and each note's confusion counts."""
        rows = self._validating_rows.tolist()
        histogram = Histogram(never_proposed=sum(code not in self._row for row in rows for code in self._labels[row]))
        counts = np.zeros((2, len(self._notes)))
        for batch in self._validation_batches():
            logits, truth = (tensor.cpu().numpy() for tensor in self._logits_and_labels(batch))
            histogram += Histogram.of(logits.ravel(), truth.ravel())
            counts[:, batch] = ((logits >= 0) * truth).sum(1), (logits >= 0).sum(1)
        return histogram, ConfusionCounts.of_counts(
            counts[0, rows], counts[1, rows], [len(self._labels[row]) for row in rows]
        )

    def _validation_batches(self, part: slice = slice(None)) -> list[list[int]]:
        rows = self._validating_rows[part]
        return [rows[batch].tolist() for batch in by_length(self._lengths[rows].tolist(), self._batch_tokens)]

    def _logits_and_labels(self, batch: list[int]) -> tuple[Tensor, Tensor]:
        logits = self.network([self._notes[row] for row in batch])
        return logits, label_matrix([self._labels[row] for row in batch], self._row, logits.device)


class DefinitionLearner(Learner):
    """Fine-tunes an encoder to tell the codes' definitions apart, and gives their vectors.

    The paper names no objective, so this one is contrastive. Each definition is encoded twice, with different dropout,
    and its two vectors must be closer to each other than to the rest of the batch.
    """

    def __init__(self, encoder: Encoder, definitions: Sequence[str], batch_tokens: int) -> None:
        self.module = self.encoder = encoder
        self._definitions = [tokens.ids[: encoder.capacity] for tokens in encoder.tokenize(definitions)]
        self._lengths, self._batch_tokens = [len(ids) for ids in self._definitions], batch_tokens

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            {
                "params": [parameter for parameter in self.module.parameters() if parameter.requires_grad],
                "lr": LEARNING_RATE,
            }
        ]

    def batches(self, seed: int) -> list[list[int]]:
        return shuffled(self._lengths, self._batch_tokens // 2, _MAX_DEFINITIONS, seed)

    def loss(self, batch: list[int]) -> Tensor:
        first, second = functional.normalize(self._vectors(batch * 2), dim=1).chunk(2)
        return functional.cross_entropy(20 * first @ second.T, torch.arange(len(batch), device=first.device))

    def share_of_loss(self, batch: list[int], processes: ProcessGroup) -> Tensor:
        """Return this process's share of the loss. Each takes the whole batch, since the loss compares all pairs."""
        return self.loss(batch) / processes.size

    def validation_loss(self, part: slice) -> tuple[float, int]:
        return 0.0, 0

    @torch.no_grad()
    def label_vectors(self) -> Tensor:
        """Return a vector for each definition."""
        rows = range(len(self._definitions))
        return torch.cat([self._vectors(rows[start : start + 512]) for start in rows[::512]])

    def _vectors(self, rows: Sequence[int]) -> Tensor:
        states = self.encoder([self._definitions[row] for row in rows], framed=True)
        return torch.stack([torch.tanh(tokens).mean(0) for tokens in states])
