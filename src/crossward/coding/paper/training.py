"""The paper's recipe at one site."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from crossward.assertion.language import cues_for
from crossward.coding.paper.coder import PaperCoder
from crossward.coding.paper.learners import DefinitionLearner, PaperLearner
from crossward.coding.paper.network import PaperNetwork
from crossward.coding.paper.preprocessing import Preprocessing, is_external_cause
from crossward.coding.training import chapter_counts
from crossward.encoding.encoder import Encoder
from crossward.encoding.loop import Loop, fit
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.histogram import Calibration
from crossward.models.model import Trained
from crossward.models.profile import Moments, Profile
from crossward.models.settings import Settings
from crossward.notes.cleaning import clean
from crossward.notes.reading import Note
from crossward.notes.splits import set_aside
from crossward.progress import counted, log

PUBMED_BERT = "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext"
EPOCHS = 100
_PROFILED_NOTES = 100


class PaperSite:
    """One site's notes as the paper prepares them, with a fifth set aside unless a validation set is given."""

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
        everything = [*notes, *validation]
        self.notes = [_without_external_causes(note) for note in everything] if system.icd_version == 10 else everything
        self.validating = np.arange(len(everything)) >= len(notes)
        if not validation:
            self.validating = set_aside(
                0.2, settings.seed, [note.patient for note in notes], [note.text for note in notes]
            )
        self._texts = [self.preprocessing(clean(note.text).text) for note in everything]
        lengths, self._ids = [], []
        for start in range(0, len(everything), 1000):
            for tokens in encoder.tokenize(self._texts[start : start + 1000]):
                lengths.append(len(tokens))
                self._ids.append(tokens.ids[: encoder.capacity].copy())
        self.facts = {
            "mean_tokens": round(float(np.mean(lengths)), 1),
            "truncated_notes": sum(length > encoder.capacity for length in lengths),
            "external_cause_labels_left_out": sum(
                len(a.codes) - len(b.codes) for a, b in zip(everything, self.notes, strict=True)
            ),
        }
        log.info(
            "As in the paper, %s cut to 512 tokens, and %s from V01 to Y98 left out.",
            counted(int(self.facts["truncated_notes"]), "note"),
            counted(int(self.facts["external_cause_labels_left_out"]), "label"),
        )

    @property
    def trained(self) -> list[Note]:
        return [note for note, aside in zip(self.notes, self.validating, strict=True) if not aside]

    def code_counts(self) -> Counter[str]:
        return Counter(code for note in self.trained for code in note.codes)

    def moments(self) -> Moments:
        """Call it before the encoder is tuned."""
        return Moments.of(self.encoder.embed(self._texts[:: len(self._texts) // _PROFILED_NOTES + 1]))

    def learner(self, network: PaperNetwork, codes: Sequence[str]) -> PaperLearner:
        labels = [note.codes for note in self.notes]
        return PaperLearner(network, codes, self._ids, labels, self.validating, self.settings.batch_tokens)


def new_network(
    encoder: Encoder, codes: Sequence[str], system: CodeSystem, settings: Settings, *, word_embeddings: bool = True
) -> PaperNetwork:
    """With label attention, the queries start as the codes' definitions under an encoder first tuned on them."""
    if not codes:
        raise CrosswardError("No code is left to learn once the paper's recipe has left out V01 to Y98.")
    torch.manual_seed(settings.seed)
    network = PaperNetwork(encoder, len(codes), label_attention=settings.label_attention)
    if settings.fine_tune is not False:
        encoder.unfreeze(word_embeddings=word_embeddings)
    if settings.label_attention:
        definitions = DefinitionLearner(
            encoder, [(system.describe(code) or code).lower() for code in codes], settings.batch_tokens
        )
        if settings.fine_tune is not False:
            Loop(definitions, 1).run(0, settings.seed)
        network.head["queries"].get_parameter("weight").data.copy_(definitions.label_vectors())
    return network


def train_paper_coder(
    notes: Sequence[Note], validation: Sequence[Note], system: CodeSystem, settings: Settings, checkpoint: Checkpoint
) -> Trained:
    encoder = Encoder.load(settings.encoder or PUBMED_BERT, settings.device)
    cues, _ = cues_for([note.text for note in notes], settings.cues)
    site = PaperSite(notes, validation, system, encoder, settings)
    seen = dict(sorted(site.code_counts().items()))
    facts = {
        "encoder": encoder.name,
        "encoder_fingerprint": encoder.fingerprint(),
        "fine_tuned": settings.fine_tune is not False,
    }
    moments = site.moments()
    learner = site.learner(new_network(encoder, list(seen), system, settings), list(seen))
    losses = fit(learner, settings.epochs or EPOCHS, settings.seed, checkpoint, keep_best=False)
    histogram = learner.histogram()
    facts |= site.facts | {
        "label_attention": settings.label_attention,
        "epochs": len(losses),
        "threshold": PaperCoder.threshold,
        "validation_micro_f1": round(histogram.f1(Calibration(), PaperCoder.threshold), 3),
    }
    profile = Profile(len(site.trained), chapter_counts(site.trained, system), {"codes": histogram}, moments)
    return Trained(PaperCoder(system, seen, learner.network, site.preprocessing, cues), profile, facts)


def _without_external_causes(note: Note) -> Note:
    return replace(note, codes=tuple(code for code in note.codes if not is_external_cause(code)))
