"""The stages of training that read one site's notes. Each gives sums or weights, which add up or average."""

import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.ranking.site_features import describer_for
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.attention_scores import one_by_one
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import PhraseCounter, PhraseRule
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.batch import Batch
from crossward.coding.training.folds import FOLDS, TRAIN_ONLY, VALIDATION, Corpus
from crossward.encoding.moments import moments_of
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.histogram import Histogram
from crossward.models.profile import LEAVE_ONE_SITE_OUT, Moments, Profile
from crossward.progress import counted, log, progress

if TYPE_CHECKING:
    from crossward.coding.training.attention_learner import AttentionLearner
    from crossward.encoding.encoder import Encoder


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector while training reads notes.

    A batch's many small objects hold no cycles, but they live long enough to trigger repeated full collections.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass(frozen=True, slots=True)
class OutOfFoldCandidates:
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
        return Histogram.of(scorer.logits(self.features, self.fold)[kept], right, truths - int(right.sum()))

    def tallies(self, coder: TrainedCoder) -> ConfusionCounts:
        """A row for each validating note, in the corpus's order, under the coder's scorer and threshold."""
        kept = self.validating
        assigned = coder.calibration(coder.scorer.logits(self.features, self.fold)[kept]) >= coder.threshold
        note, notes = np.searchsorted(list(self.truths), self.row[kept]), len(self.truths)
        right, given = (np.bincount(note, each, notes) for each in (assigned & self.right[kept], assigned))
        return ConfusionCounts.of_counts(right, given, list(self.truths.values()))


