"""The confusion counts to expect of a note, given a coder's probabilities."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import logit

from crossward.coding.coder import Coder
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.results import CareSetting
from crossward.coding.scored_codes import ScoredCode
from crossward.models.folder import ModelFolder
from crossward.models.histogram import LOGITS, sigmoid
from crossward.models.profile import LEAVE_ONE_SITE_OUT, Profile
from crossward.notes.columns import CODES, Layout
from crossward.notes.reading import Note, NoteReader, report_left_out
from crossward.notes.tables import Source
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.transfer.forecast.estimates import Array, ExpectedCounts
from crossward.transfer.forecast.predictor import REVIEWED, ScoredRow

_MIN_PROBABILITY = 0.005  # a true code with a lower probability is treated as not among the candidates
_SMOOTHING = 0.05  # added to the misses for each code assigned, since a good model has very few below the threshold
_OVERDISPERSION = 2.0  # false negatives cluster in notes: their variance is about this many times their mean


class NotePredictor:
    """The `CountPredictor` for a coder."""

    noun = "note"
    classes: tuple[str, ...] = ("codes",)

    def __init__(self, folder: ModelFolder, device: str | None) -> None:
        self._coder, self._manifest = Coder.load(folder.path, device), folder.manifest
        self.profile = Profile.from_data(folder.json("profile"))
        histogram = self.profile.validation["codes"]
        self._calibration, self._is_calibrated = histogram.calibration(), isinstance(self._coder.model, TrainedCoder)
        self._true_codes = int(histogram.right.sum()) + histogram.never_proposed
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
        non_candidates = self._true_codes - histogram.right[assigned | below_threshold].sum()
        exposure = histogram.right[below_threshold].sum() + _SMOOTHING * scored[assigned].sum()
        self._non_candidate_rate = float(non_candidates / max(exposure, 1))
        self.non_candidate_share = float(
            non_candidates / max(non_candidates + histogram.right[below_threshold].sum(), 1)
        )
        self.candidates_per_label = (
            float(scored.sum() / max(self._true_codes, 1)) if self._is_calibrated else float("inf")
        )
        self.new_site_loss: float | None = None
        if (unseen_site := self.profile.validation.get(LEAVE_ONE_SITE_OUT)) and self.profile.sites.notes:
            expected = (
                (unseen_site.right + unseen_site.wrong)
                * np.maximum(1 - self._false_positive_scale * (1 - probabilities), 0)
            )[assigned]
            kept = _smoothed_ratio(unseen_site.right[assigned].sum(), expected.sum())
            self.new_site_loss = max(1 - kept, 0) * self.profile.sites.dilution

    @property
    def validation(self) -> tuple[float, int]:
        return self._manifest["validation_micro_f1"], self._true_codes

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[ScoredRow]:
        coded = CodedNotes(source, None, layout, self._coder.system) if labelled else None
        reader = coded.reader if coded else NoteReader(source, layout)
        notes: Iterable[Note] = coded or reader
        for note, _, scored_codes in self._coder.predictions(notes, CareSetting.INPATIENT):
            assigned = {scored.code for scored in scored_codes if scored.probability >= self._coder.model.threshold}
            expected = self._expected(scored_codes, len(assigned))
            true_positives = len(assigned.intersection(note.codes))
            outcome = (
                np.array([true_positives, len(note.codes) - true_positives], float)
                if labelled and _is_coded(note, reader)
                else None
            )
            yield ScoredRow(
                note.text, note_cells(note, reader), *expected, outcome, len(scored_codes), note.site, note.row
            )
        report_left_out(reader.left_out)

    def _expected(self, scored_codes: list[ScoredCode], assigned_count: int) -> tuple[ExpectedCounts, Counter[str]]:
        """Return a note's expected counts, and its expected codes by chapter. The likeliest codes come first."""
        probabilities = self._calibrated(scored_codes)
        error_rates = np.minimum(self._false_positive_scale * (1 - probabilities[:assigned_count]), 1)
        true_positives, false_negatives = (
            assigned_count - error_rates.sum(),
            self._false_negative_scale
            * probabilities[assigned_count:][probabilities[assigned_count:] >= _MIN_PROBABILITY].sum(),
        )
        false_negatives += self._non_candidate_rate * (false_negatives + _SMOOTHING * assigned_count)
        covariance = np.diag([error_rates @ (1 - error_rates), _OVERDISPERSION * false_negatives])
        chapters: Counter[str] = Counter()
        for scored, probability in zip(
            scored_codes, probabilities[probabilities >= _MIN_PROBABILITY].tolist(), strict=False
        ):
            chapters[self._coder.system.chapter(scored.code)] += probability
        return ExpectedCounts(
            np.array([assigned_count], float), np.array([true_positives, false_negatives]), covariance
        ), chapters

    def _calibrated(self, scored_codes: list[ScoredCode]) -> Array:
        """Return calibrated probabilities. The paper's coder is uncalibrated, so its profile's curve is applied."""
        raw = np.array([scored.probability for scored in scored_codes], float)
        return raw if self._is_calibrated else self._calibration(logit(raw))


def _smoothed_ratio(observed: float, expected: float) -> float:
    """Return observed / expected, shrunk towards 1 while both are small."""
    return float((observed + 2) / (expected + 2))


def _is_coded(note: Note, reader: NoteReader) -> bool:
    """Return whether a person has coded the note. An empty cell counts only if the note was finished in a review."""
    columns = _codes_column(reader), reader.header.find([REVIEWED])
    return bool(note.codes) or any(note.fields.get(column or "", "").strip() for column in columns)


def _codes_column(reader: NoteReader) -> str:
    return reader.header.optional(reader.layout.codes, CODES, "--codes-column") or "codes"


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
