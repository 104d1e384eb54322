"""The neural assertion classifier: an encoder, then a linear layer that gives three logits."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crossward.assertion.mentions.instances import LABELS, Instance
from crossward.assertion.model.cue_regression import initial_weights
from crossward.assertion.model.entity_markers import MarkedTokens, add_entity_markers
from crossward.encoding.encoder import Encoder
from crossward.models.folder import Arrays, ModelFolder

_DROPOUT = 0.1  # The generalization paper's "dropout rate = 0.9" is read as the probability of keeping a unit.
_MAX_TOKENS = 128  # tokens of context
_BATCH_SIZE = 256


class Network(nn.Module):
    """An encoder with a linear classification head.

    The default network reads the mean state of the disease's tokens and that of the whole window, and adds the logits
    of the cue features. Its linear layer starts at zero, so before training it agrees with the cues.

    Args:
        encoder: The encoder.
        paper: Whether to build the generalization paper's network, which reads only the mean state of the whole window.
        seed: The seed for the linear layer's initial weights.
    """

    def __init__(self, encoder: Encoder, *, paper: bool, seed: int = 0) -> None:
        super().__init__()
        self.encoder, self.paper = encoder, paper
        self.dropout = nn.Dropout(_DROPOUT)
        self.linear = nn.Linear(encoder.width * (1 if paper else 2), len(LABELS))
        nn.init.normal_(self.linear.weight, std=0.02 if paper else 0.0, generator=torch.Generator().manual_seed(seed))
        nn.init.zeros_(self.linear.bias)
        self.cue_weights = None if paper else nn.Parameter(torch.tensor(initial_weights()))
        self.to(encoder.device).eval()

    @staticmethod
    def load(folder: ModelFolder, device: str | None, *, paper: bool) -> "Network":
        """Read the encoder and the head from a model folder."""
        encoder = Encoder.load(folder.path / "encoder", device, name=folder.manifest.get("encoder"))
        return Network(encoder, paper=paper).with_weights(folder.arrays("head"))

    def save(self, folder: ModelFolder) -> None:
        """Write the encoder and the head to a model folder."""
        self.encoder.save(folder.path / "encoder")
        head = {name: tensor for name, tensor in self.state_dict().items() if not name.startswith("encoder.")}
        folder.write_arrays("head", {name: tensor.cpu().numpy() for name, tensor in head.items()})

    @torch.no_grad()
    def with_weights(self, weights: Arrays) -> "Network":
        """Overwrite the named parameters in place, and return this network."""
        for name, array in weights.items():
            self.get_parameter(name).copy_(torch.tensor(array))
        return self

    def tokenize(self, instances: Sequence[Instance]) -> list[MarkedTokens]:
        """Tokenize instances with entity markers."""
        max_tokens = self.encoder.capacity if self.paper else min(_MAX_TOKENS, self.encoder.capacity)
        starts = range(0, len(instances), _BATCH_SIZE)
        return [
            marked
            for start in starts
            for marked in add_entity_markers(self.encoder, instances[start : start + _BATCH_SIZE], max_tokens)
        ]

    def forward(self, batch: Sequence[MarkedTokens]) -> Tensor:
        """Return logits of shape (batch, labels)."""
        states = self.encoder([marked.ids for marked in batch], framed=True)
        logits: Tensor = self.linear(self.dropout(torch.stack(list(map(self._pooled, batch, states)))))
        if self.cue_weights is None:
            return logits
        return logits + self.cue_weights[torch.tensor([marked.features for marked in batch], device=logits.device)].sum(
            1
        )

    @torch.no_grad()
    def logits(self, instances: Sequence[Instance]) -> NDArray[np.float32]:
        """Return the logits of any number of instances, computed in batches without gradients."""
        starts = range(0, len(instances), _BATCH_SIZE)
        return (
            torch.cat([self(self.tokenize(instances[start : start + _BATCH_SIZE])) for start in starts]).cpu().numpy()
        )

    def _pooled(self, marked: MarkedTokens, states: Tensor) -> Tensor:
        if self.paper:
            return states.mean(0)
        disease = states[self.encoder.opening_length :][marked.first : marked.stop]
        return torch.cat([disease.sum(0) / max(len(disease), 1), states.mean(0)])
