"""The federated ICD-10 paper's training recipe at one site."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from crossward.assertion.cues.context import Cues
from crossward.assertion.cues.language import cues_for
from crossward.coding.paper.coder import PaperCoder
from crossward.coding.paper.learners import DefinitionLearner, PaperLearner
from crossward.coding.paper.network import PaperNetwork
from crossward.coding.paper.preprocessing import Preprocessing, is_external_cause
from crossward.coding.training.recipe import FittedCoder
from crossward.encoding.encoder import Encoder
from crossward.encoding.loading import encoder_facts, load_encoder
from crossward.encoding.moments import moments_of
from crossward.encoding.training_loop import Loop, fit
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.histogram import Calibration, Histogram
from crossward.models.model import Trained
from crossward.models.profile import Profile
from crossward.models.settings import Settings, Task
from crossward.models.writing_style import WritingStyle
from crossward.notes.cleaning import clean
from crossward.notes.reading import Note
from crossward.notes.splits import hold_out
from crossward.progress import counted, log

EPOCHS = 100


class PaperTrainer:
    """Prepares one site's notes as the paper does. A fifth are held out, unless validation notes are given."""

    def __init__(
        self,
        notes: Sequence[Note],
        validation: Sequence[Note],
        system: CodeSystem,
        encoder: Encoder,
        settings: Settings,
    ) -> None:
        self.system, self.encoder, self.settings = system, encoder, settings
        self.preprocessing = Preprocessing(settings.punctuation, settings.chinese)
        all_notes = [*notes, *validation]
        self.notes = [_without_external_causes(note) for note in all_notes] if system.icd_version == 10 else all_notes
        self.validating = np.arange(len(all_notes)) >= len(notes)
        if not validation:
            self.validating = hold_out(
                0.2, settings.seed, [note.patient for note in notes], [note.text for note in notes]
            )
        self._texts = [self.preprocessing(clean(note.text).text) for note in all_notes]
        cleaned, patients = [clean(note.text).text for note in notes], [note.patient for note in notes]
        self._moments = moments_of(encoder, cleaned)
        self._style = WritingStyle.of(cleaned, patients if any(patients) else None)
        lengths, self._ids = [], []
        for start in range(0, len(all_notes), 1000):
            for tokens in encoder.tokenize(self._texts[start : start + 1000]):
                lengths.append(len(tokens))
                self._ids.append(tokens.ids[: encoder.capacity].copy())
        self.facts = {
            "mean_tokens": round(float(np.mean(lengths)), 1),
            "truncated_notes": sum(length > encoder.capacity for length in lengths),
            "external_cause_labels_left_out": sum(
                len(a.codes) - len(b.codes) for a, b in zip(all_notes, self.notes, strict=True)
            ),
        }
        log.info(
            "As in the paper, %s cut to 512 tokens, and %s from V01 to Y98 left out.",
            counted(int(self.facts["truncated_notes"]), "note"),
            counted(int(self.facts["external_cause_labels_left_out"]), "label"),
        )

    @property
    def trained(self) -> list[Note]:
        """The training notes."""
        return [note for note, held_out in zip(self.notes, self.validating, strict=True) if not held_out]

    def code_counts(self) -> dict[str, int]:
        """Return the number of training notes with each code, sorted by code."""
        return dict(sorted(Counter(code for note in self.trained for code in note.codes).items()))

    def profile(self, histogram: Histogram) -> Profile:
        """Return the summary of the training data and of validation that is stored with the model."""
        chapters = self.system.chapters(code for note in self.trained for code in note.codes)
        return Profile(len(self.trained), chapters, {"codes": histogram}, self._moments, style=self._style)

    def learner(self, network: PaperNetwork, codes: Sequence[str]) -> PaperLearner:
        """Return a learner that trains the network on these notes. `codes` names its outputs."""
        labels = [note.codes for note in self.notes]
        return PaperLearner(network, codes, self._ids, labels, self.validating, self.settings.batch_tokens)


