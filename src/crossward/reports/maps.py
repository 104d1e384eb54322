"""The HTML page of `crossward map`: for each colour column, a t-SNE plot, a PCA plot and a histogram of lengths."""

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
    escape_markup,
    length_histograms,
    short_label,
    styled,
    write_plots,
)
from crossward.transfer.maps import TextMap

_MAX_QUOTE_LENGTH = 240
_BANDS = 6
_FEW_POINTS = 1500
_NO_VALUE = "(no value)"


def write_map(maps: Sequence[TextMap], path: Path, origin: str = "", *, quote: bool = False) -> None:
    """Write maps as one HTML page.

    Args:
        maps: One map for each unit (note or sentence).
        path: The file to write.
        origin: The line that names the input.
        quote: Whether hovering over a point shows the start of its text. If false, the page holds no note text.
    """
    parts: list[Part] = []
    orders: dict[str, list[str]] = {}
    for text_map in maps:
        drawn = f"{len(text_map.rows):,} of " * (len(text_map.rows) < text_map.distinct)
        parts.append(
            f"{drawn}{counted(text_map.distinct, f'distinct {text_map.unit}')}{', drawn at random' * bool(drawn)}"
        )
        colours = text_map.colours or {"": {"all": list(range(len(text_map.rows)))}}
        for column, values in colours.items():
            named = {value or _NO_VALUE: points for value, points in _banded(values).items()}
            order = orders.setdefault(column, list(named))  # so that a value has one colour in both maps
            if set(named) <= set(order):
                named = {value: named[value] for value in order if value in named}
            parts += [_plot(text_map, column, named, quote), _lengths(text_map, column, named)]
    lead = (
        f"Each point is a text, embedded by {maps[0].encoder}. Click a name to hide it, or double-click to show it "
        f"alone. Drag to zoom.{' This page quotes no note.' * (not quote)}"
    )
    write_plots(path, "Map of notes", lead, parts, "This page quotes notes. Keep it as you keep them." * quote, origin)


def _banded(values: Mapping[str, list[int]]) -> dict[str, list[int]]:
    """Return the points of each value, commonest value first.

    Numeric values that outnumber the colours are grouped into ascending ranges of about equal size.
    """
    try:
        numbers = {value: float(value) for value in values if value}
    except ValueError:
        numbers = {}
    if len(numbers) <= len(COLOURS) or not all(map(math.isfinite, numbers.values())):
        return dict(sorted(values.items(), key=lambda item: (-len(item[1]), item[0])))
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


def _plot(text_map: TextMap, column: str, values: dict[str, list[int]], quote: bool) -> Plot:
    series = dict(list(values.items())[: len(COLOURS)])
    colours = list(COLOURS[: len(series)])
    if rest := [value for value in values if value not in series]:
        series[f"{counted(len(rest), 'other')}…"] = sorted({point for value in rest for point in values[value]})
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
    hovers = _hovers(text_map, values, quote)
    lengths = {name: [text_map.tokens[point] for point in points] for name, points in series.items()}
    layers = list(enumerate(zip(series, colours, length_histograms(lengths, stacked=True), strict=True)))
    for rank, (name, colour, histogram) in layers[-1:] + layers[:-1] if rest else layers:  # grey lies underneath
        points = series[name]
        legend = {"name": f"{short_label(name)} ({len(points):,})", "legendgroup": str(rank), "legendrank": rank}
        marker = {"color": colour, "size": 4 if len(text_map.rows) > _FEW_POINTS else 7}
        for panel, coordinates in enumerate((text_map.tsne, text_map.pca), 1):
            x, y = coordinates[points].astype(float).round(4).T.tolist()
            scatter = Scatter(legend, x=x, y=y, mode="markers", marker=marker, showlegend=panel == 1)
            figure.add_trace(scatter.update(hovertext=[hovers[point] for point in points], hoverinfo="text"), 1, panel)
        figure.add_trace(histogram.update(legend, fillcolor=colour, showlegend=False), 2, 1)
    styled(figure, 700).update_layout(legend_title_text=short_label(column), showlegend=bool(column))
    first, second = (
        f"Component {number}: {share:.0%} of the variance" for number, share in enumerate(text_map.explained, 1)
    )
    unscaled = {"showticklabels": False, "showgrid": False, "showline": True, "mirror": True, "linecolor": "#dbe1ea"}
    figure.update_xaxes(unscaled, row=1).update_yaxes(unscaled, row=1)
    figure.update_layout(xaxis2_title_text=first, yaxis2_title={"text": second, "standoff": 6}, xaxis2_title_standoff=6)
    figure.update_layout(
        xaxis3=LENGTH_AXIS, xaxis3_title_text=f"Tokens in a {text_map.unit}", yaxis3_title_text="Count"
    )
    title = f"{text_map.unit.capitalize()}s{f' by {column}' * bool(column)}"
    return Plot(title, figure, _caption(text_map, sum(map(len, values.values())) > len(text_map.rows)))


def _hovers(text_map: TextMap, values: Mapping[str, list[int]], quote: bool) -> list[str]:
    lines = [
        [f"Row {row:,}, {counted(tokens, 'token')}"] for row, tokens in zip(text_map.rows, text_map.tokens, strict=True)
    ]
    for value, points in values.items():
        for point in points:
            lines[point].append(short_label(value))
    for hover, text in zip(lines, text_map.texts, strict=True):
        hover[6:] = [f"and {len(hover) - 6:,} more"] * (len(hover) > 6)
        if quote:
            hover += map(
                escape_markup, textwrap.wrap(text[:_MAX_QUOTE_LENGTH] + "…" * (len(text) > _MAX_QUOTE_LENGTH), 60)
            )
    return ["<br>".join(hover) for hover in lines]


def _caption(text_map: TextMap, overlapping: bool) -> str:
    background = "of these" if text_map.own_background else "background"
    return (
        f"t-SNE, at a perplexity of {text_map.perplexity:g}, shows which texts are neighbours; its gaps and sizes mean "
        f"little. The PCA was fitted on {text_map.background:,} {background} {text_map.unit}s, "
        "and keeps larger distances."
        + " A text that has several values counts under each, and shows the last of their colours."
        * overlapping
    )


def _lengths(text_map: TextMap, column: str, values: Mapping[str, list[int]]) -> ReportTable:
    rows = []
    for value, points in values.items():
        tokens = np.array([text_map.tokens[point] for point in points])
        figures = len(tokens), np.median(tokens), tokens.mean(), tokens.std(), tokens.max()
        rows.append([value, *(f"{number:,.0f}" for number in figures)])
    columns = [column, f"{text_map.unit.capitalize()}s", "Median", "Mean", "Standard deviation", "Longest"]
    return ReportTable(f"Tokens in a {text_map.unit}{f', by {column}' * bool(column)}", columns, rows)
