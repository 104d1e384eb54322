"""Training definition attention on one site's notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crossward.coding.attention.head import Head, mean_head
from crossward.coding.attention.label_embeddings import LabelEmbeddings
from crossward.coding.attention.predictor import AttentionPredictor, prior_logits
from crossward.coding.text.document import ScoreCodes
from crossward.coding.training.folds import VALIDATION, Corpus
from crossward.coding.training.targets import truth_of
from crossward.encoding.batching import by_length, most_notes, rounded_up, shuffled
from crossward.encoding.distributed import ProcessGroup
from crossward.encoding.encoder import Encoder
from crossward.encoding.note_states import NoteStates
from crossward.encoding.padding import padded
from crossward.encoding.training_loop import Learner, shared_loss
from crossward.encoding.word_states import align_words, word_states

_HARDEST = 128  # wrong codes scored for each note: the rest have next to no gradient
_NOTES_AT_ONCE = 32


class AttentionLearner(Learner):
    """Trains a head for each of the corpus's `holdouts`, so that the scorer can learn from scores on unseen notes.

    `seen` has, for each head, the number of notes that it trains on at all sites and how many have each code.
    """

    decay = 0.5

    def __init__(
        self,
        corpus: Corpus,
        states: NoteStates,
        label_embeddings: LabelEmbeddings,
        seen: Sequence[tuple[int, Counter[str]]],
        batch_tokens: int,
    ) -> None:
        self.corpus, self.states, self.label_embeddings, self.batch_tokens = (
            corpus,
            states,
            label_embeddings,
            batch_tokens,
        )
        self.encoder = encoder = states.encoder
        self.codes = sorted({code for _, counts in seen for code in counts})
        self._row = {code: row for row, code in enumerate(self.codes)}
        self._defined = torch.tensor(label_embeddings[self.codes], device=encoder.device)
        confusion = [[*(counts[code] for code in self.codes), 0] for _, counts in seen]
        self._priors = torch.stack(
            [prior_logits(each, notes) for each, (notes, _) in zip(confusion, seen, strict=True)]
        )
        self._priors = self._priors.to(encoder.device)
        self._unseen = torch.tensor(confusion, device=encoder.device)[:, :-1] == 0
        centre, spread = _typical_state(encoder, label_embeddings)
        self.heads = [Head(centre, spread, len(self.codes)).to(encoder.device) for _ in seen]
        self.module = nn.ModuleDict({"heads": nn.ModuleList(self.heads)})
        if not states.frozen:
            self.module["encoder"] = encoder
            self.warm_up = 0.05
            encoder.unfreeze()

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = {"projection": 1e-3, "centre": 1e-3, "offsets": 2e-3}
        named = [each for head in self.heads for each in head.named_parameters()]
        groups = [{"params": [each], "lr": rates.get(name, 1e-2)} for name, each in named]
        tuned = [each for each in self.encoder.parameters() if each.requires_grad]
        rate = 1e-4 if self.encoder.width <= 384 else 3e-5  # a wider encoder takes smaller steps, as is usual for BERT
        return [*groups, *([{"params": tuned, "lr": rate}] if tuned and not self.states.frozen else [])]

    def batches(self, seed: int) -> list[tuple[int, list[int]]]:
        """(head, notes), the heads taking turns so that each follows the same schedule."""
        turns = []
        for head, rows in enumerate(self.corpus.trained_by_head):
            most = int(np.clip(len(rows) // 40, 2, most_notes(self.batch_tokens)))
            batches = shuffled(self.states.lengths[rows].tolist(), self.batch_tokens, most, seed + head)
            turns += [(at / len(batches), head, rows[batch].tolist()) for at, batch in enumerate(batches)]
        return [(head, rows) for _, head, rows in sorted(turns)]

    def loss(self, batch: tuple[int, list[int]]) -> Tensor:
        return self._summed_loss(*batch) / len(batch[1])

    def share_of_loss(self, batch: tuple[int, list[int]], team: ProcessGroup) -> Tensor:
        return shared_loss(lambda rows: self.loss((batch[0], rows)), batch[1], team)

    def validation_loss(self, part: slice) -> tuple[float, int]:
        total, count = 0.0, 0
        for head, rows in enumerate(each[part] for each in self.corpus.validated_by_head):
            for batch in by_length(self.states.lengths[rows].tolist(), self.batch_tokens):
                total += float(self._summed_loss(head, rows[batch].tolist()))
            count += len(rows)
        return total, count

    def attending(self, fold: int, rows: Sequence[int]) -> Iterator[ScoreCodes]:
        """Attention over each of a fold's notes, by a head that has not learned from them."""
        predictor = self.predictor()
        if self.corpus.cross_fitted and fold != VALIDATION:
            predictor = AttentionPredictor(
                self.encoder, self.label_embeddings, self.heads[fold], self.codes, self._priors[fold]
            )
        for start in range(0, len(rows), _NOTES_AT_ONCE):
            some = rows[start : start + _NOTES_AT_ONCE]
            with torch.no_grad():
                states = self.states[some]
            yield from predictor.attending([self.states.texts[row] for row in some], states)

    def predictor(self) -> AttentionPredictor:
        """The heads' mean, which has seen every note that any of them has."""
        priors = torch.logit(self._priors.sigmoid().mean(0))
        return AttentionPredictor(self.encoder, self.label_embeddings, mean_head(self.heads), self.codes, priors)

    def _summed_loss(self, number: int, rows: list[int]) -> Tensor:
        head, priors, unseen = self.heads[number], self._priors[number, :-1], self._unseen[number]
        groups = list(padded(self.states[rows]))
        notes = [head.words(each) for each in groups]
        labels = [self.corpus.labels[rows[place]] for each in groups for place in each.places]
        truth = truth_of(labels, self._row, priors.device)
        with torch.no_grad():
            every = head.vectors(self._defined, head.offsets)
            bounds = head.logits(torch.cat([words.peaks(every) for words in notes]), priors, head.biases)
            count = min(rounded_up(_HARDEST + max(map(len, labels)), 16), len(self.codes))
            chosen = (bounds + 1e3 * truth - 1e4 * unseen).topk(count).indices
        used, places = chosen.unique(return_inverse=True)
        vectors = functional.embedding(places, head.vectors(self._defined[used], head.offsets.index_select(0, used)))
        by_group = zip(notes, vectors.split([len(each.places) for each in groups]), strict=True)
        scores = torch.cat([head(words, own)[0] for words, own in by_group])
        logits = head.logits(scores, priors[chosen], functional.embedding(chosen, head.biases[:, None])[..., 0])
        # A code that this head never sees must stay as an unseen code is, not learn that it is always wrong.
        counted = ~unseen[chosen] & (torch.arange(count, device=truth.device) < _HARDEST + truth.sum(1, keepdim=True))
        targets = truth.gather(1, chosen)
        return functional.binary_cross_entropy_with_logits(logits, targets, counted.float(), reduction="sum")


@torch.no_grad()
def _typical_state(encoder: Encoder, label_embeddings: LabelEmbeddings) -> tuple[Tensor, float]:
    """The mean word state and the distance from it, over code descriptions: every site starts from the same."""
    codes = label_embeddings.codes[:: max(len(label_embeddings.codes) // 300, 1)]
    states = torch.cat(
        word_states(encoder, align_words(encoder, [label_embeddings.system.describe(code) or code for code in codes]))
    )
    centre = states.mean(0)
    return centre, max(float((states - centre).norm(dim=1).mean()), 1e-3)