def new_network(
    encoder: Encoder, code_counts: Mapping[str, int], notes: int, settings: Settings, *, word_embeddings: bool = True
) -> PaperNetwork:
    """Return an untrained network, with an output for each code in sorted order.

    Args:
        encoder: The encoder, which is unfrozen unless the settings say otherwise.
        code_counts: The number of training notes with each code.
        notes: The number of training notes.
        settings: The head, the seed and whether to fine-tune.
        word_embeddings: Whether fine-tuning includes the word embeddings.
    """
    if not code_counts:
        raise CrosswardError("No code is left to learn once the paper's recipe has left out V01 to Y98.")
    torch.manual_seed(settings.seed)
    network = PaperNetwork(encoder, len(code_counts), label_attention=settings.label_attention)
    network.initialize_biases([code_counts[code] for code in sorted(code_counts)], notes)
    if settings.fine_tune is not False:  # Large random weights are only noise to an encoder that cannot adapt to them.
        network.initialize_weights()
        encoder.unfreeze(word_embeddings=word_embeddings)
    return network


def start_from_definitions(network: PaperNetwork, codes: Sequence[str], system: CodeSystem, settings: Settings) -> None:
    """Initialize label attention's queries from the codes' definitions, after tuning the encoder on them."""
    if settings.label_attention:
        texts = [(system.describe(code) or code).lower() for code in codes]
        definitions = DefinitionLearner(network.encoder, texts, settings.batch_tokens)
        if settings.fine_tune is not False:
            Loop(definitions, 1).run(0, settings.seed)
        network.head["queries"].get_parameter("weight").data.copy_(definitions.label_vectors())


def train_paper_coder(
    notes: Sequence[Note], validation: Sequence[Note], system: CodeSystem, settings: Settings, checkpoint: Checkpoint
) -> Trained:
    """Train the paper's coder. The arguments are those of `train_coder` in `training/recipe.py`."""
    encoder = load_encoder(settings, Task.CODES)
    assert encoder is not None
    cues, _ = cues_for([note.text for note in notes], settings.cues)
    facts = encoder_facts(encoder, settings.fine_tune is not False)
    return train_alone(PaperTrainer(notes, validation, system, encoder, settings), cues, checkpoint, facts).trained


def train_alone(
    trainer: PaperTrainer, cues: Cues, checkpoint: Checkpoint, facts: dict[str, Any], *, word_embeddings: bool = True
) -> FittedCoder:
    """Train on one site's notes, without a federation. `facts` go into the model's manifest."""
    settings, seen = trainer.settings, trainer.code_counts()
    network = new_network(trainer.encoder, seen, len(trainer.trained), settings, word_embeddings=word_embeddings)
    learner = trainer.learner(network, list(seen))
    start_from_definitions(learner.network, list(seen), trainer.system, settings)
    losses = fit(learner, settings.epochs or EPOCHS, settings.seed, checkpoint, keep_best=False)
    histogram, confusion = learner.validate()
    coder = PaperCoder(trainer.system, seen, learner.network, trainer.preprocessing, cues)
    return FittedCoder(
        finished(coder, trainer.profile(histogram), facts | trainer.facts | {"epochs": len(losses)}), confusion
    )


def finished(coder: PaperCoder, profile: Profile, facts: dict[str, Any]) -> Trained:
    """Return the trained coder with its profile, and with its validation score added to `facts`."""
    f1 = profile.validation["codes"].f1(Calibration(), coder.threshold)
    metadata = {"label_attention": "queries" in coder.network.head, "threshold": coder.threshold}
    return Trained(coder, profile, facts | metadata | {"validation_micro_f1": round(f1, 3)})


def _without_external_causes(note: Note) -> Note:
    return replace(note, codes=tuple(code for code in note.codes if not is_external_cause(code)))
