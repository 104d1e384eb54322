"""The sentence classifier: an encoder, a linear layer and three logits."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crossward.assertion.mentions.instances import LABELS, Instance
from crossward.assertion.model.cue_regression import initial_weights
from crossward.assertion.model.entity_markers import Marked, mark
from crossward.encoding.encoder import Encoder
from crossward.models.folder import Arrays, ModelFolder

_DROPOUT = 0.1  # The paper's "dropout rate = 0.9" is taken for the share that is kept.
_WINDOW = 128  # tokens: further than any cue reaches
_TARGETS_AT_ONCE = 256


class Network(nn.Module):
    """The `paper`'s reads the mean of a sentence's states. Ours reads the target's too, and adds the cues' logits.

    Our linear layer starts at zero, so an untrained network answers as the cues do.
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
        encoder = Encoder.load(folder.path / "encoder", device, name=folder.manifest.get("encoder"))
        return Network(encoder, paper=paper).with_weights(folder.arrays("head"))

    def save(self, folder: ModelFolder) -> None:
        self.encoder.save(folder.path / "encoder")
        head = {name: each for name, each in self.state_dict().items() if not name.startswith("encoder.")}
        folder.write_arrays("head", {name: each.cpu().numpy() for name, each in head.items()})

    @torch.no_grad()
    def with_weights(self, weights: Arrays) -> "Network":
        """This network, once the weights named are these."""
        for name, each in weights.items():
            self.get_parameter(name).copy_(torch.tensor(each))
        return self

    def mark(self, targets: Sequence[Instance]) -> list[Marked]:
        most = self.encoder.capacity if self.paper else min(_WINDOW, self.encoder.capacity)
        starts = range(0, len(targets), _TARGETS_AT_ONCE)
        return [each for at in starts for each in mark(self.encoder, targets[at : at + _TARGETS_AT_ONCE], most)]

    def forward(self, batch: Sequence[Marked]) -> Tensor:
        states = self.encoder([each.ids for each in batch], framed=True)
        logits: Tensor = self.linear(self.dropout(torch.stack(list(map(self._pooled, batch, states)))))
        if self.cue_weights is None:
            return logits
        return logits + self.cue_weights[torch.tensor([each.features for each in batch], device=logits.device)].sum(1)

    @torch.no_grad()
    def logits(self, targets: Sequence[Instance]) -> NDArray[np.float32]:
        starts = range(0, len(targets), _TARGETS_AT_ONCE)
        return torch.cat([self(self.mark(targets[at : at + _TARGETS_AT_ONCE])) for at in starts]).cpu().numpy()

    def _pooled(self, marked: Marked, states: Tensor) -> Tensor:
        if self.paper:
            return states.mean(0)
        target = states[self.encoder.opening_length :][marked.first : marked.stop]
        return torch.cat([target.sum(0) / max(len(target), 1), states.mean(0)])
