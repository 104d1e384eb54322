"""Reading the XML inside DOCX and XLSX files, which are zip archives."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator

from crossward.errors import CrosswardError
from crossward.notes.documents.trees import Element, parse_xml
from crossward.notes.limits import MAX_DOCUMENT_BYTES, read_document

MAX_UNPACKED_BYTES = 1_000_000_000
MAX_COMPRESSION = 200
"""How many times larger than itself an archive may be when unpacked, once that is more than a document's limit."""
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, KeyError, EOFError, NotImplementedError, RuntimeError, ValueError)
"""What `zipfile` raises for an archive that is damaged, encrypted or without a part."""


def check_archive(archive: zipfile.ZipFile, name: str) -> None:
    """Raise an error if an archive unpacks to more than the limit."""
    members = archive.infolist()
    unpacked, packed = sum(member.file_size for member in members), sum(member.compress_size for member in members)
    if unpacked > min(MAX_UNPACKED_BYTES, max(MAX_DOCUMENT_BYTES, MAX_COMPRESSION * packed)):
        raise CrosswardError(
            f"{name} unpacks to {unpacked // 10**6:,} MB, which is over the limit of "
            f"{MAX_UNPACKED_BYTES // 10**6:,} MB or {MAX_COMPRESSION} times its size. Save it as CSV or plain text."
        )


def read_part(archive: zipfile.ZipFile, part: str, name: str) -> Element:
    """Return the root element of an XML part."""
    with archive.open(part) as stream:
        return parse_xml(read_document(stream, name), name)


def relationships(archive: zipfile.ZipFile, part: str, name: str) -> Iterator[tuple[str, str, str]]:
    """Yield (id, type, path) for each part of the archive that `part` refers to. For the archive itself, give ""."""
    folder, file = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{file}.rels")
    paths = {path.lower(): path for path in archive.namelist()}
    for link in read_part(archive, listing, name) if listing in paths.values() else ():
        target = posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/")
        if link.get("TargetMode") != "External" and target.lower() in paths:
            yield link.get("Id", ""), link.get("Type", "").rpartition("/")[2], paths[target.lower()]
