"""The default recipe at one site: count, train weights, fit the scorer, calibrate."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from crossward.assertion.language import cues_for
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.corpus import FOLDS, Corpus
from crossward.coding.phrases import STORED
from crossward.coding.scorer import Scorer, feature_sums
from crossward.coding.site import SiteNotes
from crossward.coding.trained import TrainedCoder
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.model import Trained
from crossward.models.profile import Moments, Profile
from crossward.models.settings import DEFAULT_ENCODER, NO_ENCODER, Settings
from crossward.notes.reading import Note
from crossward.progress import log

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

EPOCHS = {False: 3, True: 6}
"""Under a frozen encoder, and when fine-tuning."""
_MOST_CROSS_FITTED = 5000  # with more notes, a share of them is enough for the scorer
_FEWEST_TO_TUNE = 1500
_MOST_WORK_ON_A_CPU = 5e13  # characters read, times the encoder's weights: about a quarter of an hour on two cores


def train_coder(
    notes: Sequence[Note], validation: Sequence[Note], system: CodeSystem, settings: Settings, checkpoint: Checkpoint
) -> Trained:
    cues, languages = cues_for([note.text for note in notes], settings.cues)
    encoder = load_encoder(settings)
    fine_tune = encoder is not None and should_fine_tune(encoder, notes, settings)
    corpus = Corpus.of(
        notes, validation, settings.seed, cross_fitted=not fine_tune and len(notes) <= _MOST_CROSS_FITTED
    )
    if corpus.patients is None:
        log.info(
            "No patient column, so only phrases of the code system's own words are learned. Name one with "
            "--patient-column to learn your own shorthand too, wherever five patients share it."
        )
    site = SiteNotes(corpus, BuiltinCoder.shipped(system, cues))
    counts = [site.count(STORED, without) for without in (*range(FOLDS), None)]

    facts: dict[str, Any] = {"encoder": NO_ENCODER, "cues": languages, "phrases": len(counts[-1].phrases)}
    if encoder is None:
        attender, moments, held_out = None, Moments(), site.held_out(counts)
    else:
        from crossward.coding.attention_learner import AttentionLearner
        from crossward.coding.definitions import Definitions
        from crossward.encoding.loop import fit
        from crossward.encoding.note_states import NoteStates

        facts |= {"encoder": encoder.name, "encoder_fingerprint": encoder.fingerprint(), "fine_tuned": fine_tune}
        definitions = Definitions.of(system, site.builtin.wording, encoder)
        states = NoteStates(encoder, corpus.texts, frozen=not fine_tune)
        moments = states.prepare(corpus.trained().tolist())
        learner = AttentionLearner(corpus, states, definitions, corpus.seen_by_head(), settings.batch_tokens)
        losses = fit(learner, settings.epochs or EPOCHS[fine_tune], settings.seed, checkpoint)
        facts |= {"epochs": len(losses), "best_epoch": losses.index(min(losses)) + 1}
        attender, held_out = learner.attender(), site.held_out(counts, learner)

    scorer = Scorer.initial(feature_sums(held_out.features), settings.seed)
    scorer = scorer.fitted(held_out.features, held_out.right, held_out.fold, settings.seed)
    histogram = held_out.histogram(scorer)
    calibration, threshold = histogram.calibration(), histogram.best_threshold()
    facts |= {"threshold": threshold, "validation_micro_f1": round(histogram.f1(calibration, threshold), 3)}
    return Trained(
        TrainedCoder(site.builtin, counts[-1], attender, scorer, calibration, threshold),
        Profile(len(notes), chapter_counts(notes, system), {"codes": histogram}, moments),
        facts,
    )


def chapter_counts(notes: Sequence[Note], system: CodeSystem) -> Counter[str]:
    return Counter(system.chapter(code) for note in notes for code in note.codes)


def load_encoder(settings: Settings) -> "Encoder | None":
    if settings.encoder == NO_ENCODER:
        return None
    from crossward.encoding.encoder import Encoder

    return Encoder.load(settings.encoder or DEFAULT_ENCODER, settings.device)


def should_fine_tune(encoder: "Encoder", notes: Sequence[Note], settings: Settings) -> bool:
    """Fine-tuning must set notes aside for the scorer, which only a larger set repays."""
    work = sum(len(note.text) for note in notes) * encoder.size * (settings.epochs or EPOCHS[True])
    if settings.fine_tune is not None:
        tune, why = settings.fine_tune, "as asked"
    elif len(notes) < _FEWEST_TO_TUNE:
        tune, why = False, f"since fine-tuning needs about {_FEWEST_TO_TUNE:,} notes to repay it"
    elif encoder.device.type == "cpu" and work > _MOST_WORK_ON_A_CPU:
        tune, why = False, "since fine-tuning on these notes would be slow without a GPU (--fine-tune does it anyway)"
    else:
        tune, why = True, "since there are enough notes to repay it"
    log.info("The encoder is %s on %s, %s.", "fine-tuned" if tune else "kept frozen", encoder.device.type, why)
    return tune
