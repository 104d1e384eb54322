"""`crossward export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crossward.exports.standards import ExportFormat


def export(
    *,
    db: Annotated[Path, Option(metavar="FILE", help="The database that `review` keeps.")],
    format: Annotated[
        ExportFormat, Option(help="A table for `train`, FHIR R4 Conditions, or OMOP CDM 5.4 NOTE_NLP rows.")
    ] = ExportFormat.CSV,
    out: Annotated[
        Path,
        Option(metavar="FILE", help="For FHIR, .ndjson or .json. Otherwise .csv, .tsv, .xlsx, .jsonl or .parquet."),
    ],
) -> None:
    """Write a review's finished notes or mentions, to train on or for the record system."""
    from crossward.review.exporting import export_review

    export_review(db, out, format)
