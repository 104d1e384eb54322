"""Checking notes' dates against the period in which a code system's release is valid."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

from crossward.progress import counted, log


@dataclass(slots=True)
class DateWatch:
    """Counts the notes dated outside a release's period, and those whose date cannot be parsed."""

    release: str
    in_force: tuple[date, date] | None
    outside: int = 0
    unparsed: int = 0

    def see(self, written: str) -> None:
        """Check one note's date. An ambiguous one, such as 03/04/2026, is outside only if both readings are."""
        if written and self.in_force:
            days = possible_dates(written)
            self.unparsed += not days
            self.outside += bool(days) and not any(self.in_force[0] <= day <= self.in_force[1] for day in days)

    def warn(self) -> None:
        """Log a warning for each count that is not zero."""
        if self.outside and self.in_force:
            log.warning(
                "%s dated outside %s, which is in force from %s to %s. Give that year's list with --code-system.",
                counted(self.outside, "note"),
                self.release,
                *self.in_force,
            )
        if self.unparsed:
            log.warning(
                "%s with a date that could not be read or checked against the release.", counted(self.unparsed, "note")
            )


@lru_cache(4096)
def possible_dates(written: str) -> frozenset[date]:
    """Return the dates that a string could mean, month first or day first. The set is empty if it is no date."""
    from dateutil.parser import parse

    if re.fullmatch(r"\d{5}(\.\d+)?", written):  # a spreadsheet's serial number
        return frozenset({date(1899, 12, 30) + timedelta(int(written[:5]))})
    with suppress(ValueError, OverflowError):
        orders = (False,) if written[:4].isdigit() else (False, True)
        return frozenset(parse(written[:40], dayfirst=day_first, ignoretz=True).date() for day_first in orders)
    return frozenset()
