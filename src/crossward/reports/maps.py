"""Maps of texts as one page: for each colouring, the t-SNE, the PCA and the lengths under one legend."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from plotly.graph_objects import Scatter
from plotly.subplots import make_subplots

from crossward.progress import counted
from crossward.reports.figures import ReportTable
from crossward.reports.plots import (
    COLOURS,
    GREY,
    LENGTH_AXIS,
    Part,
    Plot,
    label,
    length_histograms,
    literal,
    styled,
    write_plots,
)
from crossward.transfer.maps import TextMap

_QUOTED = 240
_BANDS = 6
_FEW_POINTS = 1500
_NO_VALUE = "(no value)"


def write_map(maps: Sequence[TextMap], path: Path, *, quote: bool = False) -> None:
    """With `quote`, pointing at a text shows its beginning. Without, the page holds no word of any."""
    parts: list[Part] = []
    orders: dict[str, list[str]] = {}
    for each in maps:
        drawn = f"{len(each.rows):,} of " * (len(each.rows) < each.distinct)
        parts.append(f"{drawn}{counted(each.distinct, f'distinct {each.unit}')}{', drawn at random' * bool(drawn)}")
        colours = each.colours or {"": {"all": list(range(len(each.rows)))}}
        for column, values in colours.items():
            named = {value or _NO_VALUE: points for value, points in _banded(values).items()}
            order = orders.setdefault(column, list(named))  # so that a value has one colour in both maps
            if set(named) <= set(order):
                named = {value: named[value] for value in order if value in named}
            parts += [_plot(each, column, named, quote), _lengths(each, column, named)]
    lead = (
        f"Each point is a text, embedded by {maps[0].encoder}. Click a name to hide it, or double-click to show it "
        f"alone. Drag to zoom.{' This page quotes no note.' * (not quote)}"
    )
    write_plots(path, "Map of notes", lead, parts, "This page quotes notes. Keep it as you keep them." * quote)


def _banded(values: Mapping[str, list[int]]) -> dict[str, list[int]]:
    """Commonest first or, if there are many values and all are numbers, in rising bands of about equal size."""
    try:
        numbers = {value: float(value) for value in values if value}
    except ValueError:
        numbers = {}
    if len(numbers) <= len(COLOURS) or not all(map(math.isfinite, numbers.values())):
        return dict(sorted(values.items(), key=lambda each: (-len(each[1]), each[0])))
    total, done = sum(len(values[value]) for value in numbers), 0
    bands: dict[int, list[str]] = {}
    for value in sorted(numbers, key=numbers.__getitem__):
        bands.setdefault(done * _BANDS // total, []).append(value)
        done += len(values[value])
    banded = {
        " to ".join(dict.fromkeys((band[0], band[-1]))): sorted({point for value in band for point in values[value]})
        for band in bands.values()
    }
    return banded | {value: points for value, points in values.items() if not value}


def _plot(drawn: TextMap, column: str, values: dict[str, list[int]], quote: bool) -> Plot:
    series = dict(list(values.items())[: len(COLOURS)])
    colours = list(COLOURS[: len(series)])
    if rest := [each for each in values if each not in series]:
        series[f"{counted(len(rest), 'other')}…"] = sorted({point for each in rest for point in values[each]})
        colours.append(GREY)
    figure = make_subplots(
        2,
        2,
        specs=[[{}, {}], [{"colspan": 2}, None]],
        row_heights=[0.75, 0.25],
        horizontal_spacing=0.07,
        vertical_spacing=0.13,
        subplot_titles=["t-SNE", "PCA", ""],
    )
    hovers = _hovers(drawn, values, quote)
    lengths = {name: [drawn.tokens[point] for point in points] for name, points in series.items()}
    layers = list(enumerate(zip(series, colours, length_histograms(lengths, stacked=True), strict=True)))
    for rank, (name, colour, histogram) in layers[-1:] + layers[:-1] if rest else layers:  # grey lies underneath
        points = series[name]
        legend = {"name": f"{label(name)} ({len(points):,})", "legendgroup": str(rank), "legendrank": rank}
        marker = {"color": colour, "size": 4 if len(drawn.rows) > _FEW_POINTS else 7}
        for place, places in enumerate((drawn.tsne, drawn.pca), 1):
            x, y = places[points].astype(float).round(4).T.tolist()
            scatter = Scatter(legend, x=x, y=y, mode="markers", marker=marker, showlegend=place == 1)
            figure.add_trace(scatter.update(hovertext=[hovers[point] for point in points], hoverinfo="text"), 1, place)
        figure.add_trace(histogram.update(legend, fillcolor=colour, showlegend=False), 2, 1)
    styled(figure, 700).update_layout(legend_title_text=label(column), showlegend=bool(column))
    first, second = (
        f"Component {number}: {share:.0%} of the variance" for number, share in enumerate(drawn.explained, 1)
    )
    unscaled = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True, "linecolor": "#dbe1ea"}
    figure.update_xaxes(unscaled, row=1).update_yaxes(unscaled, row=1)
    figure.update_layout(xaxis2_title_text=first, yaxis2_title={"text": second, "standoff": 6}, xaxis2_title_standoff=6)
    figure.update_layout(xaxis3=LENGTH_AXIS, xaxis3_title_text=f"Tokens in a {drawn.unit}", yaxis3_title_text="Count")
    title = f"{drawn.unit.capitalize()}s{f' by {column}' * bool(column)}"
    return Plot(title, figure, _caption(drawn, sum(map(len, values.values())) > len(drawn.rows)))


def _hovers(drawn: TextMap, values: Mapping[str, list[int]], quote: bool) -> list[str]:
    lines = [[f"Row {row:,}, {counted(tokens, 'token')}"] for row, tokens in zip(drawn.rows, drawn.tokens, strict=True)]
    for value, points in values.items():
        for point in points:
            lines[point].append(label(value))
    for own, text in zip(lines, drawn.texts, strict=True):
        own[6:] = [f"and {len(own) - 6:,} more"] * (len(own) > 6)
        if quote:
            own += map(literal, textwrap.wrap(text[:_QUOTED] + "…" * (len(text) > _QUOTED), 60))
    return ["<br>".join(own) for own in lines]


def _caption(drawn: TextMap, overlapping: bool) -> str:
    background = "of these" if drawn.own_background else "background"
    return (
        f"t-SNE, at a perplexity of {drawn.perplexity:g}, shows which texts are neighbours; its gaps and sizes mean "
        f"little. The PCA was fitted on {drawn.background:,} {background} {drawn.unit}s, and keeps larger distances."
        + " A text that has several values counts under each, and shows the last of their colours."
        * overlapping
    )


def _lengths(drawn: TextMap, column: str, values: Mapping[str, list[int]]) -> ReportTable:
    rows = []
    for value, points in values.items():
        tokens = np.array([drawn.tokens[point] for point in points])
        figures = len(tokens), np.median(tokens), tokens.mean(), tokens.std(), tokens.max()
        rows.append([value, *(f"{each:,.0f}" for each in figures)])
    columns = [column, f"{drawn.unit.capitalize()}s", "Median", "Mean", "Standard deviation", "Longest"]
    return ReportTable(f"Tokens in a {drawn.unit}{f', by {column}' * bool(column)}", columns, rows)
