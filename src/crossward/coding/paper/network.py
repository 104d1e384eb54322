"""An encoder under a linear layer, or under label attention."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from crossward.encoding.devices import fast_precision
from crossward.encoding.encoder import Encoder

_CODES_AT_ONCE = 8192


class PaperNetwork(nn.Module):
    def __init__(self, encoder: Encoder, codes: int, *, label_attention: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.ModuleDict({"output": nn.Linear(encoder.width, codes)})
        if label_attention:
            self.head["queries"] = nn.Linear(encoder.width, codes, bias=False)
        self.head.to(encoder.device)

    def forward(self, notes: Sequence[NDArray[np.int32]]) -> Tensor:
        """(notes, codes) logits."""
        return self.logits(self.encoder(notes, framed=True))

    def logits(self, states: Sequence[Tensor]) -> Tensor:
        output = self.head["output"]
        if "queries" not in self.head:
            return torch.as_tensor(output(torch.stack([each[0] for each in states])))
        return torch.stack([self._attended(torch.tanh(each)) for each in states]) + output.get_parameter("bias")

    def attention(self, states: Tensor, codes: Sequence[int]) -> Tensor:
        """(codes, tokens) attention in one note."""
        return torch.softmax(self.head["queries"].get_parameter("weight")[list(codes)] @ torch.tanh(states).T, dim=1)

    def _attended(self, words: Tensor) -> Tensor:
        """Σ α·(w·h) equals w·(Σ α·h), and needs no context vector for each code."""
        queries, outputs = (self.head[name].get_parameter("weight") for name in ("queries", "output"))
        if len(queries) <= _CODES_AT_ONCE:
            return _weighted_sum(queries, outputs, words)
        blocks = zip(queries.split(_CODES_AT_ONCE), outputs.split(_CODES_AT_ONCE), strict=True)
        return torch.cat([checkpoint(_weighted_sum, *block, words, use_reentrant=False) for block in blocks])


def _weighted_sum(queries: Tensor, outputs: Tensor, words: Tensor) -> Tensor:
    with fast_precision(words.device):
        affinities, votes = queries @ words.T, outputs @ words.T
    return (torch.softmax(affinities.float(), dim=1) * votes).sum(1)
