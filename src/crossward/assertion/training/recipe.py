"""Training an assertion model at one site: count the labels, fit the weights, then calibrate."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import MentionRow
from crossward.assertion.model.cue_regression import fit_cue_weights
from crossward.assertion.model.model import AssertionModel, PaperModel, model_from
from crossward.assertion.training.stages import AssertionTrainer
from crossward.assertion.training.validation import Validation
from crossward.encoding.loading import encoder_facts, load_encoder
from crossward.errors import CrosswardError
from crossward.models.checkpoint import Checkpoint
from crossward.models.model import Trained
from crossward.models.profile import Profile
from crossward.models.settings import Recipe, Settings, Task
from crossward.progress import counted, log

_PAPER_EPOCHS = 10  # The generalization paper does not state its number of epochs.
_TARGET_MENTIONS = 12_000  # The default number of epochs, from 2 to 5, aims to read this many mentions in all.


def train_classifier(
    mentions: Sequence[MentionRow],
    validation: Sequence[MentionRow],
    cues: Cues,
    settings: Settings,
    checkpoint: Checkpoint,
) -> Trained:
    """Train an assertion model with either recipe.

    Args:
        mentions: The labelled training mentions.
        validation: Labelled validation mentions. If it is empty, a tenth of `mentions` is held out.
        cues: The cues, which supply features and reasons.
        settings: The recipe, the encoder and the other training settings.
        checkpoint: Where progress is saved after each epoch, and resumed from.
    """
    classes = classes_in({str(mention.label) for mention in (*mentions, *validation)})
    encoder = load_encoder(settings, Task.ASSERTION)
    trainer = AssertionTrainer(mentions, validation, encoder, cues, settings)
    profile, metadata = trainer.profile(), encoder_facts(encoder, trainer.fine_tunes)
    if encoder is None:
        weights = fit_cue_weights(trainer.cue_counts(), classes)
    else:
        from crossward.encoding.training_loop import fit

        learner = trainer.learner(classes)
        if trainer.cues_suffice:
            log.info(
                "The cues already give nearly all these labels, so the encoder is kept frozen (or use --fine-tune)."
            )
        if learner.windowed:
            log.info("Long texts are read in a window around the disease: %s.", counted(learner.windowed, "mention"))
        losses = fit(learner, epochs_for(len(trainer.training), settings), settings.seed, checkpoint)
        metadata |= {"windowed": learner.windowed, "epochs": len(losses), "best_epoch": losses.index(min(losses)) + 1}
        weights = learner.weights()
    model = model_from(weights, encoder, cues, settings, classes)
    return calibrated(model, trainer.validate(model), profile, metadata)


def classes_in(labels: Collection[str]) -> list[Label]:
    """Return the labels that occur, in standard order. Raise an error if there is only one."""
    classes = [label for label in Label if label in labels]
    if len(classes) < 2:
        raise CrosswardError(
            f"Every mention is labelled {classes[0]}, so there is nothing to learn.\n"
            "Label some of another class: `crossward pick` finds likely ones."
        )
    return classes


def epochs_for(mentions: int, settings: Settings) -> int:
    """Return the number of epochs to train on this many mentions: the user's, or else a default."""
    default = _PAPER_EPOCHS if settings.recipe == Recipe.PAPER else min(max(round(_TARGET_MENTIONS / mentions), 2), 5)
    return settings.epochs or default


def calibrated(model: AssertionModel, validation: Validation, profile: Profile, metadata: dict[str, Any]) -> Trained:
    """Calibrate a model's temperature, and return it with its profile and metadata.

    The generalization paper's model is left uncalibrated, as in the paper.

    Args:
        model: The trained model.
        validation: Its validation statistics, from one site or summed over several.
        profile: The summary of the mentions, to which the validation histograms are added.
        metadata: What to record in the manifest, besides the scores and the calibration.
    """
    if not isinstance(model, PaperModel):
        model = replace(model, temperature=validation.temperature())
    scores = {"validation_mentions": validation.count, "validation_macro_f1": round(validation.macro_f1(), 3)}
    calibration = {"classes": [label.value for label in model.classes], "temperature": model.temperature}
    return Trained(model, replace(profile, validation=validation.histograms), metadata | calibration | scores)
