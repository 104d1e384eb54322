"""The stages of training that read one site's notes. Each gives sums or weights, which add up or average."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crossward.coding.attended import one_by_one
from crossward.coding.batches import Batch, collector_paused
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.corpus import ALWAYS, FOLDS, NEVER, Corpus
from crossward.coding.counts import Counts
from crossward.coding.own_view import describer_for
from crossward.coding.phrases import PhraseCounter, PhraseRule
from crossward.coding.scorer import Scorer
from crossward.coding.sightings import Sightings
from crossward.coding.trained import TrainedCoder
from crossward.encoding.moments import moments_of
from crossward.metrics.tallies import Tallies
from crossward.models.histogram import Histogram
from crossward.models.profile import Moments, Profile
from crossward.progress import log, progress

if TYPE_CHECKING:
    from crossward.coding.attention_learner import AttentionLearner
    from crossward.encoding.encoder import Encoder


@dataclass(frozen=True, slots=True)
class HeldOut:
    """The candidates of notes that the counts and the head behind their features had not seen, end to end."""

    features: NDArray[np.float32]
    right: NDArray[np.bool_]
    row: NDArray[np.intp]
    fold: NDArray[np.intp]
    truths: dict[int, int]
    """By row, each validating note's number of codes, proposed or not: a validation file's notes, or else all."""

    @property
    def validating(self) -> NDArray[np.bool_]:
        return np.isin(self.row, list(self.truths))

    def fit(self, scorer: Scorer, seed: int, share: float = 1) -> Scorer:
        return scorer.fitted(self.features, self.right, self.fold, seed, share)

    def histogram(self, scorer: Scorer) -> Histogram:
        kept = self.validating
        right, truths = self.right[kept], sum(self.truths.values())
        return Histogram.of(scorer.logits(self.features[kept], self.fold[kept]), right, truths - int(right.sum()))

    def tallies(self, coder: TrainedCoder) -> Tallies:
        """A row for each validating note, in the corpus's order, under the coder's scorer and threshold."""
        kept = self.validating
        assigned = coder.calibration(coder.scorer.logits(self.features[kept], self.fold[kept])) >= coder.threshold
        note, notes = np.searchsorted(list(self.truths), self.row[kept]), len(self.truths)
        right, given = (np.bincount(note, each, notes) for each in (assigned & self.right[kept], assigned))
        return Tallies.of_counts(right, given, list(self.truths.values()))


class SiteNotes:
    """Reads the notes once, for their terms and phrases and through the encoder, for all the stages."""

    def __init__(self, corpus: Corpus, builtin: BuiltinCoder, encoder: "Encoder | None", *, frozen: bool) -> None:
        self.corpus, self.builtin = corpus, builtin
        if corpus.texts and corpus.patients is None:
            log.info(
                "No patient column, so only phrases of the code system's own words are learned. Name one with "
                "--patient-column to learn your own shorthand too, wherever five patients share it."
            )
        self._named: dict[int, Counter[str]] = {fold: Counter() for fold in (*range(FOLDS), ALWAYS, NEVER)}
        self._hits: dict[int, Counter[str]] = {fold: Counter() for fold in self._named}
        with collector_paused():
            self._phrases = PhraseCounter(self._read(), corpus.labels, corpus.patients, builtin.index.lexicon)
        self.states, self._moments = None, Moments()
        if encoder:
            from crossward.coding.definitions import Definitions
            from crossward.encoding.note_states import NoteStates

            self._definitions = Definitions.of(builtin.system, builtin.wording, encoder)
            self.states = NoteStates(encoder, corpus.texts, frozen=frozen)
            self._moments = moments_of(encoder, (corpus.texts[row] for row in corpus.trained()))

    def counts(self, rule: PhraseRule, others: Counts | None = None) -> list[Counts]:
        """Those without each fold and then those of all the training notes, each added to other sites'."""
        counts = []
        with progress("Counting phrases", FOLDS + 1) as advance:
            for without in (*range(FOLDS), None):
                counts.append(self.count(rule, without) + (others or Counts()))
                advance(1)
        return counts

    @collector_paused()
    def count(self, rule: PhraseRule, without: int | None = None) -> Counts:
        rows = self.corpus.trained(without)
        folds = self._named.keys() - {NEVER, without}
        named, hits = (sum((each[fold] for fold in folds), Counter[str]()) for each in (self._named, self._hits))
        return Counts(len(rows), self.corpus.code_counts(rows), named, hits, self._phrases.counts(rows, rule))

    def learner(self, seen: Sequence[tuple[int, Counter[str]]], batch_tokens: int) -> "AttentionLearner | None":
        """Fresh heads, if there is an encoder. One that is not frozen is tuned in place."""
        if self.states is None:
            return None
        from crossward.coding.attention_learner import AttentionLearner

        return AttentionLearner(self.corpus, self.states, self._definitions, seen, batch_tokens)

    def profile(self, held_out: HeldOut, scorer: Scorer) -> Profile:
        rows = self.corpus.trained()
        chapters = self.builtin.system.chapters(self.corpus.code_counts(rows).elements())
        return Profile(len(rows), chapters, {"codes": held_out.histogram(scorer)}, self._moments)

    def held_out(self, counts: Sequence[Counts], learner: "AttentionLearner | None" = None) -> HeldOut:
        """Features for the scorer. `counts` are as the method of that name gives them."""
        corpus = self.corpus
        features, right, row = [], [], []
        with progress("Scoring held-out notes", int((corpus.fold != ALWAYS).sum())) as advance:
            for place, fold in enumerate([*range(FOLDS), NEVER]):
                if not len(rows := corpus.rows(fold)):
                    continue
                describer = describer_for(self.builtin, counts[place])
                attends = learner.attending(fold, rows.tolist()) if learner else None
                for batch, texts in corpus.batches(rows):
                    attend = one_by_one(islice(attends, len(batch))) if attends else None
                    with collector_paused():
                        slate = describer.describe(Sightings(texts, self.builtin), attend)
                    own = [batch[note] for note in slate.note.tolist()]
                    features.append(slate.features)
                    right += [code in corpus.labels[each] for each, code in zip(own, slate.codes, strict=True)]
                    row += own
                    advance(len(batch))
        truths = {row: len(corpus.labels[row]) for row in corpus.validating.tolist()}
        stacked = np.concatenate(features, out=np.empty((len(row), features[0].shape[1]), np.float32))
        return HeldOut(stacked, np.array(right, bool), np.array(row, np.intp), corpus.fold[row], truths)

    def _read(self) -> Iterator[Batch]:
        """The notes' words. On the way, this tallies by fold how often each official term was found, and was right."""
        corpus, nearest = self.corpus, cache(self.builtin.system.nearest)
        with progress("Reading notes", len(corpus.texts)) as advance:
            for rows, texts in corpus.batches(np.arange(len(corpus.texts))):
                sightings = Sightings(texts, self.builtin)
                for row, fold, named in zip(rows, corpus.fold[rows].tolist(), sightings.named(), strict=True):
                    true = {entry.code for entry in map(nearest, corpus.labels[row]) if entry}
                    self._named[fold].update(named)
                    self._hits[fold].update(true.intersection(named))
                yield sightings.batch
                advance(len(rows))
