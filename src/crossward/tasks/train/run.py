"""From labelled data to a model folder."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

from crossward.assertion.classifier import Classifier
from crossward.assertion.cues.language import cues_for
from crossward.assertion.model.model import AssertionModel
from crossward.coding.coder import Coder, CodingModel
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import CARD, ModelFolder, check_replaceable
from crossward.models.model import Trained
from crossward.models.settings import Recipe, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.reading import Note
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.datasets.choice import code_system_for
from crossward.tasks.datasets.coded_notes import NoteDataset
from crossward.tasks.datasets.labelled_mentions import MentionDataset, refuse_coding_options
from crossward.tasks.train.distributed import for_this_process, is_leader
from crossward.tasks.train.model_card import model_card
from crossward.tasks.train.resume import checkpoint_for, cue_identity
from crossward.tasks.train.summary import codes_of_nearly_every_note, warnings


@dataclass(frozen=True, slots=True)
class TrainingResult:
    """The result of `train`.

    Attributes:
        path: The model's folder.
        facts: What the folder's manifest records: the data, the settings and the validation scores.
        model: The trained `Coder` or `Classifier`, ready to use.
    """

    path: Path
    facts: dict[str, Any]
    model: Coder | Classifier = field(repr=False, compare=False)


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
) -> TrainingResult:
    """Train a coder on coded notes, or a classifier on labelled mentions, and write its model folder.

    If it is interrupted, run it again to resume. Under torchrun or `accelerate launch`, the processes share each step,
    and the process of rank zero writes the folder.

    Args:
        data: The labelled rows: a path, a DataFrame or a list of dicts.
        out: The model folder to write.
        settings: The recipe, encoder, epochs, seed and device.
        task: "codes" for a coder, or "assertion" for a classifier.
        labels: A separate table of codes, if the notes have no column of them.
        validation: Rows that choose the epoch, the calibration and the threshold, and are not trained on. By default,
            part of `data` is held out.
        layout: Which columns hold what, and which rows to read.
        code_system: The code system of the labels. By default, the built-in ICD-10-CM.
        icd_version: 9 or 10, for a `code_system` given as a table.
    """
    settings, out = settings or Settings(), Path(out)
    check_replaceable(out)
    if (system := code_system_for(task, code_system, icd_version)) is None:
        refuse_coding_options(labels=labels)
        return _train_on_mentions(data, validation, MentionDataset(layout), out, settings)
    dataset = NoteDataset(system, layout, labels)
    held_out = [] if validation is None else dataset.read(validation)
    coded = dataset.open(data)
    notes = coded.read(held_out)
    rows = ((note.text, note.patient, note.codes) for note in (*notes, *held_out))
    checkpoint = checkpoint_for(out, settings, [system.fingerprint, len(held_out)], rows)
    metadata = {"code_system": system.name, "notes": len(notes), "data": asdict(coded.summary())}
    if codes := codes_of_nearly_every_note(notes):
        metadata["codes_of_nearly_every_note"] = codes
    return _run(partial(train_on_notes, notes, held_out, system), out, settings, checkpoint, metadata)


def _train_on_mentions(
    data: Source, validation: Source | None, dataset: MentionDataset, out: Path, settings: Settings
) -> TrainingResult:
    from crossward.assertion.training.recipe import train_classifier

    held_out = [] if validation is None else dataset.read(validation)
    table = dataset.open(data)
    mentions = table.read(held_out)
    cues, languages = cues_for([mention.text for mention in mentions], settings.cues)
    rows = map(dataset.content, mentions + held_out)
    checkpoint = checkpoint_for(out, settings, [cue_identity(languages), len(held_out)], rows)
    metadata = {"mentions": len(mentions), "cues": languages, "data": {"rows_left_out": dict(table.reader.left_out)}}
    return _run(partial(train_classifier, mentions, held_out, cues), out, settings, checkpoint, metadata)


def _run(
    recipe: Callable[[Settings, Checkpoint], Trained],
    out: Path,
    settings: Settings,
    checkpoint: Checkpoint,
    data_metadata: dict[str, Any],
) -> TrainingResult:
    trained = recipe(*for_this_process(settings, checkpoint))
    if not is_leader():
        return _result(trained, out, settings, data_metadata)
    training = save(trained, out, settings, data_metadata)
    checkpoint.clear()
    for warning in warnings(training.facts):
        log.warning("%s", warning)
    return training


def train_on_notes(
    notes: Sequence[Note], validation: Sequence[Note], system: CodeSystem, settings: Settings, checkpoint: Checkpoint
) -> Trained:
    """Train a coder with the recipe that `settings` name, without saving it."""
    if settings.recipe == Recipe.PAPER:
        from crossward.coding.paper.training import train_paper_coder

        return train_paper_coder(notes, validation, system, settings, checkpoint)
    from crossward.coding.training.recipe import train_coder

    return train_coder(notes, validation, system, settings, checkpoint)


def save(trained: Trained, out: Path, settings: Settings, data_metadata: dict[str, Any]) -> TrainingResult:
    """Write a trained model's folder. `data_metadata` describes its training data in the manifest."""
    result = _result(trained, out, settings, data_metadata)
    with ModelFolder.create(out, result.facts) as folder:
        trained.model.save(folder)
        folder.write_json("profile", trained.profile.to_data())
        (folder.path / CARD).write_text(model_card(result.facts, trained.profile), "utf-8")
    return result


def _result(trained: Trained, out: Path, settings: Settings, data_metadata: dict[str, Any]) -> TrainingResult:
    model = trained.model
    manifest = {"kind": model.kind, **data_metadata, "seed": settings.seed, **trained.facts}
    ready = Classifier(model) if isinstance(model, AssertionModel) else Coder(cast(CodingModel, model))
    return TrainingResult(out, manifest, ready)
