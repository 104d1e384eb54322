"""`crossward code`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.exported import Export, check_export, send_exported
from crossward.cli.terminal import print_grids, print_json_lines
from crossward.coding.results import CareSetting, CodedNote
from crossward.notes.columns import Layout
from crossward.progress import counted, log, progress
from crossward.reports.figures import ReportTable

if TYPE_CHECKING:
    from crossward.notes.reading import Note

_ON_MOST_CODES = ("code_first", "use_additional")  # and so left out of a terminal's table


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
    setting: Annotated[
        CareSetting, Option(help="Whose rules for an uncertain diagnosis apply.")
    ] = CareSetting.INPATIENT,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Assign ICD codes to notes, each with the words that support it."""
    from crossward.exports.diagnoses import coded_diagnoses
    from crossward.exports.model_names import model_name
    from crossward.exports.origins import Origins
    from crossward.notes.reading import NoteReader, report_left_out
    from crossward.notes.writing import output_format
    from crossward.reports.coded_notes import FORMATS, write_coded_notes

    options.refuse_to_overwrite(notes, out)
    check_export(export, out, layout)
    if out and not export:
        output_format(out, FORMATS)
    reader = NoteReader(notes, layout)
    if export:
        (origins := Origins(reader.header, layout)).require_patients()
    coder = options.chosen_coder(model, device, code_system, icd_version, cues)
    tally: Counter[str] = Counter()
    to_terminal = not out and sys.stdout.isatty()

    def results() -> Iterator[tuple["Note", CodedNote]]:
        with nullcontext(lambda count: None) if to_terminal else progress("Coding notes") as advance:
            for note, coded in coder.stream(reader, top=top, threshold=threshold, setting=setting):
                tally.update(notes=1, codes=len(coded.assigned), empty=not note.text.strip())
                advance(1)
                yield note, coded

    if export:
        about = model_name(model), coder.system.icd_version
        found = (
            coded_diagnoses(note, coded, origins.of_note(note.fields, note.id, note.patient), *about)
            for note, coded in results()
        )
        send_exported(chain.from_iterable(found), export, out)
    elif out:
        write_coded_notes(results(), out, coder.system.name)
    elif to_terminal:
        print_coded_notes(coded for _, coded in results())
    else:
        print_json_lines(coded.to_data() for _, coded in results())
    empty = f" ({tally['empty']:,} empty)" if tally["empty"] else ""
    log.info(
        "Assigned %s of %s to %s%s.",
        counted(tally["codes"], "code"),
        coder.system.name,
        counted(tally["notes"], "note"),
        empty,
    )
    report_left_out(reader.left_out)


def print_coded_notes(results: Iterable[CodedNote]) -> None:
    print_grids(map(_grid, results), numbers=False)


def _grid(coded: CodedNote) -> ReportTable:
    rows = []
    for each in coded.codes:
        marks = [
            *([] if each.assigned else ["not assigned"]),
            *([] if each.assertion == "present" else [each.assertion]),
        ]
        kinds = (check.kind for check in each.checks if check.kind not in _ON_MOST_CODES)
        remarks = ", ".join(dict.fromkeys([*marks, *kinds]))
        evidence = "; ".join(dict.fromkeys(span.text for span in each.evidence))
        rows.append(
            [each.code, each.description + (f" [{remarks}]" if remarks else ""), f"{each.probability:.2f}", evidence]
        )
    return ReportTable(
        f"Note {coded.id}", ["Code", "Description", "Prob.", "Evidence"], rows, "" if rows else "No codes."
    )
