"""The results of auditing a claim."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from crossward.coding.results import Evidence


class Finding(StrEnum):
    """What a note says of a billed code."""

    SUPPORTED = "supported"
    DIFFERS = "differs"
    """The note documents another code of that family, such as another side, stage or type."""
    UNSUPPORTED = "unsupported"
    CONTRADICTED = "contradicted"
    """It is denied, ruled out or a relative's, or it is uncertain in an outpatient."""


@dataclass(frozen=True, slots=True)
class BilledCode:
    """A code on the claim, and what the note says of it.

    Attributes:
        code: The code, as its code system writes it.
        description: Its title, or an empty string if no release has it.
        finding: Whether the note supports it.
        reason: Why, in a sentence.
        evidence: The words that support it, contradict it or document the other code.
        documented: If it differs, the code that the note documents.
        marks: Which of "MCC", "CC" and the HCCs, such as "HCC 38", the code is.
    """

    code: str
    description: str
    finding: Finding
    reason: str
    evidence: tuple[Evidence, ...]
    documented: str | None = None
    marks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class MissedCode:
    """A code that the note documents and the claim lacks. `probability` is that of its belonging on the claim."""

    code: str
    description: str
    probability: float
    evidence: tuple[Evidence, ...]
    marks: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ClaimCheck:
    """A problem with a claim other than a code's support, such as its order or an edit that it would fail.

    Attributes:
        kind: A name for the kind of problem, such as "excludes1".
        message: The problem, in a sentence.
        code: The billed code that has it, or None if it is the whole claim's.
        other: The code that this one conflicts with, or that belongs in its place.
    """

    kind: str
    message: str
    code: str | None = None
    other: str | None = None


@dataclass(frozen=True, slots=True)
class Drg:
    """An MS-DRG: its three digits and its title."""

    code: str
    description: str


@dataclass(frozen=True, slots=True)
class DrgImpact:
    """An inpatient claim's MS-DRG as billed and as documented. Where one is None, `reason` says why."""

    billed: Drg | None = None
    documented: Drg | None = None
    version: str | None = None
    reason: str | None = None

    @property
    def changes(self) -> bool:
        """Whether both are known, and differ."""
        return bool(self.billed and self.documented and self.billed != self.documented)


@dataclass(frozen=True, slots=True)
class AuditedClaim:
    """The result for one claim.

    Attributes:
        id: The id of its note or admission.
        billed: Its codes, in the order given. Unless the table names a principal diagnosis, it is the first.
        missed: The documented codes that it lacks, most probable first.
        checks: Its other problems.
        code_system: The name of the release that it was audited in.
        setting: The care setting whose guidelines were applied.
        priority: How much it needs a look: 0 for a claim without a finding, and more the more is at stake.
        drg: For an inpatient, and with the `impact` extra, the MS-DRGs.
        extracted_from: The note's format, such as "RTF", if offsets count in the text that was extracted from it.
    """

    id: str
    billed: tuple[BilledCode, ...]
    missed: tuple[MissedCode, ...]
    checks: tuple[ClaimCheck, ...]
    code_system: str
    setting: str
    priority: float = 0.0
    drg: DrgImpact | None = None
    extracted_from: str | None = None

    def to_data(self) -> dict[str, Any]:
        """Return the result as plain data, as `crossward audit` writes it in JSON Lines."""
        return asdict(
            self, dict_factory=lambda fields: {name: _plain(value) for name, value in fields if value is not None}
        )


def _plain(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value.value if isinstance(value, Finding) else value
