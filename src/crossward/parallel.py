"""Working through chunks of notes on several cores, in order and in constant memory."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from crossward.errors import CrosswardError

_QUEUED_CHUNKS_PER_WORKER = 4

_Chunk = TypeVar("_Chunk")
_Result = TypeVar("_Result")
_work: Callable[[Any], Any]


def usable_cores() -> int:
    """Return the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_chunks(
    work: Callable[[_Chunk], _Result], chunks: Iterable[_Chunk], workers: int, small_job: int
) -> Generator[tuple[_Chunk, _Result], None, None]:
    """Yield each chunk with the result of `work` on it, in input order. Closing the generator stops the workers.

    Args:
        work: The function, which is pickled once to each worker.
        chunks: The chunks, which are read once and only a little ahead of the results.
        workers: The maximum number of worker processes.
        small_job: Up to this many chunks are not worth a pool, and are handled in this process.
    """
    rest = iter(chunks)
    first = list(islice(rest, small_job + 1 if workers > 1 else 0))
    if len(first) > small_job:
        yield from _in_pool(work, chain(first, rest), workers)
    else:
        yield from ((chunk, work(chunk)) for chunk in chain(first, rest))


def _in_pool(
    work: Callable[[_Chunk], _Result], chunks: Iterator[_Chunk], workers: int
) -> Iterator[tuple[_Chunk, _Result]]:
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    # A forked worker would inherit the locks of torch's and the progress bar's threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (work, gc.get_threshold()))
    submitted = ((chunk, pool.submit(_work_on, chunk)) for chunk in chunks)
    try:
        pending = deque(islice(submitted, workers * _QUEUED_CHUNKS_PER_WORKER))
        while pending:
            chunk, future = pending.popleft()
            pending.extend(islice(submitted, 1))
            yield chunk, future.result()
    except BrokenProcessPool:
        raise CrosswardError("A worker process died, perhaps from lack of memory. Try fewer --workers.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any], gc_threshold: tuple[int, int, int]) -> None:
    global _work
    _work = work
    gc.set_threshold(*gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which stops the pool.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent process dies, since a parent that is killed cannot shut its pool down."""
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work_on(chunk: Any) -> Any:
    return _work(chunk)
