"""Distances as tables, and as a page."""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from pathlib import Path

from crossward.reports.figures import ReportTable, figure, with_interval
from crossward.reports.pages import write_page
from crossward.transfer.distance.run import SHARES, Distance, Gap

_EXPLANATION = (
    "MCD is the median cosine distance of all pairs: read it beside the MCD within each set. MMD² is about 0, and the "
    "AUC of a classifier that tells the sets apart about 0.5, for sets that are alike."
)
_MAX_MATRIX_COLUMNS = 8


def distance_tables(distance: Distance, names: Mapping[str, str]) -> list[ReportTable]:
    """Return the tables of set sizes and distances. `names` maps "a" and "b" to the names to show."""
    sets = list(distance.sets)
    titles = {key: key if distance.by else names[key] for key in sets}
    sizes = [
        [titles[name], *(f"{count:,}" for count in (size.texts, size.repeats, size.embedded))]
        for name, size in distance.sets.items()
    ]
    pairs = sorted(combinations_with_replacement(sets, 2), key=lambda pair: pair[0] == pair[1])
    rows = [
        [
            f"within {titles[one]}" if one == other else f"{titles[one]} to {titles[other]}",
            *_cells(distance.gaps[one][other], one == other),
        ]
        for one, other in pairs
    ]
    gaps = [distance.gaps[one][other] for one, other in pairs]
    note = _EXPLANATION * (len(sets) > 1)
    if any(gap.interval for gap in gaps):
        note += " In brackets: 95% intervals, since texts were sampled."
    if any(gap.shared_texts for gap in gaps):
        note += f" Some {distance.unit}s are in both sets, and count in each."
    columns = ["", "MCD", *(f"{share:.0%}" for share in SHARES if share != 0.5), "MMD²", "AUC", "In both"]
    tables = [
        ReportTable("Sets", ["", f"Distinct {distance.unit}s", "Repeats", "Embedded"], sizes),
        ReportTable(f"Cosine distances under {distance.encoder}", columns, rows, note.strip()),
    ]
    return [*tables, *_matrices(distance)] if distance.by else tables


def write_distances(distance: Distance, names: Mapping[str, str], path: Path, origin: str) -> None:
    """Write the tables of `distance_tables` as one HTML page. `origin` is the line that names the input."""
    lead = "How far apart the texts are, to an encoder. For how a model will do on them, use crossward forecast."
    write_page("tables.html", path, origin=origin, title="Distances", lead=lead, grids=distance_tables(distance, names))


def _cells(gap: Gap, within: bool) -> list[str]:
    spread = [figure(gap.quantiles.get(str(share))) for share in SHARES if share != 0.5]
    apart = ["", "", ""] if within else [figure(gap.mmd), figure(gap.domain_auc), f"{gap.shared_texts:,}"]
    return [with_interval(gap.mcd, gap.interval), *spread, *apart]


def _matrices(distance: Distance) -> list[ReportTable]:
    """Return the matrix of MCD between groups, split into tables that are narrow enough for a terminal."""
    sets = list(distance.sets)
    return [
        ReportTable(
            f"MCD by {distance.by}{', continued' * bool(start)}",
            ["", *(columns := sets[start : start + _MAX_MATRIX_COLUMNS])],
            [[one, *(figure(distance.gaps[one][other].mcd) for other in columns)] for one in sets],
        )
        for start in range(0, len(sets), _MAX_MATRIX_COLUMNS)
    ]
