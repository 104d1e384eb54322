"""Reading a table into the worklist, behind a page that is already open."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from crossward.assertion.mentions.reader import MentionReader
from crossward.errors import CrosswardError
from crossward.exports.origins import MENTION_NOTE_ID, Origins
from crossward.icd.system import CodeSystem
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.reading import NoteReader, report_left_out
from crossward.progress import counted, log
from crossward.review.storage.annotations import Item
from crossward.review.storage.store import Keyed, Store
from crossward.review.worklist import Worklist

_FIRST, _AT_ONCE = 25, 200


def note_items(reader: NoteReader, system: CodeSystem) -> Iterator[Item]:
    origins, dates = Origins(reader.header, reader.layout), DateWatch(system.name, system.in_force)
    for note in reader:
        dates.see(note.date)
        cells = {_storable(column): _storable(cell) for column, cell in note.fields.items()}
        parts = tuple((_storable(name), offset) for name, offset in note.parts)
        origin = origins.of_note(cells, _storable(note.id), _storable(note.patient))
        yield Item(origin, _storable(note.text), cells, _storable(note.date), parts)
    dates.warn()
    report_left_out(reader.left_out)


def mention_items(reader: MentionReader, layout: Layout) -> Iterator[Item]:
    """The columns that make a row a mention get their usual names, whatever the table calls them."""
    origins = Origins(reader.header, layout, MENTION_NOTE_ID)
    own = {reader.text_column, reader.disease_column, reader.label_column, *reader.offset_columns}
    for number, mention in enumerate(reader, 1):
        given = {column: cell for column, cell in mention.cells.items() if column not in own}
        given |= {"label": mention.cells[reader.label_column]} if reader.label_column else {}
        cells = {_storable(column): _storable(cell) for column, cell in given.items()}
        yield Item(origins.of(cells, str(number)), _storable(mention.text), cells, disease=(mention.start, mention.end))
    reader.report()


class Importer:
    """Returns once the first items are listed. A fault among them is raised, and a later one kept as `error`."""

    def __init__(self, items: Iterable[Item], store: Store, worklist: Worklist, noun: str) -> None:
        self._store, self._worklist, self._noun = store, worklist, noun
        self.error: str | None = None
        self.done = threading.Event()
        self._stopping, self._begun = threading.Event(), threading.Event()
        self._listed = 0
        self._fault: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=[items], name="intake", daemon=True)
        self._thread.start()
        self._begun.wait()
        if not self._listed:
            raise self._fault or CrosswardError(f"There is no {noun} to review. Check the table, and any --where.")

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(10)  # It may be waiting for a pipe.

    def _run(self, items: Iterable[Item]) -> None:
        try:
            self._read(items)
        except Exception as fault:
            self._fault = fault
            if self._listed and not self._stopping.is_set():
                cause = fault if isinstance(fault, CrosswardError) else f"A fault raised {type(fault).__name__}."
                self.error = f"Reading stopped after {counted(self._listed, self._noun)}. {cause}"
                log.warning("%s", self.error)
        finally:
            self.done.set()
            self._begun.set()

    def _read(self, items: Iterable[Item]) -> None:
        repeats: Counter[str] = Counter()
        for chunk in _chunks(_keyed(items, repeats)):
            if self._stopping.is_set():
                return
            self._worklist.extend(self._store.add(chunk))
            self._listed += len(chunk)
            self._begun.set()
        report_left_out(repeats, "row")
        if rewritten := self._worklist.rewritten():
            log.warning(
                "%s with the id of a decided one, but another text. The decisions stay with the earlier text, and "
                "the new one is open.",
                counted(rewritten, self._noun),
            )


def _chunks(keyed: Iterator[Keyed]) -> Iterator[list[Keyed]]:
    """A small one first, for the page to open on. After that, the rows before a bad one are still given."""
    chunk, size = [], _FIRST
    try:
        for each in keyed:
            chunk.append(each)
            if len(chunk) == size:
                yield chunk
                chunk, size = [], _AT_ONCE
    except CrosswardError:
        if size != _FIRST:
            yield chunk
        raise
    yield chunk


def _keyed(items: Iterable[Item], repeats: Counter[str]) -> Iterator[Keyed]:
    """An item is known again by its text and its id, or else its patient, wherever its row has moved."""
    twins: Counter[bytes] = Counter()
    seen: set[bytes] = set()

    def key_of(digest: bytes) -> bytes:
        twins[digest] += 1
        return digest + twins[digest].to_bytes(4)

    for item in items:
        origin = item.origin
        name = json.dumps([None if origin.numbered else origin.note, item.disease])
        digest = hashlib.blake2b((name + item.text).encode(), digest_size=16).digest()
        whose = digest + json.dumps([origin.patient, item.cells.get("note_start")]).encode()
        if whose in seen and not origin.numbered:
            repeats["the same id and text as an earlier one"] += 1
            continue
        seen.add(whose)
        nobodys = key_of(digest)
        yield Keyed(key_of(whose) if origin.numbered and origin.patient else nobodys, nobodys, item)


def _storable(text: str) -> str:
    """Half of an emoji, as a cut JSON string leaves, becomes one question mark, so that offsets still hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
