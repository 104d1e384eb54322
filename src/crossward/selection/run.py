"""`pick`: chooses rows to label, to train a classifier, to correct a forecast or to make a set more diverse."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.assertion.classifier import Classifier, data_frame
from crossward.assertion.mentions.reader import DISEASE
from crossward.errors import CrosswardError
from crossward.models.settings import Purpose, Task
from crossward.notes.columns import Layout
from crossward.notes.reading import NoteReader
from crossward.notes.tables import Source, Table
from crossward.progress import log
from crossward.selection.uncertainty import Selection, select_mentions
from crossward.tasks.datasets.tables import columns_only, open_once, with_source_index
from crossward.tasks.evaluate.run import task_of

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
    """Choose the rows of a pool that are most worth labelling.

    Args:
        pool: Unlabelled notes or mentions. Given a dict of tables by name, it ranks the tables by diversity.
        model: A `Classifier` or a model folder. "forecast" takes a folder, or none for the built-in coder.
            "diversity" takes no model.
        count: How many rows to choose.
        purpose: "training", the default for mentions, takes in turn one predicted Maybe, one predicted No and the least
            certain one. "forecast", the default with a coder, draws a weighted random sample for `forecast`.
            "diversity", the default otherwise, takes the notes farthest from those labelled.
        labelled: Rows that are already labelled. Rows like them are not chosen.
        encoder: The encoder whose embeddings measure diversity.
        seed: The random seed. The same seed and pool give the same rows.
        layout: Which columns hold what, and which rows to read.
        device: Where an encoder runs, such as "cpu" or "cuda".

    Returns:
        The chosen rows. If `pool` is a DataFrame, they keep their index labels.
    """
    table = pool if isinstance(pool, Mapping) else open_once(pool, layout)
    purpose = purpose or usual_purpose(table, model, layout)
    selection = pick_rows(table, model, count, purpose, labelled, encoder, seed, layout or Layout(), device)
    return with_source_index(data_frame(selection.rows, selection.columns), pool, selection.row_numbers)


def usual_purpose(
    pool: Source | Mapping[str, Source], model: Classifier | str | Path | None, layout: Layout | None
) -> Purpose:
    """Return the purpose that `pick` assumes for this pool and model when none is given."""
    if isinstance(pool, Mapping):
        return Purpose.DIVERSITY
    if isinstance(model, str | Path):
        return Purpose.FORECAST if task_of(pool, model, layout) is Task.CODES else Purpose.TRAINING
    header = pool.header if isinstance(pool, Table) and not model and not (layout and layout.disease) else None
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
) -> Selection:
    """Do what `pick` does, but return plain rows with their column types."""
    if purpose not in list(Purpose):
        raise CrosswardError(f"One cannot pick for {purpose}. Use one of: {', '.join(Purpose)}.")
    if (model if purpose == Purpose.DIVERSITY else encoder) is not None:
        raise CrosswardError("Diversity is measured with --encoder. The other purposes take --model.")
    if isinstance(pool, Mapping):
        if purpose != Purpose.DIVERSITY or labelled is None:
            raise CrosswardError("Several tables are ranked by the diversity that they add. Give yours as --labelled.")
        return _rank_pools(pool, labelled, count, encoder, seed, layout, device)
    if count is None or count < 1:
        raise CrosswardError("Say how many to pick with --count, from 1 up.")
    if purpose == Purpose.DIVERSITY:
        return _for_diversity(pool, labelled, count, encoder, seed, layout, device)
    if purpose == Purpose.TRAINING:
        classifier = model if isinstance(model, Classifier) else Classifier.load(model, device)
        return select_mentions(pool, classifier, count, labelled, seed, layout)
    if isinstance(model, Classifier) or labelled is not None:
        raise CrosswardError("A sample for a forecast takes a model's folder as --model, and no --labelled.")
    return _for_forecast(pool, model, count, seed, layout, device)


def _for_forecast(
    pool: Source, model: str | Path | None, count: int, seed: int, layout: Layout, device: str | None
) -> Selection:
    from crossward.transfer.forecast.models import load_predictor
    from crossward.transfer.forecast.sampling import WEIGHT, draw_sample

    rows = draw_sample(load_predictor(model, device).rows(pool, layout), count, seed)
    if len(rows) < count:
        log.warning("The pool has only %s.", f"{len(rows):,}")
    return _selection([row.cells | {WEIGHT: weight} for row, weight in rows], [row.number for row, _ in rows])


def _for_diversity(
    pool: Source,
    labelled: Source | None,
    count: int,
    encoder: str | None,
    seed: int,
    layout: Layout,
    device: str | None,
) -> Selection:
    from crossward.selection.diversity import rank_notes
    from crossward.transfer.forecast.notes import note_cells

    reader, labelled_reader = (
        NoteReader(pool, layout),
        None if labelled is None else NoteReader(labelled, columns_only(layout)),
    )
    ranked = rank_notes(reader, labelled_reader, count=count, encoder=encoder, seed=seed, device=device)
    rows = [note_cells(entry.note, reader) | {"diversity": entry.diversity} for entry in ranked]
    return _selection(rows, [entry.note.row for entry in ranked])


def _rank_pools(
    pools: Mapping[str, Source],
    labelled: Source,
    count: int | None,
    encoder: str | None,
    seed: int,
    layout: Layout,
    device: str | None,
) -> Selection:
    from crossward.selection.diversity import rank_tables

    ranked = rank_tables(
        pools, labelled, encoder=encoder, seed=seed, device=device, layout=layout, have_layout=columns_only(layout)
    )
    return _selection([asdict(table) for table in ranked[:count]], [])


def _selection(rows: list[dict[str, Any]], row_numbers: list[int]) -> Selection:
    if not rows:
        raise CrosswardError("The pool has nothing to pick. Check the table, and any --where.")
    columns = {name: type(cell) if isinstance(cell, int | float) else str for name, cell in rows[-1].items()}
    return Selection(rows, columns, row_numbers)
