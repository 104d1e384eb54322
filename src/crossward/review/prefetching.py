"""Running the model on the next items before the reviewer opens them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Suggested = TypeVar("Suggested")

MAX_PREFETCHED = 25
_CACHE_SIZE = 256


class Prefetcher(Generic[Suggested]):
    """A cache of suggestions by item number, filled by one background thread.

    A request for an item cancels the queued prefetches, so it waits for at most the one that is running.
    """

    def __init__(self, suggest: Callable[[int], Suggested]) -> None:
        self._suggest = suggest
        self._worker = ThreadPoolExecutor(1, "prefetcher")
        self._futures: OrderedDict[int, Future[Suggested]] = OrderedDict()
        self._queued: set[Future[Suggested]] = set()
        self._lock = threading.Lock()

    def get(self, number: int) -> Suggested:
        """Return an item's suggestions, waiting for the model if they are not cached."""
        with self._lock:
            known = self._futures.get(number)
            if known is None or known.cancelled() or not known.done():
                self._cancel_queued()
            future = self._future(number)
            self._queued.discard(future)
        return future.result()

    def prefetch(self, numbers: Sequence[int]) -> None:
        """Queue these items for the model, in place of any that were queued before."""
        with self._lock:
            self._cancel_queued()
            requested = set(self._futures.values())
            self._queued = {self._future(number) for number in numbers[:MAX_PREFETCHED]}
            self._queued -= {future for future in requested if not future.cancelled()}

    def close(self) -> None:
        """Cancel the queued work and stop the thread."""
        self._worker.shutdown(cancel_futures=True)

    def _cancel_queued(self) -> None:
        for future in self._queued:
            future.cancel()
        self._queued.clear()

    def _future(self, number: int) -> Future[Suggested]:
        future = self._futures.pop(number, None)
        if future is None or future.cancelled() or (future.done() and future.exception()):
            future = self._worker.submit(self._suggest, number)
        self._futures[number] = future
        if len(self._futures) > _CACHE_SIZE:
            self._futures.popitem(last=False)
        return future
