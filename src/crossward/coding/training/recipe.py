"""The default training recipe at one site: train label attention, count, fit the scorer, and calibrate."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.language import cues_for
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.base import EvidenceSource
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import STORED, PhraseRule
from crossward.coding.training.folds import Corpus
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
from crossward.progress import log

if TYPE_CHECKING:
    from crossward.coding.attention.predictor import AttentionPredictor
    from crossward.coding.training.attention_learner import AttentionLearner
    from crossward.encoding.encoder import Encoder

EPOCHS = {False: 3, True: 4}
"""The default number of epochs, by whether the encoder is fine-tuned."""
_MAX_CROSS_FITTED_NOTES = 5000  # with more notes, a share of them is enough for the scorer
_MIN_NOTES_TO_FINE_TUNE = 1500
_NOTES_FOR_FULL_REFIT, _MIN_REFIT_SHARE = 1500, 0.2
_MAX_CPU_WORK = 5e13  # characters read, times the encoder's weights: about a quarter of an hour on two cores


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
    trainer = CoderTrainer(corpus, BuiltinCoder.shipped(system, cues, languages), encoder, frozen=not fine_tune)
    facts = {"cues": languages, **encoder_facts(encoder, fine_tune)}
    return train_alone(trainer, settings, checkpoint, facts, rule).trained


def train_alone(
    trainer: CoderTrainer, settings: Settings, checkpoint: Checkpoint, facts: dict[str, Any], rule: PhraseRule = STORED
) -> FittedCoder:
    """Run every stage on one site's notes, without a federation. `facts` go into the model's manifest."""
    learner = trainer.learner(trainer.corpus.seen_by_head(), settings.batch_tokens)
    if learner:
        from crossward.encoding.training_loop import fit

        losses = fit(learner, settings.epochs or EPOCHS[not learner.states.frozen], settings.seed, checkpoint)
        facts = facts | {"epochs": len(losses), "best_epoch": losses.index(min(losses)) + 1}
    return with_scorer(
        trainer, trainer.counts(rule), learner, settings.seed, facts, unseen_sites=trainer.unseen_sites(rule, learner)
    )


def with_scorer(
    trainer: CoderTrainer,
    counts: Sequence[Counts],
    learner: "AttentionLearner | None",
    seed: int,
    facts: dict[str, Any],
    start: Scorer | None = None,
    unseen_sites: Iterable[OutOfFoldCandidates] = (),
) -> FittedCoder:
    """Fit the scorer and calibrate it, which are the last two stages.

    A scorer to `start` from is trained for fewer steps, the fewer notes there are.
    """
    held_out = trainer.held_out(counts, learner)
    if start:
        share = min(max(len(trainer.corpus.texts) / _NOTES_FOR_FULL_REFIT, _MIN_REFIT_SHARE), 1)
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
    own = held_out.confusion(trained.model)
    if "blend" in trained.model.scorer.weights:
        follower = replace(trained.model, follows_builtin=True)
        gain = own.estimate(groups, builtin := held_out.confusion(follower))
        if (gain.interval[0] if gain.interval else gain.value) <= 0:
            facts = {"follows_builtin": True, "validation_micro_f1": round(float(builtin.f1()[0]), 3)}
            return FittedCoder(Trained(follower, trained.profile, trained.facts | facts), builtin)
    return FittedCoder(trained, own)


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
    return not fine_tune and notes <= _MAX_CROSS_FITTED_NOTES


def can_afford_tuning(encoder: "Encoder", notes: Sequence[Note]) -> bool:
    """Whether fine-tuning on these notes would run on a GPU, or be quick enough on a CPU."""
    work = sum(len(note.text) for note in notes) * encoder.size * EPOCHS[True]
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
