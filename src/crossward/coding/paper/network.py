"""The federated ICD-10 paper's network."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from crossward.coding.attention.predictor import prior_logits
from crossward.encoding.devices import fast_type
from crossward.encoding.encoder import Encoder
from crossward.encoding.padding import Padded, codes_at_once, padded

SAMPLE_TEXT = "the patient was admitted with fever and chest pain, and treated for pneumonia."


class PaperNetwork(nn.Module):
    """An encoder, followed by label attention or by a linear layer on the first token."""

    def __init__(self, encoder: Encoder, codes: int, *, label_attention: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = nn.ModuleDict({"output": nn.Linear(encoder.width, codes)})
        if label_attention:
            self.head["queries"] = nn.Linear(encoder.width, codes, bias=False)
        self.head.to(encoder.device)

    @torch.no_grad()
    def initialize_biases(self, code_counts: Sequence[int], notes: int) -> None:
        """Start each output at its code's base rate, given how many of the training notes have each code.

        A step moves a bias by about the learning rate, so from zero it would need some 100,000 steps to get there.
        """
        self.head["output"].get_parameter("bias").copy_(prior_logits(code_counts, notes))

    @torch.no_grad()
    def initialize_weights(self) -> None:
        """Draw the output weights at the scale that gives the logits a variance of one on this encoder's states.

        Torch's default assumes states of unit variance. A MiniLM's are far smaller, so the weights would first have to
        grow for thousands of steps before any state could take a code from its base rate to the threshold.
        """
        states = self.encoder.states(self.encoder.tokenize([SAMPLE_TEXT]), framed=True)
        weights = self.head["output"].get_parameter("weight")
        weights.copy_(torch.randn(weights.shape) / float(states.norm(dim=1).mean()))

    def forward(self, notes: Sequence[NDArray[np.int32]]) -> Tensor:
        """Return (notes, codes) logits, from each note's token ids."""
        return self.logits(self.encoder(notes, framed=True))

    def logits(self, states: Sequence[Tensor]) -> Tensor:
        """Return (notes, codes) logits, from each note's token states."""
        output = self.head["output"]
        if "queries" not in self.head:
            return torch.as_tensor(output(torch.stack([note[0] for note in states])))
        fast = fast_type(states[0].device)
        queries, outputs = (self.head[name].get_parameter("weight").to(fast) for name in ("queries", "output"))
        groups = list(padded(states))
        scores = torch.cat([_attention_scores(queries, outputs, group) for group in groups])
        order = np.argsort([note for group in groups for note in group.places])
        return scores.index_select(0, torch.tensor(order, device=scores.device)).float() + output.get_parameter("bias")

    def attention(self, states: Tensor, codes: Sequence[int]) -> Tensor:
        """Return the (codes, tokens) attention weights in one note."""
        return torch.softmax(self.head["queries"].get_parameter("weight")[list(codes)] @ torch.tanh(states).T, dim=1)


def _attention_scores(queries: Tensor, outputs: Tensor, notes: Padded) -> Tensor:
    """Return (notes, codes) scores. Σ α·(w·h) equals w·(Σ α·h), so no context vector is built for each code."""
    words, mask = torch.tanh(notes.states).to(queries.dtype), notes.mask
    flat, padding, step = words.flatten(0, 1), mask.ravel().to(words.dtype), codes_at_once(mask.numel(), words.device)
    scores = []
    for query, output in zip(queries.split(step), outputs.split(step), strict=True):
        attention = torch.softmax(torch.addmm(padding, query, flat.T).unflatten(1, mask.shape), dim=2)
        scores.append((attention * (output @ flat.T).unflatten(1, mask.shape)).sum(2))
    return torch.cat(scores).T
