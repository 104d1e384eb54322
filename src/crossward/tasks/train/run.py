"""From labelled data to a model folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crossward.assertion.cues.language import cues_for
from crossward.assertion.mentions.reader import MentionReader
from crossward.coding.code_systems import load_code_system
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import CARD, ModelFolder, check_replaceable
from crossward.models.model import Trained
from crossward.models.settings import Recipe, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.reading import Note
from crossward.notes.tables import Source
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.tasks.datasets.labelled_mentions import read_labelled, refuse_coding_options
from crossward.tasks.train.distributed import is_leader, own_share
from crossward.tasks.train.model_card import model_card
from crossward.tasks.train.resume import checkpoint_for


@dataclass(frozen=True, slots=True)
class Training:
    """Where a model was written, and what its manifest says of the data, the settings and the validation."""

    path: Path
    facts: dict[str, Any]


def train(
    data: Source,
    out: str | Path,
    settings: Settings | None = None,
    *,
    task: Task | str = Task.CODES,
    labels: Source | None = None,
    validation: Source | None = None,
    layout: Layout | None = None,
    code_system: str | Path | CodeSystem | None = None,
    icd_version: int | None = None,
) -> Training:
    """Train a coder on coded notes, or with `task="assertion"` a classifier on mentions, and write its folder at `out`.

    `validation` rows choose the epoch, the calibration and the threshold, and are not trained on. Without them, some of
    `data` is set aside. Run again after a kill, it resumes. Under torchrun or `accelerate launch` the processes share
    each step, and the first writes the folder.
    """
    settings, out = settings or Settings(), Path(out)
    check_replaceable(out)
    if task == Task.ASSERTION:
        refuse_coding_options(labels=labels, code_system=code_system, icd_version=icd_version)
        return _train_on_mentions(data, validation, layout, out, settings)
    if task != Task.CODES:
        raise CrosswardError(f"There is no task called {task}. Use codes or assertion.")
    system = load_code_system(code_system, icd_version)
    validating: list[Note] = []
    if validation is not None:
        given = CodedNotes(validation, labels, layout, system)
        validating = given.for_training()
        given.summary().report(len(validating), system)
    coded = CodedNotes(data, labels, layout, system)
    notes = coded.for_training(validating)
    coded.summary().report(len(notes), system)
    rows = ((note.text, note.patient, note.codes) for note in (*notes, *validating))
    checkpoint = checkpoint_for(out, settings, [system.fingerprint, len(validating)], rows)
    about = {"code_system": system.name, "notes": len(notes), "data": asdict(coded.summary())}
    return _run(partial(train_on_notes, notes, validating, system), out, settings, checkpoint, about)


def _train_on_mentions(
    data: Source, validation: Source | None, layout: Layout | None, out: Path, settings: Settings
) -> Training:
    from crossward.assertion.training.recipe import train_classifier

    validating = [] if validation is None else read_labelled(MentionReader(validation, layout, labelled=True))
    reader = MentionReader(data, layout, labelled=True)
    mentions = read_labelled(reader, validating)
    cues, languages = cues_for([mention.text for mention in mentions], settings.cues)
    rows = ((each.text, each.start, each.end, each.section, each.label, each.source) for each in mentions + validating)
    checkpoint = checkpoint_for(out, settings, [cues.to_data(), len(validating)], rows)
    about = {"mentions": len(mentions), "cues": languages, "data": {"rows_left_out": dict(reader.left_out)}}
    return _run(partial(train_classifier, mentions, validating, cues), out, settings, checkpoint, about)


def _run(
    recipe: Callable[[Settings, Checkpoint], Trained],
    out: Path,
    settings: Settings,
    checkpoint: Checkpoint,
    about_data: dict[str, Any],
) -> Training:
    trained = recipe(*own_share(settings, checkpoint))
    if not is_leader():
        return Training(out, _facts(trained, settings, about_data))
    training = save(trained, out, settings, about_data)
    checkpoint.clear()
    return training


def train_on_notes(
    notes: Sequence[Note], validation: Sequence[Note], system: CodeSystem, settings: Settings, checkpoint: Checkpoint
) -> Trained:
    if settings.recipe == Recipe.PAPER:
        from crossward.coding.paper.training import train_paper_coder

        return train_paper_coder(notes, validation, system, settings, checkpoint)
    from crossward.coding.training.recipe import train_coder

    return train_coder(notes, validation, system, settings, checkpoint)


def save(trained: Trained, out: Path, settings: Settings, about_data: dict[str, Any]) -> Training:
    facts = _facts(trained, settings, about_data)
    with ModelFolder.create(out, facts) as folder:
        trained.model.save(folder)
        folder.write_json("profile", trained.profile.to_data())
        (folder.path / CARD).write_text(model_card(facts, trained.profile), "utf-8")
    return Training(out, facts)


def _facts(trained: Trained, settings: Settings, about_data: dict[str, Any]) -> dict[str, Any]:
    return {"kind": trained.model.kind, **about_data, "seed": settings.seed, **trained.facts}
