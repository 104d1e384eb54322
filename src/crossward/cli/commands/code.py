"""`crossward code`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.exported import Export, check_export, output_diagnoses
from crossward.cli.terminal import print_grids, print_json_lines
from crossward.coding.results import CodedNote
from crossward.notes.columns import Layout
from crossward.progress import counted, log, progress
from crossward.reports.figures import ReportTable

if TYPE_CHECKING:
    from crossward.notes.reading import Note

_COMMON_CHECKS = ("code_first", "use_additional")  # Most codes have these, so a terminal's table omits them.


@options.expanding(layout=options.layout_options)
def code(
    notes: Annotated[
        Path, Argument(metavar="NOTES", help="A table, a text file, a folder of them, or - for standard input.")
    ],
    *,
    model: options.Model = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .jsonl, .csv, .tsv, .xlsx, .parquet or .html file.")
    ] = None,
    export: Export = None,
    top: Annotated[
        int | None, Option(min=1, metavar="K", help="List up to K of the best codes, assigned or not.")
    ] = None,
    threshold: options.Threshold = None,
    scope: options.CodingScope = None,
    setting: options.Setting = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    workers: options.Workers = None,
    layout: Layout,
) -> None:
    """Assign ICD codes to notes, each with the words that support it."""
    from crossward.notes.reading import NoteReader, report_left_out
    from crossward.notes.writing import output_format
    from crossward.parallel import usable_cores
    from crossward.reports.coded_notes import FORMATS, write_coded_notes

    options.refuse_to_overwrite(notes, out)
    check_export(export, out, layout)
    if out and not export:
        output_format(out, FORMATS)
    reader = NoteReader(notes, layout)
    if export:
        from crossward.exports.origins import OriginReader

        (origins := OriginReader(reader.header, layout)).require_patients()
    coder = options.load_coder(model, device, code_system, icd_version, cues)
    tally: Counter[str] = Counter()
    releases: dict[str, None] = {}
    to_terminal = not out and sys.stdout.isatty()

    def results() -> Iterator[tuple["Note", CodedNote]]:
        stream = coder.stream(
            reader, top=top, threshold=threshold, setting=setting, scope=scope, workers=workers or usable_cores()
        )
        with nullcontext(lambda count: None) if to_terminal else progress("Coding notes") as advance, closing(stream):
            for note, coded in stream:
                releases[coded.code_system] = None
                tally.update(notes=1, codes=len(coded.assigned), empty=not note.text.strip())
                tally.update(check.kind for check in coded.checks)
                advance(1)
                yield note, coded

    if export:
        from crossward.exports.diagnoses import coded_diagnoses
        from crossward.exports.model_names import model_name

        about = model_name(model), coder.system.icd_version
        found = (
            coded_diagnoses(note, coded, origins.of_note(note.fields, note.id, note.patient), *about)
            for note, coded in results()
        )
        output_diagnoses(chain.from_iterable(found), export, out)
    elif out:
        from crossward.exports.model_names import model_name
        from crossward.reports.pages import made_from

        write_coded_notes(results(), out, made_from(notes, model=model_name(model)))
    elif to_terminal:
        print_coded_notes(coded for _, coded in results())
    else:
        print_json_lines(coded.to_data() for _, coded in results())
    empty = f" ({tally['empty']:,} empty)" if tally["empty"] else ""
    log.info(
        "Assigned %s of %s to %s%s.",
        counted(tally["codes"], "code"),
        " and ".join(releases) or coder.system.name,
        counted(tally["notes"], "note"),
        empty,
    )
    if tally["setting"]:
        log.warning(
            "Outpatient was assumed for %s. Give the care setting with --setting, or in a column called setting.",
            counted(tally["setting"], "note"),
        )
    report_left_out(reader.left_out)


def print_coded_notes(results: Iterable[CodedNote]) -> None:
    """Print a table of codes for each note."""
    print_grids(map(_table, results), numbers=False)


def _table(coded: CodedNote) -> ReportTable:
    rows = []
    for suggestion in coded.codes:
        marks = [
            *(["principal" if coded.setting == "inpatient" else "first-listed"] if suggestion.principal else []),
            *([] if suggestion.assigned else ["not assigned"]),
            *([] if suggestion.assertion == "present" else [suggestion.assertion]),
        ]
        checks = [check for check in suggestion.checks if check.kind not in _COMMON_CHECKS]
        why_not = f" {checks.pop(0).message}" if checks and suggestion.route and not suggestion.assigned else ""
        remarks = ", ".join(dict.fromkeys([*marks, *(check.kind for check in checks)]))
        evidence = "; ".join(dict.fromkeys(span.text for span in suggestion.evidence))
        rows.append(
            [
                suggestion.code,
                suggestion.description + (f" [{remarks}]" if remarks else "") + why_not,
                f"{suggestion.probability:.2f}",
                evidence,
            ]
        )
    return ReportTable(
        f"Note {coded.id}", ["Code", "Description", "Prob.", "Evidence"], rows, "" if rows else "No codes."
    )
