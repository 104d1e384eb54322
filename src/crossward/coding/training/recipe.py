"""The default training recipe at one site: train label attention, count, fit the scorer, and calibrate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.language import cues_for
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.results import Scope
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.base import EvidenceSource
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import STORED, PhraseRule
from crossward.coding.training.folds import MAX_SCORED_NOTES, Corpus
from crossward.coding.training.label_policy import builtin_f1, codes_what_is_denied, scope_of, without_denied
from crossward.coding.training.out_of_fold import OutOfFoldCandidates
from crossward.coding.training.stages import CoderTrainer
from crossward.encoding.loading import encoder_facts, load_encoder
from crossward.icd.system import CodeSystem
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.checkpoint import Checkpoint
from crossward.models.model import Trained
from crossward.models.profile import Profile
from crossward.models.settings import Settings, Task
from crossward.notes.reading import Note
from crossward.progress import counted, log

if TYPE_CHECKING:
    from crossward.coding.attention.predictor import AttentionPredictor
    from crossward.coding.training.attention_learner import AttentionLearner
    from crossward.encoding.encoder import Encoder

EPOCHS = {False: 3, True: 4}
"""The default number of epochs, by whether the encoder is fine-tuned."""
_MIN_NOTES_TO_FINE_TUNE = 1500
_REFIT_SHARE = 0.3  # of a full training's steps, for a scorer that lacks only attention
_NOTES_TO_JUDGE_NEW_CODES = 500
_MAX_CPU_WORK = 1.25e13  # the notes' characters, times the encoder's weights: under half an hour on two cores


class FittedCoder(NamedTuple):
    """A trained coder, with the confusion counts of its validation notes, which never leave the site."""

    trained: Trained
    confusion: ConfusionCounts


def train_coder(
    notes: Sequence[Note],
    validation: Sequence[Note],
    system: CodeSystem,
    settings: Settings,
    checkpoint: Checkpoint,
    rule: PhraseRule = STORED,
) -> Trained:
    """Train the default coder.

    Args:
        notes: The coded training notes.
        validation: Coded notes to validate on. If there are none, held-out training notes are used.
        system: The code system of the labels.
        settings: The encoder, epochs, seed and so on.
        checkpoint: Where each epoch is saved, so that an interrupted run can resume.
        rule: How many patients must have a phrase before it is stored.
    """
    cues, languages = cues_for([note.text for note in notes], settings.cues)
    encoder = load_encoder(settings, Task.CODES)
    fine_tune = encoder is not None and should_fine_tune(len(notes), can_afford_tuning(encoder, notes), settings)
    corpus = Corpus.of(notes, validation, settings.seed, cross_fitted=is_cross_fitted(len(notes), fine_tune))
    log_limits(corpus, sampled=len(notes) > MAX_SCORED_NOTES)
    trainer = CoderTrainer(corpus, BuiltinCoder.shipped(system, cues, languages), encoder, frozen=not fine_tune)
    facts = {"cues": languages, **encoder_facts(encoder, fine_tune)}
    return train_alone(trainer, settings, checkpoint, facts, rule).trained


def log_limits(corpus: Corpus, *, sampled: bool) -> None:
    """Say what training leaves unlearned: without patient ids, and if the scorer learns from a sample of the notes."""
    if corpus.patients is None:
        log.info(
            "No patient column, so only phrases of the code system's own words are learned, and none with a "
            "possible name. Name one with --patient-column to learn more, wherever enough patients share it."
        )
    if sampled:
        log.info(
            "Terms and phrases are counted in all %s. The scorer learns from a sample of %s.",
            counted(len(corpus.trained()), "note"),
            f"{(corpus.fold >= 0).sum():,}",
        )


def train_alone(
    trainer: CoderTrainer, settings: Settings, checkpoint: Checkpoint, facts: dict[str, Any], rule: PhraseRule = STORED
) -> FittedCoder:
    """Run every stage on one site's notes, without a federation. `facts` go into the model's manifest."""
    corpus, start = trainer.corpus, None
    learner = trainer.learner(corpus.seen_by_head(), settings.batch_tokens)
    if learner:
        from crossward.encoding.training_loop import fit

        losses = fit(learner, settings.epochs or EPOCHS[not learner.states.frozen], settings.seed, checkpoint)
        facts = facts | {"epochs": len(losses), "best_epoch": losses.index(min(losses)) + 1}
        if not corpus.cross_fitted and len(corpus.trained()) <= MAX_SCORED_NOTES and corpus.fold.max() > 0:
            start = _scorer_without_attention(trainer, rule, settings.seed)
    counts, unseen_sites = trainer.counts(rule), trainer.unseen_sites(rule, learner)
    return with_scorer(trainer, counts, learner, settings.seed, facts, start, _REFIT_SHARE, unseen_sites)


def _scorer_without_attention(trainer: CoderTrainer, rule: PhraseRule, seed: int) -> Scorer:
    """Return a scorer of the other sources' features, which is fitted on every note.

    The notes that are held out from a fine-tuned encoder are too few to teach a scorer from nothing. Counts, unlike
    attention, can leave out each note in turn.
    """
    corpus = trainer.corpus.with_every_note_in_a_fold(seed)
    terms = CoderTrainer(corpus, trainer.builtin, None, frozen=True, memos=trainer.memos)
    candidates = terms.held_out(terms.counts(rule))
    kept = [not name.startswith("attention.") for name in candidates.feature_names]
    names = tuple(compress(candidates.feature_names, kept))
    candidates = replace(candidates, features=candidates.features[:, kept], feature_names=names)
    return candidates.fit(Scorer.initial(candidates.features, names, seed), seed)


def with_scorer(
    trainer: CoderTrainer,
    counts: Sequence[Counts],
    learner: "AttentionLearner | None",
    seed: int,
    facts: dict[str, Any],
    start: Scorer | None = None,
    share: float = 1,
    unseen_sites: Iterable[OutOfFoldCandidates] = (),
) -> FittedCoder:
    """Fit the scorer and calibrate it, which are the last two stages.

    A scorer to `start` from is trained for `share` of a full training's steps.
    """
    held_out = trainer.held_out(counts, learner)
    if start:
        scorer = held_out.fit(start.widened(held_out.features, held_out.feature_names), seed, share)
    else:
        scorer = held_out.fit(Scorer.initial(held_out.features, held_out.feature_names, seed), seed)
    profile = trainer.profile(held_out, scorer, unseen_sites)
    facts = facts | {"patient_ids": trainer.corpus.patients is not None}
    if "principal" in scorer.weights and (learned := held_out.row[held_out.is_principal & (held_out.fold >= 0)]).size:
        facts["notes_with_a_principal"] = len(set(learned.tolist()))
    coder = calibrated(
        trainer.builtin, trainer.sources, counts[-1], learner.predictor() if learner else None, scorer, profile, facts
    )
    return _no_worse_than_builtin(coder, held_out, trainer.corpus.validating_groups)


def _no_worse_than_builtin(trained: Trained, held_out: OutOfFoldCandidates, groups: NDArray[np.intp]) -> FittedCoder:
    """Return the coder, or one that assigns the built-in coder's codes unless it clearly beats those.

    Validation flatters a coder, since the same notes chose its blend and its threshold. So the gain's whole 95%
    interval must be above zero.
    """
    assert isinstance(trained.model, TrainedCoder)
    coder, facts = trained.model, trained.facts
    if coder.scope == Scope.BILLED and coder.counts.notes < _NOTES_TO_JUDGE_NEW_CODES:
        coder = replace(coder, keeps_new_codes=True)
    confusion = held_out.confusion(coder)
    if "blend" in coder.scorer.weights:
        follower = replace(coder, follows_builtin=True)
        gain = confusion.estimate(groups, builtin := held_out.confusion(follower))
        if (gain.interval[0] if gain.interval else gain.value) <= 0:
            coder, confusion, facts = follower, builtin, facts | {"follows_builtin": True}
    if coder is not trained.model:
        facts = facts | {"validation_micro_f1": round(float(confusion.f1()[0]), 3)}
    return FittedCoder(Trained(coder, trained.profile, facts), confusion)


def calibrated(
    builtin: BuiltinCoder,
    sources: Sequence[EvidenceSource],
    counts: Counts,
    predictor: "AttentionPredictor | None",
    scorer: Scorer,
    profile: Profile,
    facts: dict[str, Any],
) -> Trained:
    """Return the finished coder, with its calibration, threshold and scope taken from the profile's validation."""
    validation = profile.validation
    scope, assigns_denied, histogram = scope_of(validation), codes_what_is_denied(validation), validation["codes"]
    found = int(histogram.right.sum())
    recall = found / max(found + histogram.never_proposed, 1)
    if not assigns_denied:
        histogram = without_denied(validation)
    calibration, threshold = histogram.calibration(), histogram.best_threshold()
    scores = {"threshold": threshold, "validation_micro_f1": round(histogram.f1(calibration, threshold), 3)}
    if untrained := builtin_f1(validation):
        scores["builtin_micro_f1"] = round(untrained[scope], 3)
    policy = {"candidate_recall": round(recall, 3), "scope": scope.value, "assigns_denied": assigns_denied}
    coder = TrainedCoder(builtin, sources, counts, predictor, scorer, calibration, threshold, scope, assigns_denied)
    return Trained(coder, profile, facts | {"phrases": len(counts.phrases)} | scores | policy)


