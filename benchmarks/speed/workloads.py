"""What is timed. Each workload gives a number of notes, and a call that trains on them or codes them."""

from collections import Counter

import numpy as np

from benchmarks.speed.baselines import Baseline
from benchmarks.speed.notes import coded_notes, ranked_codes
from crossward import Coder, CodeSystem, Settings
from crossward.assertion.cues.context import Cues
from crossward.coding.attention.label_embeddings import LabelEmbeddings
from crossward.coding.paper.coder import PaperCoder
from crossward.coding.paper.training import PaperTrainer, new_network
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.phrase_mining import STORED
from crossward.coding.text.normalization import Normalizer
from crossward.coding.training.attention_learner import AttentionLearner
from crossward.coding.training.folds import Corpus
from crossward.coding.training.recipe import with_scorer
from crossward.coding.training.stages import CoderTrainer
from crossward.encoding.encoder import Encoder
from crossward.encoding.note_states import NoteStates
from crossward.encoding.training_loop import Loop
from crossward.encoding.word_states import WordRules
from crossward.notes.reading import Note


class Workloads:
    def __init__(self, encoder, codes, device):
        self.name, self.codes, self.device = encoder, ranked_codes(codes), device
        self.on_gpu = device.type != "cpu"
        self.scale = 20 if self.on_gpu else 1
        self.settings = Settings("paper", encoder, batch_tokens=32_768 if self.on_gpu else 4096)
        self.system = CodeSystem.builtin()

    def notes(self, count, tokens=65, seed=0):
        table = coded_notes(count, tokens, len(self.codes), seed)
        return [
            Note(row.id, row.text, patient=row.patient, codes=tuple(row.codes.split(";"))) for row in table.itertuples()
        ]

    def baseline(self, job, count, *, padding="longest", mixed=False):
        """The count is small where a note takes seconds."""
        model = Baseline(self.name, self.codes, self.device, padding=padding, mixed=mixed)
        notes, size = self.notes(count * self.scale), 32 if self.on_gpu else min(16, count)
        run = model.step if job == "training" else model.code
        return len(notes), lambda: [run(notes[at : at + size]) for at in range(0, len(notes), size)]

    def paper_training(self, count=256, tokens=65):
        encoder, notes = self._encoder(), self.notes(count * self.scale, tokens)
        trainer = PaperTrainer(notes, notes[:1], self.system, encoder, self.settings)
        learner = trainer.learner(self._paper_network(encoder), self.codes)
        return self._epoch(learner, notes)

    def default_training(self, notes=None):
        """On the first few steps of a large set. The definitions' values do not touch the time, and are random."""
        encoder, notes = self._encoder(), notes or self.notes(12_000 if self.on_gpu else 2000)
        corpus = Corpus(
            [note.text for note in notes], [note.codes for note in notes], None, np.full(len(notes), -1), False
        )
        vectors = np.random.default_rng(0).standard_normal((len(self.codes), encoder.width), np.float32)
        label_embeddings = LabelEmbeddings(self.system, self.codes, (vectors / encoder.width**0.5).astype(np.float16))
        rules = WordRules.of(Normalizer.shipped().data)
        states, seen = NoteStates(encoder, corpus.texts, rules, frozen=False), [(500_000, Counter(self.codes))]
        learner = AttentionLearner(corpus, states, label_embeddings, seen, self.settings.batch_tokens)
        batches = learner.batches(0)[: 40 if self.on_gpu else 10]
        learner.batches = lambda seed: batches
        return self._epoch(learner, [row for _, rows in batches for row in rows])

    def long_note(self, tokens=4096):
        text = " ".join(note.text for note in self.notes(3, tokens))
        end = self._encoder().tokenize([text])[0].offsets[tokens - 1, 1]
        return self.default_training([Note("1", text[:end], codes=tuple(self.codes[:20]))])

    def default_coding(self):
        """Its counts and scorer are trained on notes that hold every code. Its head is as it starts, to save time."""
        notes = self.notes(len(self.codes))
        corpus = Corpus.of(notes, [], 0, cross_fitted=False)
        corpus.fold[1500:] = -1  # a few hundred notes are enough for the scorer
        trainer = CoderTrainer(corpus, BuiltinCoder.shipped(self.system, Cues.load()), self._encoder(), frozen=False)
        learner = trainer.learner([(len(notes), corpus.code_counts(corpus.trained()))], self.settings.batch_tokens)
        return self._coding(with_scorer(trainer, trainer.counts(STORED), learner, 0, {}).trained.model)

    def paper_coding(self):
        encoder = self._encoder()
        network = self._paper_network(encoder).eval().requires_grad_(False)
        network.head["output"].bias.fill_(-8)[:4] = 8  # as after training, a few codes are assigned
        trainer = PaperTrainer(self.notes(10), [], self.system, encoder, self.settings)
        return self._coding(
            PaperCoder(self.system, dict.fromkeys(self.codes, 1), network, trainer.preprocessing, Cues.load())
        )

    def _coding(self, model):
        """From text to results with evidence. Each call has new notes, so that nothing is remembered of them."""
        count = 4000 if self.on_gpu else 500
        texts = iter([[note.text for note in self.notes(count, seed=seed)] for seed in (1, 2)])
        return count, lambda: Coder(model).code(next(texts))

    def _paper_network(self, encoder):
        return new_network(encoder, Counter(self.codes), len(self.codes), self.settings, word_embeddings=False)

    def _encoder(self):
        return Encoder.load(self.name, str(self.device))

    @staticmethod
    def _epoch(learner, notes):
        loop = Loop(learner, 1)
        return len(notes), lambda: loop.run(0, 0)
