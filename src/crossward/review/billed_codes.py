"""What an audit finds of the codes that a table has for a note, for an auditor to confirm."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from crossward.auditing.auditor import MAX_CODES, Auditor
from crossward.auditing.results import BilledCode, Finding, MissedCode
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.review.storage.annotations import EvidenceSpan, Item

_NOT_CHECKED_BY_THE_PAGE = ("principal", "not_valid_on_date", "mce_")


@dataclass(frozen=True, slots=True)
class Findings:
    """The audit of one note, by code. It is empty if the table has no codes for the note."""

    billed: dict[str, BilledCode] = field(default_factory=dict)
    missed: dict[str, MissedCode] = field(default_factory=dict)
    notices: tuple[str, ...] = ()

    @property
    def doubted(self) -> frozenset[str]:
        """The billed codes that are not supported."""
        return frozenset(code for code, billed in self.billed.items() if billed.finding != Finding.SUPPORTED)

    def evidence(self, code: str) -> tuple[EvidenceSpan, ...]:
        """Return the words on which a billed code's finding rests."""
        return tuple((span.start, span.end, 1.0) for span in self.billed[code].evidence) if code in self.billed else ()

    def cells(self, code: str) -> dict[str, Any]:
        """Return what the page shows of a code's finding."""
        if billed := self.billed.get(code):
            return {"finding": billed.finding.value, "finding_reason": billed.reason, "payment_marks": billed.marks}
        missed = self.missed.get(code)
        return {"finding": missed and "missed", "finding_reason": None, "payment_marks": missed.marks if missed else ()}


class ClaimAudit:
    """Audits the items of a review. Nothing is loaded until one of them has codes."""

    def __init__(self, coder: Coder, setting: CareSetting | None) -> None:
        self._coder, self._setting = coder, setting

    def of(self, item: Item) -> Findings:
        """Return the findings on an item's codes. Offsets count in its whole text."""
        if not item.given:
            return Findings()
        if len(item.given) > MAX_CODES:
            return Findings(notices=(f"The table has over {MAX_CODES} codes for this note, so they were not audited.",))
        ((_, claim),) = self._auditor.stream([replace(item.note, codes=item.given, parts=())])
        notices = [check.message for check in claim.checks if check.kind.startswith(_NOT_CHECKED_BY_THE_PAGE)]
        if claim.drg and claim.drg.billed and claim.drg.documented:
            notices.append(
                f"The MS-DRG is {claim.drg.billed.code} as billed, and {claim.drg.documented.code} as documented."
            )
        return Findings(
            {code.code: code for code in claim.billed}, {code.code: code for code in claim.missed}, tuple(notices)
        )

    @cached_property
    def _auditor(self) -> Auditor:
        return Auditor(self._coder, setting=self._setting)
