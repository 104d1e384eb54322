"""Diagnoses in the forms that a record system takes: FHIR R4 and OMOP CDM 5.4."""
