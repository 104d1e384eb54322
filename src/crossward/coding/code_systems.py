"""Loading the code system that a user names: the packaged ICD-10-CM, another release of it, or a table."""

from pathlib import Path

from crossward.errors import CrosswardError
from crossward.icd.listing import refuse_procedures
from crossward.icd.releases import ReleaseFolder, Releases, installed_folders, is_url
from crossward.icd.system import CodeSystem
from crossward.notes.columns import CODES
from crossward.notes.labels import stated_version
from crossward.notes.tables import format_of, open_table

_DESCRIPTION_COLUMNS = ("description", "long_title", "long_description", "title", "name", "term", "desc", "short_title")


def load_code_system(source: str | Path | CodeSystem | None, icd_version: int | None = None) -> CodeSystem:
    """Return the code system that `source` names.

    Args:
        source: A `CodeSystem`; a release's zip, folder, URL or tabular list (XML); a table of codes and descriptions;
            or `None` for the packaged ICD-10-CM of April 2026.
        icd_version: 9 or 10. It says which revision a table holds or, if it holds both as MIMIC-IV's does, which one
            to read.
    """
    if source is None:
        _refuse_icd9(icd_version)
        return CodeSystem.builtin()
    return _opened(source, icd_version)[0]


def load_releases(source: str | Path | CodeSystem | None, icd_version: int | None = None) -> Releases:
    """Return the releases to code notes in: only the one that `source` names, or all that ship or are installed.

    The arguments are those of `load_code_system`. An installed Index serves a `source` that has none.
    """
    if source is None:
        _refuse_icd9(icd_version)
        return Releases(installed_folders())
    system, own = _opened(source, icd_version)
    return Releases([*own, *installed_folders()] if system.is_icd10cm else [], system, only=True)


def _opened(source: str | Path | CodeSystem, icd_version: int | None) -> tuple[CodeSystem, list[ReleaseFolder]]:
    """Return a code system and, if it came as a whole release, the folder that this was unpacked into."""
    if isinstance(source, CodeSystem):
        return source, []
    is_release = is_url(source) or Path(source).is_dir() or format_of(Path(source)) == "zip"
    if not is_release and format_of(Path(source)) != "xml":
        return _from_table(Path(source), icd_version), []
    _refuse_icd9(icd_version)
    if not is_release:
        return CodeSystem.from_tabular(Path(source)), []
    from crossward.icd.installing import unpack_for_one_run

    folder = unpack_for_one_run(source)
    return folder.system, [folder]


def _refuse_icd9(icd_version: int | None) -> None:
    if icd_version == 9:
        raise CrosswardError("ICD-9 is not built in. Give a table of its codes and descriptions with --code-system.")


def _from_table(path: Path, icd_version: int | None) -> CodeSystem:
    table = open_table(path, CODES)
    code, description = table.header.find(CODES), table.header.find(_DESCRIPTION_COLUMNS)
    if code and not description and len(table.header.columns) == 2:
        (description,) = set(table.header.columns) - {code}
    if not (code and description):
        raise CrosswardError(f"{path} is not a code system. It needs a column called code and one called description.")
    version_of = stated_version(table.header, code)
    rows = [(version_of(number, row), row[code], row[description]) for number, row in table.rows if row[code].strip()]
    refuse_procedures((code for _, code, _ in rows), str(path))
    versions = {version for version, _, _ in rows if version}
    if len(versions) > 1 and not icd_version:
        raise CrosswardError(f"{path} holds both ICD-9 and ICD-10. Pick one with --icd-version.")
    icd_version = icd_version or next(iter(versions), None)
    kept = [(code, description) for version, code, description in rows if version in (None, icd_version)]
    if not kept:
        raise CrosswardError(f"{path} lists no codes{f' of ICD-{icd_version}' if icd_version else ''}.")
    return CodeSystem.from_rows(path.name, kept, icd_version)
