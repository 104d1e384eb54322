"""The distinct texts of a table: all of them, or a random sample of a very large one, in one pass."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush

from crossward.errors import CrosswardError
from crossward.notes.cleaning import clean
from crossward.notes.reading import Note, NoteReader, report_left_out
from crossward.notes.sentences import split_sentences
from crossward.progress import counted, log
from crossward.transfer.embedding import tidy
from crossward.transfer.units import Unit

MOST_TEXTS = 50_000


@dataclass(frozen=True, slots=True)
class Text:
    """A tidy text, the first note that had it, and what it was tagged with wherever it came."""

    text: str = field(repr=False)
    note: Note
    tags: set[tuple[str, str]]


class TextSet:
    """It keeps the `most` texts of lowest hash, so the sample does not depend on the order of the rows."""

    def __init__(self, most: int = MOST_TEXTS, seed: int = 0) -> None:
        if most < 2:
            raise CrosswardError("--sample must be 2 or more.")
        self._most, self._salt = most, f"{seed} "
        self._kept: dict[int, Text] = {}
        self._highest_first: list[int] = []
        self.hashes: set[int] = set()
        self.repeats = 0

    def add(self, text: str, note: Note, tags: Iterable[tuple[str, str]] = ()) -> None:
        key = self._hash(text)
        if key in self.hashes:
            self.repeats += 1
        else:
            self.hashes.add(key)
            self._kept[key] = Text(text, note, set())
            heappush(self._highest_first, -key)
            if len(self._kept) > self._most:
                del self._kept[-heappop(self._highest_first)]
        if key in self._kept:
            self._kept[key].tags.update(tags)

    def __contains__(self, text: str) -> bool:
        return self._hash(text) in self.hashes

    @property
    def distinct(self) -> int:
        return len(self.hashes)

    def sample(self) -> list[Text]:
        """In random order, so that its beginning is a random sample too."""
        return [self._kept[key] for key in sorted(self._kept)]

    def texts(self) -> list[str]:
        return [each.text for each in self.sample()]

    def _hash(self, text: str) -> int:
        return int.from_bytes(hashlib.blake2b((self._salt + text).encode("utf-8", "replace"), digest_size=8).digest())


def texts_of(notes: Iterable[Note], unit: Unit | str, left_out: Counter[str]) -> Iterator[tuple[str, Note]]:
    if unit not in list(Unit):
        raise CrosswardError(f"There is no unit called {unit}. Use note or sentence.")
    for note in notes:
        text = clean(note.text).text
        spans = split_sentences(text) if unit == Unit.SENTENCE else [(0, len(text))]
        pieces = [piece for start, end in spans if (piece := tidy(text[start:end]))]
        if not pieces:
            left_out["empty"] += 1
        yield from ((piece, note) for piece in pieces)


def read_texts(
    reader: NoteReader,
    unit: Unit | str,
    most: int = MOST_TEXTS,
    seed: int = 0,
    tags: Callable[[Note], Iterable[tuple[str, str]]] = lambda note: (),
) -> TextSet:
    """It reports what it read, and refuses a table without text."""
    found = TextSet(most, seed)
    for text, note in texts_of(reader, unit, reader.left_out):
        found.add(text, note, tags(note))
    report_left_out(reader.left_out)
    if not found.distinct:
        raise CrosswardError(f"{reader.header.source} has no text. Check its column of text, and any --where.")
    repeats = f", not counting {counted(found.repeats, 'repeat')}" * bool(found.repeats)
    log.info("%s has %s%s.", reader.header.source, counted(found.distinct, str(unit)), repeats)
    return found
