"""Recognizing the rows of a table among the items that a database already holds, whatever their order."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from crossward.notes.reading import key_of
from crossward.review.storage.annotations import Item

_Signature: TypeAlias = tuple[str | None, ...]


def digest_of(item: Item) -> bytes:
    """Return a hash of an item's id, text and disease. Every key begins with it, in every format of the database."""
    name = json.dumps([None if item.origin.numbered else item.origin.note, item.disease])
    return hashlib.blake2b((name + item.text).encode(), digest_size=16).digest()


def note_start(cells: Mapping[str, str]) -> str:
    """Return a mention's offset in its note as text, or an empty string if its row does not give one."""
    return key_of(cells.get("note_start", ""))


class Identities:
    """Gives each row of one table its key in the database. No two rows get the same key.

    Rows with the same id and text are told apart by the mention's offset in its note, by the patient if they have no
    id, and then by their other cells. Only rows that are alike in all of these are matched by their order.
    """

    def __init__(self) -> None:
        self._digests: set[bytes] = set()
        self._keys: set[bytes] = set()
        self._unmatched: dict[bytes, _Candidates] = {}
        self._occurrences: Counter[bytes] = Counter()

    def key(self, item: Item, stored: Callable[[bytes], Iterable[tuple[bytes, Item]]]) -> bytes:
        """Return the key of the stored item that this one is, or else a new key.

        Args:
            item: The next row of the table.
            stored: Gives the key and item of everything stored with a digest. It is called once for each digest.
        """
        digest = digest_of(item)
        if digest not in self._digests:
            self._digests.add(digest)
            if found := dict(stored(digest)):
                self._keys.update(found)
                self._unmatched[digest] = _Candidates(found)
        if (candidates := self._unmatched.get(digest)) and (key := candidates.take(item)):
            if not candidates.keys:
                del self._unmatched[digest]
            return key
        return self._new_key(digest + hashlib.blake2b(json.dumps(_signature(item)).encode(), digest_size=8).digest())

    def _new_key(self, stem: bytes) -> bytes:
        """The key is not random, so that two processes that import one table at once make one item of each row."""
        while True:
            self._occurrences[stem] += 1
            if (key := stem + self._occurrences[stem].to_bytes(4)) not in self._keys:
                return key


class _Candidates:
    """The stored items of one digest that no row has matched yet."""

    def __init__(self, stored: Mapping[bytes, Item]) -> None:
        self.keys = set(stored)
        self._by_signature: dict[_Signature, list[bytes]] = {}
        for key, item in reversed(list(stored.items())):
            patient, start, _ = exact = _signature(item)
            for signature in (exact, (patient, start), (patient, None)):
                self._by_signature.setdefault(signature, []).append(key)

    def take(self, item: Item) -> bytes | None:
        """Remove the best match and return its key. A column that the table has gained does not prevent a match."""
        patient, start, _ = exact = _signature(item)
        for signature in (exact, (patient, start), ("", start), (patient, "" if start else None)):
            keys = self._by_signature.get(signature, [])
            while keys:
                if (key := keys.pop()) in self.keys:
                    self.keys.remove(key)
                    return key
        return None


def _signature(item: Item) -> tuple[str, str, str]:
    patient = item.origin.patient if item.origin.numbered else ""
    return patient, note_start(item.cells), json.dumps(item.cells, sort_keys=True)
