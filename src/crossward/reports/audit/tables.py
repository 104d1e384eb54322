"""The rows of an audit's tables: a row for each finding, for each claim, and the sums."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from crossward.auditing.priority import ASSUMPTIONS
from crossward.auditing.results import AuditedClaim, Drg, Finding
from crossward.auditing.summary import AuditSummary
from crossward.coding.results import Evidence

FINDING_COLUMNS: dict[str, type] = {
    **dict.fromkeys(["id", "code", "description", "finding", "reason", "documented", "marks", "evidence"], str),
    **dict.fromkeys(["start", "end"], int),
    "note": str,
    **dict.fromkeys(["probability", "priority"], float),
    **dict.fromkeys(["drg_billed", "drg_documented", "setting", "code_system", "extracted_from"], str),
}
_FAULTS = (Finding.CONTRADICTED.value, Finding.UNSUPPORTED.value, Finding.DIFFERS.value, "missed")
_COUNTS = {
    "claims": "Claims",
    "flagged": "To look at",
    "billed": "Billed codes",
    **{name: name.capitalize() for name in _FAULTS},
    "checks": "Checks",
    "drg_changes": "DRG changes",
}


class Sums(NamedTuple):
    """A table of counts, with the rows that have most findings first."""

    title: str
    columns: list[str]
    rows: list[list[Any]]


def finding_rows(claim: AuditedClaim) -> Iterator[dict[str, Any]]:
    """Yield a row for each billed code, missed code and check, with the offsets of its first evidence.

    A claim with none of these gets one row.
    """
    billed, documented = drgs_of(claim)
    shared = {name: getattr(claim, name) for name in ("id", "priority", "setting", "code_system", "extracted_from")}
    shared |= {"drg_billed": billed and billed.code, "drg_documented": documented and documented.code}
    rows: list[dict[str, Any]] = [
        {"code": code.code, "description": code.description, "finding": code.finding.value, "reason": code.reason}
        | {"documented": code.documented, "marks": ", ".join(code.marks), **_evidence_cells(code.evidence)}
        for code in claim.billed
    ]
    rows += [
        {"code": code.code, "description": code.description, "finding": "missed", "probability": code.probability}
        | {"reason": "The note documents it, and the claim lacks it.", "marks": ", ".join(code.marks)}
        | _evidence_cells(code.evidence)
        for code in claim.missed
    ]
    rows += [
        {"code": check.code, "finding": "assumed" if check.kind in ASSUMPTIONS else "check", "reason": check.message}
        for check in claim.checks
    ]
    yield from (shared | row for row in rows or [{}])


def drgs_of(claim: AuditedClaim) -> tuple[Drg | None, Drg | None]:
    """Return a claim's DRG as billed and as documented."""
    return (claim.drg.billed, claim.drg.documented) if claim.drg else (None, None)


def quoted(evidence: Iterable[Evidence]) -> str:
    """Return the distinct words of some evidence as one text."""
    return " | ".join(dict.fromkeys(span.text for span in evidence))


def sums(summary: AuditSummary) -> list[Sums]:
    """Return the totals, the sums by each column that was asked for, and last those by code."""
    tables = [Sums("In all", list(_COUNTS.values()), [[summary.total[name] for name in _COUNTS]])]
    for column, groups in summary.by_column.items():
        rows = [[value or "(blank)", *(counts[name] for name in _COUNTS)] for value, counts in _worst_first(groups)]
        tables.append(Sums(f"By {column}", [column, *_COUNTS.values()], rows))
    names = ("billed", Finding.SUPPORTED.value, *_FAULTS)
    rows = [
        [code, summary.titles[code], *(counts[name] for name in names)]
        for code, counts in _worst_first(summary.by_code)
    ]
    return [*tables, Sums("By code", ["Code", "Description", *map(str.capitalize, names)], rows)]


def _worst_first(groups: dict[str, Counter[str]]) -> list[tuple[str, Counter[str]]]:
    return sorted(groups.items(), key=lambda group: (-sum(group[1][name] for name in _FAULTS), group[0]))


def _evidence_cells(evidence: tuple[Evidence, ...]) -> dict[str, Any]:
    first = {"start": evidence[0].start, "end": evidence[0].end, "note": evidence[0].note} if evidence else {}
    return {"evidence": quoted(evidence), **first}
