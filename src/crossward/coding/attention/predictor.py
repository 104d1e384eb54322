"""A trained head at work: which codes a note's words suggest, and which words those are."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from crossward.coding.attention.head import Head, Words
from crossward.coding.attention.label_embeddings import LabelEmbeddings
from crossward.coding.text.document import AttentionScore, ScoreCodes
from crossward.encoding.batching import rounded_up
from crossward.encoding.encoder import Encoder
from crossward.encoding.padding import ABSENT, Padded, padded
from crossward.encoding.word_states import WordAlignment, align_words, word_states
from crossward.icd.entries import is_block
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder

_SEEN_PROPOSED, _UNSEEN_PROPOSED = 40, 15
_WORDS_KEPT = 8
_CELLS = 1 << 23
Count = TypeVar("Count", int, Tensor)


def prior_logits(counts: Sequence[int], notes: int) -> Tensor:
    return torch.logit((torch.tensor(counts, dtype=torch.float32) + 0.5) / (notes + 1))


def _best(scores: Tensor, count: int) -> Tensor:
    return scores.topk(min(count, scores.shape[-1])).indices


def _likely_words(words: Count) -> Count:
    return 32 + words // 8


class AttentionPredictor:
    """`codes` names the head's rows, and `priors` has one more than those: the last is an unseen code's."""

    def __init__(
        self, encoder: Encoder, label_embeddings: LabelEmbeddings, head: Head, codes: Sequence[str], priors: Tensor
    ) -> None:
        self.encoder, self.label_embeddings, self.head, self.codes = encoder, label_embeddings, head, list(codes)
        self.priors = priors.to(encoder.device)
        self._row: Mapping[str, int] = {code: row for row, code in enumerate(codes)}

    def save(self, folder: ModelFolder) -> None:
        self.encoder.save(folder.path / "encoder")
        weights = {
            name: each.cpu().numpy() for name, each in (self.head.state_dict() | {"priors": self.priors}).items()
        }
        folder.write_arrays("attention", weights | {"definitions": self.label_embeddings.vectors})
        folder.write_json(
            "attention", {"encoder": self.encoder.name, "codes": self.codes, "defined": self.label_embeddings.codes}
        )

    @staticmethod
    def load(folder: ModelFolder, system: CodeSystem, device: str | None) -> "AttentionPredictor":
        names, arrays = folder.json("attention"), folder.arrays("attention")
        encoder = Encoder.load(folder.path / "encoder", device, name=names["encoder"])
        label_embeddings = LabelEmbeddings(system, names["defined"], arrays.pop("definitions"))
        weights = {name: torch.tensor(each) for name, each in arrays.items()}
        priors = weights.pop("priors")
        head = Head(weights["centre"], 1.0, len(names["codes"]))
        head.load_state_dict(weights)
        return AttentionPredictor(
            encoder, label_embeddings, head.requires_grad_(False).to(encoder.device), names["codes"], priors
        )

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> list[ScoreCodes]:
        prepared = align_words(self.encoder, texts)
        return self.attending(prepared, word_states(self.encoder, prepared))

    @torch.no_grad()
    def attending(self, texts: Sequence[WordAlignment], states: Sequence[Tensor]) -> list[ScoreCodes]:
        """For each text, a call that attends to the codes that it is given, and to a shortlist of its own."""
        attends: dict[int, ScoreCodes] = {}
        for notes in padded(states) if texts else ():
            words = self.head.words(notes)
            bounds = self.head.logits(words.peaks(self._seen), self.priors[:-1], self.head.biases)
            seen, unseen = _best(bounds, _SEEN_PROPOSED).tolist(), self._best_unseen(words, notes)
            for at, place in enumerate(notes.places):
                own = Words(words.vectors[at, None], words.gates[at, None])
                shortlist = [*(self.codes[row] for row in seen[at]), *unseen[at]]
                attends[place] = partial(self._attend_to_note, texts[place], own, shortlist)
        return [attends[place] for place in range(len(texts))]

    def _best_unseen(self, words: Words, notes: Padded) -> list[list[str]]:
        """Only the words most like some code, as a sample of codes tells, are compared with every one."""
        codes, vectors = self._unseen
        if not codes:
            return [[] for _ in notes.places]
        sample = vectors[:: len(codes) // 2000 + 1].contiguous()
        likely = _best(words.similarity(sample), rounded_up(_likely_words(words.gates.shape[1]), 16))
        surplus = torch.arange(likely.shape[1], device=likely.device) >= _likely_words((notes.mask == 0).sum(1, True))
        gates = words.gates.gather(1, likely).masked_fill(surplus, ABSENT)
        peaks = Words(words.vectors.take_along_dim(likely[..., None], 1), gates).peaks(vectors)
        return [[codes[row] for row in rows] for rows in _best(peaks, _UNSEEN_PROPOSED).tolist()]

    @torch.no_grad()
    def _attend_to_note(
        self, text: WordAlignment, words: Words, shortlist: list[str], wanted: Collection[str]
    ) -> dict[str, AttentionScore]:
        if not len(text):
            return {}
        codes, step = list(dict.fromkeys([*wanted, *shortlist])), max(_CELLS // len(text), 1)
        results: dict[str, AttentionScore] = {}
        for start in range(0, len(codes), step):
            results |= self._attend(text, words, codes[start : start + step])
        return results

    def _attend(self, text: WordAlignment, words: Words, codes: list[str]) -> dict[str, AttentionScore]:
        head, device = self.head, self.encoder.device
        whole = codes + codes[:1] * (-len(codes) % 32)  # few distinct shapes, since a CPU compiles a kernel for each
        rows = torch.tensor([self._row.get(code, -1) for code in whole], device=device)
        plain = head.vectors(torch.tensor(self.label_embeddings[whole], device=device))
        vectors = torch.where((rows >= 0)[:, None], self._seen[rows], plain)
        scores, attention, gated = (each[0] for each in head(words, vectors[None]))
        logits = head.logits(scores, self.priors[rows], head.biases[rows] * (rows >= 0))
        cosines, places = gated[:, : len(text)].topk(min(_WORDS_KEPT, len(text)))
        columns = (
            logits,
            cosines[:, 0],
            words.peaks(plain)[0],
            attention.gather(1, places),
            text.offsets[places.cpu().numpy()],
        )
        return {
            code: AttentionScore(*row) for code, *row in zip(codes, *(each.tolist() for each in columns), strict=False)
        }

    @cached_property
    def _seen(self) -> Tensor:
        defined = torch.tensor(self.label_embeddings[self.codes], device=self.encoder.device)
        return self.head.vectors(defined, self.head.offsets)

    @cached_property
    def _unseen(self) -> tuple[list[str], Tensor]:
        """Only codes with nothing under them: a site that uses categories as labels has seen those."""
        children = self.label_embeddings.system.children
        known = enumerate(self.label_embeddings.codes)
        rows = [row for row, code in known if code not in self._row and code not in children and not is_block(code)]
        defined = torch.tensor(self.label_embeddings.vectors[rows].astype(np.float32), device=self.encoder.device)
        return [self.label_embeddings.codes[row] for row in rows], self.head.vectors(defined)
