"""What to label next: the tables, or the notes, that would add most to the notes that one has."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout
from crossward.notes.reading import Note, NoteReader
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.transfer.distance.mcd import Vectors, mcd
from crossward.transfer.embedding import embed_sets, named_encoder
from crossward.transfer.texts import MOST_TEXTS, TextSet, read_texts
from crossward.transfer.units import Unit

_BATCH = 100
_MOST_FROM_A_CANDIDATE = 2000
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class RankedTable:
    name: str
    texts: int
    diversity: float
    """What each of a batch of its texts would add: the mean cosine distance to the nearest text held by then."""
    mcd: float
    """The paper's measure, from the notes held. It does not fall for a table that repeats them, or itself."""


@dataclass(frozen=True, slots=True)
class RankedNote:
    note: Note
    diversity: float | None
    """The cosine distance to the nearest note held or ranked above it. None for the first, if none is held."""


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
    """Named tables, the one that would add most to `have` first. Each is judged on up to 2,000 of its texts."""
    held = _read(NoteReader(have, have_layout), unit, seed)
    sets = [read_texts(NoteReader(each, layout), unit, _MOST_FROM_A_CANDIDATE, seed) for each in candidates.values()]
    own, *vectors = embed_sets(named_encoder(encoder, device), [each.texts() for each in (held, *sets)])
    ranked = [
        RankedTable(name, texts.distinct, added_diversity(each, own), mcd(each, own))
        for name, texts, each in zip(candidates, sets, vectors, strict=True)
    ]
    return sorted(ranked, key=lambda each: -each.diversity)


def rank_notes(
    pool: NoteReader,
    have: NoteReader | None = None,
    *,
    count: int,
    encoder: str | None = None,
    seed: int = 0,
    device: str | None = None,
) -> list[RankedNote]:
    """Up to `count` notes of `pool`, each the farthest from `have` and from those before it. None repeats a text."""
    if count < 1:
        raise CrosswardError("--count must be 1 or more.")
    held = TextSet(seed=seed) if have is None else _read(have, Unit.NOTE, seed)
    offered = _read(pool, Unit.NOTE, seed)
    new = [each for each in offered.sample() if each.text not in held]
    own, vectors = embed_sets(named_encoder(encoder, device), [held.texts(), [each.text for each in new]])
    ranked = [RankedNote(new[row].note, added) for row, added in farthest_first(vectors, own, count)]
    if len(ranked) < count:
        log.warning("The pool has only %s that would be new.", counted(len(ranked), "note"))
    return ranked


def added_diversity(candidate: Vectors, held: Vectors) -> float:
    """For unit vectors in random order, added in batches of one size so that a larger table is not marked down."""
    nearest = _nearest(candidate, held)
    for start in range(0, len(candidate), _BATCH):
        batch = candidate[start : start + _BATCH]
        earlier = np.where(np.tri(len(batch), k=-1, dtype=bool), 1 - batch @ batch.T, np.inf).min(1)
        nearest[start : start + _BATCH] = np.minimum(nearest[start : start + _BATCH], earlier)
    return float(np.maximum(nearest, 0).mean())


def farthest_first(pool: Vectors, held: Vectors, count: int) -> list[tuple[int, float | None]]:
    """Rows of unit vectors, each with its distance as it was taken. With none held, the most typical comes first."""
    nearest = _nearest(pool, held)
    taken: list[tuple[int, float | None]] = []
    for _ in range(min(count, len(pool))):
        first = not taken and not len(held)
        row = int(np.argmax(pool @ pool.mean(0) if first else nearest))
        taken.append((row, None if first else max(float(nearest[row]), 0.0)))
        nearest = np.minimum(nearest, 1 - pool @ pool[row])
        nearest[row] = -np.inf
    return taken


def _nearest(vectors: Vectors, held: Vectors) -> Vectors:
    nearest = np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        nearest[rows] = 1 - (vectors[rows] @ held.T).max(1, initial=-1)
    return nearest


def _read(reader: NoteReader, unit: Unit | str, seed: int) -> TextSet:
    texts = read_texts(reader, unit, MOST_TEXTS, seed)
    if texts.distinct > MOST_TEXTS:
        log.warning("%s: a random %s are compared.", reader.header.source, counted(MOST_TEXTS, str(unit)))
    return texts
