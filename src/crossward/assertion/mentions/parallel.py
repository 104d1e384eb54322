"""Finding mentions on several cores."""

from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial

from crossward.assertion.mentions.finder import Mention, MentionFinder
from crossward.notes.reading import Note, chunked
from crossward.parallel import map_chunks

CHUNKS_BEFORE_A_POOL = 40
"""About a second's work. A job of no more chunks is not worth a pool."""

Found = Generator[tuple[Note, list[Mention]], None, None]


def find_in_notes(finder: MentionFinder, notes: Iterable[Note], workers: int = 1) -> Found:
    """Yield each note with its mentions, in input order. Closing the generator stops the workers.

    Args:
        finder: The finder, which is pickled to each worker.
        notes: The notes, which are read once.
        workers: The maximum number of worker processes.
    """
    with closing(map_chunks(partial(_find, finder), chunked(notes), workers, CHUNKS_BEFORE_A_POOL)) as results:
        for chunk, found in results:
            yield from zip(chunk, found, strict=True)


def _find(finder: MentionFinder, notes: list[Note]) -> list[list[Mention]]:
    return [finder.find(note.text) for note in notes]
