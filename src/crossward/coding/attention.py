"""Definition attention: a code's vector is its definition plus a learned offset, and is both query and output."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from crossward.encoding.devices import fast_precision

_CELLS = 1 << 22  # the largest (words, codes) product held at once


class Head(nn.Module):
    """With c the cosine of a word and a code plus the word's gate, a code's logit is

        10 · Σ softmax(20 · c) · c − 5 + logit(prior) + bias

    in which every constant is learned. It is a sum over words, so the evidence shown is the evidence used.
    Only the codes seen in training have an offset and a bias, which `offsets` and `biases` hold a row each of.
    """

    def __init__(self, centre: Tensor, spread: float, codes: int) -> None:
        super().__init__()
        width = len(centre)
        self.spread: Tensor
        self.register_buffer("spread", torch.tensor(spread))
        self.centre = nn.Parameter(centre / spread)
        self.projection = nn.Parameter(torch.eye(width))
        self.neighbours = nn.Parameter(torch.tensor([0.0, 0.1, 1.0, 0.1, 0.0]))
        self.gate = nn.Parameter(torch.zeros(width))
        self.constants = nn.Parameter(torch.tensor([0.85, 1.3, 1.0, 0.9]))
        self.offsets = nn.Parameter(torch.zeros(codes, width))
        self.biases = nn.Parameter(torch.zeros(codes))

    def words(self, states: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Each note's words as unit vectors, each blended with its neighbours, and their gates. Padding's is -1e4."""
        padded = pad_sequence([each.float() / self.spread - self.centre for each in states], batch_first=True)
        length = max(padded.shape[1], 1)
        padded = functional.pad(padded, (0, 0, 2, 2 + length - padded.shape[1]))
        blended = sum(
            (weight * padded[:, at : at + length] for at, weight in enumerate(self.neighbours)),
            start=padded.new_zeros(()),
        )
        real = torch.arange(length) < torch.tensor([max(len(each), 1) for each in states])[:, None]
        return self._projected(blended), (blended @ self.gate).masked_fill(~real.to(padded.device), -1e4)

    def vectors(self, definitions: Tensor, offsets: Tensor | None = None) -> Tensor:
        return self._projected(definitions, 0 if offsets is None else offsets)

    def forward(self, words: Tensor, gates: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For (notes, codes, width) vectors: the score of each code, and its attention and c at each word."""
        with fast_precision(words.device):
            cosines = vectors @ words.transpose(1, 2)
        gated = cosines.float() + gates[:, None]
        attention = torch.softmax(20 * self.constants[0].abs() * gated, dim=2)
        return (attention * gated).sum(2), attention, gated

    def logits(self, scores: Tensor, priors: Tensor, biases: Tensor) -> Tensor:
        return 10 * self.constants[1] * scores - 5 * self.constants[2] + self.constants[3] * priors + biases

    @torch.no_grad()
    def peaks(self, words: Tensor, gates: Tensor, vectors: Tensor) -> Tensor:
        """Each of (codes, width) vectors' highest c in each note: a bound on its score that needs no softmax."""
        peaks = words.new_full((len(words), len(vectors)), -1e4)
        step = max(_CELLS // max(len(words) * len(vectors), 1), 32)
        with fast_precision(words.device):
            for start in range(0, words.shape[1], step):
                cosines = words[:, start : start + step] @ vectors.T
                cosines += gates[:, start : start + step, None].to(cosines.dtype)
                peaks = torch.maximum(peaks, cosines.amax(1))
        return peaks

    def _projected(self, vectors: Tensor, offsets: Tensor | int = 0) -> Tensor:
        with fast_precision(vectors.device):
            projected = vectors @ self.projection
        return functional.normalize(projected.float() + offsets, dim=-1)


def mean_head(heads: Sequence[Head]) -> Head:
    """One head from several that started from the same weights."""
    first = heads[0]
    mean = Head(first.centre.detach(), 1.0, len(first.biases)).to(first.centre.device)
    mean.load_state_dict(
        {name: torch.stack([head.state_dict()[name] for head in heads]).mean(0) for name in first.state_dict()}
    )
    return mean.requires_grad_(False)
