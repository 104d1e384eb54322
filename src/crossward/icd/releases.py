"""Releases of ICD-10-CM."""

from dataclasses import dataclass

from crossward.icd.alphabetic_index import AlphabeticIndex
from crossward.icd.system import CodeSystem


@dataclass(frozen=True, eq=False)
class Release:
    """A tabular list, with the Index that serves it if one is installed."""

    system: CodeSystem
    index: AlphabeticIndex | None = None

    @property
    def fingerprint(self) -> str:
        return self.system.fingerprint + (self.index.fingerprint if self.index else "")
