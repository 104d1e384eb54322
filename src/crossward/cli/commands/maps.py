"""`crossward map`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.commands.distance import Embedder, Seed
from crossward.notes.columns import Layout
from crossward.notes.writing import output_format
from crossward.progress import log
from crossward.transfer.units import Unit


@options.expanding(layout=options.layout_options)
def draw_map(
    notes: Annotated[
        list[Path], Argument(metavar="NOTES...", help="Notes or mentions. Several tables get a colour each.")
    ],
    *,
    out: Annotated[Path, Option(metavar="FILE.html", help="The page to write.")],
    color: Annotated[
        list[str] | None, Option("--color", "--colour", metavar="COLUMN", help="Colour by this. Repeat for more.")
    ] = None,
    unit: Annotated[
        list[Unit] | None, Option(help="A point is a row's whole text, or a sentence. Repeat for both maps.")
    ] = None,
    background: Annotated[
        Path | None, Option(metavar="FILE", help="Notes to fit the PCA on. A sample of NOTES, if left out.")
    ] = None,
    encoder: Embedder = None,
    sample: Annotated[int, Option(metavar="N", help="The most points, up to 20,000.")] = 5000,
    perplexity: Annotated[float, Option(metavar="N", help="About how many neighbours t-SNE keeps close.")] = 15,
    quote: Annotated[bool, Option("--quote", help="Show how a text begins when it is pointed at.")] = False,
    seed: Seed = 0,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Draw notes or sentences in two dimensions, as one offline page."""
    output_format(out, ["html"])
    from crossward.reports.maps import write_map
    from crossward.reports.pages import made_from
    from crossward.transfer.maps import map_texts

    names_differ = len({path.name for path in notes}) == len(set(notes))
    maps = map_texts(
        {path.name if names_differ else str(path): path for path in notes},
        color or (),
        units=unit or [Unit.NOTE],
        background=background,
        encoder=encoder,
        sample=sample,
        perplexity=perplexity,
        seed=seed,
        device=device,
        layout=layout,
    )
    write_map(maps, out, made_from(*notes, background), quote=quote)
    log.info("Wrote %s.", out)
