"""Importing a table into the worklist in a background thread, so that the page can open at once."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from crossward.assertion.mentions.reader import MentionReader
from crossward.errors import CrosswardError
from crossward.exports.origins import MENTION_NOTE_ID, OriginReader
from crossward.icd.system import CodeSystem
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.reading import NoteReader, report_left_out
from crossward.progress import counted, log
from crossward.review.storage.annotations import Item
from crossward.review.storage.store import KeyedItem, Store
from crossward.review.worklist import Worklist

_FIRST_BATCH_SIZE, _BATCH_SIZE = 25, 200


def note_items(reader: NoteReader, system: CodeSystem) -> Iterator[Item]:
    """Yield a review item for each note, and warn of notes dated outside the code system's release."""
    origins, dates = OriginReader(reader.header, reader.layout), DateWatch(system.name, system.in_force)
    for note in reader:
        dates.see(note.date)
        cells = {_storable(column): _storable(cell) for column, cell in note.fields.items()}
        parts = tuple((_storable(name), offset) for name, offset in note.parts)
        origin = origins.of_note(cells, _storable(note.id), _storable(note.patient))
        yield Item(origin, _storable(note.text), cells, _storable(note.date), parts)
    dates.warn()
    report_left_out(reader.left_out)


def mention_items(reader: MentionReader, layout: Layout) -> Iterator[Item]:
    """Yield a review item for each mention. The label column is stored as `label`, whatever its name."""
    origins = OriginReader(reader.header, layout, MENTION_NOTE_ID)
    mention_columns = {reader.text_column, reader.disease_column, reader.label_column, *reader.offset_columns}
    for number, mention in enumerate(reader, 1):
        given = {column: cell for column, cell in mention.cells.items() if column not in mention_columns}
        given |= {"label": mention.cells[reader.label_column]} if reader.label_column else {}
        cells = {_storable(column): _storable(cell) for column, cell in given.items()}
        yield Item(origins.of(cells, str(number)), _storable(mention.text), cells, disease=(mention.start, mention.end))
    reader.report()


class Importer:
    """A background thread that adds items to the store and the worklist.

    The constructor returns once the first batch is listed, and raises any error in that batch. A later error stops the
    import and is kept in `error`.
    """

    def __init__(self, items: Iterable[Item], store: Store, worklist: Worklist, noun: str) -> None:
        self._store, self._worklist, self._noun = store, worklist, noun
        self.error: str | None = None
        self.done = threading.Event()
        self._stopping, self._first_batch_listed = threading.Event(), threading.Event()
        self._listed = 0
        self._exception: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=[items], name="importer", daemon=True)
        self._thread.start()
        self._first_batch_listed.wait()
        if not self._listed:
            raise self._exception or CrosswardError(f"There is no {noun} to review. Check the table, and any --where.")

    def stop(self) -> None:
        """Ask the thread to stop, and wait for it."""
        self._stopping.set()
        self._thread.join(10)  # It may be waiting for a pipe.

    def _run(self, items: Iterable[Item]) -> None:
        try:
            self._read(items)
        except Exception as exception:
            self._exception = exception
            if self._listed and not self._stopping.is_set():
                cause = (
                    exception.for_command_line
                    if isinstance(exception, CrosswardError)
                    else f"An internal error raised {type(exception).__name__}."
                )
                self.error = f"Reading stopped after {counted(self._listed, self._noun)}. {cause}"
                log.warning("%s", self.error)
        finally:
            self.done.set()
            self._first_batch_listed.set()

    def _read(self, items: Iterable[Item]) -> None:
        repeats: Counter[str] = Counter()
        for batch in _batches(_with_keys(items, repeats)):
            if self._stopping.is_set():
                return
            self._worklist.extend(self._store.add(batch))
            self._listed += len(batch)
            self._first_batch_listed.set()
        report_left_out(repeats, "row")
        if rewritten := self._worklist.rewritten():
            log.warning(
                "%s with the id of a decided one, but another text. The decisions stay with the earlier text, and "
                "the new one is open.",
                counted(rewritten, self._noun),
            )


def _batches(keyed: Iterator[KeyedItem]) -> Iterator[list[KeyedItem]]:
    """Yield batches, the first of them small so that the page opens quickly.

    If a row after the first batch is invalid, the rows before it are yielded before the error is raised.
    """
    batch, size = [], _FIRST_BATCH_SIZE
    try:
        for keyed_item in keyed:
            batch.append(keyed_item)
            if len(batch) == size:
                yield batch
                batch, size = [], _BATCH_SIZE
    except CrosswardError:
        if size != _FIRST_BATCH_SIZE:
            yield batch
        raise
    yield batch


def _with_keys(items: Iterable[Item], repeats: Counter[str]) -> Iterator[KeyedItem]:
    """Yield each item with the key that identifies it when the table is opened again, in any row order.

    The key is a hash of the text and the note's id, or of the text and the patient if there is no id. Exact repeats are
    skipped and counted in `repeats`.
    """
    occurrences: Counter[bytes] = Counter()
    seen: set[bytes] = set()

    def key_of(digest: bytes) -> bytes:
        occurrences[digest] += 1
        return digest + occurrences[digest].to_bytes(4)

    for item in items:
        origin = item.origin
        name = json.dumps([None if origin.numbered else origin.note, item.disease])
        digest = hashlib.blake2b((name + item.text).encode(), digest_size=16).digest()
        patient_digest = digest + json.dumps([origin.patient, item.cells.get("note_start")]).encode()
        if patient_digest in seen and not origin.numbered:
            repeats["the same id and text as an earlier one"] += 1
            continue
        seen.add(patient_digest)
        key_without_patient = key_of(digest)
        yield KeyedItem(
            key_of(patient_digest) if origin.numbered and origin.patient else key_without_patient,
            key_without_patient,
            item,
        )


def _storable(text: str) -> str:
    """Return text that SQLite can store.

    Each lone surrogate becomes one question mark, so that offsets are unchanged.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()
