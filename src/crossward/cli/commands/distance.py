"""`crossward distance`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json
from crossward.files import write_json
from crossward.notes.columns import Layout
from crossward.notes.writing import output_format
from crossward.progress import log
from crossward.transfer.units import Unit

Embedder = Annotated[
    str | None, Option(metavar="NAME|FOLDER", help="A Hugging Face encoder. all-MiniLM-L6-v2, if left out.")
]
Seed = Annotated[int, Option(min=0, max=2**31, metavar="N", help="The same seed and texts give the same result.")]


@options.expanding(layout=options.layout_options)
def distance(
    a: Annotated[Path, Argument(metavar="A", help="Notes or mentions.")],
    b: Annotated[Path | None, Argument(metavar="[B]", help="A second table. Without it, distances within A.")] = None,
    *,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Give a matrix of A's groups in this column.")] = None,
    unit: Annotated[Unit, Option(help="Embed each row's whole text, or each of its sentences.")] = Unit.NOTE,
    encoder: Embedder = None,
    sample: Annotated[
        int, Option(min=2, metavar="N", help="Sample this many texts from a larger set, and give an interval.")
    ] = 50_000,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the distances as .html or .json.")] = None,
    as_json: options.AsJson = False,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Measure how far apart sets of notes are, with no labels."""
    kind = out and output_format(out, ["html", "json"])
    for source in filter(None, (a, b)):
        options.refuse_to_overwrite(source, out)
    from crossward.reports.distances import distance_tables, write_distances
    from crossward.reports.pages import made_from
    from crossward.transfer.distance.run import distance

    found = distance(a, b, by=by, unit=unit, encoder=encoder, sample=sample, seed=seed, device=device, layout=layout)
    names = {"a": str(a), "b": str(b)} if b and a.name == b.name else {"a": a.name, "b": b.name if b else ""}
    if as_json:
        print_json(found.to_data())
    else:
        print_grids(distance_tables(found, names))
    if out:
        if kind == "json":
            write_json(found.to_data(), out)
        else:
            write_distances(found, names, out, made_from(a, b))
        log.info("Wrote %s.", out)
