"""Prediction with a trained attention head: the codes that a note suggests, and the words that support them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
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
from crossward.encoding.word_states import WordAlignment, WordRules, align_words, word_states
from crossward.icd.entries import is_block
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder

_SEEN_CANDIDATES, _UNSEEN_CANDIDATES = 40, 15
_WORDS_KEPT = 8
_MAX_CELLS = 1 << 23
Count = TypeVar("Count", int, Tensor)


def prior_logits(counts: Sequence[int], notes: int) -> Tensor:
    """Return the logit of each code's smoothed frequency among the training notes."""
    return torch.logit((torch.tensor(counts, dtype=torch.float32) + 0.5) / (notes + 1))


def _best(scores: Tensor, count: int) -> Tensor:
    return scores.topk(min(count, scores.shape[-1])).indices


def _likely_words(words: Count) -> Count:
    """Return how many of a note's words are compared with every unseen code."""
    return 32 + words // 8


class AttentionPredictor:
    """An encoder and a trained head, which together score codes in notes.

    Args:
        encoder: The encoder that gives the word states.
        rules: Which words get a state.
        label_embeddings: A vector for each code of the code system.
        head: The trained head.
        codes: The training codes, in the order of the head's rows.
        priors: Each training code's prior logit, followed by one for all unseen codes.
    """

    def __init__(
        self,
        encoder: Encoder,
        rules: WordRules,
        label_embeddings: LabelEmbeddings,
        head: Head,
        codes: Sequence[str],
        priors: Tensor,
    ) -> None:
        self.encoder, self.label_embeddings, self.head, self.codes = encoder, label_embeddings, head, list(codes)
        self.rules, self.priors = rules, priors.to(encoder.device)
        self._row: Mapping[str, int] = {code: row for row, code in enumerate(codes)}

    def save(self, folder: ModelFolder) -> None:
        """Write the encoder, the head and the label embeddings to a model folder."""
        self.encoder.save(folder.path / "encoder")
        weights = {
            name: tensor.cpu().numpy() for name, tensor in (self.head.state_dict() | {"priors": self.priors}).items()
        }
        folder.write_arrays("attention", weights | {"definitions": self.label_embeddings.vectors})
        names = {"encoder": self.encoder.name, "codes": self.codes, "defined": self.label_embeddings.codes}
        folder.write_json("attention", names | {"words": asdict(self.rules)})

    @staticmethod
    def load(folder: ModelFolder, system: CodeSystem, device: str | None) -> "AttentionPredictor":
        """Return the predictor that `save` wrote, with its encoder on `device`."""
        names, arrays = folder.json("attention"), folder.arrays("attention")
        encoder = Encoder.load(folder.path / "encoder", device, name=names["encoder"])
        label_embeddings = LabelEmbeddings(system, names["defined"], arrays.pop("definitions"))
        weights = {name: torch.tensor(array) for name, array in arrays.items()}
        priors = weights.pop("priors")
        head = Head(weights["centre"], 1.0, len(names["codes"]))
        head.load_state_dict(weights)
        head, rules = head.requires_grad_(False).to(encoder.device), WordRules(**names.get("words", {}))
        return AttentionPredictor(encoder, rules, label_embeddings, head, names["codes"], priors)

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> list[ScoreCodes]:
        """Encode the texts, and return their `scorers`."""
        aligned = align_words(self.encoder, texts, self.rules)
        return self.scorers(aligned, word_states(self.encoder, aligned))

    @torch.no_grad()
    def scorers(
        self, texts: Sequence[WordAlignment], states: Sequence[Tensor], shortlists: Sequence[list[str]] = ()
    ) -> list[ScoreCodes]:
        """Return, for each text, a function that scores the codes it is given and the head's own top codes.

        Finding those is the slow part. With `shortlists`, an empty one is filled with them, and a full one is reused.
        """
        shortlists = shortlists or [[] for _ in texts]
        by_note: dict[int, ScoreCodes] = {}
        for notes in padded(states) if texts else ():
            words = self.head.words(notes)
            if not all(shortlists[note] for note in notes.places):
                bounds = self.head.logits(words.peaks(self._seen), self.priors[:-1], self.head.biases)
                top = zip(_best(bounds, _SEEN_CANDIDATES).tolist(), self._best_unseen(words, notes), strict=True)
                for note, (seen, unseen) in zip(notes.places, top, strict=True):
                    shortlists[note][:] = [*(self.codes[row] for row in seen), *unseen]
            for position, note in enumerate(notes.places):
                note_words = Words(words.vectors[position, None], words.gates[position, None])
                by_note[note] = partial(self._score_note, texts[note], note_words, shortlists[note])
        return [by_note[note] for note in range(len(texts))]

    def _best_unseen(self, words: Words, notes: Padded) -> list[list[str]]:
        """Return each note's top codes among those that training never saw.

        To save time, a sample of codes first picks the likeliest words, and only those are compared with all codes.
        """
        codes, vectors = self._unseen
        if not codes:
            return [[] for _ in notes.places]
        sample = vectors[:: len(codes) // 2000 + 1].contiguous()
        likely = _best(words.similarity(sample), rounded_up(_likely_words(words.gates.shape[1]), 16))
        surplus = torch.arange(likely.shape[1], device=likely.device) >= _likely_words((notes.mask == 0).sum(1, True))
        gates = words.gates.gather(1, likely).masked_fill(surplus, ABSENT)
        peaks = Words(words.vectors.take_along_dim(likely[..., None], 1), gates).peaks(vectors)
        return [[codes[row] for row in rows] for rows in _best(peaks, _UNSEEN_CANDIDATES).tolist()]

    @torch.no_grad()
    def _score_note(
        self, text: WordAlignment, words: Words, shortlist: list[str], wanted: Collection[str]
    ) -> dict[str, AttentionScore]:
        if not len(text):
            return {}
        codes, step = list(dict.fromkeys([*wanted, *shortlist])), max(_MAX_CELLS // len(text), 1)
        results: dict[str, AttentionScore] = {}
        for start in range(0, len(codes), step):
            results |= self._score_codes(text, words, codes[start : start + step])
        return results

    def _score_codes(self, text: WordAlignment, words: Words, codes: list[str]) -> dict[str, AttentionScore]:
        head, device = self.head, self.encoder.device
        # Pad to few distinct shapes, since a CPU compiles a kernel for each.
        padded_codes = codes + codes[:1] * (-len(codes) % 32)
        rows = torch.tensor([self._row.get(code, -1) for code in padded_codes], device=device)
        without_offsets = head.vectors(torch.tensor(self.label_embeddings[padded_codes], device=device))
        vectors = torch.where((rows >= 0)[:, None], self._seen[rows], without_offsets)
        scores, attention, gated = (output[0] for output in head(words, vectors[None]))
        logits = head.logits(scores, self.priors[rows], head.biases[rows] * (rows >= 0))
        cosines, top_words = gated[:, : len(text)].topk(min(_WORDS_KEPT, len(text)))
        columns = (
            logits,
            cosines[:, 0],
            words.peaks(without_offsets)[0],
            attention.gather(1, top_words),
            text.offsets[top_words.cpu().numpy()],
        )
        return {
            code: AttentionScore(*row)
            for code, *row in zip(codes, *(column.tolist() for column in columns), strict=False)
        }

    @cached_property
    def _seen(self) -> Tensor:
        """The vectors of the training codes."""
        embeddings = torch.tensor(self.label_embeddings[self.codes], device=self.encoder.device)
        return self.head.vectors(embeddings, self.head.offsets)

    @cached_property
    def _unseen(self) -> tuple[list[str], Tensor]:
        """The unseen leaf codes and their vectors. A site that uses categories as labels has those in training."""
        children = self.label_embeddings.system.children
        known = enumerate(self.label_embeddings.codes)
        rows = [row for row, code in known if code not in self._row and code not in children and not is_block(code)]
        embeddings = torch.tensor(self.label_embeddings.vectors[rows].astype(np.float32), device=self.encoder.device)
        return [self.label_embeddings.codes[row] for row in rows], self.head.vectors(embeddings)
