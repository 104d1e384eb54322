"""What a coder's probabilities let one expect of a note."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import logit

from crossward.coding.coder import Coder
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.results import CareSetting
from crossward.coding.text.document import ScoredCode
from crossward.models.folder import ModelFolder
from crossward.models.histogram import LOGITS, sigmoid
from crossward.models.profile import LEAVE_ONE_SITE_OUT, Profile
from crossward.notes.columns import CODES, Layout
from crossward.notes.reading import Note, NoteReader, report_left_out
from crossward.notes.tables import Source
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.transfer.forecast.estimates import Array, Expected
from crossward.transfer.forecast.rows import REVIEWED, Row

_FAINT = 0.005  # a true code that is given less than this counts as hidden, like one that is never proposed
_STEADYING = 0.05  # of a code passed over, for each one assigned, since a good model passes over next to none
_CLUMPING = 2.0  # missed codes come in clumps: their variance is about this many times their number


class NoteRows:
    noun = "note"
    classes: tuple[str, ...] = ("codes",)

    def __init__(self, folder: ModelFolder, device: str | None) -> None:
        self._coder, self._manifest = Coder.load(folder.path, device), folder.manifest
        self.profile = Profile.from_data(folder.json("profile"))
        histogram = self.profile.validation["codes"]
        self._calibration, self._is_calibrated = histogram.calibration(), isinstance(self._coder.model, TrainedCoder)
        self._true = int(histogram.right.sum()) + histogram.never_proposed
        chances, scored = self._calibration(LOGITS), histogram.right + histogram.wrong
        assigned = (chances if self._is_calibrated else sigmoid(LOGITS)) >= self._coder.model.threshold
        passed_over = ~assigned & (chances >= _FAINT)
        # One curve never fits both sides of the threshold, so each is scaled to the errors that validation found there.
        self._wrong = _scale(histogram.wrong[assigned].sum(), (scored * (1 - chances))[assigned].sum())
        self._missed = _scale(histogram.right[passed_over].sum(), (scored * chances)[passed_over].sum())
        # The codes that it never proposes are taken to come with those that it proposes and passes over.
        hidden = self._true - histogram.right[assigned | passed_over].sum()
        company = histogram.right[passed_over].sum() + _STEADYING * scored[assigned].sum()
        self._hidden = float(hidden / max(company, 1))
        self.hidden_share = float(hidden / max(hidden + histogram.right[passed_over].sum(), 1))
        self.candidates_a_label = float(scored.sum() / max(self._true, 1)) if self._is_calibrated else float("inf")
        self.lost_elsewhere: float | None = None
        if (elsewhere := self.profile.validation.get(LEAVE_ONE_SITE_OUT)) and self.profile.sites.notes:
            expected = ((elsewhere.right + elsewhere.wrong) * np.maximum(1 - self._wrong * (1 - chances), 0))[assigned]
            kept = _scale(elsewhere.right[assigned].sum(), expected.sum())
            self.lost_elsewhere = max(1 - kept, 0) * self.profile.sites.dilution

    @property
    def validated(self) -> tuple[float, int]:
        return self._manifest["validation_micro_f1"], self._true

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[Row]:
        coded = CodedNotes(source, None, layout, self._coder.system) if labelled else None
        reader = coded.reader if coded else NoteReader(source, layout)
        notes: Iterable[Note] = coded or reader
        for note, _, proposals in self._coder.proposals(notes, CareSetting.INPATIENT):
            assigned = {each.code for each in proposals if each.probability >= self._coder.model.threshold}
            expected = self._expected(proposals, len(assigned))
            right = len(assigned.intersection(note.codes))
            outcome = (
                np.array([right, len(note.codes) - right], float) if labelled and _is_coded(note, reader) else None
            )
            yield Row(note.text, note_cells(note, reader), *expected, outcome, len(proposals), note.site)
        report_left_out(reader.left_out)

    def _expected(self, proposals: list[ScoredCode], given: int) -> tuple[Expected, Counter[str]]:
        """The likeliest come first, and the first `given` are assigned."""
        chances = self._chances(proposals)
        wrong = np.minimum(self._wrong * (1 - chances[:given]), 1)
        right, missed = given - wrong.sum(), self._missed * chances[given:][chances[given:] >= _FAINT].sum()
        missed += self._hidden * (missed + _STEADYING * given)
        covariance = np.diag([wrong @ (1 - wrong), _CLUMPING * missed])
        chapters: Counter[str] = Counter()
        for each, chance in zip(proposals, chances[chances >= _FAINT].tolist(), strict=False):
            chapters[self._coder.system.chapter(each.code)] += chance
        return Expected(np.array([given], float), np.array([right, missed]), covariance), chapters

    def _chances(self, proposals: list[ScoredCode]) -> Array:
        """The paper's coder is not calibrated, but its profile says how it would be."""
        stated = np.array([each.probability for each in proposals], float)
        return stated if self._is_calibrated else self._calibration(logit(stated))


def _scale(found: float, expected: float) -> float:
    """Near 1 while both are small."""
    return float((found + 2) / (expected + 2))


def _is_coded(note: Note, reader: NoteReader) -> bool:
    """An empty cell may be one that nobody has come to yet, unless the note was finished in a review."""
    columns = _codes_column(reader), reader.header.find([REVIEWED])
    return bool(note.codes) or any(note.fields.get(column or "", "").strip() for column in columns)


def _codes_column(reader: NoteReader) -> str:
    return reader.header.optional(reader.layout.codes, CODES, "--codes-column") or "codes"


def note_cells(note: Note, reader: NoteReader) -> dict[str, Any]:
    """A note's row, with a column for its codes. A record of several notes keeps only what they share."""
    shared = (reader.group_column, reader.patient_column)
    cells = {name: cell for name, cell in note.fields.items() if not reader.group_column or name in shared}
    cells = {reader.id_column or "id": "", **cells} | {
        reader.id_column or "id": note.id,
        reader.text_columns[0]: note.text,
    }
    cells.setdefault(_codes_column(reader), "")
    return cells