def is_cross_fitted(notes: int, fine_tune: bool) -> bool:
    """Whether to train a head for each fold, which is cheap only if they share a frozen encoder."""
    return not fine_tune and notes <= MAX_SCORED_NOTES


def can_afford_tuning(encoder: "Encoder", notes: Sequence[Note]) -> bool:
    """Whether fine-tuning on these notes would run on a GPU, or be quick enough on a CPU."""
    work = sum(len(note.text) for note in notes) * encoder.size
    return encoder.device.type != "cpu" or work <= _MAX_CPU_WORK


def should_fine_tune(notes: int, affordable: bool, settings: Settings) -> bool:
    """Decide whether to fine-tune the encoder, and log why.

    A fine-tuned head cannot train on the notes that are held out for the scorer, so it helps only with many notes.
    """
    if settings.fine_tune is not None:
        tune, why = settings.fine_tune, "as asked"
    elif notes < _MIN_NOTES_TO_FINE_TUNE:
        tune, why = False, f"since fine-tuning needs about {_MIN_NOTES_TO_FINE_TUNE:,} notes to help"
    elif not affordable:
        tune, why = False, "since fine-tuning on these notes would be slow without a GPU (--fine-tune does it anyway)"
    else:
        tune, why = True, "since there are enough notes for it to help"
    log.info("The encoder is %s, %s.", "fine-tuned" if tune else "kept frozen", why)
    return tune
