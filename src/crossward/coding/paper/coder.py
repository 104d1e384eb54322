"""The paper's trained model as a coder."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import ClassVar

import torch
from torch import Tensor

from crossward.assertion.cues.context import Cues, Reason
from crossward.coding.paper.network import PaperNetwork
from crossward.coding.paper.preprocessing import Preprocessing
from crossward.coding.results import CareSetting
from crossward.coding.text.document import ScoredCode, WeightedSpan
from crossward.encoding.encoder import Encoder, Tokens
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder

_LISTED = 100
_TOKENS_SHOWN = 8


@dataclass(eq=False)
class PaperCoder:
    kind: ClassVar[str] = "codes/paper"
    threshold: ClassVar[float] = 0.5

    system: CodeSystem
    seen: dict[str, int]
    """In the order of the network's outputs."""
    network: PaperNetwork
    preprocessing: Preprocessing
    cues: Cues
    """They say how the evidence is asserted, and do not change a probability."""
    truncated: int = 0
    """How many of the notes coded so far were longer than the encoder reads."""

    def save(self, folder: ModelFolder) -> None:
        encoder = self.network.encoder
        encoder.save(folder.path / "encoder")
        folder.write_json("code-system", self.system.to_data())
        about = {"encoder": encoder.name, "codes": self.seen, "preprocessing": asdict(self.preprocessing)}
        folder.write_json("head", about | {"cues": self.cues.to_data()})
        folder.write_arrays("head", {name: each.cpu().numpy() for name, each in self.network.head.state_dict().items()})

    @staticmethod
    def load(folder: ModelFolder, device: str | None) -> "PaperCoder":
        about, weights = folder.json("head"), folder.arrays("head")
        encoder = Encoder.load(folder.path / "encoder", device, name=about["encoder"])
        network = PaperNetwork(encoder, len(about["codes"]), label_attention="queries.weight" in weights)
        network.head.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
        system, preprocessing = (
            CodeSystem.from_data(folder.json("code-system")),
            Preprocessing(**about["preprocessing"]),
        )
        return PaperCoder(system, about["codes"], network.eval(), preprocessing, Cues.from_data(about["cues"]))

    @torch.no_grad()
    def propose(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> list[list[ScoredCode]]:
        encoder = self.network.encoder
        tokens = encoder.tokenize([self.preprocessing(text) for text in texts])
        self.truncated += sum(len(each) > encoder.capacity for each in tokens)
        states = encoder([each.ids[: encoder.capacity] for each in tokens], framed=True)
        probabilities = self.network.logits(states).sigmoid()
        counts = (
            (probabilities >= (min_probability or self.threshold))
            .sum(1)
            .clamp(min=max(top, 0 if min_probability else _LISTED))
            .tolist()
        )
        return [self._proposals(*each) for each in zip(texts, tokens, states, probabilities, counts, strict=True)]

    def _proposals(
        self, text: str, tokens: Tokens, states: Tensor, probabilities: Tensor, count: int
    ) -> list[ScoredCode]:
        if not (len(tokens) and count):
            return []
        best, rows = (each.tolist() for each in probabilities.topk(min(count, len(probabilities))))
        evidence: list[list[WeightedSpan]] = [[] for _ in rows]
        if "queries" in self.network.head:
            start = self.network.encoder.opening_length
            attention = self.network.attention(states, rows)[
                :, start : start + min(len(tokens), self.network.encoder.capacity)
            ]
            shares, places = attention.topk(min(_TOKENS_SHOWN, attention.shape[1]))
            word_at = cache(lambda place: _word_around(text, *tokens.offsets[place].tolist()))
            evidence = [
                _strongest(map(word_at, own), each) for own, each in zip(places.tolist(), shares.tolist(), strict=True)
            ]
        analyzed, codes = self.cues.read(text), self._codes
        return [
            ScoredCode(
                codes[row], probability, found, analyzed.assertion(*found[0][:2]).reason if found else Reason.PRESENT
            )
            for row, probability, found in zip(rows, best, evidence, strict=True)
        ]

    @cached_property
    def _codes(self) -> list[str]:
        return list(self.seen)


def _strongest(words: Iterable[tuple[int, int]], shares: list[float]) -> list[WeightedSpan]:
    """Each word once, of those whose tokens have most attention."""
    kept: dict[tuple[int, int], float] = {}
    for (start, end), share in zip(words, shares, strict=True):
        if start < end and share >= shares[0] / 4:
            kept.setdefault((start, end), share)
    return [WeightedSpan(*span, share) for span, share in kept.items()]


def _word_around(text: str, start: int, end: int) -> tuple[int, int]:
    start += len(text[start:end]) - len(text[start:end].lstrip())
    while start and _in_word(text[start - 1 : start + 1]):
        start -= 1
    while end < len(text) and _in_word(text[end - 1 : end + 1]):
        end += 1
    return start, end


def _in_word(pair: str) -> bool:
    return pair.isalnum() and max(pair, default="") < "\u3040"
