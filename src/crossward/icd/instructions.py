"""What the tabular list says of a code's place among others: code first, use additional code, and never first."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crossward.icd.entries import Entry, is_block
from crossward.icd.references import referred_to
from crossward.icd.system import CodeSystem

_ELSEWHERE = re.compile(r"\bclassified elsewhere\b")
_CAUSED = re.compile(r"\b(?:in|due to)\b")
_UNDERLYING = re.compile(r"(?:the )?underlying\b(?!.*\bif\b)")


class Instruction(NamedTuple):
    """A note as the book prints it: an opening, then lines that may name codes."""

    opening: str
    lines: tuple[str, ...]

    def __str__(self) -> str:
        text = self.opening
        for number, line in enumerate(self.lines):
            text += ("" if line.startswith(",") else "; " if number and not text.endswith(":") else " ") + line
        return text.rstrip(".") + "."

    def names(self, keys: Sequence[str]) -> list[str]:
        """Those of the sorted, undotted codes that it points to."""
        return list(dict.fromkeys(key for line in self.lines for key in referred_to(line, keys)))


def code_first(code: str, system: CodeSystem) -> Iterator[Instruction]:
    """The code's own note, then those that it inherits."""
    return (Instruction("Code first", entry.code_first) for entry in system.lineage(code) if entry.code_first)


def use_additional(code: str, system: CodeSystem) -> Iterator[Instruction]:
    entries = system.lineage(code)
    return (Instruction("Use additional", entry.use_additional) for entry in entries if entry.use_additional)


def is_manifestation(code: str, system: CodeSystem) -> bool:
    """The list has no mark for these. They are told by their titles and notes, as guideline I.A.13 describes them."""
    return any(_is_manifestation(entry) for entry in system.lineage(code) if not is_block(entry.code))


def is_external_cause(code: str, system: CodeSystem) -> bool:
    return system.chapter(code).endswith("External causes")


def is_family_history(code: str, icd_version: int | None) -> bool:
    """Whether the code says of the patient that a relative had a disease."""
    first, last = ("V16", "V19") if icd_version == 9 else ("Z80", "Z84")
    return icd_version is not None and first <= code[:3] <= last


def _is_manifestation(entry: Entry) -> bool:
    needs_a_cause = entry.code_first and _UNDERLYING.match(entry.code_first[0])
    return bool(_ELSEWHERE.search(entry.description) or (needs_a_cause and _CAUSED.search(entry.description)))
