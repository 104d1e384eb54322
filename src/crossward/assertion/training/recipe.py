"""Both recipes at one site: count, train weights, calibrate."""

from collections import Counter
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
from crossward.models.profile import Moments, Profile
from crossward.models.settings import Recipe, Settings, Task
from crossward.progress import counted, log

_PAPER_EPOCHS = 10  # The paper gives no number.
_MENTIONS_READ = 12_000  # over all epochs, where from two to five epochs can give that


def train_classifier(
    mentions: Sequence[MentionRow],
    validation: Sequence[MentionRow],
    cues: Cues,
    settings: Settings,
    checkpoint: Checkpoint,
) -> Trained:
    classes = classes_in({str(mention.label) for mention in (*mentions, *validation)})
    encoder = load_encoder(settings, Task.ASSERTION)
    site = AssertionTrainer(mentions, validation, encoder, cues, settings)
    labels, moments, facts = site.label_counts(), site.moments(), encoder_facts(encoder, site.fine_tunes)
    if encoder is None:
        weights = fit_cue_weights(site.cue_counts(), classes)
    else:
        from crossward.encoding.training_loop import fit

        learner = site.learner(classes)
        if site.cues_suffice:
            log.info(
                "The cues already give nearly all these labels, so the encoder is kept frozen (or use --fine-tune)."
            )
        if learner.windowed:
            log.info("Long texts are read in a window around the disease: %s.", counted(learner.windowed, "mention"))
        losses = fit(learner, epochs_for(len(site.training), settings), settings.seed, checkpoint)
        facts |= {"windowed": learner.windowed, "epochs": len(losses), "best_epoch": losses.index(min(losses)) + 1}
        weights = learner.weights()
    model = model_from(weights, encoder, cues, settings, classes)
    return calibrated(model, site.validate(model), labels, moments, facts)


def classes_in(labels: Collection[str]) -> list[Label]:
    classes = [label for label in Label if label in labels]
    if len(classes) < 2:
        raise CrosswardError(
            f"Every mention is labelled {classes[0]}, so there is nothing to learn.\n"
            "Label some of another class: `crossward pick` finds likely ones."
        )
    return classes


def epochs_for(mentions: int, settings: Settings) -> int:
    default = _PAPER_EPOCHS if settings.recipe == Recipe.PAPER else min(max(round(_MENTIONS_READ / mentions), 2), 5)
    return settings.epochs or default


def calibrated(
    model: AssertionModel, validation: Validation, labels: Counter[str], moments: Moments, facts: dict[str, Any]
) -> Trained:
    """The finished model, from the sums of one site or of several. The paper's is left uncalibrated, as it was."""
    if not isinstance(model, PaperModel):
        model = replace(model, temperature=validation.temperature())
    scores = {"validation_mentions": validation.count, "validation_macro_f1": round(validation.macro_f1(), 3)}
    about = {"classes": [label.value for label in model.classes], "temperature": model.temperature}
    return Trained(model, Profile(labels.total(), labels, validation.histograms, moments), facts | about | scores)
