"""Reading and validating a table of mentions."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import MentionRow
from crossward.errors import CrosswardError
from crossward.notes.brat import LABEL_WORDS
from crossward.notes.cleaning import clean
from crossward.notes.columns import NOTE_ID, Layout, plain
from crossward.notes.documents.content import from_text
from crossward.notes.reading import Note, NoteReader, key_of, report_left_out
from crossward.notes.tables import Source
from crossward.notes.writing import unguarded
from crossward.progress import counted, log

DISEASE, LABEL = ("disease",), ("label",)
_OPEN, _CLOSE = "\ue010", "\ue011"  # private-use characters, which mark a mention while its text is extracted


class MentionReader:
    """A one-pass iterable over the rows of a table of mentions.

    Args:
        source: A path, a folder of brat files, a DataFrame or an iterable of mappings.
        layout: Which columns and rows to read.
        labelled: Whether to read the true labels. Rows without one are then skipped and counted.
    """

    def __init__(self, source: Source, layout: Layout | None = None, *, labelled: bool = False) -> None:
        layout = layout or Layout()
        self._notes = NoteReader(source, layout, mentions=True)
        self.header = header = self._notes.header
        if len(self._notes.text_columns) > 1 or layout.group_by:
            raise CrosswardError("A mention has one text. Name one --text-column, and leave --group-by out.")
        (self.text_column,) = self._notes.text_columns
        self.disease_column = header.required(layout.disease, DISEASE, "--disease-column", "diseases")
        self.label_column = header.optional(layout.label, LABEL, "--label-column")
        if labelled:
            header.required(layout.label, LABEL, "--label-column", "labels")
        self.offset_columns = header.find(["start"]), header.find(["end"])
        self._section_column = header.find(["section"])
        self._note_column = self._notes.id_column if layout.id else header.find(NOTE_ID) or self._notes.id_column
        self._labelled = labelled
        self.left_out: Counter[str] = self._notes.left_out
        self._ambiguous = self._first_ambiguous = 0

    def __iter__(self) -> Iterator[MentionRow]:
        for note in self._notes:
            label = self._label(note) if self._labelled else None
            if self._labelled and label is None:
                self.left_out["without a label"] += 1
            else:
                yield self._mention(note, label)

    def report(self) -> None:
        """Log warnings about the rows read so far: those skipped, and those whose disease occurs twice."""
        report_left_out(self.left_out, "row")
        if self._ambiguous:
            log.warning(
                "In %s, such as row %d, the disease is in the text more than once, and the first was taken. "
                "Add a column called start to say which is meant.",
                counted(self._ambiguous, "row"),
                self._first_ambiguous,
            )

    def _mention(self, note: Note, label: Label | None) -> MentionRow:
        cells = {column: unguarded(cell) for column, cell in note.fields.items()}
        if not (disease := cells[self.disease_column].strip()):
            raise self._error(note, "names no disease", "Fill that cell in, or delete the row.")
        text, start, end = self._located(note, disease)
        source = note.patient or (key_of(cells[self._note_column]) if self._note_column else "")
        section = cells[self._section_column].strip() if self._section_column else ""
        return MentionRow(text, start, end, section, label, source, cells | {self.text_column: text}, note.row)

    def _label(self, note: Note) -> Label | None:
        if not (typed := note.fields[self.label_column or ""].strip()):
            return None
        if plain(typed) not in LABEL_WORDS:
            fix = "A label is Yes, No or Maybe, or one of i2b2's, such as present, absent or possible."
            raise self._error(note, "has an unknown label", fix)
        return Label(LABEL_WORDS[plain(typed)])

    def _located(self, note: Note, disease: str) -> tuple[str, int, int]:
        """Return (text, start, end). If the row's text is markup, these are of the text extracted from it."""
        where = f"{self.header.source}, row {note.row},"
        document, given = from_text(note.text, where), self._at_offsets(note, disease)
        if not document.extracted_from:
            return given or self._searched(note, disease)
        if not given:
            return self._searched(replace(note, text=document.text), disease)
        text, start, end = given
        marked = from_text(f"{text[:start]}{_OPEN}{text[start:end]}{_CLOSE}{text[end:]}", where).text
        if not 0 <= (start := marked.find(_OPEN)) < (end := marked.find(_CLOSE) - 1):
            raise self._error(note, "marks words that its markup does not show", "Correct its start and end.")
        return marked.replace(_OPEN, "", 1).replace(_CLOSE, "", 1), start, end

    def _at_offsets(self, note: Note, disease: str) -> tuple[str, int, int] | None:
        """Return (text, start, end) from the row's offsets after checking them, or None if it has none."""
        fix = "They count characters from 0, and end is one past the last. Correct them, or leave both empty."
        typed = [key_of(note.fields[column]) if column else "" for column in self.offset_columns]
        if not any(typed):
            return None
        if not all(re.fullmatch("[0-9]{0,9}", offset) for offset in typed):
            raise self._error(note, "has a start or an end that is not a whole number from 0 up", fix)
        start = int(typed[0]) if typed[0] else int(typed[1]) - len(disease)
        end = int(typed[1]) if typed[1] else start + len(disease)
        for text in (unguarded(note.text), note.text):  # A leading apostrophe may be the note's own.
            if 0 <= start < end <= len(text) and text[start:end].casefold().split() == disease.casefold().split():
                return text, start, end
        raise self._error(note, "has a start and an end that do not mark its disease in its text", fix)

    def _searched(self, note: Note, disease: str) -> tuple[str, int, int]:
        """Return (text, start, end) by searching the text for the disease.

        Whole words are preferred, and then the same letter case, so that "MI" is not found in "family", nor "AS" in
        "as".
        """
        text, name = unguarded(note.text), r"\s+".join(map(re.escape, disease.split()))
        for pattern in (rf"(?<!\w){name}(?!\w)", rf"(?i)(?<!\w){name}(?!\w)", rf"(?i){name}"):
            if found := list(re.finditer(pattern, text)):
                if len(found) > 1:
                    self._ambiguous += 1
                    self._first_ambiguous = self._first_ambiguous or note.row
                return text, *found[0].span()
        cleaned = clean(text)  # The disease may be hyphenated across lines.
        if joined := re.search(name, cleaned.text, re.IGNORECASE):
            span = cleaned.span(*joined.span())
            return text, span.start, span.end
        raise self._error(note, "has a disease that is not in its text", "Spell the disease as the text does.")

    def _error(self, note: Note, cause: str, fix: str) -> CrosswardError:
        return CrosswardError(f"{self.header.source}, row {note.row}, {cause}.\n{fix}")


def kept_as(columns: Iterable[str], reserved: Collection[str], prefix: str) -> dict[str, str]:
    """Return the output name of each input column. One that clashes with a `reserved` name gets `prefix`."""
    names = {column: column for column in columns}
    reserved = {plain(name) for name in reserved}
    for column in [name for name in names if plain(name) in reserved]:
        while plain(names[column]) in {*reserved, *(plain(names[other]) for other in names if other != column)}:
            names[column] = prefix + names[column]
        log.warning("The column %s is kept as %s, since the output has its own.", column, names[column])
    return names
