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
from crossward.transfer.embedding import normalize
from crossward.transfer.units import Unit

MAX_TEXTS = 50_000


@dataclass(frozen=True, slots=True)
class DistinctText:
    """A normalized text, the first note that had it, and the (column, value) tags of all its occurrences."""

    text: str = field(repr=False)
    note: Note
    tags: set[tuple[str, str]]


class TextSet:
    """A set of distinct texts that counts them all, and keeps a random sample of at most `max_texts`.

    It keeps the texts with the lowest hashes, so the sample does not depend on the order of the rows.
    """

    def __init__(self, max_texts: int = MAX_TEXTS, seed: int = 0) -> None:
        if max_texts < 2:
            raise CrosswardError("--sample must be 2 or more.")
        self._max_texts, self._salt = max_texts, f"{seed} "
        self._kept: dict[int, DistinctText] = {}
        self._max_heap: list[int] = []
        self.hashes: set[int] = set()
        self.repeats = 0

    def add(self, text: str, note: Note, tags: Iterable[tuple[str, str]] = ()) -> None:
        """Add one occurrence of a normalized text."""
        key = self._hash(text)
        if key in self.hashes:
            self.repeats += 1
        else:
            self.hashes.add(key)
            self._kept[key] = DistinctText(text, note, set())
            heappush(self._max_heap, -key)
            if len(self._kept) > self._max_texts:
                del self._kept[-heappop(self._max_heap)]
        if key in self._kept:
            self._kept[key].tags.update(tags)

    def __contains__(self, text: str) -> bool:
        return self._hash(text) in self.hashes

    @property
    def distinct(self) -> int:
        """The number of distinct texts added, including those outside the sample."""
        return len(self.hashes)

    def sample(self) -> list[DistinctText]:
        """Return the sample in random order, so that any prefix of it is a random sample too."""
        return [self._kept[key] for key in sorted(self._kept)]

    def texts(self) -> list[str]:
        """Return the strings of `sample`."""
        return [entry.text for entry in self.sample()]

    def _hash(self, text: str) -> int:
        return int.from_bytes(hashlib.blake2b((self._salt + text).encode("utf-8", "replace"), digest_size=8).digest())


def texts_of(notes: Iterable[Note], unit: Unit | str, left_out: Counter[str]) -> Iterator[tuple[str, Note]]:
    """Yield each normalized note or sentence with its note, and count empty notes in `left_out`."""
    if unit not in list(Unit):
        raise CrosswardError(f"There is no unit called {unit}. Use note or sentence.")
    for note in notes:
        text = clean(note.text).text
        spans = split_sentences(text) if unit == Unit.SENTENCE else [(0, len(text))]
        pieces = [piece for start, end in spans if (piece := normalize(text[start:end]))]
        if not pieces:
            left_out["empty"] += 1
        yield from ((piece, note) for piece in pieces)


def read_texts(reader: NoteReader, unit: Unit | str, max_texts: int = MAX_TEXTS, seed: int = 0) -> TextSet:
    """Return a table's distinct texts, as `add_texts` reads them."""
    text_set = TextSet(max_texts, seed)
    add_texts(text_set, reader, unit, lambda note: ())
    return text_set


def add_texts(
    text_set: TextSet, reader: NoteReader, unit: Unit | str, tags: Callable[[Note], Iterable[tuple[str, str]]]
) -> None:
    """Add a table's texts to a set, and log how many were new to it. A table without any text is refused."""
    distinct, repeats = text_set.distinct, text_set.repeats
    for text, note in texts_of(reader, unit, reader.left_out):
        text_set.add(text, note, tags(note))
    report_left_out(reader.left_out)
    distinct, repeats = text_set.distinct - distinct, text_set.repeats - repeats
    if not distinct + repeats:
        raise CrosswardError(f"{reader.header.source} has no text. Check its column of text, and any --where.")
    repeated = f", not counting {counted(repeats, 'repeat')}" * bool(repeats)
    log.info("%s has %s%s.", reader.header.source, counted(distinct, str(unit)), repeated)
