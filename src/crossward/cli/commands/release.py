"""`crossward release`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json
from crossward.progress import log
from crossward.reports.figures import ReportTable

if TYPE_CHECKING:
    from crossward.icd.releases import ReleaseInfo

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Install and list releases of ICD-10-CM.")


@app.command()
def install(
    source: Annotated[
        str, Argument(metavar="ZIP|FOLDER|URL", help="The CDC's or CMS's files, or CMS's list of POA-exempt codes.")
    ],
) -> None:
    """Install a release of ICD-10-CM with its Alphabetic Index, for every later run to use."""
    from crossward.icd.releases import releases_folder
    from crossward.parallel import usable_cores
    from crossward.tasks.releases import install_release

    releases = install_release(source, workers=usable_cores())
    log.info("Installed in %s.", releases_folder())
    _print_releases(releases)


@app.command("list")
def list_(as_json: options.AsJson = False) -> None:
    """List the releases that notes can be coded in, and the Index that serves each."""
    from dataclasses import asdict

    from crossward.tasks.releases import list_releases

    if as_json:
        rows = (asdict(release).items() for release in list_releases())
        print_json([{key: v if isinstance(v, int | None) else str(v) for key, v in row} for row in rows])
    else:
        _print_releases(list_releases())


def _print_releases(releases: list["ReleaseInfo"]) -> None:
    rows = [
        [
            release.name,
            f"{release.first_day} to {release.last_day}",
            "installed" if release.folder else "built in",
            "its own" if release.index == release.name else (release.index or "none").rpartition(" ")[2],
            f"FY{release.poa_list}" if release.poa_list else "none",
        ]
        for release in releases
    ]
    advice = "" if any(release.index for release in releases) else "`crossward release install` adds the Index."
    columns = ["Release", "In force", "Tabular list", "Index", "POA-exempt list"]
    print_grids([ReportTable("Releases", columns, rows, advice)], numbers=False)
