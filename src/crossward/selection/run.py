"""`pick`, for whichever purpose: to train a classifier, to correct a forecast, or to make a set more diverse."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.assertion.classifier import Classifier, data_frame
from crossward.assertion.mentions.reader import DISEASE
from crossward.errors import CrosswardError
from crossward.models.folder import ModelFolder
from crossward.models.settings import Purpose, Task
from crossward.notes.columns import Layout
from crossward.notes.reading import NoteReader
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.evaluate.run import header_of, task_of
from crossward.tasks.picking import Picked, any_rows, draw

if TYPE_CHECKING:
    from pandas import DataFrame


def pick(
    pool: Source | Mapping[str, Source],
    model: Classifier | str | Path | None = None,
    *,
    count: int | None = None,
    purpose: Purpose | str | None = None,
    labelled: Source | None = None,
    encoder: str | None = None,
    seed: int = 0,
    layout: Layout | None = None,
    device: str | None = None,
) -> "DataFrame":
    """`count` rows of the pool to label, unlike those `labelled` already. The `purpose` is one of:

    - `training`, the default for mentions: in turn one called Maybe, one called No, and the one most in doubt.
    - `forecast`, the default with a coder: a random sample with its weights, for `forecast` to take once labelled.
    - `diversity`, the default otherwise: the notes farthest from those labelled. Named pools are ranked as wholes.
    """
    pool = list(pool) if isinstance(pool, Iterator) else pool
    purpose = purpose or usual_purpose(pool, model, layout)
    picked = pick_rows(pool, model, count, purpose, labelled, encoder, seed, layout or Layout(), device)
    return data_frame(picked.rows, picked.columns)


def usual_purpose(
    pool: Source | Mapping[str, Source], model: Classifier | str | Path | None, layout: Layout | None
) -> Purpose:
    if isinstance(pool, Mapping):
        return Purpose.DIVERSITY
    if isinstance(model, str | Path):
        return Purpose.FORECAST if task_of(pool, model, layout) is Task.CODES else Purpose.TRAINING
    header = None if model or (layout and layout.disease) else header_of(pool, layout)
    return Purpose.DIVERSITY if header and not header.find(DISEASE) else Purpose.TRAINING


def pick_rows(
    pool: Source | Mapping[str, Source],
    model: Classifier | str | Path | None,
    count: int | None,
    purpose: Purpose | str,
    labelled: Source | None,
    encoder: str | None,
    seed: int,
    layout: Layout,
    device: str | None,
) -> Picked:
    if purpose not in list(Purpose):
        raise CrosswardError(f"One cannot pick for {purpose}. Use one of: {', '.join(Purpose)}.")
    if (model if purpose == Purpose.DIVERSITY else encoder) is not None:
        raise CrosswardError("Diversity is measured with --encoder. The other purposes take --model.")
    if isinstance(pool, Mapping):
        if purpose != Purpose.DIVERSITY or labelled is None:
            raise CrosswardError("Several tables are ranked by the diversity that they add. Give yours as --labelled.")
        return _tables(pool, labelled, count, encoder, seed, layout, device)
    if count is None or count < 1:
        raise CrosswardError("Say how many to pick with --count, from 1 up.")
    if purpose == Purpose.DIVERSITY:
        return _diverse(pool, labelled, count, encoder, seed, layout, device)
    if purpose == Purpose.TRAINING:
        classifier = model if isinstance(model, Classifier) else Classifier.load(model, device)
        return draw(pool, classifier, count, labelled, seed, layout)
    if not isinstance(model, str | Path) or labelled is not None:
        raise CrosswardError("A sample for a forecast needs the model's folder as --model, and takes no --labelled.")
    return _sample(pool, Path(model), count, seed, layout, device)


def _sample(pool: Source, model: Path, count: int, seed: int, layout: Layout, device: str | None) -> Picked:
    from crossward.transfer.forecast.models import reader_for
    from crossward.transfer.forecast.sampling import draw_sample

    rows = draw_sample(reader_for(ModelFolder.open(model), device).rows(pool, layout), count, seed)
    if len(rows) < count:
        log.warning("The pool has only %s.", f"{len(rows):,}")
    return _picked(rows)


def _diverse(
    pool: Source, have: Source | None, count: int, encoder: str | None, seed: int, layout: Layout, device: str | None
) -> Picked:
    from crossward.selection.diversity import rank_notes
    from crossward.transfer.forecast.notes import note_cells

    reader, had = NoteReader(pool, layout), None if have is None else NoteReader(have, any_rows(layout))
    ranked = rank_notes(reader, had, count=count, encoder=encoder, seed=seed, device=device)
    return _picked([note_cells(each.note, reader) | {"diversity": each.diversity} for each in ranked])


def _tables(
    pools: Mapping[str, Source],
    have: Source,
    count: int | None,
    encoder: str | None,
    seed: int,
    layout: Layout,
    device: str | None,
) -> Picked:
    from crossward.selection.diversity import rank_tables

    ranked = rank_tables(
        pools, have, encoder=encoder, seed=seed, device=device, layout=layout, have_layout=any_rows(layout)
    )
    return _picked([asdict(each) for each in ranked[:count]])


def _picked(rows: list[dict[str, Any]]) -> Picked:
    if not rows:
        raise CrosswardError("The pool has nothing to pick. Check the table, and any --where.")
    return Picked(rows, {name: type(cell) if isinstance(cell, int | float) else str for name, cell in rows[-1].items()})
