"""The names of the forms, apart from their writers, so that `--help` imports nothing more."""

from enum import StrEnum


class Standard(StrEnum):
    FHIR = "fhir"
    OMOP = "omop"


class ExportFormat(StrEnum):
    """What a review is exported as: a table to train on, or one of the standards."""

    CSV = "csv"
    FHIR = "fhir"
    OMOP = "omop"
