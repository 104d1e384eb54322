"""The names of the export formats. They are separate from the writers so that `--help` stays fast."""

from enum import StrEnum


class Standard(StrEnum):
    """A standard for exchanging diagnoses with a record system."""

    FHIR = "fhir"
    OMOP = "omop"


class ExportFormat(StrEnum):
    """What a review is exported as: a table to train on, or one of the standards."""

    CSV = "csv"
    FHIR = "fhir"
    OMOP = "omop"
