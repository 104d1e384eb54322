"""The notes that a table of mentions came from, so that a mention can be shown inside its note."""

import sqlite3
import threading
from dataclasses import dataclass

from crossward.notes.columns import NOTE_ID
from crossward.notes.reading import NoteReader, key_of
from crossward.review.storage.annotations import Item
from crossward.review.storage.identity import note_start


@dataclass(frozen=True, slots=True)
class Context:
    """The text of a note before and after a mention's sentence."""

    before: str
    after: str


class SourceNotes:
    """A table of notes by id. It is kept in a scratch `database`, so that it need not fit in memory."""

    def __init__(self, reader: NoteReader, database: sqlite3.Connection) -> None:
        self._database, self._lock = database, threading.Lock()
        column = reader.header.find(NOTE_ID)
        rows = (
            (key_of(name).encode(errors="replace"), note.text.encode(errors="replace"))
            for note in reader.ungrouped()
            for name in {note.id, note.fields[column] if column else note.id}
        )
        database.executescript("CREATE TABLE notes (id, text); CREATE INDEX by_id ON notes (id)")
        database.executemany("INSERT INTO notes VALUES (?, ?)", rows)

    def around(self, mention: Item) -> Context | None:
        """Return the text around a mention, or None unless exactly one place in the notes with its id fits it."""
        assert mention.disease
        with self._lock:
            name = key_of(mention.origin.note).encode()
            texts = [text.decode() for (text,) in self._database.execute("SELECT text FROM notes WHERE id = ?", [name])]
        offset, places = note_start(mention.cells), set()
        for text in texts:
            starts = [text.find(mention.text), text.rfind(mention.text)]
            for start in [int(offset) - mention.disease[0]] if offset.isdecimal() else starts:
                if start >= 0 and text.startswith(mention.text, start):
                    places.add(Context(text[:start], text[start + len(mention.text) :]))
        return places.pop() if len(places) == 1 else None
