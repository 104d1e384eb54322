"""Taking a release's files out of a zip, a folder or a download, and checking that they are whole."""

import gzip
import hashlib
import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from crossward.errors import CrosswardError
from crossward.icd.alphabetic_index import read_index
from crossward.icd.downloading import download
from crossward.icd.listing import procedures_refused
from crossward.icd.periods import Period, names_april
from crossward.icd.poa import exempt_codes, fiscal_year
from crossward.icd.releases import FILE_NAMES, Part, is_url
from crossward.icd.tabular import read_tabular

MAX_ARCHIVE_BYTES = 256 << 20
"""Of a zip, packed or unpacked. The official ones are far smaller, even with their PDFs."""
MAX_FILE_BYTES = 64 << 20
"""Of one file that is read. The largest official one has 10 MB."""
MAX_FILES = 1000
_NAMED_AS_A_PART = re.compile(r"tabular|index|drug|neoplasm")
_ONLY_CHANGES = re.compile(r"addend|poa.*(?:add|delet|revis)")
_DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


class _File(NamedTuple):
    name: str
    """Its path within the source."""
    size: int
    open: Callable[[], IO[bytes]]


class Unpacked(NamedTuple):
    """The parts of a release that were found, now in one folder under their `FILE_NAMES`."""

    folder: Path
    names: dict[Part, str]
    """What each was called in the source."""
    digests: dict[Part, str]

    @property
    def is_named_april(self) -> bool:
        """Whether the tabular list, or the zip or folder that it came in, is named as an April update."""
        return names_april(self.names.get(Part.TABULAR, ""))

    def checked_period(self) -> Period:
        """Read every part through, and return the period that they are of.

        Raises:
            CrosswardError: If a part is damaged.
        """
        year = None
        for part, name in self.names.items():
            path = self.folder / FILE_NAMES[part]
            if part == Part.TABULAR:
                year, contents = read_tabular(path, name)
                is_empty = not contents
            else:
                is_empty = not (exempt_codes(path) if part == Part.POA else read_index(path, name))
            if is_empty:
                raise CrosswardError(f"{name} lists no codes. Download it again.")
        if year:
            return Period(year, self.is_named_april)
        return Period(fiscal_year(self.folder / FILE_NAMES[Part.POA], self.names[Part.POA]))


def unpack(source: str | Path, folder: Path) -> Unpacked:
    """Copy a release's parts into a folder. They are known by their contents, since their names change over the years.

    Args:
        source: A zip, a folder or one file, or the URL of a zip or file. Zips within it are opened too.
        folder: An empty folder.
    """
    unpacked = Unpacked(folder, {}, {})
    with tempfile.TemporaryDirectory() as scratch:
        path = download(str(source), Path(scratch), MAX_ARCHIVE_BYTES) if is_url(source) else Path(source)
        try:
            for file in _within_limits(_files(path), path.name):
                _take(file, unpacked)
        except _DAMAGED as error:
            raise CrosswardError(f"{path.name} is damaged, or is not a zip ({error}). Download it again.") from None
        except OSError as error:
            raise CrosswardError(f"{source} could not be read: {error.strerror or error}.") from None
    if Part.TABULAR not in unpacked.names and set(unpacked.names) != {Part.POA}:
        raise CrosswardError(
            f"{path.name} has no tabular list of ICD-10-CM in XML.\n"
            "Use the CDC's zip with 'table and index' in its name, or CMS's 'Code Tables, Tabular and Index'."
        )
    return unpacked


def _files(path: Path) -> Iterator[_File]:
    root = path.resolve()
    for found in root.rglob("*") if root.is_dir() else [root]:
        if not found.is_dir():
            name = path.name if found == root else found.relative_to(root.parent).as_posix()
            yield from _with_members(_File(name, found.stat().st_size, partial(io.FileIO, found)), depth=2)


def _with_members(file: _File, depth: int) -> Iterator[_File]:
    """Yield a file and, if it is a zip, those in it. A name in a zip is only ever shown, and never written to."""
    if PurePosixPath(file.name).name.startswith("._"):  # macOS's metadata
        return
    if not (depth and file.name.lower().endswith(".zip")):
        yield file
        return
    _refuse_above(MAX_ARCHIVE_BYTES, file.size, file.name)
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        _refuse_above(MAX_ARCHIVE_BYTES, sum(member.file_size for member in archive.infolist()), file.name)
        for member in archive.infolist():
            inner = _File(f"{file.name}/{member.filename}", member.file_size, partial(archive.open, member))
            yield from _with_members(inner, depth - 1)


def _within_limits(files: Iterable[_File], source: str) -> Iterator[_File]:
    rest, total = iter(files), 0
    for file in islice(rest, MAX_FILES):
        total += file.size
        _refuse_above(MAX_ARCHIVE_BYTES, total, source)
        yield file
    if next(rest, None):
        raise CrosswardError(f"{source} has over {MAX_FILES:,} files, so it is not a release. Name the release's own.")


def _refuse_above(limit: int, size: int, name: str) -> None:
    if size > limit:
        raise CrosswardError(
            f"{name} is too large: it holds over {limit >> 20} MiB, which no release of ICD-10-CM does."
        )


def _take(file: _File, unpacked: Unpacked) -> None:
    """Copy a file into the folder, if it is one of a release's parts."""
    name = PurePosixPath(file.name).name.lower()
    is_poa_list = "poa" in name and name.removesuffix(".gz").endswith((".txt", ".tsv", ".csv"))
    if name.startswith("icd10pcs"):
        raise procedures_refused(file.name)
    if _ONLY_CHANGES.search(name) or not (is_poa_list or name.endswith(".xml")):
        return
    _refuse_above(MAX_FILE_BYTES, file.size, file.name)
    with file.open() as stream:
        content = (gzip.open(stream) if name.endswith(".gz") else stream).read(MAX_FILE_BYTES + 1)  # noqa: SIM115
    _refuse_above(MAX_FILE_BYTES, len(content), file.name)
    part = Part.POA if is_poa_list else _part_of(content[:2000].lower(), file.name)
    if part is None:
        return
    digest = hashlib.blake2b(content, digest_size=12).hexdigest()
    if unpacked.digests.setdefault(part, digest) != digest:
        raise CrosswardError(f"Both {unpacked.names[part]} and {file.name} are the {part}. Give one release at a time.")
    unpacked.names.setdefault(part, file.name)
    (unpacked.folder / FILE_NAMES[part]).write_bytes(content)


def _part_of(opening: bytes, name: str) -> Part | None:
    """Return the part that an XML file is, from its root element and its title or first column."""
    if b"<icd10pcs" in opening:
        raise procedures_refused(name)
    if b'isaddenda="true"' in opening:
        return None
    if b"<icd10cm.tabular" in opening:
        return Part.TABULAR
    if b"<icd10cm.index" in opening:
        heading = opening.partition(b"<letter")[0]
        marks = {b">substance": Part.DRUGS, b">neoplasm": Part.NEOPLASMS, b"external cause": Part.EXTERNAL_CAUSES}
        return next((part for mark, part in marks.items() if mark in heading), Part.INDEX)
    if _NAMED_AS_A_PART.search(PurePosixPath(name).name.lower()):
        raise CrosswardError(f"{name} is damaged, or is not the CDC's XML. Download it again.")
    return None
