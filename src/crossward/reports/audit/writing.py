"""Writing an audit in the format that a file's suffix names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import nlargest
from itertools import pairwise
from pathlib import Path

from crossward.auditing.priority import ASSUMPTIONS
from crossward.auditing.results import AuditedClaim
from crossward.auditing.summary import AuditSummary
from crossward.notes.reading import Note
from crossward.notes.writing import TABLE_FORMATS, output_format, write_table
from crossward.reports.audit.tables import FINDING_COLUMNS, finding_rows, sums

FORMATS = (*TABLE_FORMATS, "html")
_CLAIMS_ON_A_PAGE = 200
_ROWS_ON_A_PAGE = 25


def write_audit(
    results: Iterable[tuple[Note, AuditedClaim]], summary: AuditSummary, path: Path, origin: str = ""
) -> None:
    """Write an audit. `summary` must be complete once `results` has been read. A page names its `origin`."""
    kind = output_format(path, FORMATS)
    if kind == "html":
        _write_page(results, summary, path, origin)
    elif kind == "xlsx":
        from crossward.reports.audit.workbook import write_workbook

        write_workbook(results, summary, path)
    elif kind == "jsonl":
        write_table((claim.to_data() for _, claim in results), path, {})
    else:
        write_table((row for _, claim in results for row in finding_rows(claim)), path, FINDING_COLUMNS)


def _write_page(results: Iterable[tuple[Note, AuditedClaim]], summary: AuditSummary, path: Path, origin: str) -> None:
    from crossward.reports.pages import write_page

    flagged = (result for result in results if result[1].priority)
    worst = nlargest(_CLAIMS_ON_A_PAGE, flagged, key=lambda result: result[1].priority)
    write_page(
        "audit.html",
        path,
        origin,
        title="Audit of billed codes",
        summary=summary,
        tables=sums(summary),
        max_rows=_ROWS_ON_A_PAGE,
        assumed=ASSUMPTIONS,
        claims=[(claim, list(_segments(note, claim))) for note, claim in worst],
    )


def _segments(note: Note, claim: AuditedClaim) -> Iterator[tuple[str, str, str]]:
    """Split a note where evidence starts or ends. Yield each piece with its codes, and the findings on those."""
    offsets = dict(note.parts)
    changes: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
    coded = [(code.code, code.finding.value, code.evidence) for code in claim.billed]
    for code, finding, evidence in [*coded, *((code.code, "missed", code.evidence) for code in claim.missed)]:
        for span in evidence:
            for edge in (span.start, span.end):
                changes[offsets.get(span.note or "", 0) + edge].append((code, finding))
    current: set[tuple[str, str]] = set()
    for start, end in pairwise(sorted({0, len(note.text), *changes})):
        for change in changes[start]:
            current ^= {change}
        codes, findings = (" ".join(sorted({pair[part] for pair in current})) for part in (0, 1))
        yield note.text[start:end], codes, findings
