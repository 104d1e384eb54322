"""A site's side of a secure sum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Any

from crossward.federation.protocol.messages import Payload
from crossward.federation.protocol.refusals import Refusal, RefusalError
from crossward.federation.protocol.run_config import digest
from crossward.federation.secure_sum.contribution import Contribution, Encoded
from crossward.federation.secure_sum.fixed_point import MAX_SITES, OutOfRangeError
from crossward.federation.secure_sum.sketch import are_valid_sizes, table_shapes

if TYPE_CHECKING:  # A simulation does not need the `cryptography` package.
    from crossward.federation.secure_sum.masks import Masks, Roster

MIN_SITES = 3
"""With two sites, each could subtract its own part from a sum and get the other's."""
_MAX_SKETCH_BYTES = 2**32


@dataclass(frozen=True, slots=True)
class Membership:
    """Who a site is in a federation, and whom it will be summed with.

    Attributes:
        name: The site's name.
        roster: The sites' keys. It is None only in a simulation, where no message leaves the process. Masks cancel
            exactly, so the sums are the same without them, bit for bit.
        min_sites: The fewest sites, this one included, that a sum may be over.
        federation: An identifier of the federation, such as the fingerprint of its CA.
    """

    name: str
    roster: "Roster | None"
    min_sites: int = MIN_SITES
    federation: str = ""

    def check(self, sites: Sequence[str]) -> str:
        """Refuse a list of sites that this site will not be summed with, or else return a digest of their keys."""
        if not (isinstance(sites, list) and sites == sorted(set(sites)) and self.name in sites):
            raise RefusalError(Refusal.ROSTER)
        keys = self.roster.describe(sites) if self.roster else sites
        if not self.min_sites <= len(sites) <= MAX_SITES:
            raise RefusalError(Refusal.TOO_FEW_SITES)
        return digest(keys)


class Sender:
    """Holds a site's latest contribution, and lets it out only under masks."""

    def __init__(self, membership: Membership) -> None:
        self._membership, self._context = membership, ""
        self._encoded: Encoded | None = None
        self._masks: Masks | None = None
        self._offers: Any = None

    def offer(self, sites: Sequence[str], context: str, compute: Callable[[], Contribution]) -> dict[str, str]:
        """Start an attempt at a sum, and return this site's signed mask key for it.

        Args:
            sites: The sites that are summed, which `Membership.check` has accepted.
            context: A digest of everything from the coordinator that the contribution depends on. Masks cancel only
                between sites with the same context, so a coordinator cannot single one out by sending it other weights.
            compute: Returns the contribution. It is not called for a second attempt with the same context.
        """
        self._masks = self._offers = None
        if context != self._context or self._encoded is None:
            self.forget()
            try:
                self._encoded, self._context = Encoded.of(compute()), context
            except OutOfRangeError:
                raise RefusalError(Refusal.OUT_OF_RANGE) from None
        if roster := self._membership.roster:
            self._masks = roster.new_masks(sites, f"{self._membership.federation} {context}")
        return self._masks.offer if self._masks else {}

    def reply(self, request: Payload) -> Payload:
        """Return the masked reply to a `sum` or `sketch` request, or `expired` if it is not of the current attempt."""
        offers, masks = request.metadata.get("offers"), self._masks
        if not isinstance(offers, dict):
            raise RefusalError(Refusal.MALFORMED)
        if self._encoded is None or (self._membership.roster and not masks):
            return Payload("expired")
        if masks and (offers.get(self._membership.name) != masks.offer or self._offers not in (None, offers)):
            return Payload("expired")
        self._offers, arrays = offers, self._encoded.arrays
        purpose: list[object] = [request.kind]
        if request.kind == "sketch":
            keys, seed = _sketch_parameters(request, self._encoded)
            arrays, purpose = self._encoded.sketches(keys, seed), [request.kind, keys, seed]
        return Payload(request.kind, {}, masks.apply(arrays, offers, purpose) if masks else arrays)

    def forget(self) -> None:
        """Free the contribution, and discard the mask key."""
        self._encoded = self._masks = self._offers = None


def _sketch_parameters(request: Payload, encoded: Encoded) -> tuple[dict[str, list[int]], int]:
    """Return the numbers of keys and the seed of a `sketch` request, or refuse them."""
    keys, seed = request.metadata.get("keys"), request.metadata.get("seed")
    if not (isinstance(keys, dict) and keys.keys() == encoded.counters.keys() and type(seed) is int):
        raise RefusalError(Refusal.MALFORMED)
    if not (all(map(are_valid_sizes, keys.values())) and 0 <= seed < 2**64):
        raise RefusalError(Refusal.MALFORMED)
    bounded = ([min(count, _MAX_SKETCH_BYTES) for count in counts] for counts in keys.values())
    if 8 * sum(prod(shape) for counts in bounded for shape in table_shapes(counts).values()) > _MAX_SKETCH_BYTES:
        raise RefusalError(Refusal.TOO_MANY_KEYS)
    return keys, seed