class CoderTrainer:
    """Reads the notes once, for their terms and phrases and through the encoder, for all the stages."""

    def __init__(self, corpus: Corpus, builtin: BuiltinCoder, encoder: "Encoder | None", *, frozen: bool) -> None:
        self.corpus, self.builtin = corpus, builtin
        if corpus.texts and corpus.patients is None:
            log.info(
                "No patient column, so only phrases of the code system's own words are learned. Name one with "
                "--patient-column to learn your own shorthand too, wherever five patients share it."
            )
        if (corpus.fold == TRAIN_ONLY).any():
            log.info(
                "Terms and phrases are counted in all %s. The scorer learns from a sample of %s.",
                counted(len(corpus.trained()), "note"),
                f"{(corpus.fold >= 0).sum():,}",
            )
        self._site = np.full(len(corpus.texts), -1)
        for number, rows in enumerate(corpus.left_out):
            self._site[rows] = number
        self._named: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        self._hits: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        with collector_paused():
            self._phrases = PhraseCounter(self._read(), corpus.labels, corpus.patients, builtin.index.lexicon)
        self.states, self._moments = None, Moments()
        if encoder:
            from crossward.coding.attention.label_embeddings import LabelEmbeddings
            from crossward.encoding.note_states import NoteStates

            self._definitions = LabelEmbeddings.of(builtin.system, builtin.wording, encoder)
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
    def count(self, rule: PhraseRule, without: int | None = None, *, outside: int | None = None) -> Counts:
        """Of the training notes, `without` a fold's and `outside` one of the sites that the corpus leaves out."""
        rows = self.corpus.trained(without)
        rows = rows[self._site[rows] != outside]
        parts = [(fold, site) for fold, site in self._named if fold not in (VALIDATION, without) and site != outside]
        named, hits = (sum((each[part] for part in parts), Counter[str]()) for each in (self._named, self._hits))
        return Counts(len(rows), self.corpus.code_counts(rows), named, hits, self._phrases.counts(rows, rule))

    def learner(self, seen: Sequence[tuple[int, Counter[str]]], batch_tokens: int) -> "AttentionLearner | None":
        """Fresh heads, if there is an encoder. One that is not frozen is tuned in place."""
        if self.states is None:
            return None
        from crossward.coding.training.attention_learner import AttentionLearner

        return AttentionLearner(self.corpus, self.states, self._definitions, seen, batch_tokens)

    def profile(
        self, held_out: OutOfFoldCandidates, scorer: Scorer, elsewhere: Iterable[OutOfFoldCandidates] = ()
    ) -> Profile:
        rows = self.corpus.trained()
        chapters = self.builtin.system.chapters(self.corpus.code_counts(rows).elements())
        validation = {"codes": held_out.histogram(scorer)}
        for each in elsewhere:
            validation[LEAVE_ONE_SITE_OUT] = validation.get(LEAVE_ONE_SITE_OUT, Histogram()) + each.histogram(scorer)
        return Profile(len(rows), chapters, validation, self._moments, self.corpus.sites)

    def held_out(self, counts: Sequence[Counts], learner: "AttentionLearner | None" = None) -> OutOfFoldCandidates:
        """Features for the scorer. `counts` are as the method of that name gives them."""
        rows, validating = np.flatnonzero(self.corpus.fold != TRAIN_ONLY), self.corpus.validating
        return self._described(rows, validating, lambda place: describer_for(self.builtin, counts[place]), learner)

    def elsewhere(self, rule: PhraseRule, learner: "AttentionLearner | None") -> Iterator[OutOfFoldCandidates]:
        """Each site's held-out notes, as a stranger's: described by the other sites' counts."""
        for number, rows in enumerate(self.corpus.left_out):
            if len(rows := rows[self.corpus.fold[rows] != TRAIN_ONLY]):
                yield self.as_a_stranger(rows, self.count(rule, outside=number), learner)

    def as_a_stranger(
        self, rows: NDArray[np.intp], others: Counts, learner: "AttentionLearner | None"
    ) -> OutOfFoldCandidates:
        describer = describer_for(self.builtin, others)
        return self._described(rows, rows, lambda place: describer, learner)

    def _described(
        self,
        wanted: NDArray[np.intp],
        validating: NDArray[np.intp],
        describer_at: Callable[[int], FeatureExtractor],
        learner: "AttentionLearner | None",
    ) -> OutOfFoldCandidates:
        corpus = self.corpus
        features, right, row = [], [], []
        with progress("Scoring held-out notes", len(wanted)) as advance:
            for place, fold in enumerate([*range(FOLDS), VALIDATION]):
                if not len(rows := wanted[corpus.fold[wanted] == fold]):
                    continue
                describer = describer_at(place)
                attends = learner.attending(fold, rows.tolist()) if learner else None
                for batch, texts in corpus.batches(rows):
                    attend = one_by_one(islice(attends, len(batch))) if attends else None
                    with collector_paused():
                        table = describer.describe(TermMatches(texts, self.builtin), attend)
                    own = [batch[note] for note in table.note.tolist()]
                    features.append(table.features)
                    right += [code in corpus.labels[each] for each, code in zip(own, table.codes, strict=True)]
                    row += own
                    advance(len(batch))
        truths = {row: len(corpus.labels[row]) for row in validating.tolist()}
        stacked = np.concatenate(features, out=np.empty((len(row), features[0].shape[1]), np.float32))
        return OutOfFoldCandidates(stacked, np.array(right, bool), np.array(row, np.intp), corpus.fold[row], truths)

    def _read(self) -> Iterator[Batch]:
        """The notes' words. On the way, it tallies by fold and site how often an official term is found and right."""
        corpus, nearest = self.corpus, cache(self.builtin.system.nearest)
        with progress("Reading notes", len(corpus.texts)) as advance:
            for rows, texts in corpus.batches(np.arange(len(corpus.texts))):
                term_matches = TermMatches(texts, self.builtin)
                parts = zip(corpus.fold[rows].tolist(), self._site[rows].tolist(), strict=True)
                for row, part, named in zip(rows, parts, term_matches.named(), strict=True):
                    true = {entry.code for entry in map(nearest, corpus.labels[row]) if entry}
                    self._named[part].update(named)
                    self._hits[part].update(true.intersection(named))
                yield term_matches.batch
                advance(len(rows))
