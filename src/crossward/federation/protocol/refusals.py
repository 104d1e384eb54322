"""The reasons for which a site refuses to take part in a sum. They are fixed, so they cannot quote a note."""

from enum import StrEnum

from crossward.errors import CrosswardError


class Refusal(StrEnum):
    """A reason, as it is sent to the coordinator."""

    ROSTER = "roster"
    TOO_FEW_SITES = "too few sites"
    CHANGED_SITES = "changed sites"
    MASK_KEY = "mask key"
    OUT_OF_RANGE = "out of range"
    MALFORMED = "malformed"
    TOO_MANY_KEYS = "too many keys"


# Each is the end of a sentence that starts with "This site" at the site, and with the site's name at the coordinator.
EXPLANATIONS: dict[str, str] = {
    Refusal.ROSTER: "has a ca.crt whose roster does not list the run's sites. It needs the coordinator's current "
    "ca.crt, and must compare the fingerprints in it with the other sites.",
    Refusal.TOO_FEW_SITES: "does not accept a sum over so few sites. With fewer than three, a sum does not hide a "
    "site's counts and updates. If every site accepts that, each uses `crossward federate join --min-sites`.",
    Refusal.CHANGED_SITES: "has already been summed with other sites or keys in this run, and the difference of two "
    "sums would show one site's part. Restore the same sites and keys, or start again with new folders everywhere.",
    Refusal.MASK_KEY: "refused a mask key that was not signed for this request by a site on its roster, and sent "
    "nothing. Check that all the sites have the same ca.crt. If they do, the key or the request was altered.",
    Refusal.OUT_OF_RANGE: "computed an update with NaN or an implausibly large value, and did not send it.",
    Refusal.MALFORMED: "refused a request for a sum that was not well formed. Install the same crossward everywhere.",
    Refusal.TOO_MANY_KEYS: "refused to build sketches of over 4 GiB, which hold some 25 million phrases and codes.",
}


class RefusalError(CrosswardError):
    """A site's refusal to take part in a sum."""

    def __init__(self, reason: Refusal) -> None:
        super().__init__(f"This site {EXPLANATIONS[reason]}")
        self.reason = reason
