"""The confusion counts to expect of a note, given a coder's probabilities."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import logit

from crossward.coding.coder import Coder
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.results import CareSetting
from crossward.coding.scored_codes import ScoredCode
from crossward.coding.sources.phrase_mining import phrases_in
from crossward.models.folder import ModelFolder
from crossward.models.histogram import LOGITS, sigmoid
from crossward.models.profile import LEAVE_ONE_SITE_OUT
from crossward.notes.columns import CODES, Layout
from crossward.notes.reading import Note, NoteReader, report_left_out
from crossward.notes.tables import Source
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.transfer.forecast.estimates import Array, ExpectedCounts
from crossward.transfer.forecast.predictor import OVERDISPERSION, REVIEWED, CountPredictor, ScoredRow, TrainedPredictor

_MIN_PROBABILITY = 0.005  # a true code with a lower probability is treated as not among the candidates
_SMOOTHING = 0.05  # added to the misses for each code assigned, since a good model has very few below the threshold
_MAX_PHRASE_NOTES, _MIN_PHRASES = 200, 20


class _CoderPredictor(CountPredictor):
    """What the predictors of the built-in coder and of a trained one share."""

    noun = "note"
    classes = ("codes",)
    _coder: Coder
    _setting: CareSetting | str | None

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[ScoredRow]:
        system, threshold = self._coder.system, self._coder.model.threshold
        coded = CodedNotes(source, None, layout, system) if labelled else None
        reader = coded.reader if coded else NoteReader(source, layout)
        notes: Iterable[Note] = coded or reader
        for note, _, scored_codes in self._coder.predictions(notes, self._setting):
            probabilities = self._probabilities(scored_codes)
            assigned = np.array([scored.is_assigned(threshold) for scored in scored_codes], bool)
            likely = assigned | (probabilities >= _MIN_PROBABILITY)
            names = [scored.code for scored in compress(scored_codes, likely)]
            codes = list(zip(names, probabilities[likely].tolist(), assigned[likely].tolist(), strict=True))
            chapters: Counter[str] = Counter()
            for code, probability, _ in codes:
                chapters[system.chapter(code)] += probability
            outcome = None
            if labelled and _is_coded(note, reader):
                true_positives = len(set(compress(names, assigned[likely])).intersection(note.codes))
                outcome = np.array([true_positives, len(note.codes) - true_positives], float)
            error_rates, missed = self._errors(probabilities[assigned], probabilities[likely & ~assigned])
            expected = ExpectedCounts(
                np.array([len(error_rates)], float),
                np.array([(1 - error_rates).sum(), missed]),
                np.diag([error_rates @ (1 - error_rates), OVERDISPERSION * missed]),
            )
            cells = note_cells(note, reader)
            yield ScoredRow(
                note.text, cells, expected, chapters, outcome, len(scored_codes), note.site, note.row, codes
            )
        report_left_out(reader.left_out)

    def _probabilities(self, scored_codes: list[ScoredCode]) -> Array:
        """Return the probability that each code is true."""
        return np.array([scored.probability * (not scored.withheld) for scored in scored_codes], float)

    def _errors(self, assigned: Array, unassigned: Array) -> tuple[Array, float]:
        """From a note's probabilities, return the chance that each assigned code is wrong, and the expected misses."""
        return 1 - assigned, float(unassigned.sum() + _SMOOTHING * len(assigned))


class BuiltinPredictor(_CoderPredictor):
    """The predictor for the built-in coder. Its expected counts only guide the draw and use of a labelled sample."""

    def __init__(self, setting: CareSetting | str | None) -> None:
        self._coder, self._setting = Coder.builtin(), setting
        self.system = self._coder.system


