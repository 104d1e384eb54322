"""Reading a folder whose files are notes, in any mix of formats."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from crossward.errors import CrosswardError
from crossward.notes import sources
from crossward.notes.columns import Layout
from crossward.notes.documents.document import COLUMNS, Document, document_rows
from crossward.notes.documents.fhir import fhir_documents
from crossward.notes.formats import HEADER_SEARCH_ROWS, HeaderScorer, Rows
from crossward.notes.json_files import json_records
from crossward.notes.sources import SINGLE_DOCUMENTS, SUFFIXES, EncodingError, format_of, stem_of
from crossward.progress import counted, log

_FORMATS = "txt, rtf, html, docx, pdf, C-CDA xml, hl7 or FHIR json"


def files_in(folder: Path) -> list[Path]:
    """Return the files in and under a folder, except hidden ones and Word's lock files."""
    visible = (
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    )
    return sorted(filter(Path.is_file, visible))


def holds_notes(path: Path) -> bool:
    """Return whether a file in a folder is read as notes. JSON is only if it is FHIR."""
    kind = SUFFIXES.get(format_of(path))
    if kind == "json":
        return b'"resourceType"' in _start(path).replace(b"\0", b"")
    return format_of(path) == "txt" or kind in (*SINGLE_DOCUMENTS, "hl7")


def id_in(folder: Path, path: Path) -> str:
    """Return a file's path within a folder, without its suffix."""
    return path.relative_to(folder).with_name(stem_of(path)).as_posix()


def folder_rows(folder: Path, score_header: HeaderScorer, layout: Layout) -> Rows:
    """Read the notes of each file under a folder. One that states no id of its own has its file's path as its id."""
    files = [path for path in files_in(folder) if format_of(path) != "ann"]
    notes = list(filter(holds_notes, files))
    if not notes:
        raise CrosswardError(f"{folder} holds no file of a note. Give a table, or a folder of {_FORMATS} files.")
    if skipped := sorted(set(files) - set(notes)):
        count = counted(len(skipped), "file")
        log.warning("%s: skipped %s, such as %s, of a format other than %s.", folder, count, skipped[0].name, _FORMATS)
    columns = COLUMNS if any(map(_has_header, notes)) else ("id", "text")
    yield from document_rows(_documents(folder, notes, score_header, layout), columns)


def _start(path: Path) -> bytes:
    with suppress(CrosswardError), sources.read_errors(str(path), None), sources.open_binary(path) as stream:
        return stream.read(20_000)
    return b""


def _has_header(path: Path) -> bool:
    """Whether a file is of a format that states its patient and encounter."""
    if format_of(path) == "txt":
        start = _start(path).replace(b"\0", b"")
        return any(mark in start for mark in (b"MSH|", b"ClinicalDocument", b'"resourceType"'))
    return SUFFIXES[format_of(path)] in ("cda", "hl7", "json")


def _documents(folder: Path, files: Sequence[Path], score_header: HeaderScorer, layout: Layout) -> Iterator[Document]:
    """Yield the notes of each file. A file that cannot be read is named in a warning, and the rest are still read."""
    stems = Counter(id_in(folder, path) for path in files)
    failed = 0
    for path in files:
        stem = id_in(folder, path)
        file_id = stem if stems[stem] == 1 or format_of(path) == "txt" else path.relative_to(folder).as_posix()
        try:
            with sources.read_errors(str(path), layout.encoding):
                yield from sources.with_ids(_read(path, score_header, layout), file_id)
        except CrosswardError as error:
            failed += 1
            if isinstance(error, EncodingError) or failed == len(files):
                raise
            log.warning("Left out a file: %s", error.for_command_line.replace("\n", " "))


def _read(path: Path, score_header: HeaderScorer, layout: Layout) -> Iterator[Document]:
    name, kind = str(path), SUFFIXES[format_of(path)]
    if kind in SINGLE_DOCUMENTS:
        yield sources.read_single(path, kind, name, layout)
        return
    with sources.open_lines(path, name, layout) as lines:
        first = list(islice(lines, HEADER_SEARCH_ROWS))
        if kind == "txt" and not layout.format:
            kind = sources.guess_format(first, score_header)
        if kind == "csv" or (kind == "json" and b'"resourceType"' not in _start(path).replace(b"\0", b"")):
            raise CrosswardError(f"{name} is a table, not one note. Give it by itself, or say --format txt.")
        if kind == "json":
            yield from fhir_documents(json_records(chain(first, lines), name), name, layout.keep_superseded)
        else:
            yield from sources.documents_in_lines(chain(first, lines), kind, name, layout)
