"""The coordinator's side of a secure sum."""

from collections.abc import Callable, Iterable
from itertools import count

import numpy as np

from crossward.errors import CrosswardError
from crossward.federation.protocol.messages import Payload
from crossward.federation.secure_sum.contribution import Sum
from crossward.federation.secure_sum.sketch import UndecodableError
from crossward.models.folder import Arrays
from crossward.progress import log

_MAX_SKETCHES = 4  # One fails to decode less than once in a thousand times.

Ask = Callable[[Payload], Iterable[tuple[str, Payload]]]
"""A function that sends a request to all the sites of a sum, and yields each one's name and reply."""


class ExpiredError(Exception):
    """Raised by an `Ask` when a site has lost its mask key, as it does when it is restarted."""


class InvalidSumError(CrosswardError):
    """The sum of the sites' replies cannot be right. Which site is at fault cannot be told from masked replies."""

    def __init__(self) -> None:
        super().__init__(
            "The sum of the sites' replies is not valid, so it was discarded. A site's software or memory may be "
            "faulty.\nRun the same command to try again."
        )


def secure_sum(ask: Ask, request: Payload) -> Sum:
    """Return the sum of the sites' contributions for a request, after as many attempts as restarted sites need."""
    undecodable = 0
    for seed in count():
        try:
            return _attempt(ask, request, seed)
        except ExpiredError:
            log.info("A site has been restarted. Summing again, with new masks.")
        except UndecodableError:
            if (undecodable := undecodable + 1) == _MAX_SKETCHES:
                break
    raise InvalidSumError


def _attempt(ask: Ask, request: Payload, seed: int) -> Sum:
    offers = {site: reply.metadata for site, reply in ask(request)}
    arrays = _add(ask(Payload("sum", {"offers": offers})))
    try:
        result = Sum.of(arrays)
    except (ValueError, KeyError, IndexError, TypeError, AttributeError):
        raise InvalidSumError from None
    if result.keys:
        tables = _add(ask(Payload("sketch", {"offers": offers, "keys": result.keys, "seed": seed})))
        try:
            result.add_counts(tables, seed)
        except UndecodableError:
            raise
        except (ValueError, KeyError, IndexError, TypeError, ZeroDivisionError):
            raise InvalidSumError from None
    return result


def _add(replies: Iterable[tuple[str, Payload]]) -> Arrays:
    """Add up the replies' arrays with wraparound, so that only one reply is in memory at a time."""
    total: Arrays = {}
    first = ""
    for site, reply in replies:
        if not first:
            first, total = site, {name: np.zeros_like(array) for name, array in reply.arrays.items()}
        if _layout(reply.arrays) != _layout(total) or any(array.dtype.kind != "u" for array in total.values()):
            sites = f"site {site}" if site == first else f"sites {first} and {site}"
            raise CrosswardError(
                f"The {sites} sent arrays whose names, shapes or types do not match, which were refused.\n"
                "Install the same crossward everywhere, and run the same command to resume."
            )
        for name in total:
            total[name] += reply.arrays[name]
        del reply
    return total


def _layout(arrays: Arrays) -> dict[str, object]:
    return {name: (array.shape, array.dtype) for name, array in arrays.items()}
