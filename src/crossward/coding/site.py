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
from crossward.coding.trained import TrainedCoder
from crossward.metrics.tallies import Tallies
from crossward.models.histogram import Histogram
from crossward.models.profile import Moments, Profile
from crossward.progress import log, progress

if TYPE_CHECKING:
    from crossward.coding.attention_learner import AttentionLearner
    from crossward.encoding.encoder import Encoder

_MOST_SIGHTED = 20_000  # notes searched for official terms, beyond those in folds: a hit rate needs no more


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
        self._sightings: dict[int, Sightings] = {}
        self._named: dict[int, list[str]] = {}
        self._phrases = self._read()
        self.states, self._moments = None, Moments()
        if encoder:
            from crossward.coding.definitions import Definitions
            from crossward.encoding.note_states import NoteStates

            self._definitions = Definitions.of(builtin.system, builtin.wording, encoder)
            self.states = NoteStates(encoder, corpus.texts, frozen=frozen)
            self._moments = self.states.prepare(corpus.trained().tolist())

    def counts(self, rule: PhraseRule, others: Counts | None = None) -> list[Counts]:
        """Those without each fold and then those of all the training notes, each added to other sites'."""
        return [self.count(rule, without) + (others or Counts()) for without in (*range(FOLDS), None)]

    def count(self, rule: PhraseRule, without: int | None = None) -> Counts:
        rows = self.corpus.trained(without)
        named: Counter[str] = Counter()
        hits: Counter[str] = Counter()
        for row in filter(self._named.__contains__, rows.tolist()):
            true = {entry.code for code in self.corpus.labels[row] if (entry := self.builtin.system.nearest(code))}
            named.update(self._named[row])
            hits.update(true.intersection(self._named[row]))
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
            np.array([code in corpus.labels[row] for row, slate in slates.items() for code in slate.codes], bool),
            row,
            corpus.fold[row],
            {row: len(corpus.labels[row]) for row in corpus.validating.tolist()},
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
