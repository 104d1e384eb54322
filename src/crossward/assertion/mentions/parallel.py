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
"""The number of chunks handled in this process first: about a second's work. A smaller job is not worth a pool."""
_QUEUED_CHUNKS_PER_WORKER = 4

Found = Generator[tuple[Note, list[Mention]], None, None]
_finder: MentionFinder


def usable_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def find_in_notes(finder: MentionFinder, notes: Iterable[Note], workers: int = 1) -> Found:
    """Yield each note with its mentions, in input order. Closing the generator stops the workers.

    Args:
        finder: The finder, which is pickled to each worker.
        notes: The notes, which are read once.
        workers: The maximum number of worker processes.
    """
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
        pending = deque(islice(submitted, workers * _QUEUED_CHUNKS_PER_WORKER))
        while pending:
            chunk, found = pending.popleft()
            pending.extend(islice(submitted, 1))
            yield from zip(chunk, found.result(), strict=True)
    except BrokenProcessPool:
        raise CrosswardError("A worker process died, perhaps from lack of memory. Try fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(finder: MentionFinder) -> None:
    global _finder
    _finder = finder
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops the pool.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent process dies, since a parent that is killed cannot shut its pool down."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _find(texts: list[str]) -> list[list[Mention]]:
    return [_finder.find(text) for text in texts]
