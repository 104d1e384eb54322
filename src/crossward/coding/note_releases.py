"""Choosing the release that each note is coded in."""

from datetime import date
from typing import NamedTuple

from crossward.coding.results import Check
from crossward.icd.releases import Releases
from crossward.notes import dates

_SHIFTED_YEARS = 20
"""A date further ahead than this was shifted to de-identify the note, as MIMIC's are."""
_UNREAD = Check("date", "The note's date could not be read, so it was coded as a note without one.")


class NoteRelease(NamedTuple):
    """The name of the release for a note, and what a person should know of that choice."""

    name: str
    checks: tuple[Check, ...] = ()


def release_for(written: str, releases: Releases, trained_in: str | None = None) -> NoteRelease:
    """Return the release in force on a note's date, or else the nearest one with a check.

    Args:
        written: The date as it was written, or an empty string.
        releases: Those to choose among.
        trained_in: The release that a trained coder learned. It keeps that for a note whose real date is not known.
            Otherwise such a note gets today's release.
    """
    days, today = dates.readings(written), dates.today()
    if not days:
        checks: tuple[Check, ...] = (_UNREAD,) if written else ()
        name = trained_in or releases.name_on(today)
        first, last = releases.in_force(name)
        if not (trained_in or releases.only or first <= today <= last):
            checks += (_outside(name, releases, "The note has no date, and today is"),)
        return NoteRelease(name, checks)
    day = days[0]
    name = trained_in if trained_in and day.year > today.year + _SHIFTED_YEARS else releases.name_on(day)
    first, last = releases.in_force(name)
    if any(first <= other <= last for other in days[1:]) and not first <= day <= last:
        return NoteRelease(name, (_ambiguous("day first"),))
    if not first <= day <= last:
        return NoteRelease(name, (_outside(name, releases, "The note's date is"),))
    is_ambiguous = any(_covering(other, releases) not in (None, name) for other in days[1:])
    return NoteRelease(name, (_ambiguous("month first"),) if is_ambiguous else ())


def _covering(day: date, releases: Releases) -> str | None:
    name = releases.name_on(day)
    first, last = releases.in_force(name)
    return name if first <= day <= last else None


def _ambiguous(order: str) -> Check:
    return Check("date", f"The note's date was read {order}. Read the other way, it is not in this release.")


def _outside(name: str, releases: Releases, subject: str) -> Check:
    first, last = releases.in_force(name)
    chosen = "" if releases.only else ", the nearest release"
    return Check("release", f"{subject} outside {name}{chosen}, which is in force from {first} to {last}.")
