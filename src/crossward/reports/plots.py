"""Pages of interactive plots, with Plotly's script embedded once."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from plotly.graph_objects import Figure, Scatter
from plotly.offline import get_plotlyjs

from crossward.reports.figures import ReportTable
from crossward.reports.pages import write_page

COLOURS = (
    *("#2563eb", "#ea7a0b", "#12a37f", "#d6336c", "#7c4dcc", "#8a5a2b", "#18b6d9"),
    *("#b5b410", "#14306b", "#f58fb8", "#1f6b2a", "#8c1515", "#9fb4ff", "#7fd66b"),
)
GREY = "#b4bcc8"
LENGTH_AXIS = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
_LONGEST_LABEL = 40
_BINS = 30


@dataclass(frozen=True, slots=True)
class Plot:
    title: str
    figure: Figure
    note: str

    def data(self) -> Any:
        return json.loads(self.figure.to_json())


class Finding(NamedTuple):
    answer: str
    grounds: str


@dataclass(frozen=True, slots=True)
class Findings:
    title: str
    points: Sequence[Finding]


Part = str | Findings | Plot | ReportTable
"""A string is a heading."""


def write_plots(path: Path, title: str, lead: str, parts: Sequence[Part], notice: str = "") -> None:
    write_page("plots.html", path, title=title, lead=lead, parts=parts, notice=notice, plotly=get_plotlyjs())


def styled(figure: Figure, height: int) -> Figure:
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


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def literal(text: str) -> str:
    """Plotly reads tags, links among them, in any label."""
    return html.escape(text, quote=False)


def label(name: str) -> str:
    return literal(name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…")


def length_histograms(lengths: Mapping[str, Sequence[int]], *, stacked: bool) -> list[Scatter]:
    """For `LENGTH_AXIS`: each set's counts, `stacked`, or else an outline of its shares."""
    everything = np.maximum(np.concatenate(list(lengths.values())), 1)
    bins = min(_BINS, round(2 * len(everything) ** (1 / 3)) + 2)
    edges = np.geomspace(everything.min() - 0.5, everything.max() + 0.5, bins + 1)
    look = {"stackgroup": "lengths", "line_width": 0, "hoverinfo": "skip"} if stacked else {"hovertemplate": "%{y:.1%}"}
    histograms = []
    for own in lengths.values():
        # A length that straddles an edge is shared out, or bins that span more whole numbers would stand out.
        reached = np.bincount(np.maximum(own, 1)).cumsum()
        heights = np.diff(np.interp(edges, np.arange(len(reached)) + 0.5, reached)) / (1 if stacked else len(own))
        steps = {"x": edges.tolist(), "y": [*heights.round(4).tolist(), 0], "line": {"shape": "hv"}}
        histograms.append(Scatter(steps, mode="lines", **look))
    return histograms
