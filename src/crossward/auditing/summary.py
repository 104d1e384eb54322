"""The findings of many claims, summed up in all, by code and by the values of some columns."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from crossward.auditing.priority import ASSUMPTIONS
from crossward.auditing.results import AuditedClaim
from crossward.notes.reading import Note, key_of


class AuditSummary:
    """Counts findings as claims pass. Each count is a `Counter` of findings, with "billed" and "missed" too.

    Args:
        by: The columns to sum up by.
    """

    def __init__(self, by: Sequence[str] = ()) -> None:
        self.total: Counter[str] = Counter()
        self.by_code: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.by_column: dict[str, defaultdict[str, Counter[str]]] = {column: defaultdict(Counter) for column in by}
        self.titles: dict[str, str] = {}
        self.assumptions: Counter[str] = Counter()
        """The number of claims for which something was assumed or could not be given, by the message."""

    def add(self, note: Note, claim: AuditedClaim) -> None:
        """Count one claim."""
        counts = Counter(code.finding.value for code in claim.billed)
        counts.update(claims=1, flagged=int(claim.priority > 0), billed=len(claim.billed), missed=len(claim.missed))
        counts.update(checks=sum(check.kind not in ASSUMPTIONS for check in claim.checks))
        counts.update(drg_changes=int(bool(claim.drg and claim.drg.changes)))
        self.total.update(counts)
        for column, groups in self.by_column.items():
            groups[key_of(note.fields.get(column, ""))].update(counts)
        for billed in claim.billed:
            self.by_code[billed.code].update(["billed", billed.finding.value])
            self.titles[billed.code] = billed.description
        for missed in claim.missed:
            self.by_code[missed.code]["missed"] += 1
            self.titles[missed.code] = missed.description
        self.assumptions.update(check.message for check in claim.checks if check.kind in ASSUMPTIONS)
        if claim.drg and claim.drg.reason:
            self.assumptions[f"No DRG. {claim.drg.reason}"] += 1
