"""The stages of training that read one site's notes. Each returns sums or weights, which sites can add or average."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crossward.caches import collector_paused
from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.ranking.scorer import FOLDS, Scorer
from crossward.coding.ranking.site_features import extractor_for
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import PhraseCounter, PhraseRule
from crossward.coding.sources.registry import new_sources
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.batch import Batch
from crossward.coding.training.folds import MAX_SCORED_NOTES, TRAIN_ONLY, VALIDATION, Corpus
from crossward.coding.training.label_policy import BILLABLE, of_assigned
from crossward.coding.training.out_of_fold import OutOfFoldCandidates
from crossward.encoding.moments import moments_of
from crossward.icd.system import CodeStatus
from crossward.models.histogram import Histogram
from crossward.models.profile import LEAVE_ONE_SITE_OUT, Moments, Profile
from crossward.models.writing_style import WritingStyle
from crossward.progress import progress

if TYPE_CHECKING:
    from crossward.coding.training.attention_learner import AttentionLearner
    from crossward.encoding.encoder import Encoder


class CoderTrainer:
    """Runs the stages of training on one site's corpus. It indexes the notes once, when it is created.

    Args:
        corpus: The site's notes.
        builtin: The built-in coder, which the trained coder will contain.
        encoder: The encoder for label attention, or `None`.
        frozen: Whether the encoder's weights stay as they are.
        format_1: Whether to encode notes and titles as release 0.1.0 did, for weights that it began to train.
        memos: The `memos` of another trainer of the same notes, so that they are not linked again.
    """

    def __init__(
        self,
        corpus: Corpus,
        builtin: BuiltinCoder,
        encoder: "Encoder | None",
        *,
        frozen: bool,
        format_1: bool = False,
        memos: dict[int, dict[str, Any]] | None = None,
    ) -> None:
        self.corpus, self.builtin, self.sources = corpus, builtin, new_sources(builtin)
        self._site = np.full(len(corpus.texts), -1)
        for number, rows in enumerate(corpus.left_out):
            self._site[rows] = number
        self._term_matches: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        self._true_positives: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        self._source_counts: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        is_scored = (corpus.fold != TRAIN_ONLY) | (len(corpus.trained()) <= MAX_SCORED_NOTES)
        self.memos = memos or {row: {} for row in np.flatnonzero(is_scored).tolist()}
        with collector_paused():
            self._phrases = PhraseCounter(self._read(), corpus.labels, corpus.patients, builtin)
        self.states, self._moments = None, Moments()
        if encoder:
            from crossward.coding.attention.label_embeddings import LabelEmbeddings
            from crossward.encoding.note_states import NoteStates
            from crossward.encoding.word_states import WordRules

            rules = WordRules() if format_1 else WordRules.of(builtin.normalizer.data)
            self._label_embeddings = LabelEmbeddings.of(builtin.system, builtin.normalizer, encoder, not format_1)
            self.states = NoteStates(encoder, corpus.texts, rules, frozen=frozen)
            self._moments = moments_of(encoder, (corpus.texts[row] for row in corpus.trained()))

    def counts(self, rule: PhraseRule, others: Counts | None = None) -> list[Counts]:
        """Return the counts without each fold in turn, and then of all training notes, each added to `others`."""
        counts = []
        with progress("Counting phrases", FOLDS + 1) as advance:
            for without in (*range(FOLDS), None):
                counts.append(self.count(rule, without) + (others or Counts()))
                advance(1)
        return counts

    @collector_paused()
    def count(self, rule: PhraseRule, without: int | None = None, *, outside: int | None = None) -> Counts:
        """Return the counts of the training notes, except those of fold `without` and of left-out site `outside`."""
        rows = self.corpus.trained(without)
        rows = rows[self._site[rows] != outside]
        parts = [
            (fold, site) for fold, site in self._term_matches if fold not in (VALIDATION, without) and site != outside
        ]
        matches, true_positives, by_source = (
            sum((by_part[part] for part in parts), Counter[str]())
            for by_part in (self._term_matches, self._true_positives, self._source_counts)
        )
        phrases = self._phrases.counts(rows, rule)
        return Counts(len(rows), self.corpus.code_counts(rows), matches, true_positives, phrases, by_source)

    def learner(self, seen: Sequence[tuple[int, Counter[str]]], batch_tokens: int) -> "AttentionLearner | None":
        """Return a learner with new attention heads, or `None` without an encoder. It may change the encoder."""
        if self.states is None:
            return None
        from crossward.coding.training.attention_learner import AttentionLearner

        return AttentionLearner(self.corpus, self.states, self._label_embeddings, seen, batch_tokens)

    def profile(
        self, held_out: OutOfFoldCandidates, scorer: Scorer, unseen_sites: Iterable[OutOfFoldCandidates] = ()
    ) -> Profile:
        """Return the summary of the training data and of validation that is stored with the model."""
        rows = self.corpus.trained()
        chapters = self.builtin.system.chapters(self.corpus.code_counts(rows).elements())
        validation = {"codes": held_out.histogram(scorer), **held_out.label_histograms(scorer)}
        labels = self.corpus.code_counts(self.corpus.validating)
        billable = sum(n for code, n in labels.items() if self.builtin.system.status(code) == CodeStatus.BILLABLE)
        validation[BILLABLE] = of_assigned(billable, billable, labels.total())
        for site_candidates in unseen_sites:
            histogram = site_candidates.histogram(scorer)
            validation[LEAVE_ONE_SITE_OUT] = validation.get(LEAVE_ONE_SITE_OUT, Histogram()) + histogram
        patients = None if self.corpus.patients is None else self.corpus.patients[rows].tolist()
        style = WritingStyle.of([self.corpus.texts[row] for row in rows], patients)
        return Profile(len(rows), chapters, validation, self._moments, self.corpus.sites, style)

    def held_out(self, counts: Sequence[Counts], learner: "AttentionLearner | None" = None) -> OutOfFoldCandidates:
        """Return the out-of-fold candidates of the held-out notes. `counts` is what the method `counts` returned."""
        rows, validating = np.flatnonzero(self.corpus.fold != TRAIN_ONLY), self.corpus.validating
        return self._out_of_fold(
            rows, validating, lambda position: extractor_for(self.builtin, counts[position], self.sources), learner
        )

    def unseen_sites(self, rule: PhraseRule, learner: "AttentionLearner | None") -> Iterator[OutOfFoldCandidates]:
        """Yield each site's held-out candidates, with features from the other sites' counts (leave-one-site-out)."""
        for number, rows in enumerate(self.corpus.left_out):
            if len(rows := rows[self.corpus.fold[rows] != TRAIN_ONLY]):
                yield self.as_unseen_site(rows, self.count(rule, outside=number), learner)

    def as_unseen_site(
        self, rows: NDArray[np.intp], others: Counts, learner: "AttentionLearner | None"
    ) -> OutOfFoldCandidates:
        """Return the candidates of these rows, with features from other sites' counts alone."""
        extractor = extractor_for(self.builtin, others, self.sources)
        return self._out_of_fold(rows, rows, lambda position: extractor, learner)

    def _out_of_fold(
        self,
        wanted: NDArray[np.intp],
        validating: NDArray[np.intp],
        extractor_at: Callable[[int], FeatureExtractor],
        learner: "AttentionLearner | None",
    ) -> OutOfFoldCandidates:
        corpus = self.corpus
        features, is_true, row, is_denied, is_principal, is_builtin = [], [], [], [], [], []
        with progress("Scoring held-out notes", len(wanted)) as advance:
            for position, fold in enumerate([*range(FOLDS), VALIDATION]):
                if not len(rows := wanted[corpus.fold[wanted] == fold]):
                    continue
                extractor = extractor_at(position)
                names = extractor.feature_names()
                attention = learner.scorers(fold, rows.tolist()) if learner else None
                for batch, _ in corpus.batches(rows):
                    batch_attention = islice(attention, len(batch)) if attention else None
                    with collector_paused():
                        table = extractor.extract(self._terms(batch), batch_attention)
                    corpus_rows = [batch[note] for note in table.note.tolist()]
                    features.append(table.matrix(names))
                    pairs = list(zip(corpus_rows, table.codes, strict=True))
                    is_true += [code in corpus.labels[at] for at, code in pairs]
                    is_principal += [code in corpus.principals[at] for at, code in pairs]
                    is_denied.append(table.denied())
                    is_builtin += table.assigned_by_term_matching()
                    row += corpus_rows
                    advance(len(batch))
        true_counts = {row: len(corpus.labels[row]) for row in validating.tolist()}
        stacked = np.concatenate(features, out=np.empty((len(row), features[0].shape[1]), np.float32))
        return OutOfFoldCandidates(
            stacked,
            names,
            np.array(is_true, bool),
            np.array(row, np.intp),
            corpus.fold[row],
            true_counts,
            np.concatenate(is_denied),
            np.array(is_principal, bool),
            np.array(is_builtin, bool),
        )

    def _terms(self, rows: list[int]) -> TermMatches:
        """Return the term matches of these notes, with the memos that are kept for those that will be scored."""
        texts, facts = [self.corpus.texts[row] for row in rows], [self.corpus.facts[row] for row in rows]
        return TermMatches(texts, self.builtin, facts, [self.memos.get(row) for row in rows])

    def _read(self) -> Iterator[Batch]:
        """Yield the notes in batches. On the way, count term matches and the sources' statistics by fold and site."""
        corpus, nearest = self.corpus, cache(self.builtin.system.nearest)
        with progress("Reading notes", len(corpus.texts)) as advance:
            for rows, _ in corpus.batches(np.arange(len(corpus.texts))):
                terms, labels = self._terms(rows), [corpus.labels[row] for row in rows]
                parts = list(zip(corpus.fold[rows].tolist(), self._site[rows].tolist(), strict=True))
                for part, codes, matched in zip(parts, labels, terms.clear_codes(), strict=True):
                    true_entries = {entry.code for entry in map(nearest, codes) if entry}
                    self._term_matches[part].update(matched)
                    self._true_positives[part].update(true_entries.intersection(matched))
                for source in self.sources:
                    for note, statistic, code in set(source.count(terms, labels)):
                        if code not in labels[note] and not self.builtin.system.entry(code):
                            raise ValueError(f"The source {source.name} counted something that is not a code.")
                        self._source_counts[parts[note]][source.count_key(statistic, code)] += 1
                    for row, part in zip(rows, parts, strict=True):
                        if principal := corpus.principals[row]:
                            for pair in source.count_principal(corpus.labels[row], principal):
                                self._source_counts[part][source.count_key(*pair)] += 1
                yield terms.batch
                advance(len(rows))
