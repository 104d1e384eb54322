"""Installing and listing releases of ICD-10-CM."""

from functools import partial
from pathlib import Path

from crossward.icd.releases import ReleaseInfo, Releases, installed_folders
from crossward.notes import dates
from crossward.parallel import map_chunks
from crossward.progress import log


def install_release(source: str | Path, *, workers: int = 1) -> list[ReleaseInfo]:
    """Install a release of ICD-10-CM, or CMS's list of POA-exempt codes, for every later run to use.

    The names of its codes are prepared too, which takes about half a minute, so that the first note is quick. If the
    source is damaged or too large, a `CrosswardError` is raised and nothing changes.

    Args:
        source: The CDC's or CMS's zip, a folder of its files, one such file, or the URL of a zip.
        workers: The most processes to use, as in `Coder.code`.

    Returns:
        The releases that there now are, as `list_releases` gives them.
    """
    from crossward.icd.installing import install

    period = install(source).period
    releases = Releases(installed_folders())
    names = dict.fromkeys(releases.name_on(day) for day in (dates.today(), period.in_force[0]))
    log.info("The files are whole. Reading them for %s.", " and ".join(names))
    list(map_chunks(partial(_prepare, releases), names, min(workers, len(names)), small_job=1))
    return releases.describe()


def list_releases() -> list[ReleaseInfo]:
    """Return the releases of ICD-10-CM that ship with crossward or are installed, oldest first."""
    return Releases(installed_folders()).describe()


def _prepare(releases: Releases, name: str) -> None:
    """Put the names of a release's codes in the cache."""
    from crossward.coding.linking.linker import Linker

    Linker(releases[name])
