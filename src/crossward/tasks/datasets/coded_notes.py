"""Coded notes: reading them, normalizing their codes to a code system's spelling, and running a coder on them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.coder import Coder
from crossward.errors import CrosswardError
from crossward.icd.spelling import looks_like_a_code
from crossward.icd.system import CodeStatus, CodeSystem
from crossward.metrics.coding import RANKS, Outcome
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.settings import Task
from crossward.notes.cleaning import clean
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.labels import LabelReader
from crossward.notes.reading import Note, NoteReader, left_out_lines
from crossward.notes.splits import group_numbers
from crossward.notes.tables import Source
from crossward.progress import counted, log, progress
from crossward.tasks.datasets.base import Dataset

_MIN_CHARACTERS = 5
_MAX_RANKED = 100


class CodedNotes:
    """An open table of coded notes, which can be read once. The codes are in `data`, or in the table `labels`."""

    def __init__(
        self,
        data: Source,
        labels: Source | None,
        layout: Layout | None,
        system: CodeSystem,
        *,
        join_repeats: bool = True,
    ) -> None:
        self.reader, self._system = NoteReader(data, layout), system
        self.header, self.text_columns = self.reader.header, self.reader.text_columns
        self._labels = LabelReader(
            system.icd_version, lru_cache(1 << 17)(self._spell), Counter(), self._is_billable, join_repeats
        )
        self._notes = self._labels.attach(self.reader, labels)
        self._count = 0
        self.code_counts: Counter[str] = Counter()
        self._uncoded = 0

    def __iter__(self) -> Iterator[Note]:
        for note in self._notes:
            self._count += 1
            self.code_counts.update(note.codes)
            self._uncoded += not note.codes
            yield note
        if not self.code_counts:
            raise self._no_labels_error()

    def read(self, validation: Sequence[Note] = (), *, training: bool = True) -> list[Note]:
        """Return the notes `for_training`, or with `training=False` all of them, and log what was read."""
        notes = self.for_training(validation) if training else list(self)
        self.summary().report(len(notes), self._system)
        return notes

    def for_training(self, validation: Sequence[Note] = ()) -> list[Note]:
        """Return the notes, except duplicates, very short ones, and any whose text or patient `validation` has.

        Rows that repeat one note's id and text are merged into one note with all their codes.
        """
        kept: dict[bytes, Note] = {}
        texts, patients = (
            {_digest(_comparable(note.text)) for note in validation},
            {note.patient for note in validation} - {""},
        )
        dates = DateWatch(self._system.name, self._system.in_force)
        left_out = self.reader.left_out
        for note in self:
            if len(text := _comparable(note.text)) < _MIN_CHARACTERS:
                left_out["under five characters"] += 1
            elif (digest := _digest(text)) in texts or note.patient in patients:
                left_out["of a patient or text in the validation file"] += 1
            elif (first := kept.setdefault(digest, note)) is not note:
                if first.id == note.id:
                    kept[digest] = replace(first, codes=tuple(dict.fromkeys(first.codes + note.codes)))
                left_out["duplicate"] += 1
            else:
                dates.see(note.date)
        dates.warn()
        if not any(note.codes for note in kept.values()):
            raise CrosswardError(f"{self.header.source} has no coded note left to train on.{self._left_out_reasons()}")
        return list(kept.values())

    def summary(self) -> "ReadSummary":
        """Return the counts for the rows read so far."""
        unknown = [count for code, count in self.code_counts.items() if self._system.status(code) == CodeStatus.UNKNOWN]
        counts = self.code_counts.total(), len(self.code_counts), self._uncoded, sum(unknown), len(unknown)
        return ReadSummary(*counts, dict(self.reader.left_out), dict(self._labels.left_out))

    def _spell(self, typed: str) -> str | None:
        code = self._system.spell(typed)
        return code if code in self._system.entries or looks_like_a_code(code, self._system.icd_version) else None

    def _is_billable(self, code: str) -> bool:
        return self._system.status(code) == CodeStatus.BILLABLE

    def _no_labels_error(self) -> CrosswardError:
        source, system = self.header.source, self._system
        if "coded in another ICD version" in self.reader.left_out or "of another ICD version" in self._labels.left_out:
            return CrosswardError(
                f"{source} has no note with labels in ICD-{system.icd_version}, the version of {system.name}."
                f"{self._left_out_reasons()}\n"
                "Give a table of the labels' own codes and descriptions with --code-system."
            )
        problem = "has no labels: no note has a code" if self._count else "has no note with labels"
        return CrosswardError(
            f"{source} {problem}.{self._left_out_reasons()}\nCheck its column of codes, or the ids in --labels."
        )

    def _left_out_reasons(self) -> str:
        return "".join(f" {line}" for line in self.summary().left_out())


@dataclass(frozen=True, slots=True)
class ReadSummary:
    """Counts of the labels in a table of coded notes, and of the rows that were left out, by reason."""

    labels: int
    distinct_codes: int
    notes_without_a_code: int
    unknown_labels: int
    unknown_codes: int
    notes_left_out: dict[str, int]
    label_rows_left_out: dict[str, int]

    def left_out(self) -> list[str]:
        """Return a sentence for each reason that rows were left out."""
        return [*left_out_lines(self.notes_left_out, "note"), *left_out_lines(self.label_rows_left_out, "label row")]

    def report(self, notes: int, system: CodeSystem) -> None:
        """Log the counts, with a warning for anything left out or not in the code system."""
        log.info(
            "Read %s, with %s of %s.",
            counted(notes, "note"),
            counted(self.labels, "label"),
            counted(self.distinct_codes, "code"),
        )
        for line in self.left_out():
            log.warning("%s", line)
        if self.notes_without_a_code:
            log.warning(
                "Kept %s without a code, as examples to which no code applies.",
                counted(self.notes_without_a_code, "note"),
            )
        if self.unknown_labels:
            labels, codes = counted(self.unknown_labels, "label"), counted(self.unknown_codes, "unknown code")
            log.warning("Kept %s of %s, not in %s.", labels, codes, system.name)


def _comparable(text: str) -> str:
    return " ".join(clean(text).text.casefold().split())


def _digest(text: str) -> bytes:
    """Return a hash of a text, to find duplicates without keeping a second copy of every note."""
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


@dataclass(frozen=True)
class NoteDataset(Dataset[Note]):
    """The coding task's examples: notes with ICD codes, which are in the table itself or in `label_table`."""

    system: CodeSystem
    layout: Layout | None = None
    label_table: Source | None = None
    task, noun, text_noun = Task.CODES, "note", "note"

    def open(self, data: Source) -> CodedNotes:
        return CodedNotes(data, self.label_table, self.layout, self.system)

    def cells(self, example: Note) -> Mapping[str, str]:
        return example.fields

    def labels(self, example: Note) -> tuple[str, ...]:
        return example.codes

    diagnoses = labels

    def training_row(self, example: Note) -> dict[str, Any]:
        return {"text": example.text, "patient": example.patient, "codes": ";".join(example.codes)}

    def content(self, example: Note) -> list[Any]:
        return [example.text, example.patient, sorted(example.codes)]

    def groups(self, examples: Sequence[Note]) -> NDArray[np.intp]:
        return group_numbers([note.patient for note in examples])

    def label_counts(self, examples: Sequence[Note]) -> Counter[str]:
        return self.system.chapters(code for note in examples for code in note.codes)

    def confusion_counts(self, model: Path, examples: Sequence[Note], device: str | None) -> ConfusionCounts:
        outcomes = [outcome for _, outcome in outcomes_of(Coder.load(model, device), examples)]
        return ConfusionCounts.of_sets(
            [outcome.assigned for outcome in outcomes], [outcome.true for outcome in outcomes]
        )


def outcomes_of(
    coder: Coder,
    notes: Iterable[Note],
    threshold: float | None = None,
    setting: str | None = None,
    scope: str | None = None,
) -> Iterator[tuple[Note, Outcome]]:
    """Code each note, and yield it with its true codes, its assigned codes and the coder's ranking."""
    threshold = coder.model.threshold if threshold is None else threshold
    with progress("Coding notes", len(notes) if isinstance(notes, Sequence) else None) as advance:
        for note, _, scored_codes in coder.predictions(notes, setting, max(RANKS), threshold, scope):
            assigned = frozenset(scored.code for scored in scored_codes if scored.is_assigned(threshold))
            ranking = tuple(scored.code for scored in scored_codes[:_MAX_RANKED])
            yield note, Outcome(frozenset(note.codes), assigned, ranking)
            advance(1)
