"""The default recipe at one site: count, train weights, fit the scorer, calibrate."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from crossward.assertion.cues.language import cues_for
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import STORED, PhraseRule
from crossward.coding.training.folds import Corpus
from crossward.coding.training.stages import CoderTrainer, OutOfFoldCandidates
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
"""Under a frozen encoder, and when fine-tuning."""
_MOST_CROSS_FITTED = 5000  # with more notes, a share of them is enough for the scorer
_FEWEST_TO_TUNE = 1500
_NOTES_TO_REFIT, _LEAST_REFIT = 1500, 0.2
_MOST_WORK_ON_A_CPU = 5e13  # characters read, times the encoder's weights: about a quarter of an hour on two cores


class Fitted(NamedTuple):
    """A coder, and the tallies of its validation notes, which stay at the site."""

    trained: Trained
    tallies: ConfusionCounts


def train_coder(
    notes: Sequence[Note],
    validation: Sequence[Note],
    system: CodeSystem,
    settings: Settings,
    checkpoint: Checkpoint,
    rule: PhraseRule = STORED,
) -> Trained:
    cues, languages = cues_for([note.text for note in notes], settings.cues)
    encoder = load_encoder(settings, Task.CODES)
    fine_tune = encoder is not None and should_fine_tune(len(notes), can_afford_tuning(encoder, notes), settings)
    corpus = Corpus.of(notes, validation, settings.seed, cross_fitted=is_cross_fitted(len(notes), fine_tune))
    site = CoderTrainer(corpus, BuiltinCoder.shipped(system, cues), encoder, frozen=not fine_tune)
    facts = {"cues": languages, **encoder_facts(encoder, fine_tune)}
    return train_alone(site, settings, checkpoint, facts, rule).trained


def train_alone(
    site: CoderTrainer, settings: Settings, checkpoint: Checkpoint, facts: dict[str, Any], rule: PhraseRule = STORED
) -> Fitted:
    learner = site.learner(site.corpus.seen_by_head(), settings.batch_tokens)
    if learner:
        from crossward.encoding.training_loop import fit

        losses = fit(learner, settings.epochs or EPOCHS[not learner.states.frozen], settings.seed, checkpoint)
        facts = facts | {"epochs": len(losses), "best_epoch": losses.index(min(losses)) + 1}
    return with_scorer(site, site.counts(rule), learner, settings.seed, facts, elsewhere=site.elsewhere(rule, learner))


def with_scorer(
    site: CoderTrainer,
    counts: Sequence[Counts],
    learner: "AttentionLearner | None",
    seed: int,
    facts: dict[str, Any],
    start: Scorer | None = None,
    elsewhere: Iterable[OutOfFoldCandidates] = (),
) -> Fitted:
    """The last two stages. A scorer to `start` from is moved less, the fewer the notes."""
    held_out = site.held_out(counts, learner)
    if start:
        share = min(max(len(site.corpus.texts) / _NOTES_TO_REFIT, _LEAST_REFIT), 1)
        scorer = held_out.fit(start.widened(held_out.features), seed, share)
    else:
        scorer = held_out.fit(Scorer.initial(held_out.features, seed), seed)
    profile = site.profile(held_out, scorer, elsewhere)
    coder = calibrated(site.builtin, counts[-1], learner.attender() if learner else None, scorer, profile, facts)
    assert isinstance(coder.model, TrainedCoder)
    return Fitted(coder, held_out.tallies(coder.model))


def calibrated(
    builtin: BuiltinCoder,
    counts: Counts,
    attender: "AttentionPredictor | None",
    scorer: Scorer,
    profile: Profile,
    facts: dict[str, Any],
) -> Trained:
    """The finished coder, from the sums of one site or of several."""
    histogram = profile.validation["codes"]
    calibration, threshold = histogram.calibration(), histogram.best_threshold()
    scores = {"threshold": threshold, "validation_micro_f1": round(histogram.f1(calibration, threshold), 3)}
    coder = TrainedCoder(builtin, counts, attender, scorer, calibration, threshold)
    return Trained(coder, profile, facts | {"phrases": len(counts.phrases)} | scores)


def is_cross_fitted(notes: int, fine_tune: bool) -> bool:
    """A head for each fold is cheap only while they share a frozen encoder."""
    return not fine_tune and notes <= _MOST_CROSS_FITTED


def can_afford_tuning(encoder: "Encoder", notes: Sequence[Note]) -> bool:
    work = sum(len(note.text) for note in notes) * encoder.size * EPOCHS[True]
    return encoder.device.type != "cpu" or work <= _MOST_WORK_ON_A_CPU


def should_fine_tune(notes: int, affordable: bool, settings: Settings) -> bool:
    """Fine-tuning must set notes aside for the scorer, which only a larger set repays."""
    if settings.fine_tune is not None:
        tune, why = settings.fine_tune, "as asked"
    elif notes < _FEWEST_TO_TUNE:
        tune, why = False, f"since fine-tuning needs about {_FEWEST_TO_TUNE:,} notes to repay it"
    elif not affordable:
        tune, why = False, "since fine-tuning on these notes would be slow without a GPU (--fine-tune does it anyway)"
    else:
        tune, why = True, "since there are enough notes to repay it"
    log.info("The encoder is %s, %s.", "fine-tuned" if tune else "kept frozen", why)
    return tune
