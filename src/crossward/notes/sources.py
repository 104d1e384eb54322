"""Opening files, and working out their formats from their names and first lines."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

from crossward.errors import CrosswardError
from crossward.notes import formats
from crossward.notes.columns import Layout
from crossward.notes.delimited import is_table
from crossward.notes.documents import content
from crossward.notes.documents.document import Document
from crossward.notes.formats import ENCODING_FIX, HeaderScorer
from crossward.notes.json_files import is_json
from crossward.notes.limits import MAX_DOCUMENT_BYTES, read_document, too_large

STANDARD_INPUT = "-"
SUFFIXES = {
    **dict.fromkeys(["csv", "tsv", "psv", "tab"], "csv"),
    **dict.fromkeys(["jsonl", "ndjson", "json"], "json"),
    **dict.fromkeys(["txt", "text", "md"], "txt"),
    **dict.fromkeys(["xlsx", "xlsm", "xls", "ods"], "xlsx"),
    **dict.fromkeys(["html", "htm", "xhtml"], "html"),
    **dict.fromkeys(["xml", "cda", "ccd", "ccda"], "cda"),
    **{suffix: suffix for suffix in ("parquet", "rtf", "docx", "pdf", "hl7", "ann")},
}
"""The format that each suffix names."""
SINGLE_DOCUMENTS = ("html", "rtf", "docx", "pdf", "cda")

_HL7_START = re.compile(r"\s*(MSH|FHS|BHS)[^\w\s]{5}")


class EncodingError(CrosswardError):
    """A file is not in the encoding that it was read in."""


def format_of(path: Path) -> str:
    """Return a file's suffix in lower case, without the dot and ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def stem_of(path: Path) -> str:
    """Return a file's name without its suffix and any `.gz`."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def open_binary(path: Path) -> IO[bytes]:
    """Open a file, a gzipped file or standard input."""
    if str(path) == STANDARD_INPUT:
        return sys.stdin.buffer
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


@contextmanager
def open_lines(path: Path, name: str, layout: Layout) -> Iterator[Iterator[str]]:
    """The lines of a text file. Line ends are not translated, since offsets count them."""
    with io.TextIOWrapper(open_binary(path), layout.encoding or "utf-8", newline="") as stream:
        yield formats.bounded_lines(stream, name)


def guess_format(first_lines: list[str], score_header: HeaderScorer) -> str:
    """Return the format of standard input or of a .txt file, judging by its first lines."""
    start = "".join(line[:1000] for line in first_lines)
    if is_json(first_lines):
        return "json"
    if _HL7_START.match(start):
        return "hl7"
    if content.is_cda(start):
        return "cda"
    if start.lstrip().startswith("{\\rtf"):
        return "rtf"
    return "csv" if is_table(first_lines, score_header) else "txt"


def read_single(path: Path, kind: str, name: str, layout: Layout) -> Document:
    """Return the note in a file whose format is one of `SINGLE_DOCUMENTS`."""
    with open_binary(path) as stream:
        if not (data := read_document(stream, name)):
            raise CrosswardError(f"{name} is empty. Export it again.")
    return content.from_bytes(data, kind, name, layout.encoding)


def documents_in_lines(lines: Iterator[str], kind: str, name: str, layout: Layout) -> Iterator[Document]:
    """Yield the notes in a text file that is HL7, plain text, or a document under another suffix."""
    if kind == "hl7":
        from crossward.notes.documents.hl7v2 import hl7_documents

        yield from hl7_documents(lines, name, layout.keep_superseded)
    elif kind == "txt":
        yield content.from_text(formats.plain_text(lines, name), name)
    else:
        data = bytearray()
        for line in lines:
            data += line.encode(errors="replace")
            if len(data) > MAX_DOCUMENT_BYTES:
                raise too_large(name)
        yield content.from_bytes(bytes(data), kind, name, "utf-8")


def with_ids(documents: Iterator[Document], file_id: str) -> Iterator[Document]:
    """Give the documents that state no id their file's, which is numbered from the second on."""
    for number, document in enumerate(documents, 1):
        yield document if document.id else replace(document, id=file_id if number == 1 else f"{file_id}-{number}")


@contextmanager
def read_errors(name: str, encoding: str | None) -> Iterator[None]:
    """Turn the errors of reading a file into messages that give the cause and the fix."""
    try:
        yield
    except UnicodeError:
        raise EncodingError(
            f"{name} is not {encoding or 'UTF-8'} text: it is binary, or in another encoding.\n{ENCODING_FIX}"
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise CrosswardError(f"{name} is cut short, damaged or not gzipped. Copy or export it again.") from None
    except OSError as error:
        raise CrosswardError(f"{name} could not be read: {error.strerror or 'it is damaged'}.") from None
