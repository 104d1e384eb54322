"""Reading notes' dates, and checking them against the period in which a release is in force."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache

from crossward.progress import counted, log

_WHOLE_DATE = re.compile(r"\d{4}|\d+\W+\w+\W+\d")  # the parser would take a missing year from today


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


def today() -> date:
    """Return today's date, which decides the release of a note that has none."""
    return date.today()


def possible_dates(written: str) -> frozenset[date]:
    """Return the dates that a string could mean, month first or day first. The set is empty if it is no date."""
    return frozenset(readings(written))


@lru_cache(4096)
def readings(written: str) -> tuple[date, ...]:
    """Return the dates that a string could mean: none, one, or the month-first reading and then the day-first one."""
    if re.fullmatch(r"\d{5}(\.\d+)?", written):  # a spreadsheet's serial number
        return (date(1899, 12, 30) + timedelta(int(written[:5])),)
    with suppress(ValueError):
        return (date.fromisoformat(written[:10]),)
    if not _WHOLE_DATE.search(written[:40]):
        return ()
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        orders = (False,) if written[:4].isdigit() else (False, True)
        return tuple(dict.fromkeys(parse(written[:40], dayfirst=order, ignoretz=True).date() for order in orders))
    return ()


def latest(written: Iterable[str]) -> str:
    """Return the latest of some dates, as it was written. One that can be read comes before one that cannot."""
    return max(written, key=lambda day: (readings(day)[:1], bool(day)), default="")
