"""Whether notes were written while a release of a code system was in force."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

from crossward.progress import counted, log


@dataclass(slots=True)
class DateWatch:
    release: str
    in_force: tuple[date, date] | None
    outside: int = 0
    unread: int = 0

    def see(self, written: str) -> None:
        """A date such as 03/04/2026 is outside only if it is so whichever way it is read."""
        if written and self.in_force:
            days = _readings(written)
            self.unread += not days
            self.outside += bool(days) and not any(self.in_force[0] <= day <= self.in_force[1] for day in days)

    def warn(self) -> None:
        if self.outside and self.in_force:
            log.warning(
                "%s dated outside %s, which is in force from %s to %s. Give that year's list with --code-system.",
                counted(self.outside, "note"),
                self.release,
                *self.in_force,
            )
        if self.unread:
            log.warning(
                "%s with a date that could not be read or checked against the release.", counted(self.unread, "note")
            )


@lru_cache(4096)
def _readings(written: str) -> frozenset[date]:
    from dateutil.parser import parse

    if re.fullmatch(r"\d{5}(\.\d+)?", written):  # a spreadsheet's serial number
        return frozenset({date(1899, 12, 30) + timedelta(int(written[:5]))})
    with suppress(ValueError, OverflowError):
        orders = (False,) if written[:4].isdigit() else (False, True)
        return frozenset(parse(written[:40], dayfirst=first, ignoretz=True).date() for first in orders)
    return frozenset()
