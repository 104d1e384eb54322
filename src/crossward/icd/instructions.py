"""The tabular list's sequencing rules: "Code first", "Use additional code", and codes that never come first."""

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
    """An instructional note of the tabular list: its opening words, then lines that may refer to codes."""

    opening: str
    lines: tuple[str, ...]

    def __str__(self) -> str:
        text = self.opening
        for number, line in enumerate(self.lines):
            text += ("" if line.startswith(",") else "; " if number and not text.endswith(":") else " ") + line
        return text.rstrip(".") + "."

    def referenced_codes(self, keys: Sequence[str]) -> list[str]:
        """Return the codes among `keys` that this note refers to. `keys` are undotted codes, sorted."""
        return list(dict.fromkeys(key for line in self.lines for key in referred_to(line, keys)))


def code_first(code: str, system: CodeSystem) -> Iterator[Instruction]:
    """Yield a code's "Code first" notes: its own, then the inherited ones."""
    return (Instruction("Code first", entry.code_first) for entry in system.lineage(code) if entry.code_first)


def use_additional(code: str, system: CodeSystem) -> Iterator[Instruction]:
    """Yield a code's "Use additional code" notes: its own, then the inherited ones."""
    entries = system.lineage(code)
    return (Instruction("Use additional", entry.use_additional) for entry in entries if entry.use_additional)


def is_manifestation(code: str, system: CodeSystem) -> bool:
    """Whether a code is a manifestation code, which must follow the code of its underlying condition.

    The tabular list does not flag these codes, so they are recognized by their titles and notes (guideline I.A.13).
    """
    return any(_is_manifestation(entry) for entry in system.lineage(code) if not is_block(entry.code))


def is_external_cause(code: str, system: CodeSystem) -> bool:
    """Whether a code is in the chapter of external causes."""
    return system.chapter(code).endswith("External causes")


def is_family_history(code: str, icd_version: int | None) -> bool:
    """Whether a code records a family history of disease."""
    first, last = ("V16", "V19") if icd_version == 9 else ("Z80", "Z84")
    return icd_version is not None and first <= code[:3] <= last


def _is_manifestation(entry: Entry) -> bool:
    needs_a_cause = entry.code_first and _UNDERLYING.match(entry.code_first[0])
    return bool(_ELSEWHERE.search(entry.description) or (needs_a_cause and _CAUSED.search(entry.description)))
