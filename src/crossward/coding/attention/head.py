"""Definition attention: a code's vector is its definition plus a learned offset, and is both query and output."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from crossward.encoding.devices import fast_type
from crossward.encoding.padding import Padded, codes_at_once


class Words(NamedTuple):
    """Of several notes: (notes, words, width) and (notes, words). Padding has a gate far below any word's."""

    vectors: Tensor
    gates: Tensor

    @torch.no_grad()
    def peaks(self, codes: Tensor) -> Tensor:
        """(notes, codes): each code's highest c, which bounds its score and needs no softmax."""
        return torch.cat([block.amax(2) for block in self._gated(codes)]).T.float()

    @torch.no_grad()
    def similarity(self, codes: Tensor) -> Tensor:
        """(notes, words): each word's highest c."""
        return torch.stack([block.amax(0) for block in self._gated(codes)]).amax(0)

    def _gated(self, codes: Tensor) -> Iterator[Tensor]:
        flat, gates = self.vectors.flatten(0, 1), self.gates.ravel().to(codes.dtype)
        for block in codes.split(codes_at_once(len(flat), flat.device)):
            yield torch.addmm(gates, block, flat.T).unflatten(1, self.gates.shape)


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
        self.gate = nn.Parameter(torch.zeros(width))
        self.constants = nn.Parameter(torch.tensor([0.85, 1.3, 1.0, 0.9]))
        self.offsets = nn.Parameter(torch.zeros(codes, width))
        self.biases = nn.Parameter(torch.zeros(codes))

    def words(self, notes: Padded) -> Words:
        centred = notes.states.float() / self.spread - self.centre
        return Words(self.vectors(centred), centred @ self.gate + notes.mask)

    def vectors(self, plain: Tensor, offsets: Tensor | None = None) -> Tensor:
        """Words or definitions, projected to unit length in the space where they are compared."""
        fast = fast_type(plain.device)
        projected = (plain.to(fast) @ self.projection.to(fast)).float()
        if offsets is not None:
            projected = projected + offsets
        lengths: Tensor = torch.linalg.vector_norm(projected, dim=-1, keepdim=True)
        return (projected * (lengths + 1e-6).reciprocal()).to(fast)

    def forward(self, words: Words, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each of (notes, codes, width) vectors: its score, and its attention and c at each of its note's words."""
        gated = (vectors @ words.vectors.mT).float() + words.gates[:, None]
        attention = torch.softmax(20 * self.constants[0].abs() * gated, dim=2)
        return (attention * gated).sum(2), attention, gated

    def logits(self, scores: Tensor, priors: Tensor, biases: Tensor) -> Tensor:
        return 10 * self.constants[1] * scores - 5 * self.constants[2] + self.constants[3] * priors + biases


def mean_head(heads: Sequence[Head]) -> Head:
    """One head from several that started from the same weights."""
    first = heads[0]
    mean = Head(first.centre.detach(), 1.0, len(first.biases)).to(first.centre.device)
    mean.load_state_dict(
        {name: torch.stack([head.state_dict()[name] for head in heads]).mean(0) for name in first.state_dict()}
    )
    return mean.requires_grad_(False)
