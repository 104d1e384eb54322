"""Finding mentions on several cores, in order and in constant memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice

from crossward.assertion.mentions.finder import Mention, MentionFinder
from crossward.errors import CrosswardError
from crossward.notes.reading import Note, chunked

CHUNKS_BEFORE_A_POOL = 40
"""About a second's work. Less than that would not repay starting processes."""
_CHUNKS_A_WORKER = 4

Found = Generator[tuple[Note, list[Mention]], None, None]
_finder: MentionFinder


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def find_in_notes(finder: MentionFinder, notes: Iterable[Note], workers: int = 1) -> Found:
    """Each note with its mentions. Closing the iterator stops the workers."""
    chunks = chunked(notes)
    for chunk in islice(chunks, CHUNKS_BEFORE_A_POOL if workers > 1 else None):
        yield from ((note, finder.find(note.text)) for note in chunk)
    if following := next(chunks, None):
        yield from _in_pool(finder, chain([following], chunks), workers)


def _in_pool(finder: MentionFinder, chunks: Iterator[list[Note]], workers: int) -> Found:
    # A forked worker would inherit the locks of torch's and the progress bar's threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (finder,))
    submitted = ((chunk, pool.submit(_find, [note.text for note in chunk])) for chunk in chunks)
    try:
        waiting = deque(islice(submitted, workers * _CHUNKS_A_WORKER))
        while waiting:
            chunk, found = waiting.popleft()
            waiting.extend(islice(submitted, 1))
            yield from zip(chunk, found.result(), strict=True)
    except BrokenProcessPool:
        raise CrosswardError("A worker process was ended, perhaps for want of memory. Try fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(finder: MentionFinder) -> None:
    global _finder
    _finder = finder
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops the pool.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A parent that is killed outright cannot stop its pool."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _find(texts: list[str]) -> list[list[Mention]]:
    return [_finder.find(text) for text in texts]
