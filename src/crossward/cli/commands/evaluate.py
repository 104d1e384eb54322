"""`crossward evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.mention_rows import load_classifier
from crossward.cli.terminal import print_grids, print_json
from crossward.models.settings import Task
from crossward.notes.columns import Layout


@options.expanding(layout=options.layout_options)
def evaluate(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Coded notes or labelled mentions that the model was not trained on.")
    ],
    *,
    model: options.Model = None,
    task: Annotated[
        Task | None, Option(help="Needed only for mentions on standard input, when no model is given.")
    ] = None,
    labels: options.Labels = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Also score each value of this column.")] = None,
    as_json: options.AsJson = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the scores to an .html or .json file.")] = None,
    threshold: options.Threshold = None,
    scope: options.CodingScope = None,
    setting: options.Setting = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Score a model against true labels, with intervals."""
    from crossward.exports.model_names import model_name
    from crossward.files import write_json
    from crossward.notes.writing import output_format
    from crossward.reports.assertion_scores import assertion_tables, write_assertion_evaluation
    from crossward.reports.coding_scores import evaluation_tables, write_evaluation
    from crossward.reports.pages import made_from
    from crossward.tasks.datasets.labelled_mentions import refuse_coding_options
    from crossward.tasks.datasets.tables import open_once
    from crossward.tasks.evaluate import run
    from crossward.tasks.evaluate.coding import Evaluation

    options.refuse_to_overwrite(data, out)
    kind = out and output_format(out, ("html", "json"))
    scored: run.AnyModel
    table = open_once(data, layout)
    if (task or run.task_of(table, model, layout)) is Task.ASSERTION:
        refuse_coding_options(code_system=code_system, icd_version=icd_version)
        scored = load_classifier(model, device, cues)
    else:
        scored = options.load_coder(model, device, code_system, icd_version, cues)
    result = run.evaluate(
        table, scored, labels=labels, by=by, layout=layout, threshold=threshold, setting=setting, scope=scope
    )
    if out and kind == "json":
        write_json(result.to_data(), out)
    elif out:
        origin = made_from(data, labels, model=model_name(model))
        if isinstance(result, Evaluation):
            write_evaluation(result, out, origin)
        else:
            write_assertion_evaluation(result, out, origin)
    if as_json:
        print_json(result.to_data())
    else:
        print_grids(evaluation_tables(result) if isinstance(result, Evaluation) else assertion_tables(result))
