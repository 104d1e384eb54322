"""Training label attention on one site's notes."""

from collections import Counter, defaultdict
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
from crossward.coding.training.targets import label_matrix
from crossward.encoding.batching import by_length, most_notes, rounded_up, shuffled
from crossward.encoding.distributed import ProcessGroup
from crossward.encoding.encoder import Encoder
from crossward.encoding.note_states import NoteStates
from crossward.encoding.padding import padded
from crossward.encoding.training_loop import Learner, shared_loss
from crossward.encoding.word_states import WordRules, align_words, word_states
from crossward.models.folder import Arrays

_HARD_NEGATIVES = 128  # wrong codes scored for each note; the rest have almost no gradient
_NOTE_BATCH_SIZE = 32


class AttentionLearner(Learner):
    """Trains the attention heads: one for each fold if the corpus is cross-fitted, and otherwise one.

    Each head has notes held out from it, so that the scorer can learn from out-of-fold attention scores.

    Args:
        corpus: The site's notes.
        states: The encoder's word states for those notes.
        label_embeddings: A vector for each code of the code system.
        seen: For each head, its number of training notes at all sites, and how many of them have each code.
        batch_tokens: The maximum number of tokens in a batch.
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
        self.corpus, self.states, self.batch_tokens = corpus, states, batch_tokens
        self.label_embeddings = label_embeddings
        self.encoder = encoder = states.encoder
        self.codes = sorted({code for _, counts in seen for code in counts})
        self._row = {code: row for row, code in enumerate(self.codes)}
        self._embeddings = torch.tensor(label_embeddings[self.codes], device=encoder.device)
        code_counts = [[*(counts[code] for code in self.codes), 0] for _, counts in seen]
        self._priors = torch.stack(
            [prior_logits(counts, notes) for counts, (notes, _) in zip(code_counts, seen, strict=True)]
        )
        self._priors = self._priors.to(encoder.device)
        self._unseen = torch.tensor(code_counts, device=encoder.device)[:, :-1] == 0
        centre, spread = _centre_and_spread(encoder, states.rules, label_embeddings)
        self.heads = [Head(centre, spread, len(self.codes)).to(encoder.device) for _ in seen]
        self.module = nn.ModuleDict({"heads": nn.ModuleList(self.heads)})
        self._shortlists: dict[int, list[str]] = defaultdict(list)  # by row, under the weights as they are now
        if not states.frozen:
            self.module["encoder"] = encoder
            self.warm_up, self.decay = 0.05, 0.95
            encoder.unfreeze()

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates = {"projection": 5e-4, "centre": 1e-3, "gate": 3e-3, "offsets": 4e-3}
        named = [pair for head in self.heads for pair in head.named_parameters()]
        groups = [{"params": [parameter], "lr": rates.get(name, 1e-2)} for name, parameter in named]
        tuned = [parameter for parameter in self.encoder.parameters() if parameter.requires_grad]
        rate = 3e-4 if self.encoder.width <= 384 else 3e-5  # a wider encoder takes smaller steps, as is usual for BERT
        return [*groups, *([{"params": tuned, "lr": rate}] if tuned and not self.states.frozen else [])]

    def batches(self, seed: int) -> list[tuple[int, list[int]]]:
        """Return (head, corpus rows) for each step. The heads take turns, so that all follow the same schedule."""
        turns = []
        for head, rows in enumerate(self.corpus.trained_by_head):
            max_notes = int(np.clip(len(rows) // 40, 2, most_notes(self.batch_tokens)))
            batches = shuffled(self.states.lengths[rows].tolist(), self.batch_tokens, max_notes, seed + head)
            turns += [(step / len(batches), head, rows[batch].tolist()) for step, batch in enumerate(batches)]
        return [(head, rows) for _, head, rows in sorted(turns)]

    def loss(self, batch: tuple[int, list[int]]) -> Tensor:
        self._shortlists.clear()
        return self._summed_loss(*batch) / len(batch[1])

    def load_weights(self, weights: Arrays) -> None:
        self._shortlists.clear()
        super().load_weights(weights)

    def share_of_loss(self, batch: tuple[int, list[int]], processes: ProcessGroup) -> Tensor:
        return shared_loss(lambda rows: self.loss((batch[0], rows)), batch[1], processes)

    def validation_loss(self, part: slice) -> tuple[float, int]:
        total, count = 0.0, 0
        for head, rows in enumerate(head_rows[part] for head_rows in self.corpus.validated_by_head):
            for batch in by_length(self.states.lengths[rows].tolist(), self.batch_tokens):
                total += float(self._summed_loss(head, rows[batch].tolist()))
            count += len(rows)
        return total, count

    def scorers(self, fold: int, rows: Sequence[int]) -> Iterator[ScoreCodes]:
        """Yield a function that scores codes for each of a fold's notes, using a head that did not train on them."""
        predictor = self.predictor()
        if self.corpus.cross_fitted and fold != VALIDATION:
            predictor = AttentionPredictor(
                self.encoder, self.states.rules, self.label_embeddings, self.heads[fold], self.codes, self._priors[fold]
            )
        for start in range(0, len(rows), _NOTE_BATCH_SIZE):
            batch = rows[start : start + _NOTE_BATCH_SIZE]
            with torch.no_grad():
                states = self.states[batch]
            texts, shortlists = [self.states.texts[row] for row in batch], [self._shortlists[row] for row in batch]
            yield from predictor.scorers(texts, states, shortlists)

    def predictor(self) -> AttentionPredictor:
        """Return a predictor with the mean of the heads."""
        priors = torch.logit(self._priors.sigmoid().mean(0))
        head = mean_head(self.heads)
        return AttentionPredictor(self.encoder, self.states.rules, self.label_embeddings, head, self.codes, priors)

    def _summed_loss(self, number: int, rows: list[int]) -> Tensor:
        head, priors, unseen = self.heads[number], self._priors[number, :-1], self._unseen[number]
        groups = list(padded(self.states[rows]))
        notes = [head.words(group) for group in groups]
        labels = [self.corpus.labels[rows[note]] for group in groups for note in group.places]
        truth = label_matrix(labels, self._row, priors.device)
        with torch.no_grad():
            all_vectors = head.vectors(self._embeddings, head.offsets)
            bounds = head.logits(torch.cat([words.peaks(all_vectors) for words in notes]), priors, head.biases)
            count = min(rounded_up(_HARD_NEGATIVES + max(map(len, labels)), 16), len(self.codes))
            chosen = (bounds + 1e3 * truth - 1e4 * unseen).topk(count).indices
        used, inverse = chosen.unique(return_inverse=True)
        vectors = functional.embedding(
            inverse, head.vectors(self._embeddings[used], head.offsets.index_select(0, used))
        )
        by_group = zip(notes, vectors.split([len(group.places) for group in groups]), strict=True)
        scores = torch.cat([head(words, group_vectors)[0] for words, group_vectors in by_group])
        logits = head.logits(scores, priors[chosen], functional.embedding(chosen, head.biases[:, None])[..., 0])
        # A code that this head never sees is left out of the loss, or the head would learn that it is always wrong.
        counted = ~unseen[chosen] & (
            torch.arange(count, device=truth.device) < _HARD_NEGATIVES + truth.sum(1, keepdim=True)
        )
        targets = truth.gather(1, chosen)
        return functional.binary_cross_entropy_with_logits(logits, targets, counted.float(), reduction="sum")


@torch.no_grad()
def _centre_and_spread(encoder: Encoder, rules: WordRules, label_embeddings: LabelEmbeddings) -> tuple[Tensor, float]:
    """Return the mean word state and the mean distance from it.

    They are measured on code descriptions, not notes, so that every site starts from the same values.
    """
    codes = label_embeddings.codes[:: max(len(label_embeddings.codes) // 300, 1)]
    descriptions = [label_embeddings.system.describe(code) or code for code in codes]
    states = torch.cat(word_states(encoder, align_words(encoder, descriptions, rules)))
    centre = states.mean(0)
    return centre, max(float((states - centre).norm(dim=1).mean()), 1e-3)
