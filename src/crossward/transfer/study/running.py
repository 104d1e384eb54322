"""`study` and `study_from_pairs`: the generalization paper's experiment, on a user's own groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pandas import DataFrame

from crossward.errors import CrosswardError
from crossward.files import write_json
from crossward.icd.system import CodeSystem
from crossward.models.settings import NO_ENCODER, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.reading import report_left_out
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.tasks.datasets.choice import code_system_for, dataset_for
from crossward.tasks.datasets.tables import open_once
from crossward.tasks.evaluate.run import task_of
from crossward.transfer.study import tables
from crossward.transfer.study.cohorts import MOST_IN_FULL
from crossward.transfer.study.description import Description, describe
from crossward.transfer.study.design import StudyDesign
from crossward.transfer.study.grouping import MIN_CASES, read_cases
from crossward.transfer.study.scoring import CLASS_COLUMNS, CODE_COLUMNS, Curve
from crossward.transfer.study.statistics import Statistics, analyse
from crossward.transfer.study.steps import StudyRunner


@dataclass(frozen=True, slots=True)
class Study:
    """The result of a study.

    `pairs` has a row of scores for each model and test set, and `intra` has the MCD within each set. NaN marks an
    undefined value. `description` is None for a study read from a table of pairs.
    """

    pairs: DataFrame
    intra: DataFrame
    statistics: Statistics
    description: Description | None = None
    curves: dict[tuple[str, str], dict[str, Curve]] = field(default_factory=dict)
    """The ROC and precision-recall curves, by training and test cohort and then by class."""

    def write(self, folder: Path) -> None:
        """Write `pairs.csv`, `intra.csv` and `statistics.json` in `folder`."""
        tables.write(self.pairs.drop(columns="relation"), folder / "pairs.csv")
        if self.description or not self.intra.empty:
            tables.write(self.intra, folder / "intra.csv")
        relations = self.pairs[["train", "test", "relation"]].to_dict("records")
        write_json(self.statistics.to_data() | {"pairs": relations}, folder / "statistics.json")


def study(
    data: Source,
    by: str,
    out: str | Path,
    settings: Settings | None = None,
    *,
    groups: Sequence[str] = (),
    per_group: int | None = None,
    task: Task | str | None = None,
    distance_encoder: str | None = None,
    labels: Source | None = None,
    layout: Layout | None = None,
    code_system: str | Path | CodeSystem | None = None,
    icd_version: int | None = None,
) -> Study:
    """Train a model on each combination of groups, and test every model on every combination.

    If it is interrupted, run it again to resume.

    Args:
        data: Coded notes or labelled mentions: a path, a DataFrame or a list of dicts.
        by: The column that gives each row's group, such as its specialty or site.
        out: The folder for the models and the tables of results.
        settings: How each model is trained.
        groups: The groups to compare. By default, all that have 10 rows or more.
        per_group: The most rows to use from each group.
        task: "codes" or "assertion". By default, "assertion" if the table has the columns `disease` and `label`.
        distance_encoder: The encoder for the distances. By default, the one that the models start from.
        labels: A separate table of codes, if the notes have no column of them.
        layout: Which columns hold what, and which rows to read.
        code_system: The code system of the labels. By default, the built-in ICD-10-CM.
        icd_version: 9 or 10, for a `code_system` given as a table.
    """
    data = open_once(data, layout)
    settings, layout, out = settings or Settings(), layout or Layout(), Path(out)
    task, groups = task or task_of(data, None, layout), [groups] if isinstance(groups, str) else groups
    system = code_system_for(task, code_system, icd_version)
    if out.is_file():
        raise CrosswardError(f"{out} is a file. Name a folder for the study.")
    if per_group is not None and per_group < MIN_CASES:
        raise CrosswardError(f"--per-group must be {MIN_CASES} or more.")
    grouped = read_cases(dataset_for(system, layout, labels), data, layout, by, groups)
    design = StudyDesign.of(grouped, settings.seed, per_group)
    report_left_out(design.left_out, grouped.noun)
    log.info("%s and %s.", counted(len(design.groups), "group"), counted(len(design.cohorts), "model"))
    if len(design.groups) > MOST_IN_FULL:
        log.warning(
            "There are too many groups for every combination. Using each alone, all but each, and all together."
        )
    if "patient" not in grouped.key_names:
        log.warning("No column names patients, so one may be in both training and test. Name it with --patient-column.")
    encoder = distance_encoder or settings.with_encoder_for(task).encoder
    if encoder == NO_ENCODER:
        log.warning("Without an encoder, MCD is undefined. Name one for distances alone with --distance-encoder.")
        encoder = None

    runner = StudyRunner(design, settings, system, out)
    distances = runner.distances(encoder)
    rows, curves = [], {}
    for number, trained in enumerate(design.cohorts, 1):
        log.info("Model %d of %d: %s.", number, len(design.cohorts), trained)
        for tested, result in runner.results(trained).items():
            distance = distances.between.get(trained, {}).get(tested)
            rows.append({"train": trained, "test": tested, "mcd": distance, **result.scores})
            curves[trained, tested] = result.curves
    pairs = tables.pairs_of(rows, CODE_COLUMNS if system else CLASS_COLUMNS)
    intra = tables.intra_of(
        (cohort, split, mcds[cohort]) for split, mcds in distances.within.items() for cohort in mcds
    )
    description = describe(grouped, design, by, distances.encoder, distances.lengths)
    finished = Study(pairs, intra, analyse(pairs, intra), description, curves)
    finished.write(out)
    return finished


def study_from_pairs(pairs: Source, out: str | Path | None = None, *, intra: Source | None = None) -> Study:
    """Compute a study's statistics from its table of scores, without training anything.

    Args:
        pairs: A table with the columns of a study's `pairs.csv`.
        out: A folder in which to write the tables and statistics. With None, nothing is written.
        intra: A table with the columns of a study's `intra.csv`.
    """
    scores, within = tables.read_pairs(pairs), tables.intra_of([]) if intra is None else tables.read_intra(intra)
    finished = Study(scores, within, analyse(scores, within))
    if out is not None:
        finished.write(Path(out))
    return finished
