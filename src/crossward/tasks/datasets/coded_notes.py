"""Coded notes, read and spelled for a code system, with a count of all that was left out."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from crossward.errors import CrosswardError
from crossward.icd.spelling import looks_like_a_code
from crossward.icd.system import CodeSystem, Status
from crossward.notes.cleaning import clean
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.labels import LabelReader
from crossward.notes.reading import Note, NoteReader, left_out_lines
from crossward.notes.tables import Source
from crossward.progress import counted, log

_SHORTEST = 5


class CodedNotes:
    """The coded notes of a source, which can be read once."""

    def __init__(self, data: Source, labels: Source | None, layout: Layout | None, system: CodeSystem) -> None:
        self.reader, self._system = NoteReader(data, layout), system
        self._labels = LabelReader(system.icd_version, lru_cache(1 << 17)(self._spell), Counter())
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
            raise self._no_labels()

    def for_training(self, validation: Sequence[Note] = ()) -> list[Note]:
        """Without duplicates, records under five characters, and any note or patient that `validation` has."""
        kept: dict[bytes, Note] = {}
        texts, patients = (
            {_digest(_plain(note.text)) for note in validation},
            {note.patient for note in validation} - {""},
        )
        dates = DateWatch(self._system.name, self._system.in_force)
        left_out = self.reader.left_out
        for note in self:
            if len(text := _plain(note.text)) < _SHORTEST:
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
            raise CrosswardError(f"{self.reader.header.source} has no coded note left to train on.{self._why()}")
        return list(kept.values())

    def summary(self) -> "Summary":
        """Of what has been read so far."""
        unknown = [count for code, count in self.code_counts.items() if self._system.status(code) == Status.UNKNOWN]
        counts = self.code_counts.total(), len(self.code_counts), self._uncoded, sum(unknown), len(unknown)
        return Summary(*counts, dict(self.reader.left_out), dict(self._labels.left_out))

    def _spell(self, typed: str) -> str | None:
        code = self._system.spell(typed)
        return code if code in self._system.entries or looks_like_a_code(code, self._system.icd_version) else None

    def _no_labels(self) -> CrosswardError:
        source, system = self.reader.header.source, self._system
        if "coded in another ICD version" in self.reader.left_out or "of another ICD version" in self._labels.left_out:
            return CrosswardError(
                f"{source} has no note with labels in ICD-{system.icd_version}, the version of {system.name}."
                f"{self._why()}\n"
                "Give a table of the labels' own codes and descriptions with --code-system."
            )
        lack = "has no labels: no note has a code" if self._count else "has no note with labels"
        return CrosswardError(f"{source} {lack}.{self._why()}\nCheck its column of codes, or the ids in --labels.")

    def _why(self) -> str:
        return "".join(f" {line}" for line in self.summary().left_out())


@dataclass(frozen=True, slots=True)
class Summary:
    labels: int
    distinct_codes: int
    notes_without_a_code: int
    unknown_labels: int
    unknown_codes: int
    notes_left_out: dict[str, int]
    label_rows_left_out: dict[str, int]

    def left_out(self) -> list[str]:
        return [*left_out_lines(self.notes_left_out, "note"), *left_out_lines(self.label_rows_left_out, "label row")]

    def report(self, notes: int, system: CodeSystem) -> None:
        log.info(
            "Read %s, with %s of %s.",
            counted(notes, "note"),
            counted(self.labels, "label"),
            counted(self.distinct_codes, "code"),
        )
        for line in self.left_out():
            log.warning("%s", line)
        if self.notes_without_a_code:
            log.warning("Kept %s without a code, as having none.", counted(self.notes_without_a_code, "note"))
        if self.unknown_labels:
            labels, codes = counted(self.unknown_labels, "label"), counted(self.unknown_codes, "unknown code")
            log.warning("Kept %s of %s, not in %s.", labels, codes, system.name)


def _plain(text: str) -> str:
    return " ".join(clean(text).text.casefold().split())


def _digest(text: str) -> bytes:
    """Stands for a text among those seen, so that no second copy of every note is held."""
    return hashlib.blake2b(text.encode(), digest_size=16).digest()
