"""`study` and `study_from_pairs`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pandas import DataFrame

from crossward.coding.code_systems import load_code_system
from crossward.errors import CrosswardError
from crossward.files import write_json
from crossward.icd.system import CodeSystem
from crossward.models.settings import NO_ENCODER, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.reading import report_left_out
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.tasks.datasets.labelled_mentions import refuse_coding_options
from crossward.tasks.evaluate.run import task_of
from crossward.transfer.study import tables
from crossward.transfer.study.cases import FEWEST_CASES, read_mentions, read_notes
from crossward.transfer.study.cohorts import MOST_IN_FULL
from crossward.transfer.study.description import Description, describe
from crossward.transfer.study.design import Design
from crossward.transfer.study.scoring import CLASS_COLUMNS, CODE_COLUMNS, Curve
from crossward.transfer.study.statistics import Statistics, analyse
from crossward.transfer.study.steps import Steps


@dataclass(frozen=True, slots=True)
class Study:
    """`pairs` has a row for each model and test set, and `intra` the MCD within each set. NaN is undefined."""

    pairs: DataFrame
    intra: DataFrame
    statistics: Statistics
    description: Description | None = None
    curves: dict[tuple[str, str], dict[str, Curve]] = field(default_factory=dict)
    """By training and test cohort, then by class."""

    def write(self, folder: Path) -> None:
        """As `pairs.csv`, `intra.csv` and `statistics.json`."""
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
    """Train a model under `out` for each combination of the groups in the column `by`, and test each on all of them.

    Without a `task`, a table with `disease` and `label` is taken for mentions. Run again after a kill, it resumes.
    """
    data = list(data) if isinstance(data, Iterator) else data
    settings, layout, out = settings or Settings(), layout or Layout(), Path(out)
    task, groups = task or task_of(data, None, layout), [groups] if isinstance(groups, str) else groups
    if task not in list(Task):
        raise CrosswardError(f"There is no task called {task}. Use codes or assertion.")
    if out.is_file():
        raise CrosswardError(f"{out} is a file. Name a folder for the study.")
    if per_group is not None and per_group < FEWEST_CASES:
        raise CrosswardError(f"--per-group must be {FEWEST_CASES} or more.")
    if task == Task.ASSERTION:
        refuse_coding_options(labels=labels, code_system=code_system, icd_version=icd_version)
        system, read = None, read_mentions(data, layout, by, groups)
    else:
        system = load_code_system(code_system, icd_version)
        read = read_notes(data, labels, layout, system, by, groups)
    design = Design.of(read, settings.seed, per_group)
    report_left_out(design.left_out, read.noun)
    log.info("%s and %s.", counted(len(design.groups), "group"), counted(len(design.cohorts), "model"))
    if len(design.groups) > MOST_IN_FULL:
        log.warning("These are too many groups for every combination: each is run alone and left out, then all.")
    if "patient" not in read.key_names:
        log.warning("No column names patients, so one may be in both training and test. Name it with --patient-column.")
    encoder = distance_encoder or settings.with_encoder_for(task).encoder
    if encoder == NO_ENCODER:
        log.warning("Without an encoder, MCD is undefined. Name one for distances alone with --distance-encoder.")
        encoder = None

    steps = Steps(design, settings, system, out)
    distances = steps.distances(encoder)
    rows, curves = [], {}
    for number, trained in enumerate(design.cohorts, 1):
        log.info("Model %d of %d: %s.", number, len(design.cohorts), trained)
        for tested, result in steps.results(trained).items():
            distance = distances.between.get(trained, {}).get(tested)
            rows.append({"train": trained, "test": tested, "mcd": distance, **result.scores})
            curves[trained, tested] = result.curves
    pairs = tables.pairs_of(rows, CODE_COLUMNS if system else CLASS_COLUMNS)
    intra = tables.intra_of((each, split, own[each]) for split, own in distances.within.items() for each in own)
    description = describe(read, design, by, distances.encoder, distances.lengths)
    finished = Study(pairs, intra, analyse(pairs, intra), description, curves)
    finished.write(out)
    return finished


def study_from_pairs(pairs: Source, out: str | Path | None = None, *, intra: Source | None = None) -> Study:
    """The statistics of a finished study's `pairs.csv` and, if given, its `intra.csv`. Nothing is trained."""
    scores, within = tables.read_pairs(pairs), tables.intra_of([]) if intra is None else tables.read_intra(intra)
    finished = Study(scores, within, analyse(scores, within))
    if out is not None:
        finished.write(Path(out))
    return finished
