"""The stages of training that read one site's notes. Each gives sums or weights, which add up or average."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crossward.coding.builtin import BuiltinCoder
from crossward.coding.candidates import Proposer
from crossward.coding.corpus import ALWAYS, FOLDS, NEVER, Corpus
from crossward.coding.counts import Counts
from crossward.coding.features import Describer, Slate
from crossward.coding.phrases import PhraseCounter, PhraseRule, phrases_in
from crossward.coding.scorer import Scorer
from crossward.coding.sightings import Sightings
from crossward.models.histogram import Histogram
from crossward.progress import progress

if TYPE_CHECKING:
    from crossward.coding.attention_learner import AttentionLearner

_MOST_SIGHTED = 20_000  # notes searched for official terms, beyond those in folds: a hit rate needs no more


@dataclass(frozen=True, slots=True)
class HeldOut:
    """The candidates of notes that the counts and the head behind their features had not seen, end to end."""

    features: NDArray[np.float32]
    right: NDArray[np.bool_]
    row: NDArray[np.intp]
    fold: NDArray[np.intp]
    truths: NDArray[np.intp]
    """For each row of the corpus that was scored, its number of codes, proposed or not."""

    @property
    def validating(self) -> NDArray[np.bool_]:
        """The candidates of a validation file's notes or, without one, all."""
        return np.asarray((self.fold == NEVER) | (NEVER not in self.fold))

    def histogram(self, scorer: Scorer) -> Histogram:
        kept = self.validating
        right, truths = self.right[kept], int(self.truths[np.unique(self.row[kept])].sum())
        return Histogram.of(scorer.logits(self.features[kept], self.fold[kept]), right, truths - int(right.sum()))


class SiteNotes:
    def __init__(self, corpus: Corpus, builtin: BuiltinCoder) -> None:
        self.corpus, self.builtin = corpus, builtin
        self._sightings: dict[int, Sightings] = {}
        self._named: dict[int, list[str]] = {}
        self._phrases = self._read()

    def count(self, rule: PhraseRule, without: int | None = None) -> Counts:
        """The counts of the training notes, less one fold's."""
        rows = self.corpus.trained(without)
        named: Counter[str] = Counter()
        hits: Counter[str] = Counter()
        for row in filter(self._named.__contains__, rows.tolist()):
            true = {entry.code for code in self.corpus.labels[row] if (entry := self.builtin.system.nearest(code))}
            named.update(self._named[row])
            hits.update(true.intersection(self._named[row]))
        return Counts(len(rows), self.corpus.code_counts(rows), named, hits, self._phrases.counts(rows, rule))

    def held_out(self, counts: Sequence[Counts], learner: "AttentionLearner | None" = None) -> HeldOut:
        """Features for the scorer. `counts` has those without each fold, then those of all the notes."""
        corpus = self.corpus
        slates: dict[int, Slate] = {}
        with progress("Scoring held-out notes", len(self._sightings)) as advance:
            for place, fold in enumerate([*range(FOLDS), NEVER]):
                describer = Describer(Proposer(self.builtin, counts[place]))
                rows = corpus.rows(fold).tolist()
                attends = learner.attending(fold, rows) if learner else [None] * len(rows)
                for row, attend in zip(rows, attends, strict=True):
                    slates[row] = describer.slate(self._sightings[row], attend)
                    advance(1)
        row = np.repeat(list(slates), [len(slate.codes) for slate in slates.values()])
        return HeldOut(
            np.vstack([slate.features for slate in slates.values()]),
            np.array([code in corpus.labels[row] for row, slate in slates.items() for code in slate.codes]),
            row,
            corpus.fold[row],
            np.array([len(labels) * (row in slates) for row, labels in enumerate(corpus.labels)]),
        )

    def _read(self) -> PhraseCounter:
        corpus, builtin = self.corpus, self.builtin
        stride = len(corpus.texts) // _MOST_SIGHTED + 1

        def phrases(row: int) -> list[str]:
            advance(1)
            if corpus.fold[row] == ALWAYS and row % stride:
                return [
                    phrase for phrase, _, _ in phrases_in(builtin.read(corpus.texts[row]).words, builtin.index.lexicon)
                ]
            sightings = Sightings.of(corpus.texts[row], builtin)
            self._named[row] = sightings.named()
            if corpus.fold[row] != ALWAYS:
                self._sightings[row] = sightings
            return list(sightings.phrases)

        with progress("Reading notes", len(corpus.texts)) as advance:
            notes = map(phrases, range(len(corpus.texts)))
            return PhraseCounter(notes, corpus.labels, corpus.patients, builtin.index.lexicon)
