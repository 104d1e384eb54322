"""A trained head at work: which codes a note's words suggest, and which words those are."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from crossward.coding.attention import Head, Words
from crossward.coding.definitions import Definitions
from crossward.coding.documents import Attend, Attended
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import Worded, word_states, worded
from crossward.icd.entries import is_block
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder

_SEEN_PROPOSED, _UNSEEN_PROPOSED = 40, 15
_WORDS_KEPT = 8
_CELLS = 1 << 23


def prior_logits(counts: Sequence[int], notes: int) -> Tensor:
    return torch.logit((torch.tensor(counts, dtype=torch.float32) + 0.5) / (notes + 1))


def _best(scores: Tensor, count: int) -> Tensor:
    return scores.topk(min(count, len(scores))).indices


class Attender:
    """`codes` names the head's rows, and `priors` has one more than those: the last is an unseen code's."""

    def __init__(
        self, encoder: Encoder, definitions: Definitions, head: Head, codes: Sequence[str], priors: Tensor
    ) -> None:
        self.encoder, self.definitions, self.head, self.codes = encoder, definitions, head, list(codes)
        self.priors = priors.to(encoder.device)
        self._row: Mapping[str, int] = {code: row for row, code in enumerate(codes)}

    def save(self, folder: ModelFolder) -> None:
        self.encoder.save(folder.path / "encoder")
        weights = {
            name: each.cpu().numpy() for name, each in (self.head.state_dict() | {"priors": self.priors}).items()
        }
        folder.write_arrays("attention", weights | {"definitions": self.definitions.vectors})
        folder.write_json(
            "attention", {"encoder": self.encoder.name, "codes": self.codes, "defined": self.definitions.codes}
        )

    @staticmethod
    def load(folder: ModelFolder, system: CodeSystem, device: str | None) -> "Attender":
        names, arrays = folder.json("attention"), folder.arrays("attention")
        encoder = Encoder.load(folder.path / "encoder", device, name=names["encoder"])
        definitions = Definitions(system, names["defined"], arrays.pop("definitions"))
        weights = {name: torch.tensor(each) for name, each in arrays.items()}
        priors = weights.pop("priors")
        head = Head(weights["centre"], 1.0, len(names["codes"]))
        head.load_state_dict(weights)
        return Attender(encoder, definitions, head.requires_grad_(False).to(encoder.device), names["codes"], priors)

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> list[Attend]:
        prepared = worded(self.encoder, texts)
        return list(map(self.attending, prepared, word_states(self.encoder, prepared)))

    def attending(self, text: Worded, states: Tensor) -> Attend:
        return partial(self._attend_to_note, text, states)

    @torch.no_grad()
    def _attend_to_note(self, text: Worded, states: Tensor, wanted: Collection[str]) -> dict[str, Attended]:
        if not len(text):
            return {}
        head, words = self.head, self.head.words(states)
        bounds = head.logits(words.peaks(self._seen), self.priors[:-1], head.biases)
        seen = [self.codes[row] for row in _best(bounds, _SEEN_PROPOSED).tolist()]
        codes = list(dict.fromkeys([*wanted, *seen, *self._best_unseen(words)]))
        results: dict[str, Attended] = {}
        step = max(_CELLS // len(text), 1)
        for start in range(0, len(codes), step):
            results |= self._attend(text, words, codes[start : start + step])
        return results

    def _best_unseen(self, words: Words) -> list[str]:
        """Only the words most like some code, as a sample of codes tells, are compared with every one."""
        codes, vectors = self._unseen
        if not codes:
            return []
        likely = _best(words.peaks(vectors[:: len(codes) // 2000 + 1].contiguous(), dim=1), 32 + len(words.gates) // 8)
        peaks = Words(words.vectors[likely], words.gates[likely]).peaks(vectors)
        return [codes[row] for row in _best(peaks, _UNSEEN_PROPOSED).tolist()]

    def _attend(self, text: Worded, words: Words, codes: list[str]) -> dict[str, Attended]:
        head, device = self.head, self.encoder.device
        rows = torch.tensor([self._row.get(code, -1) for code in codes], device=device)
        plain = head.vectors(torch.tensor(self.definitions[codes], device=device))
        scores, attention, gated = head(words, torch.where((rows >= 0)[:, None], self._seen[rows], plain))
        logits = head.logits(scores, self.priors[rows], head.biases[rows] * (rows >= 0))
        cosines, places = gated.topk(min(_WORDS_KEPT, len(text)))
        columns = (
            logits,
            cosines[:, 0],
            words.peaks(plain),
            attention.gather(1, places),
            text.offsets[places.cpu().numpy()],
        )
        return {code: Attended(*row) for code, *row in zip(codes, *(each.tolist() for each in columns), strict=True)}

    @cached_property
    def _seen(self) -> Tensor:
        defined = torch.tensor(self.definitions[self.codes], device=self.encoder.device)
        return self.head.vectors(defined, self.head.offsets)

    @cached_property
    def _unseen(self) -> tuple[list[str], Tensor]:
        """Only codes with nothing under them: a site that uses categories as labels has seen those."""
        children = self.definitions.system.children
        known = enumerate(self.definitions.codes)
        rows = [row for row, code in known if code not in self._row and code not in children and not is_block(code)]
        defined = torch.tensor(self.definitions.vectors[rows].astype(np.float32), device=self.encoder.device)
        return [self.definitions.codes[row] for row in rows], self.head.vectors(defined)
