"""What `code` and `mentions` share for writing FHIR and OMOP."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crossward.cli.terminal import print_json_lines
from crossward.errors import CrosswardError
from crossward.exports.standards import Standard
from crossward.notes.columns import Layout

if TYPE_CHECKING:
    from crossward.exports.diagnoses import Diagnosis

Export = Annotated[
    Standard | None,
    Option(help="Write FHIR R4 Conditions (.ndjson or .json) or OMOP NOTE_NLP rows. The notes need patient ids."),
]


def check_export(standard: Standard | None, out: Path | None, layout: Layout) -> None:
    """Raise an error if `--format` was given in place of `--export`, or if `out` does not suit the standard."""
    from crossward.exports.writing import check_path

    if layout.format in list(Standard):
        raise CrosswardError(
            f"--format is the input's suffix here. To write {layout.format.upper()}, say --export {layout.format}.\n"
            "FHIR DocumentReference NDJSON is read without any option."
        )
    if standard and out:
        check_path(out, standard)


def output_diagnoses(diagnoses: Iterable["Diagnosis"], standard: Standard, out: Path | None) -> None:
    """Write diagnoses to `out` or, without it, to standard output as JSON Lines."""
    from crossward.exports.writing import records, write_records

    if out:
        write_records(diagnoses, standard, out)
    else:
        print_json_lines(records(diagnoses, standard))
