"""`crossward study`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids
from crossward.errors import CrosswardError
from crossward.models.settings import Recipe, Settings, Task
from crossward.notes.columns import Layout
from crossward.progress import log


@options.expanding(settings=options.training_options, layout=options.layout_options)
def study(
    data: Annotated[Path | None, Argument(metavar="[DATA]", help="Coded notes or labelled mentions.")] = None,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="A folder for the models, the tables and the report.")],
    by: Annotated[str | None, Option(metavar="COLUMN", help="The column of groups, such as specialty.")] = None,
    groups: Annotated[
        list[str] | None, Option(metavar="A,B,C", help="The groups to compare. All, if left out.")
    ] = None,
    per_group: Annotated[
        int | None, Option(metavar="N", help="Use at most N rows of a group, to balance groups or to save time.")
    ] = None,
    from_pairs: Annotated[
        Path | None, Option(metavar="FILE", help="Train nothing, and analyse this pairs.csv instead of DATA.")
    ] = None,
    intra: Annotated[Path | None, Option(metavar="FILE", help="With --from-pairs, the MCD within each set.")] = None,
    task: Annotated[Task | None, Option(help="By the table's columns, if left out.")] = None,
    recipe: Annotated[Recipe, Option(help="crossward's model, or that of the task's paper.")] = Recipe.DEFAULT,
    encoder: options.Encoder = None,
    distance_encoder: Annotated[
        str | None, Option(metavar="NAME|FOLDER", help="Measure MCD with this, not with --encoder.")
    ] = None,
    labels: options.Labels = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    settings: Callable[[Recipe, str | None], Settings],
    layout: Layout,
) -> None:
    """Train on each combination of groups, and test on all. If interrupted, run it again to resume."""
    if (data or by or groups or per_group) if from_pairs else (intra or not (data and by)):
        raise CrosswardError("Give either DATA with --by COLUMN, or --from-pairs FILE with any --intra FILE.")
    from crossward.reports.figures import ReportTable
    from crossward.reports.pages import made_from
    from crossward.reports.study.findings import findings
    from crossward.reports.study.page import write_study
    from crossward.transfer.study import running

    if data and by:
        for name in ("pairs.csv", "intra.csv"):
            options.refuse_to_overwrite(data, out / name)
        finished = running.study(
            data,
            by,
            out,
            settings(recipe, encoder),
            groups=groups or (),
            per_group=per_group,
            task=task,
            distance_encoder=distance_encoder,
            labels=labels,
            layout=layout,
            code_system=code_system,
            icd_version=icd_version,
        )
    else:
        assert from_pairs
        for source, name in ((from_pairs, "pairs.csv"), (intra, "intra.csv")):
            if source:
                options.refuse_to_overwrite(source, out / name)
        finished = running.study_from_pairs(from_pairs, out, intra=intra)
    trained = f"one for each set of groups, with the {recipe} recipe" if data else None
    write_study(finished, out, made_from(data, labels, from_pairs, intra, model=trained))
    print_grids(ReportTable(finding.answer, [], [], finding.grounds) for finding in findings(finished))
    log.info("Wrote report.html, pairs.csv and statistics.json in %s.", out)
