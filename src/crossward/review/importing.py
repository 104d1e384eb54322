"""Importing a table into the worklist in a background thread, so that the page can open at once."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from crossward.errors import CrosswardError
from crossward.notes.reading import report_left_out
from crossward.progress import counted, log
from crossward.review.revisions import is_revision
from crossward.review.storage.annotations import Item
from crossward.review.storage.identity import Identities, digest_of, note_start
from crossward.review.storage.store import Store
from crossward.review.worklist import Worklist

_FIRST_BATCH_SIZE, _BATCH_SIZE = 25, 200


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
        identities = Identities()
        for batch in _batches(_without_repeats(items, repeats)):
            if self._stopping.is_set():
                return
            numbers = self._store.add(batch, identities)
            self._worklist.extend(zip(numbers, batch, strict=True))
            for earlier, later in self._worklist.namesakes(numbers):
                if is_revision(self._store.item(earlier), self._store.item(later)):
                    self._store.link(earlier, later)
            self._listed += len(batch)
            self._first_batch_listed.set()
        report_left_out(repeats, "row")
        self._worklist.unlink_listed()
        revised, unrelated = self._worklist.rewritten()
        if revised:
            log.warning(
                "%s with a text that has changed since it was reviewed. The earlier decisions are filled in, to be "
                "checked and finished again.",
                counted(revised, self._noun),
            )
        if unrelated:
            log.warning(
                "%s with the id of a decided one, but another text. The decisions stay with the earlier text, and "
                "the new one is open.",
                counted(unrelated, self._noun),
            )


def _batches(items: Iterator[Item]) -> Iterator[list[Item]]:
    """Yield batches, the first of them small so that the page opens quickly.

    If a row after the first batch is invalid, the rows before it are yielded before the error is raised.
    """
    batch, size = [], _FIRST_BATCH_SIZE
    try:
        for item in items:
            batch.append(item)
            if len(batch) == size:
                yield batch
                batch, size = [], _BATCH_SIZE
    except CrosswardError:
        if size != _FIRST_BATCH_SIZE:
            yield batch
        raise
    yield batch


def _without_repeats(items: Iterable[Item], repeats: Counter[str]) -> Iterator[Item]:
    """Skip each item that repeats an earlier one's id, patient and text, and count it in `repeats`."""
    seen: set[tuple[bytes, str, str]] = set()
    for item in items:
        identity = digest_of(item), item.origin.patient, note_start(item.cells)
        if identity in seen and not item.origin.numbered:
            repeats["the same id and text as an earlier one"] += 1
        else:
            seen.add(identity)
            yield item