class NotePredictor(_CoderPredictor, TrainedPredictor):
    """The predictor for a trained coder."""

    def __init__(self, folder: ModelFolder, device: str | None, setting: CareSetting | str | None = None) -> None:
        super().__init__(folder, device)
        self._coder, self._setting = Coder.load(folder.path, device), setting
        self.system, self.trained_classes = self._coder.system, {"codes": 0}
        self.validation_score = folder.manifest["validation_micro_f1"]
        histogram = self.profile.validation["codes"]
        self._calibration, self._is_calibrated = histogram.calibration(), isinstance(self._coder.model, TrainedCoder)
        self.validation_labels = int(histogram.right.sum()) + histogram.never_proposed
        probabilities, scored = self._calibration(LOGITS), histogram.right + histogram.wrong
        assigned = (probabilities if self._is_calibrated else sigmoid(LOGITS)) >= self._coder.model.threshold
        below_threshold = ~assigned & (probabilities >= _MIN_PROBABILITY)
        # One curve never fits both sides of the threshold, so each is scaled to the errors that validation found there.
        self._false_positive_scale = _smoothed_ratio(
            histogram.wrong[assigned].sum(), (scored * (1 - probabilities))[assigned].sum()
        )
        self._false_negative_scale = _smoothed_ratio(
            histogram.right[below_threshold].sum(), (scored * probabilities)[below_threshold].sum()
        )
        # True codes outside the candidates are assumed to be in proportion to true codes below the threshold.
        non_candidates = self.validation_labels - histogram.right[assigned | below_threshold].sum()
        exposure = histogram.right[below_threshold].sum() + _SMOOTHING * scored[assigned].sum()
        self._non_candidate_rate = float(non_candidates / max(exposure, 1))
        self.non_candidate_share = float(
            non_candidates / max(non_candidates + histogram.right[below_threshold].sum(), 1)
        )
        if isinstance(model := self._coder.model, TrainedCoder):
            self.keeps_builtin_rulings = model.follows_builtin or model.keeps_new_codes
            self.candidates_per_label = float(scored.sum() / max(self.validation_labels, 1))
        if (unseen_site := self.profile.validation.get(LEAVE_ONE_SITE_OUT)) and self.profile.sites.notes:
            expected = (
                (unseen_site.right + unseen_site.wrong)
                * np.maximum(1 - self._false_positive_scale * (1 - probabilities), 0)
            )[assigned]
            kept = _smoothed_ratio(unseen_site.right[assigned].sum(), expected.sum())
            self.new_site_loss = max(1 - kept, 0) * self.profile.sites.dilution

    def phrase_distance(self, texts: Sequence[str]) -> float | None:
        """This is `style_distance`, on whether a note has each phrase. It serves a model that stores no style."""
        model = self._coder.model
        if not isinstance(model, TrainedCoder) or len(model.counts.phrases) < _MIN_PHRASES:
            return None
        batch, counts = model.builtin.read(texts[:_MAX_PHRASE_NOTES]), model.counts
        phrases, first_words, _ = phrases_in(batch, model.builtin.index.vocabulary)
        notes_with = Counter(phrase for phrase, _ in set(zip(phrases, batch.note[first_words].tolist(), strict=True)))
        training = np.array([notes for notes, _ in counts.phrases.values()]) / counts.notes
        here = np.array([notes_with[phrase] for phrase in counts.phrases]) / len(batch)
        variance = max(training @ (1 - training), 1e-9)
        by_chance = variance / counts.notes + here @ (1 - here) / (len(batch) - 1)
        return max(float((np.square(here - training).sum() - by_chance) / variance), 0.0)

    def _probabilities(self, scored_codes: list[ScoredCode]) -> Array:
        """The paper's coder is uncalibrated, so its profile's curve is applied."""
        raw = super()._probabilities(scored_codes)
        return raw if self._is_calibrated else self._calibration(logit(raw))

    def _errors(self, assigned: Array, unassigned: Array) -> tuple[Array, float]:
        missed = self._false_negative_scale * unassigned.sum()
        missed += self._non_candidate_rate * (missed + _SMOOTHING * len(assigned))
        return np.minimum(self._false_positive_scale * (1 - assigned), 1), float(missed)


def _smoothed_ratio(observed: float, expected: float) -> float:
    """Return observed / expected, shrunk towards 1 while both are small."""
    return float((observed + 2) / (expected + 2))


def _is_coded(note: Note, reader: NoteReader) -> bool:
    """Return whether a person has coded the note. An empty cell counts only if the note was finished in a review."""
    columns = _codes_column(reader), reader.header.find([REVIEWED])
    return bool(note.codes) or any(note.fields.get(column or "", "").strip() for column in columns)


def _codes_column(reader: NoteReader) -> str:
    named = reader.layout.codes
    return reader.header.find([named] if named else CODES) or named or "codes"


def note_cells(note: Note, reader: NoteReader) -> dict[str, Any]:
    """Return a note's row, with a column for its codes. A record of several notes keeps only the cells they share."""
    shared = (reader.group_column, reader.patient_column)
    cells = {name: cell for name, cell in note.fields.items() if not reader.group_column or name in shared}
    cells = {reader.id_column or "id": "", **cells} | {
        reader.id_column or "id": note.id,
        reader.text_columns[0]: note.text,
    }
    cells.setdefault(_codes_column(reader), "")
    return cells
