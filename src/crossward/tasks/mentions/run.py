"""`mentions`: from a table of notes to a table with a row for each disease mentioned."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.assertion.classifier import Classifier, Prediction, data_frame
from crossward.assertion.mentions.finder import Mention, MentionFinder
from crossward.assertion.mentions.instances import MentionRow
from crossward.assertion.mentions.parallel import Found, find_in_notes
from crossward.assertion.mentions.reader import kept_as
from crossward.assertion.words import WORD
from crossward.errors import CrosswardError
from crossward.models.settings import Recipe, Settings
from crossward.notes.columns import NOTE_TYPE, Layout
from crossward.notes.reading import Note, NoteReader, key_of, report_left_out
from crossward.notes.tables import Source, text_or_source
from crossward.progress import counted, log
from crossward.tasks.datasets.tables import with_source_index
from crossward.tasks.mentions.summary import MentionSummary

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS: dict[str, type] = {
    **dict.fromkeys(["id", "text", "disease"], str),
    **dict.fromkeys(["start", "end", "note_start", "note_end"], int),
    **dict.fromkeys(["name", "specialty", "section"], str),
}
_MAX_PAPER_TOKENS = 512
_MAX_CONTEXT = 5000  # characters on each side of a disease
_BATCH_SIZE = 64  # mentions classified together; a note without any counts as one


def mentions(
    notes: Source,
    model: Classifier | str | Path | None = None,
    *,
    terms: Sequence[str | Path] = (),
    recipe: Recipe | str = Recipe.DEFAULT,
    layout: Layout | None = None,
    workers: int = 1,
) -> "DataFrame":
    """Find the diseases that notes mention, and say whether the patient has each: Yes, No or Maybe.

    Args:
        notes: A text, a path, a DataFrame, or a list of texts or dicts.
        model: A `Classifier` or a model folder. By default, the rule-based cues.
        terms: The names of built-in term lists, or files of terms to look for.
        recipe: "paper" finds mentions as the generalization paper did, and drops long and repeated sentences.
        layout: Which columns hold what, and which rows to read.
        workers: How many processes search. With more than one, a script needs `if __name__ == "__main__":`.

    Returns:
        A row for each mention, ready for `classify`, `pick` and `train`. If `notes` is a DataFrame, each row has its
        note's index label, as after `DataFrame.explode`.
    """
    listing = MentionListing(NoteReader(text_or_source(notes), layout), Classifier.of(model), terms, recipe, workers)
    numbered = list(listing.numbered())
    frame = data_frame((row for _, row in numbered), listing.columns)
    return with_source_index(frame, notes, (number for number, _ in numbered))


class MentionListing:
    """A stream of rows, one for each mention in the reader's notes. It can be read once.

    `columns` gives the rows' column types, and `summary` counts what has been read so far.
    """

    def __init__(
        self,
        reader: NoteReader,
        classifier: Classifier,
        terms: Sequence[str | Path] | MentionFinder = (),
        recipe: Recipe | str = Recipe.DEFAULT,
        workers: int = 1,
    ) -> None:
        self._reader, self._classifier, self._workers = reader, classifier, workers
        if not isinstance(terms, MentionFinder):
            lists = [terms] if isinstance(terms, str | Path) else terms
            terms = MentionFinder(*lists, cues=classifier.cues, paper=Settings(recipe).recipe == Recipe.PAPER)
        self._finder = terms
        self._type_column = reader.header.find(NOTE_TYPE)
        output_columns = _COLUMNS | classifier.columns
        written = {*reader.text_columns, *{"id"} & {reader.group_column or reader.id_column}}
        # A note's column called `label` is renamed, so that it is not mistaken for the mention's label.
        self._kept = kept_as(
            [column for column in reader.header.columns if column not in written], [*output_columns, "label"], "note_"
        )
        self.columns: dict[str, type] = output_columns | dict.fromkeys(self._kept.values(), str)
        self.summary = MentionSummary()
        self._truncated = 0

    def __iter__(self) -> Generator[dict[str, Any], None, None]:
        with closing(self.numbered()) as numbered:
            yield from (row for _, row in numbered)

    def numbered(self) -> Generator[tuple[int, dict[str, Any]], None, None]:
        """Yield each mention's row, after the number of its note's row in the input."""
        with closing(find_in_notes(self._finder, self._reader.ungrouped(), self._workers)) as found:
            collected = _paper_filter(found, self.summary.sentences_left_out) if self._finder.paper else found
            for batch in _batches(collected):
                predictions = iter(self._predict([mention for _, in_note in batch for mention in in_note]))
                for note, in_note in batch:
                    for row in self._rows(note, list(zip(in_note, predictions, strict=False))):
                        yield note.row, row
        report_left_out(self._reader.left_out)
        report_left_out(self.summary.sentences_left_out, "sentence")
        if self._truncated:
            log.warning(
                "The text of %s is only the %s characters on each side, since the sentence runs on.",
                counted(self._truncated, "mention"),
                f"{_MAX_CONTEXT:,}",
            )

    def _predict(self, found: Sequence[Mention]) -> list[Prediction]:
        if self._classifier.model is None:
            return [Prediction(mention.assertion) for mention in found]
        instances = (_in_sentence(mention).target(self._finder.cues) for mention in found)
        return self._classifier.answers(
            [replace(instance, assertion=mention.assertion) for instance, mention in zip(instances, found, strict=True)]
        )

    def _rows(self, note: Note, classified: Sequence[tuple[Mention, Prediction]]) -> Iterator[dict[str, Any]]:
        note_type = note.fields.get(self._type_column or "", "").strip()
        self.summary.add(
            [replace(mention, assertion=prediction.assertion) for mention, prediction in classified], note_type
        )
        group = self._reader.group_column
        identifier = (group and key_of(note.fields[group])) or note.id
        note_cells = {name: note.fields[column] for column, name in self._kept.items()}
        for mention, prediction in classified:
            disease, excerpt = mention.disease, _in_sentence(mention)
            self._truncated += len(excerpt.text) < len(mention.sentence.text)
            offsets = (excerpt.start, excerpt.end, disease.start, disease.end)
            cells = (identifier, excerpt.text, disease.text, *offsets, mention.name, mention.specialty)
            yield dict(zip(_COLUMNS, (*cells, mention.section), strict=True)) | prediction.cells() | note_cells


def _in_sentence(mention: Mention) -> MentionRow:
    """Return the mention within its sentence. A very long sentence is cut to `_MAX_CONTEXT` on each side."""
    start, end = mention.disease.start - mention.sentence.start, mention.disease.end - mention.sentence.start
    cut = max(start - _MAX_CONTEXT, 0)
    return MentionRow(mention.sentence.text[cut : end + _MAX_CONTEXT], start - cut, end - cut, mention.section or "")


def _batches(found: Found) -> Iterator[list[tuple[Note, list[Mention]]]]:
    batch, size = [], 0
    for note, in_note in found:
        batch.append((note, in_note))
        if (size := size + max(len(in_note), 1)) >= _BATCH_SIZE:
            yield batch
            batch, size = [], 0
    yield batch


def _paper_filter(found: Found, left_out: Counter[str]) -> Found:
    """Drop the mentions in long and repeated sentences, as the generalization paper did.

    The hashes of the sentences seen are kept in a temporary database, so that memory use does not grow.
    """

    def reason_to_drop(sentence: str) -> str | None:
        if len(WORD.findall(sentence)) > _MAX_PAPER_TOKENS:
            return f"over {_MAX_PAPER_TOKENS} tokens"
        digest = hashlib.blake2b(" ".join(sentence.split()).encode("utf-8", "replace"), digest_size=16).digest()
        return None if seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", [digest]).rowcount else "seen before"

    try:
        with closing(sqlite3.connect("")) as seen:
            seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY) WITHOUT ROWID")
            for note, in_note in found:
                kept: list[Mention] = []
                for sentence, in_sentence in groupby(in_note, lambda mention: mention.sentence):
                    if reason := reason_to_drop(sentence.text):
                        left_out[reason] += 1
                    else:
                        kept += in_sentence
                yield note, kept
    except sqlite3.OperationalError as error:
        raise CrosswardError(f"Finding repeats needs room in the temporary folder: {error}. Set TMPDIR.") from None
