"""What one site adds to a sum, and its encoding as named arrays of unsigned integers."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crossward.federation.secure_sum import fixed_point, sketch
from crossward.models.folder import Arrays

_CHECK = '["check"]'
"""The name of an array of zeros. If its sum is not zero, the masks did not cancel."""


@dataclass(frozen=True, slots=True)
class Contribution:
    """One site's part of a sum. A recipe may put anything in it, with the same names, shapes and types at every site.

    Those are sent in the clear, so they must not depend on the data: a missing real number is 0.0, and never 0.

    Attributes:
        totals: Nested dicts of what is to be added up. A leaf is a number, a list or array of numbers, or a `Counter`
            of strings. Only the keys of a `Counter` may differ between sites.
        updates: Changes in float32 weights, of which the weighted average is wanted. Encoding empties this dict.
        share: Returns the site's weight in that average for an update's name: one number, or one for each row.
    """

    totals: dict[str, Any] = field(default_factory=dict)
    updates: Arrays = field(default_factory=dict)
    share: Callable[[str], ArrayLike] = lambda name: 1.0


@dataclass(frozen=True, slots=True)
class Encoded:
    """A contribution that is ready to be masked.

    Attributes:
        arrays: Its numbers and, for each counter, how many keys it has. A name is a JSON list: the kind of value, and
            then its path in the contribution.
        counters: Its counters, under the same names. They are sketched once the sites' numbers of keys are summed.
    """

    arrays: Arrays
    counters: dict[str, Counter[str]]

    @staticmethod
    def of(contribution: Contribution) -> "Encoded":
        """Encode a contribution. Raises `OutOfRangeError` if it has NaN or a value that is too large."""
        arrays: Arrays = {_CHECK: np.zeros(2, np.uint64)}
        counters = {}
        for path, leaf in _leaves(contribution.totals):
            if isinstance(leaf, Counter):
                counters[name := json.dumps(["counter", *path])] = leaf
                arrays[name] = fixed_point.encode_numbers(np.array(sketch.keys_by_width(leaf)))
            else:
                values = np.asarray(leaf)
                kind = "real" if values.dtype.kind == "f" else "integer"
                arrays[json.dumps([kind, *path])] = fixed_point.encode_numbers(values)
        for name in list(contribution.updates):
            update = contribution.updates.pop(name)
            arrays[json.dumps(["update", name])] = fixed_point.encode_update(update, contribution.share(name))
        return Encoded(arrays, counters)

    def sketches(self, keys: Mapping[str, Sequence[int]], seed: int) -> Arrays:
        """Return the tables of the counters, given each counter's summed numbers of keys."""
        tables: Arrays = {_CHECK: np.zeros(2, np.uint64)}
        for name, counter in self.counters.items():
            tables |= {f"{width} {name}": table for width, table in sketch.encode(counter, keys[name], seed).items()}
        return tables


@dataclass(frozen=True, slots=True)
class Sum:
    """The sum of the sites' contributions.

    Attributes:
        totals: The summed totals as JSON data, with a dict in place of each counter.
        updates: The weighted average of each update.
        keys: For each counter, the sites' summed numbers of keys.
    """

    totals: dict[str, Any]
    updates: Arrays
    keys: dict[str, list[int]]

    @staticmethod
    def of(arrays: Arrays) -> "Sum":
        """Decode the sum of the sites' `Encoded.arrays`, which is emptied. The counters are empty until `add_counts`.

        Raises:
            OutOfRangeError: The masks did not cancel, or a site sent a value that is too large.
        """
        _check_cancelled(arrays)
        result = Sum({}, {}, {})
        for name in sorted(arrays):
            (kind, *path), total = json.loads(name), arrays.pop(name)
            if kind == "update":
                result.updates[path[0]] = fixed_point.decode_update(total)
                continue
            value = fixed_point.decode_numbers(total, real=kind == "real").tolist()
            if kind == "counter":
                result.keys[name], value = value, {}
            result._parent(path)[path[-1]] = value
        return result

    def add_counts(self, tables: Arrays, seed: int) -> None:
        """Fill in the counters from the sum of the sites' `Encoded.sketches`."""
        _check_cancelled(tables)
        for name, keys in self.keys.items():
            counts: dict[str, int] = {}
            for width in sketch.table_shapes(keys):
                counts |= sketch.decode(tables.pop(f"{width} {name}"), seed)
            _, *path = json.loads(name)
            self._parent(path)[path[-1]] = dict(sorted(counts.items()))

    def _parent(self, path: Sequence[str]) -> dict[str, Any]:
        parent = self.totals
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        return parent


def _leaves(tree: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping) and not isinstance(value, Counter):
            yield from _leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _check_cancelled(arrays: Arrays) -> None:
    if arrays.pop(_CHECK).any():
        raise fixed_point.OutOfRangeError
