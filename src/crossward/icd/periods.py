"""The name of a release of ICD-10-CM, and the days on which it is in force."""

import re
from datetime import date
from typing import NamedTuple

ICD_10_CM = "ICD-10-CM "
_APRIL = re.compile(r"(?<![a-z])apr(?:il)?(?![a-z])", re.IGNORECASE)


class Period(NamedTuple):
    """A fiscal year's release, which starts on 1 October of the year before, or its update of 1 April."""

    year: int
    is_april_update: bool = False

    @property
    def label(self) -> str:
        """The short name, such as FY2027 or 2026-04."""
        return f"{self.year}-04" if self.is_april_update else f"FY{self.year}"

    @property
    def name(self) -> str:
        """The name that outputs give the release."""
        return ICD_10_CM + self.label

    @property
    def in_force(self) -> tuple[date, date]:
        """The first and last day. October's release lasts all year, unless its April update is there to take over."""
        return date(self.year, 4, 1) if self.is_april_update else date(self.year - 1, 10, 1), date(self.year, 9, 30)


APRIL_2026, FY2027 = Period(2026, is_april_update=True), Period(2027)


def names_april(file_name: str) -> bool:
    """Whether a file's name marks an April update. The XML itself gives only the fiscal year."""
    return bool(_APRIL.search(file_name))
