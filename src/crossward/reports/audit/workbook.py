"""An audit as a workbook, with the claims that most need a look first."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from crossward.auditing.priority import ASSUMPTIONS
from crossward.auditing.results import AuditedClaim, Finding
from crossward.auditing.summary import AuditSummary
from crossward.errors import CrosswardError
from crossward.files import replacing
from crossward.notes.reading import Note
from crossward.notes.scratch import scratch_database
from crossward.progress import counted
from crossward.reports.audit.tables import FINDING_COLUMNS, drgs_of, finding_rows, sums

_CLAIM_COLUMNS = [
    "Priority",
    "Contradicted",
    "Unsupported",
    "Differs",
    "Missed",
    "Checks",
    "DRG billed",
    "DRG documented",
]
_FINDING_COLUMNS = [name for name in FINDING_COLUMNS if not name.startswith("drg_")]
_WIDTHS = dict.fromkeys(["description", "reason", "evidence", "checks", "about"], 50)
_WIDTHS |= dict.fromkeys(
    ["contradicted", "unsupported", "differs", "missed", "drg billed", "drg documented", "code_system"], 22
)
_ABOUT = (
    "This workbook quotes clinical notes. Keep it as you would keep the notes.",
    "Its findings are for an auditor to confirm. The claims that most need a look are first.",
)


def write_workbook(results: Iterable[tuple[Note, AuditedClaim]], summary: AuditSummary, path: Path) -> None:
    """Write the sheets of claims, findings and sums. `summary` must be complete once `results` has been read."""
    with scratch_database() as database, replacing(path) as draft:
        database.execute("CREATE TABLE claims (priority REAL, claim TEXT, findings TEXT)")
        for note, claim in results:
            row = [claim.id, *_claim_cells(claim), *(note.fields.get(column, "") for column in summary.by_column)]
            findings = [[finding.get(name) for name in _FINDING_COLUMNS] for finding in finding_rows(claim)]
            database.execute(
                "INSERT INTO claims VALUES (?, ?, ?)", (claim.priority, json.dumps(row), json.dumps(findings))
            )

        def in_order(column: str) -> Iterator[Any]:
            rows = database.execute(f"SELECT {column} FROM claims ORDER BY priority DESC, rowid")
            return (json.loads(cell) for (cell,) in rows)

        assumed = (f"{counted(count, 'claim')}: {message}" for message, count in summary.assumptions.most_common())
        try:
            with Workbook(draft, {"constant_memory": True, "tmpdir": draft.parent}) as book:
                _add_sheet(book, "Claims", ["Id", *_CLAIM_COLUMNS, *summary.by_column], in_order("claim"))
                _add_sheet(book, "Findings", _FINDING_COLUMNS, chain.from_iterable(in_order("findings")))
                for table in sums(summary):
                    _add_sheet(book, *table, is_text=False)
                _add_sheet(book, "About", ["About"], ([line] for line in (*_ABOUT, *assumed)))
        except FileCreateError as error:
            raise error.args[0] from None


def _claim_cells(claim: AuditedClaim) -> list[Any]:
    def listed(finding: Finding) -> str:
        codes = (code for code in claim.billed if code.finding == finding)
        return "; ".join(f"{code.code} → {code.documented}" if code.documented else code.code for code in codes)

    return [
        claim.priority,
        *map(listed, (Finding.CONTRADICTED, Finding.UNSUPPORTED, Finding.DIFFERS)),
        "; ".join(code.code for code in claim.missed),
        " ".join(check.message for check in claim.checks if check.kind not in ASSUMPTIONS),
        *(drg and f"{drg.code} {drg.description}" for drg in drgs_of(claim)),
    ]


def _add_sheet(
    book: Any, title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], *, is_text: bool = True
) -> None:
    """Add a sheet with a frozen header and filters. Text is always written as text, never as a formula."""
    name = re.sub(r"[\[\]:*?/\\']", " ", title)[:27]
    is_taken = name.lower() in map(str.lower, book.sheetnames)
    sheet = book.add_worksheet(f"{name} {len(book.sheetnames)}" if is_taken else name)
    wrapped, bold = book.add_format({"text_wrap": True, "valign": "top"}), book.add_format({"bold": True, "bottom": 1})
    for place, column in enumerate(columns):
        sheet.set_column(
            place, place, _WIDTHS.get(column.lower(), 14) if is_text or column == "Description" else 15, wrapped
        )
    sheet.freeze_panes(1, 1)
    number = 0
    for number, row in enumerate(chain([columns], rows)):
        for place, cell in enumerate(row):
            if isinstance(cell, str):
                text = cell.encode(errors="replace").decode()
                failed = cell and sheet.write_string(number, place, text, wrapped if number else bold)
            else:
                failed = cell is not None and sheet.write_number(number, place, cell, wrapped)
            if failed:
                raise CrosswardError(
                    f"Row {number} of the sheet {name} does not fit in xlsx. Write .csv or .jsonl instead."
                )
    sheet.autofilter(0, 0, number, len(columns) - 1)
