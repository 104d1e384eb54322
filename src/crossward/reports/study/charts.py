"""Figures 2, 3 and S5 to S7 of the generalization paper, drawn for a study."""

from plotly.graph_objects import Bar, Figure, Scatter
from plotly.subplots import make_subplots

from crossward.progress import counted
from crossward.reports.plots import GREY, LENGTH_AXIS, Plot, colour, length_histograms, short_label, styled
from crossward.reports.study.wording import MEASURES, capital, class_name, cohort_name, groups_of, macro_name
from crossward.transfer.study.cohorts import Relation
from crossward.transfer.study.description import Description
from crossward.transfer.study.running import Study
from crossward.transfer.study.statistics import RepeatedMeasures
from crossward.transfer.study.tables import measures_of

_RELATIONS = {Relation.NATIVE: "#14306b", Relation.PARTIAL: "#18b6d9", Relation.EXTERNAL: "#ea7a0b"}
_GREENS = ("#a9dcb8", "#52b37d", "#1f7a4d", "#0b4029")
_MAX_LABELLED_BARS = 30


def tick(cohort: str, groups: list[str]) -> str:
    """Return a cohort's name as an axis label, with one group a line."""
    return " +<br>".join(map(short_label, cohort_name(cohort, groups).split(" + ")))


def bars(study: Study, measure: str, number: str) -> list[Plot]:
    """Return bar charts of a measure by relation and by the number of training groups, as Figure `number`."""
    relation, diversity = study.statistics.relation[measure], study.statistics.diversity[measure]
    name, groups = macro_name(measure), groups_of(study)
    relations = {str(level): (str(level), shade) for level, shade in _RELATIONS.items()}
    sizes = {size: (counted(int(size), "group"), _GREENS[min(index, 3)]) for index, size in enumerate(diversity.means)}
    plots = [
        Plot(
            f"Figure {number}A. {capital(name)} of each single-group model, by relation",
            _bars(relation, relations, groups, "Trained on", name).update_layout(legend_title_text="Test sets"),
            "Native is the model's own group, partial a mix that includes it, and external any set without it. If "
            "models generalize badly, the bars fall from left to right.",
        ),
        Plot(
            f"Figure {number}B. {capital(name)} on each test set, by the number of training groups",
            _bars(diversity, sizes, groups, "Tested on", name).update_layout(legend_title_text="Trained on"),
            "A bar is the mean of the models trained on that many groups. If mixing helps, the bars rise from "
            "left to right.",
        ),
    ]
    return [plot for plot in plots if plot.figure.data]


def _bars(
    test: RepeatedMeasures, levels: dict[str, tuple[str, str]], groups: list[str], x_title: str, y_title: str
) -> Figure:
    figure, positions = Figure(), list(range(len(test.cells)))
    numbered = len(test.cells) * len(test.means) <= _MAX_LABELLED_BARS
    for level in test.means:
        name, shade = levels[level]
        bar = Bar(x=positions, y=[row[level] for row in test.cells.values()], name=name, marker_color=shade)
        figure.add_trace(
            bar.update(hovertemplate="%{y:.3f}", texttemplate="%{y:.3f}" * numbered, textposition="outside")
        )
    ticks = [tick(cohort, groups) for cohort in test.cells]
    styled(figure, 320).update_xaxes(tickvals=positions, ticktext=ticks, title_text=x_title, showgrid=False)
    return figure.update_yaxes(title_text=capital(y_title), rangemode="tozero").update_traces(
        cliponaxis=False, textfont_size=11
    )


def scatter(study: Study, measure: str, number: str) -> list[Plot]:
    """Return the plot of a measure against MCD with its regression line, or no plot if there is no MCD."""
    columns, groups = measures_of(study.pairs)[measure], groups_of(study)
    known = {column: pairs for column in columns if len(pairs := study.pairs.dropna(subset=["mcd", column]))}
    if not known:
        return []
    figure = make_subplots(
        1,
        len(known),
        shared_yaxes=True,
        horizontal_spacing=0.03,
        subplot_titles=[short_label(class_name(column)) for column in known],
    )
    for panel, (column, pairs) in enumerate(known.items(), 1):
        for relation, shade in _RELATIONS.items():
            related = pairs[pairs["relation"] == relation]
            hovers = [
                f"Trained on {short_label(cohort_name(train, groups))}"
                f"<br>Tested on {short_label(cohort_name(test, groups))}"
                f"<br>MCD {distance:.3f}, score {score:.3f}"
                for train, test, distance, score in related[["train", "test", "mcd", column]].to_numpy()
            ]
            points = Scatter(x=related["mcd"].tolist(), y=related[column].tolist(), hovertext=hovers, hoverinfo="text")
            points.update(mode="markers", marker={"color": shade, "size": 8, "opacity": 0.8}, name=str(relation))
            figure.add_trace(points.update(legendgroup=str(relation), showlegend=panel == 1), 1, panel)
        line = study.statistics.regression[column]
        if line.slope is not None:
            ends = [pairs["mcd"].min(), pairs["mcd"].max()]
            fitted = Scatter(x=ends, y=[line.intercept + line.slope * mcd for mcd in ends], mode="lines")
            figure.add_trace(fitted.update(line_color=GREY, showlegend=False, hoverinfo="skip"), 1, panel)
    styled(figure, 380).update_xaxes(title_text="MCD").update_layout(yaxis_title_text=capital(MEASURES[measure]))
    note = "A point is a model on a test set. If distance matters, the line of least squares slopes down."
    return [
        Plot(f"Figure {number}. {capital(MEASURES[measure])} against the distance from training to test", figure, note)
    ]


def lengths(description: Description) -> Plot:
    """Return the histogram of text lengths in each group."""
    outlines = length_histograms({name: group.lengths for name, group in description.groups.items()}, stacked=False)
    figure = Figure(
        [
            outline.update(name=short_label(name), line_color=colour(index))
            for index, (name, outline) in enumerate(zip(description.groups, outlines, strict=True))
        ]
    )
    unit = "tokens" if description.encoder else "words"
    styled(figure, 320).update_xaxes(LENGTH_AXIS, title_text=f"{unit.capitalize()} in a {description.text_noun}")
    figure.update_yaxes(tickformat=".0%", title_text="Share of the group", rangemode="tozero")
    means = ", ".join(
        f"{name} {sum(group.lengths) / len(group.lengths):,.0f}" for name, group in description.groups.items()
    )
    return Plot(f"Figure S5. The length of each group's {description.text_noun}s", figure, f"Mean {unit}: {means}.")
