"""Diversity sampling: ranking tables or notes by how far their embeddings lie from the notes already labelled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout
from crossward.notes.reading import Note, NoteReader
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.transfer.distance.mcd import Vectors, mcd
from crossward.transfer.embedding import embed_sets, load_encoder
from crossward.transfer.texts import MAX_TEXTS, TextSet, read_texts
from crossward.transfer.units import Unit

_BATCH_SIZE = 100
_MAX_TEXTS_PER_TABLE = 2000
_DISTANCE_BATCH_SIZE = 256


@dataclass(frozen=True, slots=True)
class RankedTable:
    """A candidate table, with its number of distinct texts and how much it would add to the labelled notes."""

    name: str
    texts: int
    diversity: float
    """The mean cosine distance from each of its texts to the nearest text that is labelled or earlier in its batch."""
    mcd: float
    """The Median Cosine Distance to the labelled notes. Unlike `diversity`, it does not penalize repetition."""


@dataclass(frozen=True, slots=True)
class RankedNote:
    """A candidate note, and how much it would add to the labelled notes."""

    note: Note
    diversity: float | None
    """The cosine distance to the nearest note that is labelled or ranked higher. None if there is no such note."""


def rank_tables(
    candidates: Mapping[str, Source],
    have: Source,
    *,
    unit: Unit | str = Unit.NOTE,
    encoder: str | None = None,
    seed: int = 0,
    device: str | None = None,
    layout: Layout | None = None,
    have_layout: Layout | None = None,
) -> list[RankedTable]:
    """Rank named tables by the diversity that they add to `have`, highest first, using up to 2,000 texts of each."""
    held = _read(NoteReader(have, have_layout), unit, seed)
    sets = [read_texts(NoteReader(source, layout), unit, _MAX_TEXTS_PER_TABLE, seed) for source in candidates.values()]
    held_vectors, *vectors = embed_sets(load_encoder(encoder, device), [text_set.texts() for text_set in (held, *sets)])
    ranked = [
        RankedTable(name, texts.distinct, added_diversity(embedded, held_vectors), mcd(embedded, held_vectors))
        for name, texts, embedded in zip(candidates, sets, vectors, strict=True)
    ]
    return sorted(ranked, key=lambda table: -table.diversity)


def rank_notes(
    pool: NoteReader,
    have: NoteReader | None = None,
    *,
    count: int,
    encoder: str | None = None,
    seed: int = 0,
    device: str | None = None,
) -> list[RankedNote]:
    """Return up to `count` notes of `pool` with new texts, each the farthest from `have` and from those before it."""
    if count < 1:
        raise CrosswardError("--count must be 1 or more.")
    held = TextSet(seed=seed) if have is None else _read(have, Unit.NOTE, seed)
    offered = _read(pool, Unit.NOTE, seed)
    new = [entry for entry in offered.sample() if entry.text not in held]
    held_vectors, vectors = embed_sets(load_encoder(encoder, device), [held.texts(), [entry.text for entry in new]])
    ranked = [RankedNote(new[row].note, added) for row, added in farthest_first(vectors, held_vectors, count)]
    if len(ranked) < count:
        log.warning("The pool has only %s that would be new.", counted(len(ranked), "note"))
    return ranked


def added_diversity(candidate: Vectors, held: Vectors) -> float:
    """Return the mean distance from each candidate to the nearest vector that is `held` or earlier in its batch.

    The vectors have unit length and are in random order. Batches have a fixed size, so that a large table is not
    penalized for having more near neighbours of its own.
    """
    nearest = _nearest_distances(candidate, held)
    for start in range(0, len(candidate), _BATCH_SIZE):
        batch = candidate[start : start + _BATCH_SIZE]
        earlier = np.where(np.tri(len(batch), k=-1, dtype=bool), 1 - batch @ batch.T, np.inf).min(1)
        nearest[start : start + _BATCH_SIZE] = np.minimum(nearest[start : start + _BATCH_SIZE], earlier)
    return float(np.maximum(nearest, 0).mean())


def farthest_first(pool: Vectors, held: Vectors, count: int) -> list[tuple[int, float | None]]:
    """Choose `count` rows of `pool` by farthest-first traversal, and return each one's index and distance.

    The vectors have unit length. If `held` is empty, it starts from the row nearest the mean.
    """
    nearest = _nearest_distances(pool, held)
    taken: list[tuple[int, float | None]] = []
    for _ in range(min(count, len(pool))):
        first = not taken and not len(held)
        row = int(np.argmax(pool @ pool.mean(0) if first else nearest))
        taken.append((row, None if first else max(float(nearest[row]), 0.0)))
        nearest = np.minimum(nearest, 1 - pool @ pool[row])
        nearest[row] = -np.inf
    return taken


def _nearest_distances(vectors: Vectors, held: Vectors) -> Vectors:
    nearest = np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), _DISTANCE_BATCH_SIZE):
        rows = slice(start, start + _DISTANCE_BATCH_SIZE)
        nearest[rows] = 1 - (vectors[rows] @ held.T).max(1, initial=-1)
    return nearest


def _read(reader: NoteReader, unit: Unit | str, seed: int) -> TextSet:
    texts = read_texts(reader, unit, MAX_TEXTS, seed)
    if texts.distinct > MAX_TEXTS:
        log.warning("%s: a random %s are compared.", reader.header.source, counted(MAX_TEXTS, str(unit)))
    return texts
