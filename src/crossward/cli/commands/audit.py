"""`crossward audit`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json_lines
from crossward.notes.columns import Layout
from crossward.progress import counted, log, progress
from crossward.reports.figures import ReportTable

if TYPE_CHECKING:
    from crossward.auditing.results import AuditedClaim
    from crossward.auditing.summary import AuditSummary
    from crossward.notes.reading import Note


@options.expanding(layout=options.layout_options)
def audit(
    claims: Annotated[Path, Argument(metavar="CLAIMS", help="Notes with their billed codes, as `train` reads them.")],
    *,
    labels: options.Labels = None,
    model: options.Model = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="An .xlsx or .html report, or a .jsonl, .csv, .tsv or .parquet file.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also sum up by this column, such as a coder. Repeat for more.")
    ] = None,
    setting: options.Setting = None,
    threshold: Annotated[
        float | None,
        Option(
            min=0, max=1, metavar="P", help="The lowest probability of a missed code. 3/4 of the model's, if left out."
        ),
    ] = None,
    impact: Annotated[
        bool | None,
        Option("--impact/--no-impact", help="Add DRGs, Medicare's edits and marks. If left out, when it is installed."),
    ] = None,
    workers: options.Workers = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Compare billed codes with their notes: which are supported, which are not, and which were missed."""
    from crossward.auditing.auditor import Auditor
    from crossward.auditing.run import ClaimReader
    from crossward.auditing.summary import AuditSummary
    from crossward.exports.model_names import model_name
    from crossward.notes.writing import output_format
    from crossward.parallel import usable_cores
    from crossward.reports.audit.writing import FORMATS, write_audit
    from crossward.reports.pages import made_from

    if out:
        output_format(out, FORMATS)
    coder = options.load_coder(model, device, code_system, icd_version, cues)
    auditor = Auditor(coder, setting=setting, threshold=threshold, impact=impact)
    reader = ClaimReader(claims, labels, layout, coder.system)
    summary = AuditSummary([reader.header.named(column, "--by") for column in by or ()])
    to_terminal = not out and sys.stdout.isatty()

    def results() -> Iterator[tuple["Note", "AuditedClaim"]]:
        with (
            nullcontext(lambda count: None) if to_terminal else progress("Auditing claims") as advance,
            closing(auditor.stream(reader, workers or usable_cores())) as stream,
        ):
            for note, claim in stream:
                summary.add(note, claim)
                advance(1)
                yield note, claim

    if out:
        write_audit(results(), summary, out, made_from(claims, labels, model=model_name(model)))
    elif to_terminal:
        print_grids((_table(claim) for _, claim in results()), numbers=False)
    else:
        print_json_lines(claim.to_data() for _, claim in results())
    _report(summary)
    if impact is None and not auditor.impact:
        log.info("With the extra crossward[impact], it also gives DRGs, Medicare's edits and CC, MCC and HCC marks.")


def _table(claim: "AuditedClaim") -> ReportTable:
    from crossward.reports.audit.tables import drgs_of, quoted

    def titled(description: str, marks: tuple[str, ...]) -> str:
        return description + (f" [{', '.join(marks)}]" if marks else "")

    rows = [
        [
            code.code,
            titled(code.description, code.marks),
            f"{code.finding}: {code.documented}" if code.documented else code.finding,
            quoted(code.evidence),
        ]
        for code in claim.billed
    ]
    rows += [
        [code.code, titled(code.description, code.marks), "missed", quoted(code.evidence)] for code in claim.missed
    ]
    drgs = zip(("billed", "documented"), drgs_of(claim), strict=True)
    remarks = [f"MS-DRG as {how}: {drg.code} {drg.description}." for how, drg in drgs if drg]
    remarks += [check.message for check in claim.checks]
    return ReportTable(f"Claim {claim.id}", ["Code", "Description", "Finding", "Evidence"], rows, " ".join(remarks))


def _report(summary: "AuditSummary") -> None:
    from crossward.reports.audit.tables import sums

    if summary.by_column and log.isEnabledFor(logging.INFO):
        with redirect_stdout(sys.stderr):
            by_column = sums(summary)[1:-1]
            print_grids(
                ReportTable(title, columns, [list(map(str, row)) for row in rows]) for title, columns, rows in by_column
            )
    total = summary.total
    findings = ", ".join(f"{total[name]:,} {name}" for name in ("supported", "differs", "unsupported", "contradicted"))
    log.info(
        "Audited %s with %s: %s. Found %s.",
        *(counted(total["claims"], "claim"), counted(total["billed"], "billed code")),
        *(findings, counted(total["missed"], "missed code")),
    )
    for message, count in summary.assumptions.most_common():
        log.log(
            logging.INFO if message.startswith("No DRG") else logging.WARNING,
            "%s: %s",
            counted(count, "claim"),
            message,
        )
