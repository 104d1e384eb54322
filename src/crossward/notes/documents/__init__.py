"""Extracting notes from documents and messages: RTF, HTML, DOCX, PDF, C-CDA, HL7 v2 and FHIR. Nothing is fetched."""
