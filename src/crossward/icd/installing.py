"""Installing a release of ICD-10-CM for good, or unpacking one into the cache for a single run."""

import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from crossward.errors import CrosswardError
from crossward.files import cache_folder, replacing
from crossward.icd.periods import APRIL_2026, Period
from crossward.icd.release_files import Unpacked, unpack
from crossward.icd.releases import FILE_NAMES, Part, ReleaseFolder, releases_folder
from crossward.icd.system import CodeSystem
from crossward.icd.tabular import read_tabular


def install(source: str | Path) -> ReleaseFolder:
    """Check a release or a POA-exempt list, and put it among the installed ones. After an error, nothing has changed.

    It replaces the one of the same period, but keeps any part of that one which the source lacks.
    """
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = unpack(source, Path(scratch))
        period = _period(unpacked)
        path = releases_folder() / (period.label if Part.TABULAR in unpacked.digests else f"poa-exempt-{period.year}")
        with suppress(CrosswardError):  # there is none, or it is damaged
            earlier = ReleaseFolder.open(path)
            for part in earlier.digests.keys() - unpacked.digests.keys():
                shutil.copyfile(earlier.file(part), unpacked.folder / FILE_NAMES[part])
                unpacked.digests[part] = earlier.digests[part]
        return _stored(unpacked, period, path)


def unpack_for_one_run(source: str | Path) -> ReleaseFolder:
    """Check a release and unpack it into the cache, where it changes no other run."""
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = unpack(source, Path(scratch))
        if Part.TABULAR not in unpacked.digests:
            raise CrosswardError(f"{unpacked.names[Part.POA]} is only a POA-exempt list. Give the release's zip.")
        digests = "".join(digest[:8] for _, digest in sorted(unpacked.digests.items()))
        name = f"release-{digests}{'-april' * unpacked.is_named_april}"
        with suppress(CrosswardError):
            return ReleaseFolder.open(cache_folder() / name)
        period = _period(unpacked)
        with suppress(CrosswardError):
            return _stored(unpacked, period, cache_folder() / name)
        return _stored(unpacked, period, Path(_until_exit().name, name))


def _period(unpacked: Unpacked) -> Period:
    """Return the period of a release that is whole. The shipped one is known by its codes, whatever it is called."""
    period = unpacked.checked_period()
    if period == Period(APRIL_2026.year) and Part.TABULAR in unpacked.digests:
        _, entries = read_tabular(unpacked.folder / FILE_NAMES[Part.TABULAR])
        return APRIL_2026 if entries == list(CodeSystem.builtin().entries.values()) else period
    return period


def _stored(unpacked: Unpacked, period: Period, path: Path) -> ReleaseFolder:
    ReleaseFolder(unpacked.folder, period, unpacked.digests).write_manifest()
    with replacing(path, private=False) as draft:
        draft.mkdir()
        for file in unpacked.folder.iterdir():
            shutil.copyfile(file, draft / file.name)
    return ReleaseFolder.open(path)


@cache
def _until_exit() -> tempfile.TemporaryDirectory[str]:
    """Return a folder for when the cache cannot be written. It is removed when Python exits."""
    return tempfile.TemporaryDirectory()
