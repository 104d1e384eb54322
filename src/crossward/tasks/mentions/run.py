"""From a table of notes to a table of mentions."""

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
from crossward.notes.columns import Layout
from crossward.notes.reading import Note, NoteReader, key_of, report_left_out
from crossward.notes.tables import Source, text_or_source
from crossward.progress import counted, log
from crossward.tasks.mentions.summary import MentionSummary

if TYPE_CHECKING:
    from pandas import DataFrame

_COLUMNS: dict[str, type] = {
    **dict.fromkeys(["id", "text", "disease"], str),
    **dict.fromkeys(["start", "end", "note_start", "note_end"], int),
    **dict.fromkeys(["name", "specialty", "section"], str),
}
_NOTE_TYPE = ("note_type", "category", "note_class_source_value", "note_source_value", "note_class_concept_id")
_PAPER_TOKENS = 512
_MOST_AROUND = 5000  # characters on each side of a disease
_MOST_WAITING = 64  # mentions, or notes, that wait for a model to read them together


def mentions(
    notes: Source,
    model: Classifier | str | Path | None = None,
    *,
    terms: Sequence[str | Path] = (),
    recipe: Recipe | str = Recipe.DEFAULT,
    layout: Layout | None = None,
    workers: int = 1,
) -> "DataFrame":
    """One row for each disease that the notes mention, ready for `classify`, `pick` and `train`.

    `terms` are built-in lists and files. With several `workers`, a script needs `if __name__ == "__main__":`.
    """
    listing = MentionListing(NoteReader(text_or_source(notes), layout), Classifier.of(model), terms, recipe, workers)
    return data_frame(listing, listing.columns)


class MentionListing:
    """A row for each mention, which can be read once. `summary` counts the notes read so far."""

    def __init__(
        self,
        reader: NoteReader,
        classifier: Classifier,
        terms: Sequence[str | Path] = (),
        recipe: Recipe | str = Recipe.DEFAULT,
        workers: int = 1,
    ) -> None:
        self._reader, self._classifier, self._workers = reader, classifier, workers
        lists = [terms] if isinstance(terms, str | Path) else terms
        self._finder = MentionFinder(*lists, cues=classifier.cues, paper=Settings(recipe).recipe == Recipe.PAPER)
        self._type_column = reader.header.find(_NOTE_TYPE)
        own = _COLUMNS | classifier.columns
        written = {*reader.text_columns, *{"id"} & {reader.group_column or reader.id_column}}
        # A note's label, under that name, would be taken for each mention's.
        self._kept = kept_as([each for each in reader.header.columns if each not in written], [*own, "label"], "note_")
        self.columns: dict[str, type] = own | dict.fromkeys(self._kept.values(), str)
        self.summary = MentionSummary()
        self._excerpts = 0

    def __iter__(self) -> Generator[dict[str, Any], None, None]:
        with closing(find_in_notes(self._finder, self._reader.ungrouped(), self._workers)) as found:
            collected = _as_in_paper(found, self.summary.sentences_left_out) if self._finder.paper else found
            for batch in _batches(collected):
                answers = iter(self._answers([mention for _, own in batch for mention in own]))
                for note, own in batch:
                    yield from self._rows(note, list(zip(own, answers, strict=False)))
        report_left_out(self._reader.left_out)
        report_left_out(self.summary.sentences_left_out, "sentence")
        if self._excerpts:
            log.warning(
                "The text of %s is only the %s characters on each side, since the sentence runs on.",
                counted(self._excerpts, "mention"),
                f"{_MOST_AROUND:,}",
            )

    def _answers(self, found: Sequence[Mention]) -> list[Prediction]:
        if self._classifier.model is None:
            return [Prediction(mention.assertion) for mention in found]
        targets = (_in_sentence(each).target(self._finder.cues) for each in found)
        return self._classifier.answers(
            [replace(target, assertion=each.assertion) for target, each in zip(targets, found, strict=True)]
        )

    def _rows(self, note: Note, answered: Sequence[tuple[Mention, Prediction]]) -> Iterator[dict[str, Any]]:
        note_type = note.fields.get(self._type_column or "", "").strip()
        self.summary.add([replace(mention, assertion=answer.assertion) for mention, answer in answered], note_type)
        group = self._reader.group_column
        identifier = (group and key_of(note.fields[group])) or note.id
        others = {name: note.fields[column] for column, name in self._kept.items()}
        for mention, answer in answered:
            disease, given = mention.disease, _in_sentence(mention)
            self._excerpts += len(given.text) < len(mention.sentence.text)
            place = (given.start, given.end, disease.start, disease.end)
            cells = (identifier, given.text, disease.text, *place, mention.name, mention.specialty)
            yield dict(zip(_COLUMNS, (*cells, mention.section), strict=True)) | answer.cells() | others


def _in_sentence(mention: Mention) -> MentionRow:
    """A note without full stops is one sentence, and is not written out whole for each of its mentions."""
    start, end = mention.disease.start - mention.sentence.start, mention.disease.end - mention.sentence.start
    cut = max(start - _MOST_AROUND, 0)
    return MentionRow(mention.sentence.text[cut : end + _MOST_AROUND], start - cut, end - cut, mention.section or "")


def _batches(found: Found) -> Iterator[list[tuple[Note, list[Mention]]]]:
    batch, waiting = [], 0
    for note, own in found:
        batch.append((note, own))
        if (waiting := waiting + max(len(own), 1)) >= _MOST_WAITING:
            yield batch
            batch, waiting = [], 0
    yield batch


def _as_in_paper(found: Found, left_out: Counter[str]) -> Found:
    """Without long sentences and repeated ones. Digests wait in a private database, so that memory does not grow."""

    def fault(sentence: str) -> str | None:
        if len(WORD.findall(sentence)) > _PAPER_TOKENS:
            return f"over {_PAPER_TOKENS} tokens"
        digest = hashlib.blake2b(" ".join(sentence.split()).encode("utf-8", "replace"), digest_size=16).digest()
        return None if seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", [digest]).rowcount else "seen before"

    try:
        with closing(sqlite3.connect("")) as seen:
            seen.execute("CREATE TABLE seen (digest BLOB PRIMARY KEY) WITHOUT ROWID")
            for note, own in found:
                kept: list[Mention] = []
                for sentence, within in groupby(own, lambda mention: mention.sentence):
                    if reason := fault(sentence.text):
                        left_out[reason] += 1
                    else:
                        kept += within
                yield note, kept
    except sqlite3.OperationalError as error:
        raise CrosswardError(f"Finding repeats needs room in the temporary folder: {error}. Set TMPDIR.") from None
