"""The federated ICD-10 paper's trained model, as a coder."""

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
from crossward.coding.scored_codes import ScoredCode, WeightedSpan
from crossward.encoding.encoder import Encoder, Tokens
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder

_DEFAULT_TOP = 100
_EVIDENCE_TOKENS = 8


@dataclass(eq=False)
class PaperCoder:
    """The `CodingModel` that `--recipe paper` trains. It reads only the start of a note that is too long."""

    kind: ClassVar[str] = "codes/paper"
    threshold: ClassVar[float] = 0.5

    system: CodeSystem
    seen: dict[str, int]
    """The number of training notes with each code, in the order of the network's outputs."""
    network: PaperNetwork
    preprocessing: Preprocessing
    cues: Cues
    """The cues give the evidence's assertion. They do not change any probability."""
    truncated: int = 0
    """How many of the notes coded so far were longer than the encoder reads."""

    def save(self, folder: ModelFolder) -> None:
        """Write the model's files to a folder."""
        encoder = self.network.encoder
        encoder.save(folder.path / "encoder")
        folder.write_json("code-system", self.system.to_data())
        metadata = {"encoder": encoder.name, "codes": self.seen, "preprocessing": asdict(self.preprocessing)}
        folder.write_json("head", metadata | {"cues": self.cues.to_data()})
        folder.write_arrays(
            "head", {name: tensor.cpu().numpy() for name, tensor in self.network.head.state_dict().items()}
        )

    @staticmethod
    def load(folder: ModelFolder, device: str | None) -> "PaperCoder":
        """Return the model that `save` wrote, with its encoder on `device`."""
        metadata, weights = folder.json("head"), folder.arrays("head")
        encoder = Encoder.load(folder.path / "encoder", device, name=metadata["encoder"])
        network = PaperNetwork(encoder, len(metadata["codes"]), label_attention="queries.weight" in weights)
        network.head.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        system = CodeSystem.from_data(folder.json("code-system"))
        preprocessing = Preprocessing(**metadata["preprocessing"])
        return PaperCoder(system, metadata["codes"], network.eval(), preprocessing, Cues.from_data(metadata["cues"]))

    @torch.no_grad()
    def predict(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> list[list[ScoredCode]]:
        """Return the scored codes of each cleaned text, as `CodingModel` describes."""
        encoder = self.network.encoder
        tokens = encoder.tokenize([self.preprocessing(text) for text in texts])
        self.truncated += sum(len(note) > encoder.capacity for note in tokens)
        states = encoder([note.ids[: encoder.capacity] for note in tokens], framed=True)
        probabilities = self.network.logits(states).sigmoid()
        counts = (
            (probabilities >= (min_probability or self.threshold))
            .sum(1)
            .clamp(min=max(top, 0 if min_probability else _DEFAULT_TOP))
            .tolist()
        )
        return [self._scored_codes(*note) for note in zip(texts, tokens, states, probabilities, counts, strict=True)]

    def _scored_codes(
        self, text: str, tokens: Tokens, states: Tensor, probabilities: Tensor, count: int
    ) -> list[ScoredCode]:
        if not (len(tokens) and count):
            return []
        best, rows = (column.tolist() for column in probabilities.topk(min(count, len(probabilities))))
        evidence: list[list[WeightedSpan]] = [[] for _ in rows]
        if "queries" in self.network.head:
            start = self.network.encoder.opening_length
            attention = self.network.attention(states, rows)[
                :, start : start + min(len(tokens), self.network.encoder.capacity)
            ]
            top_weights, positions = attention.topk(min(_EVIDENCE_TOKENS, attention.shape[1]))
            word_at = cache(lambda position: _word_around(text, *tokens.offsets[position].tolist()))
            evidence = [
                _strongest(map(word_at, row), weights)
                for row, weights in zip(positions.tolist(), top_weights.tolist(), strict=True)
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


def _strongest(words: Iterable[tuple[int, int]], weights: list[float]) -> list[WeightedSpan]:
    """Return the distinct words whose tokens have at least a quarter of the top token's attention."""
    kept: dict[tuple[int, int], float] = {}
    for (start, end), weight in zip(words, weights, strict=True):
        if start < end and weight >= weights[0] / 4:
            kept.setdefault((start, end), weight)
    return [WeightedSpan(*span, weight) for span, weight in kept.items()]


def _word_around(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span of the whole word that contains a token."""
    start += len(text[start:end]) - len(text[start:end].lstrip())
    while start and _in_word(text[start - 1 : start + 1]):
        start -= 1
    while end < len(text) and _in_word(text[end - 1 : end + 1]):
        end += 1
    return start, end


def _in_word(pair: str) -> bool:
    """Whether two adjacent characters belong to one word. Chinese and Japanese characters each stand alone."""
    return pair.isalnum() and max(pair, default="") < "\u3040"
