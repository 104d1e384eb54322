"""Distances as tables."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

from crossward.reports.figures import ReportTable, figure, with_interval
from crossward.transfer.distance.run import SHARES, Distance, Gap

_READING = (
    "MCD is the median cosine distance of all pairs: read it beside the MCD within each set. MMD² is about 0, and the "
    "AUC of a classifier that tells the sets apart about 0.5, for sets that are alike."
)
_WIDEST_MATRIX = 8


def distance_grids(distance: Distance, names: Mapping[str, str]) -> list[ReportTable]:
    """`names` are those of the tables `a` and `b`."""
    sets = list(distance.sets)
    shown = {each: each if distance.by else names[each] for each in sets}
    sizes = [
        [shown[name], *(f"{count:,}" for count in (size.texts, size.repeats, size.embedded))]
        for name, size in distance.sets.items()
    ]
    pairs = sorted(combinations_with_replacement(sets, 2), key=lambda pair: pair[0] == pair[1])
    rows = [
        [
            f"within {shown[one]}" if one == other else f"{shown[one]} to {shown[other]}",
            *_cells(distance.gaps[one][other], one == other),
        ]
        for one, other in pairs
    ]
    gaps = [distance.gaps[one][other] for one, other in pairs]
    note = _READING * (len(sets) > 1)
    if any(gap.interval for gap in gaps):
        note += " In brackets: 95% intervals, since texts were sampled."
    if any(gap.shared_texts for gap in gaps):
        note += f" Some {distance.unit}s are in both sets, and count in each."
    columns = ["", "MCD", *(f"{share:.0%}" for share in SHARES if share != 0.5), "MMD²", "AUC", "In both"]
    grids = [
        ReportTable("Sets", ["", f"Distinct {distance.unit}s", "Repeats", "Embedded"], sizes),
        ReportTable(f"Cosine distances under {distance.encoder}", columns, rows, note.strip()),
    ]
    return [*grids, *_matrices(distance)] if distance.by else grids


def _cells(gap: Gap, within: bool) -> list[str]:
    spread = [figure(gap.quantiles.get(str(share))) for share in SHARES if share != 0.5]
    apart = ["", "", ""] if within else [figure(gap.mmd), figure(gap.domain_auc), f"{gap.shared_texts:,}"]
    return [with_interval(gap.mcd, gap.interval), *spread, *apart]


def _matrices(distance: Distance) -> list[ReportTable]:
    """A few columns at a time, so that it fits a terminal."""
    sets = list(distance.sets)
    return [
        ReportTable(
            f"MCD by {distance.by}{', continued' * bool(start)}",
            ["", *(columns := sets[start : start + _WIDEST_MATRIX])],
            [[one, *(figure(distance.gaps[one][other].mcd) for other in columns)] for one in sets],
        )
        for start in range(0, len(sets), _WIDEST_MATRIX)
    ]
