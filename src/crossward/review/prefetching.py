"""A model's suggestions, worked out before a person asks for them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

Suggested = TypeVar("Suggested")

AHEAD = 25
_KEPT = 256


class Prefetcher(Generic[Suggested]):
    """One thread runs the model, an item at a time, so what is asked for waits for at most one that was expected."""

    def __init__(self, suggest: Callable[[int], Suggested]) -> None:
        self._suggest = suggest
        self._worker = ThreadPoolExecutor(1, "foresight")
        self._futures: OrderedDict[int, Future[Suggested]] = OrderedDict()
        self._expected: set[Future[Suggested]] = set()
        self._lock = threading.Lock()

    def of(self, number: int) -> Suggested:
        with self._lock:
            known = self._futures.get(number)
            if known is None or known.cancelled() or not known.done():
                self._withdraw()
            future = self._future(number)
            self._expected.discard(future)
        return future.result()

    def expect(self, numbers: Sequence[int]) -> None:
        """These come next, in place of any that were expected before."""
        with self._lock:
            self._withdraw()
            asked_for = set(self._futures.values())
            self._expected = {self._future(number) for number in numbers[:AHEAD]}
            self._expected -= {future for future in asked_for if not future.cancelled()}

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _withdraw(self) -> None:
        for future in self._expected:
            future.cancel()
        self._expected.clear()

    def _future(self, number: int) -> Future[Suggested]:
        future = self._futures.pop(number, None)
        if future is None or future.cancelled() or (future.done() and future.exception()):
            future = self._worker.submit(self._suggest, number)
        self._futures[number] = future
        if len(self._futures) > _KEPT:
            self._futures.popitem(last=False)
        return future
