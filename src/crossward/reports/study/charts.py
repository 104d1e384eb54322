"""The paper's Figures 2, 3 and S5 to S7."""

from plotly.graph_objects import Bar, Figure, Scatter
from plotly.subplots import make_subplots

from crossward.progress import counted
from crossward.reports.plots import GREY, LENGTH_AXIS, Plot, colour, label, length_histograms, styled
from crossward.reports.study.wording import MEASURES, capital, class_name, cohort_name, groups_of, macro_name, tick
from crossward.transfer.study.cohorts import Relation
from crossward.transfer.study.description import Description
from crossward.transfer.study.running import Study
from crossward.transfer.study.statistics import RepeatedMeasures
from crossward.transfer.study.tables import measures_of

_RELATIONS = {Relation.NATIVE: "#14306b", Relation.PARTIAL: "#18b6d9", Relation.EXTERNAL: "#ea7a0b"}
_GREENS = ("#a9dcb8", "#52b37d", "#1f7a4d", "#0b4029")
_MOST_NUMBERED = 30


def bars(study: Study, measure: str, number: str) -> list[Plot]:
    relation, diversity = study.statistics.relation[measure], study.statistics.diversity[measure]
    name, groups = macro_name(measure), groups_of(study)
    relations = {str(level): (str(level), shade) for level, shade in _RELATIONS.items()}
    sizes = {size: (counted(int(size), "group"), _GREENS[min(place, 3)]) for place, size in enumerate(diversity.means)}
    plots = [
        Plot(
            f"Figure {number}A. {capital(name)} of each single-group model, by relation",
            _bars(relation, relations, groups, "Trained on", name).update_layout(legend_title_text="Test sets"),
            "Native is the model's own group, partial a mix that includes it, and external any set without it. If "
            "models travel badly, the bars fall from left to right.",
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
    test: RepeatedMeasures, levels: dict[str, tuple[str, str]], groups: list[str], across: str, up: str
) -> Figure:
    figure, places = Figure(), list(range(len(test.cells)))
    numbered = len(test.cells) * len(test.means) <= _MOST_NUMBERED
    for level in test.means:
        name, shade = levels[level]
        bar = Bar(x=places, y=[row[level] for row in test.cells.values()], name=name, marker_color=shade)
        figure.add_trace(
            bar.update(hovertemplate="%{y:.3f}", texttemplate="%{y:.3f}" * numbered, textposition="outside")
        )
    ticks = [tick(each, groups) for each in test.cells]
    styled(figure, 320).update_xaxes(tickvals=places, ticktext=ticks, title_text=across, showgrid=False)
    return figure.update_yaxes(title_text=capital(up), rangemode="tozero").update_traces(
        cliponaxis=False, textfont_size=11
    )


def scatter(study: Study, measure: str, number: str) -> list[Plot]:
    columns, groups = measures_of(study.pairs)[measure], groups_of(study)
    known = {column: pairs for column in columns if len(pairs := study.pairs.dropna(subset=["mcd", column]))}
    if not known:
        return []
    figure = make_subplots(
        1,
        len(known),
        shared_yaxes=True,
        horizontal_spacing=0.03,
        subplot_titles=[label(class_name(each)) for each in known],
    )
    for place, (column, pairs) in enumerate(known.items(), 1):
        for relation, shade in _RELATIONS.items():
            own = pairs[pairs["relation"] == relation]
            hovers = [
                f"Trained on {label(cohort_name(train, groups))}<br>Tested on {label(cohort_name(test, groups))}"
                f"<br>MCD {distance:.3f}, score {score:.3f}"
                for train, test, distance, score in own[["train", "test", "mcd", column]].to_numpy()
            ]
            points = Scatter(x=own["mcd"].tolist(), y=own[column].tolist(), hovertext=hovers, hoverinfo="text")
            points.update(mode="markers", marker={"color": shade, "size": 8, "opacity": 0.8}, name=str(relation))
            figure.add_trace(points.update(legendgroup=str(relation), showlegend=place == 1), 1, place)
        line = study.statistics.regression[column]
        if line.slope is not None:
            ends = [pairs["mcd"].min(), pairs["mcd"].max()]
            fitted = Scatter(x=ends, y=[line.intercept + line.slope * each for each in ends], mode="lines")
            figure.add_trace(fitted.update(line_color=GREY, showlegend=False, hoverinfo="skip"), 1, place)
    styled(figure, 380).update_xaxes(title_text="MCD").update_layout(yaxis_title_text=capital(MEASURES[measure]))
    note = "A point is a model on a test set. If distance matters, the line of least squares slopes down."
    return [
        Plot(f"Figure {number}. {capital(MEASURES[measure])} against the distance from training to test", figure, note)
    ]


def lengths(about: Description) -> Plot:
    outlines = length_histograms({name: group.lengths for name, group in about.groups.items()}, stacked=False)
    figure = Figure(
        [
            outline.update(name=label(name), line_color=colour(place))
            for place, (name, outline) in enumerate(zip(about.groups, outlines, strict=True))
        ]
    )
    unit = "tokens" if about.encoder else "words"
    styled(figure, 320).update_xaxes(LENGTH_AXIS, title_text=f"{unit.capitalize()} in a {about.text_noun}")
    figure.update_yaxes(tickformat=".0%", title_text="Share of the group", rangemode="tozero")
    means = ", ".join(f"{name} {sum(group.lengths) / len(group.lengths):,.0f}" for name, group in about.groups.items())
    return Plot(f"Figure S5. The length of each group's {about.text_noun}s", figure, f"Mean {unit}: {means}.")
