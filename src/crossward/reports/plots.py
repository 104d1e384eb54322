"""Pages of interactive plots, with Plotly's script embedded once."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from plotly.graph_objects import Figure, Scatter
from plotly.offline import get_plotlyjs

from crossward.reports.figures import Finding, ReportTable
from crossward.reports.pages import write_page

COLOURS = (
    *("#2563eb", "#ea7a0b", "#12a37f", "#d6336c", "#7c4dcc", "#8a5a2b", "#18b6d9"),
    *("#b5b410", "#14306b", "#f58fb8", "#1f6b2a", "#8c1515", "#9fb4ff", "#7fd66b"),
)
GREY = "#b4bcc8"
LENGTH_AXIS = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
_MAX_LABEL_LENGTH = 40
_BINS = 30


@dataclass(frozen=True, slots=True)
class Plot:
    """A Plotly figure with its title and caption."""

    title: str
    figure: Figure
    note: str

    def data(self) -> Any:
        """Return the figure as JSON data."""
        return json.loads(self.figure.to_json())


@dataclass(frozen=True, slots=True)
class Findings:
    """A titled list of findings."""

    title: str
    points: Sequence[Finding]


Part = str | Findings | Plot | ReportTable
"""One section of a page. A string is a heading."""


def write_plots(path: Path, title: str, lead: str, parts: Sequence[Part], notice: str = "", origin: str = "") -> None:
    """Write an HTML page with a title, any warning `notice`, a `lead` paragraph and then the `parts`."""
    write_page("plots.html", path, origin, title=title, lead=lead, parts=parts, notice=notice, plotly=get_plotlyjs())


def styled(figure: Figure, height: int) -> Figure:
    """Apply the reports' fonts, margins and axes to a figure, and return it."""
    figure.update_layout(
        template="none",
        height=height,
        margin={"l": 60, "r": 10, "t": 40, "b": 50},
        font={"family": "system-ui, sans-serif", "size": 13, "color": "#1b2430"},
        legend={"itemsizing": "constant", "tracegroupgap": 0},
        hoverlabel={"align": "left", "namelength": -1},
    )
    axes = {"automargin": True, "zeroline": False, "gridcolor": "#e9edf3"}
    return figure.update_xaxes(axes).update_yaxes(axes).update_annotations(font_size=14)


def colour(index: int) -> str:
    """Return the colour of the series with this index."""
    return COLOURS[index % len(COLOURS)]


def escape_markup(text: str) -> str:
    """Return text escaped for Plotly, which interprets HTML tags, including links, in any label."""
    return html.escape(text, quote=False)


def short_label(name: str) -> str:
    """Return a name, shortened and escaped for a legend or an axis."""
    return escape_markup(name if len(name) <= _MAX_LABEL_LENGTH else name[: _MAX_LABEL_LENGTH - 1] + "…")


def length_histograms(lengths: Mapping[str, Sequence[int]], *, stacked: bool) -> list[Scatter]:
    """Return a histogram of lengths for each set, for the logarithmic `LENGTH_AXIS`.

    They show counts if `stacked`, and otherwise each set's proportions as an outline.
    """
    all_lengths = np.maximum(np.concatenate(list(lengths.values())), 1)
    bins = min(_BINS, round(2 * len(all_lengths) ** (1 / 3)) + 2)
    edges = np.geomspace(all_lengths.min() - 0.5, all_lengths.max() + 0.5, bins + 1)
    look = {"stackgroup": "lengths", "line_width": 0, "hoverinfo": "skip"} if stacked else {"hovertemplate": "%{y:.1%}"}
    histograms = []
    for values in lengths.values():
        # A length that straddles an edge is shared out, or bins that span more whole numbers would stand out.
        cumulative = np.bincount(np.maximum(values, 1)).cumsum()
        heights = np.diff(np.interp(edges, np.arange(len(cumulative)) + 0.5, cumulative)) / (
            1 if stacked else len(values)
        )
        steps = {"x": edges.tolist(), "y": [*heights.round(4).tolist(), 0], "line": {"shape": "hv"}}
        histograms.append(Scatter(steps, mode="lines", **look))
    return histograms
