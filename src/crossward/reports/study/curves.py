"""Figures S1 to S4 of the generalization paper: a panel for each model and test set.

The panels are laid out on one pair of axes, since a browser takes seconds to draw a hundred pairs.
"""

from collections.abc import Mapping
from itertools import product

from plotly.graph_objects import Figure, Scatter

from crossward.reports.plots import Plot, colour, styled
from crossward.reports.study.charts import tick
from crossward.reports.study.wording import groups_of
from crossward.transfer.study.cohorts import MOST_IN_FULL, Relation, members, relation
from crossward.transfer.study.running import Study
from crossward.transfer.study.scoring import Curve

_PANEL_SPACING = 1.14
_CLASSES = ("Yes", "No", "Maybe")
_KINDS = (
    (1, "ROC curves", "false_positive_rate", "recall", "A curve is better the nearer it comes to the top left."),
    (3, "Precision-recall curves", "recall", "precision", "A curve is better the nearer it comes to the top right."),
)
_CODER_NOTE = (
    " A curve ends where the coder has no more to propose. Coders have no ROC curves, since nearly every code is a "
    "true negative in every note."
)


def curve_plots(study: Study) -> list[Plot]:
    """Return the ROC and precision-recall plots, for the single-group and for the pooled test sets."""
    groups, cohorts = groups_of(study), list(study.pairs["train"].unique())
    smaller = len(groups) > MOST_IN_FULL
    shown = [cohort for cohort in cohorts if not smaller or len(members(cohort)) in (1, len(groups))]
    tests = {"single-group": [cohort for cohort in shown if cohort in groups]}
    tests["pooled"] = [cohort for cohort in shown if cohort not in groups]
    plots = []
    for number, name, x_name, y_name, hint in _KINDS:
        for offset, (which, rows) in enumerate(tests.items()):
            if figure := _panels(study.curves, shown, rows, groups, x_name, y_name):
                note = (
                    f"Each panel has {x_name.replace('_', ' ')} across and {y_name} up, from 0 to 1. {hint} "
                    f"Native pairs are shaded.{' Sets that leave one group out are not drawn.' * smaller}"
                )
                note += _CODER_NOTE * ("micro_f1" in study.pairs)
                plots.append(Plot(f"Figure S{number + offset}. {name} on the {which} test sets", figure, note))
    return plots


def _panels(
    curves: Mapping[tuple[str, str], Mapping[str, Curve]],
    models: list[str],
    tests: list[str],
    groups: list[str],
    x_name: str,
    y_name: str,
) -> Figure | None:
    lines: dict[str, list[tuple[float | None, float | None, str]]] = {}
    frames: dict[bool, list[tuple[float | None, float | None]]] = {False: [], True: []}
    for (column, model), (row, test) in product(enumerate(models), enumerate(tests)):
        left, bottom = column * _PANEL_SPACING, -row * _PANEL_SPACING
        corners = [(left + x, bottom + y) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
        frames[relation(model, test) == Relation.NATIVE] += [*corners, (None, None)]
        for name, curve in curves[model, test].items():
            if x_name in curve:
                points = list(zip(curve[x_name], curve[y_name], strict=True))
                points.insert(0, (0, 0 if y_name == "recall" else points[0][1]))
                line = [(round(left + x, 3), round(bottom + y, 3), f"{x:.2f}, {y:.2f}") for x, y in points]
                lines.setdefault(name, []).extend([*line, (None, None, "")])
    if not lines:
        return None
    figure = Figure()
    for native, outline in frames.items():
        frame = Scatter(x=[x for x, _ in outline], y=[y for _, y in outline], mode="lines", fill="toself")
        frame.update(line={"color": "#cfd6e1", "width": 1}, fillcolor="#eef3fd" if native else "#fff")
        figure.add_trace(frame.update(showlegend=False, hoverinfo="skip"))
    for index, name in enumerate(_CLASSES if set(lines) <= set(_CLASSES) else lines):
        if name in lines:
            x, y, hovers = zip(*lines[name], strict=True)
            trace = Scatter(x=x, y=y, hovertext=hovers, hoverinfo="text+name", name=name, mode="lines")
            figure.add_trace(trace.update(line={"color": colour(index), "width": 1.5}))
    styled(figure, 110 + len(tests) * max(min(900 // len(models), 190), 45))
    for axis, cohorts, step, title in (
        (figure.layout.xaxis, models, _PANEL_SPACING, "Trained on"),
        (figure.layout.yaxis, tests, -_PANEL_SPACING, "Tested on"),
    ):
        middles = [0.5 + index * step for index in range(len(cohorts))]
        names = [tick(cohort, groups) for cohort in cohorts]
        axis.update(tickvals=middles, ticktext=names, title_text=title, showgrid=False, constrain="domain")
        axis.update(title_standoff=15, range=[min(middles) - 0.55, max(middles) + 0.55])
    return figure.update_layout(xaxis_side="top", yaxis_scaleanchor="x", margin_b=10)
