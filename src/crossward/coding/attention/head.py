"""The label-attention head. A code's vector is its label embedding plus a learned offset."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from crossward.encoding.devices import fast_type
from crossward.encoding.padding import Padded, codes_at_once


class Words(NamedTuple):
    """The words of several notes, as the head sees them.

    `vectors` is (notes, words, width) and `gates` is (notes, words). Padding has a gate far below any word's. A word's
    gated cosine with a code is the cosine of their vectors plus its gate.
    """

    vectors: Tensor
    gates: Tensor

    @torch.no_grad()
    def peaks(self, codes: Tensor) -> Tensor:
        """Return each code's highest gated cosine, as (notes, codes). It is a cheap upper bound on the score."""
        return torch.cat([block.amax(2) for block in self._gated(codes)]).T.float()

    @torch.no_grad()
    def similarity(self, codes: Tensor) -> Tensor:
        """Return each word's highest gated cosine with any of the codes, as (notes, words)."""
        return torch.stack([block.amax(0) for block in self._gated(codes)]).amax(0)

    def _gated(self, codes: Tensor) -> Iterator[Tensor]:
        flat, gates = self.vectors.flatten(0, 1), self.gates.ravel().to(codes.dtype)
        for block in codes.split(codes_at_once(len(flat), flat.device)):
            yield torch.addmm(gates, block, flat.T).unflatten(1, self.gates.shape)


class Head(nn.Module):
    """Label attention, in which a code's vector is both its query and its output weights.

    With c the cosine of a word and a code plus the word's gate, a code's logit is

        10 · Σ softmax(20 · c) · c − 5 + logit(prior) + bias

    in which every constant is learned. It is a sum over words, so the evidence shown is the evidence used.
    Only the codes seen in training have an offset and a bias, as a row of `offsets` and of `biases`.
    """

    def __init__(self, centre: Tensor, spread: float, codes: int) -> None:
        super().__init__()
        width = len(centre)
        self.spread: Tensor
        self.register_buffer("spread", torch.tensor(spread))
        self.centre = nn.Parameter(centre / spread)
        self.projection = nn.Parameter(torch.eye(width))
        self.gate = nn.Parameter(torch.zeros(width))
        self.constants = nn.Parameter(torch.tensor([0.85, 1.3, 1.0, 0.9]))
        self.offsets = nn.Parameter(torch.zeros(codes, width))
        self.biases = nn.Parameter(torch.zeros(codes))

    def words(self, notes: Padded) -> Words:
        """Return the vectors and gates of a batch of notes' words."""
        centred = notes.states.float() / self.spread - self.centre
        return Words(self.vectors(centred), centred @ self.gate + notes.mask)

    def vectors(self, inputs: Tensor, offsets: Tensor | None = None) -> Tensor:
        """Project word states or label embeddings to unit vectors in the space where they are compared."""
        fast = fast_type(inputs.device)
        projected = (inputs.to(fast) @ self.projection.to(fast)).float()
        if offsets is not None:
            projected = projected + offsets
        lengths: Tensor = torch.linalg.vector_norm(projected, dim=-1, keepdim=True)
        return (projected * (lengths + 1e-6).reciprocal()).to(fast)

    def forward(self, words: Words, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each code's score, attention weights and gated cosines. `vectors` is (notes, codes, width)."""
        gated = (vectors @ words.vectors.mT).float() + words.gates[:, None]
        attention = torch.softmax(20 * self.constants[0].abs() * gated, dim=2)
        return (attention * gated).sum(2), attention, gated

    def logits(self, scores: Tensor, priors: Tensor, biases: Tensor) -> Tensor:
        """Return the codes' logits, from their scores, prior logits and biases."""
        return 10 * self.constants[1] * scores - 5 * self.constants[2] + self.constants[3] * priors + biases


def mean_head(heads: Sequence[Head]) -> Head:
    """Return a head with the mean weights of several heads that started from the same weights."""
    first = heads[0]
    mean = Head(first.centre.detach(), 1.0, len(first.biases)).to(first.centre.device)
    mean.load_state_dict(
        {name: torch.stack([head.state_dict()[name] for head in heads]).mean(0) for name in first.state_dict()}
    )
    return mean.requires_grad_(False)
