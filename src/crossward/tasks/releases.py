"""Installing and listing releases of ICD-10-CM."""

from pathlib import Path

from crossward.icd.releases import ReleaseInfo, Releases, installed_folders
from crossward.notes import dates


def install_release(source: str | Path) -> list[ReleaseInfo]:
    """Install a release of ICD-10-CM, or CMS's list of POA-exempt codes, for every later run to use.

    The names of its codes are prepared too, which takes some seconds, so that the first note is quick. If the source
    is damaged or too large, a `CrosswardError` is raised and nothing changes.

    Args:
        source: The CDC's or CMS's zip, a folder of its files, one such file, or the URL of a zip.

    Returns:
        The releases that there now are, as `list_releases` gives them.
    """
    from crossward.coding.linking.linker import Linker
    from crossward.icd.installing import install

    period = install(source).period
    releases = Releases(installed_folders())
    for name in dict.fromkeys(releases.name_on(day) for day in (dates.today(), period.in_force[0])):
        Linker(releases[name])
    return releases.describe()


def list_releases() -> list[ReleaseInfo]:
    """Return the releases of ICD-10-CM that ship with crossward or are installed, oldest first."""
    return Releases(installed_folders()).describe()
