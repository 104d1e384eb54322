"""The limits on input, which keep a damaged or hostile file from using up time and memory."""

from typing import IO

from crossward.errors import CrosswardError

MAX_NOTE_CHARACTERS = 2_000_000
"""The maximum number of characters in a note or record, about 600 pages."""
MAX_DOCUMENT_BYTES = 50_000_000
"""The maximum size of what is parsed whole: a document, an HL7 message, an indented JSON file, or a line."""
MAX_ELEMENTS = 1_000_000
"""The maximum number of tags, JSON values, RTF groups or HL7 fields in one such document."""
MAX_NESTING = 100
"""The maximum depth of JSON and of RTF groups."""


def too_long(where: str) -> CrosswardError:
    """Return the error for a note that is over the length limit."""
    return CrosswardError(
        f"{where} is over the limit of {MAX_NOTE_CHARACTERS:,} characters for one note. Split it into parts."
    )


def too_large(where: str) -> CrosswardError:
    """Return the error for a document that is over the size limit."""
    return CrosswardError(
        f"{where} is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB for one document.\n"
        "Split it into parts. JSON of any size can be read as JSON Lines."
    )


def too_deep(where: str, limit: int = MAX_NESTING) -> CrosswardError:
    """Return the error for a document that is nested too deeply."""
    return CrosswardError(f"{where} is nested deeper than the limit of {limit:,} levels. Export it in a plainer form.")


def check_elements(count: int, where: str) -> None:
    """Raise an error if a document has too many elements to parse."""
    if count > MAX_ELEMENTS:
        raise CrosswardError(f"{where} is over the limit of {MAX_ELEMENTS:,} elements. Split it into parts.")


def read_document(stream: IO[bytes], name: str) -> bytes:
    """Return a stream's bytes, reading no further than the limit."""
    if len(data := stream.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
        raise too_large(name)
    return data
