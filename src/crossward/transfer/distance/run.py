"""How far apart sets of notes are, in an encoder's space."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from itertools import combinations_with_replacement
from typing import Any

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout
from crossward.notes.reading import NoteReader, report_left_out
from crossward.notes.tables import Source
from crossward.progress import counted, log, progress
from crossward.transfer.distance.mcd import Vectors, quantiles
from crossward.transfer.distance.mcd_interval import mcd_interval
from crossward.transfer.distance.two_sample import MOST_COMPARED, domain_auc, folds_of, squared_mmd
from crossward.transfer.embedding import embed_sets, named_encoder
from crossward.transfer.groups import GroupNames, grouping_column
from crossward.transfer.texts import MOST_TEXTS, TextSet, read_texts, texts_of
from crossward.transfer.units import Unit

SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
MOST_GROUPS = 50


@dataclass(frozen=True, slots=True)
class Gap:
    """The cosine distances between two sets' texts, or within one set. What too few texts cannot give is None."""

    mcd: float | None
    quantiles: dict[str, float]
    interval: tuple[float, float] | None = None
    """Only where texts were sampled: a 95% interval for the MCD of all of them."""
    mmd: float | None = None
    """Squared. It is about 0 for two samples of one population, and may then be slightly negative."""
    domain_auc: float | None = None
    shared_texts: int | None = None


@dataclass(frozen=True, slots=True)
class Size:
    texts: int
    """Distinct ones."""
    repeats: int
    embedded: int


@dataclass(frozen=True, slots=True)
class Distance:
    """`gaps[one][other]` for each two of the sets, which are `a` and `b` or the groups in the column `by`."""

    encoder: str
    unit: str
    by: str | None
    sets: dict[str, Size]
    gaps: dict[str, dict[str, Gap]]

    @property
    def gap(self) -> Gap:
        """From the first set to the last: between two, or within the only one."""
        names = list(self.sets)
        return self.gaps[names[0]][names[-1]]

    @property
    def mcd(self) -> float | None:
        return self.gap.mcd

    def to_data(self) -> dict[str, Any]:
        data = asdict(self)
        gaps = data.pop("gaps")
        if self.by:  # each measure as a matrix
            return {
                name: {one: {other: gap[name] for other, gap in row.items()} for one, row in gaps.items()}
                for name in Gap.__slots__
            } | data
        return asdict(self.gap) | {"within": {name: self.gaps[name][name].mcd for name in self.sets}} | data


def distance(
    a: Source,
    b: Source | None = None,
    *,
    by: str | None = None,
    unit: Unit | str = Unit.NOTE,
    encoder: str | None = None,
    sample: int = MOST_TEXTS,
    seed: int = 0,
    device: str | None = None,
    layout: Layout | None = None,
) -> Distance:
    """The Median Cosine Distance between `a` and `b`, within `a`, or between each two of `a`'s groups.

    It is exact unless a set has more than `sample` distinct texts. Then so many are drawn, and it has an interval.
    """
    if by and b is not None:
        raise CrosswardError("--by compares the groups of one table. Leave it out, or give one table.")
    readers = {name: NoteReader(source, layout) for name, source in (("a", a), ("b", b)) if source is not None}
    if by:
        by = grouping_column(readers["a"].header, by, readers["a"].text_columns, "--by")
        sets = _groups(readers["a"], by, unit, sample, seed)
    else:
        sets = {name: read_texts(reader, unit, sample, seed) for name, reader in readers.items()}
    if sum(each.distinct for each in sets.values()) < 2:
        raise CrosswardError("A distance needs two different texts. Give a second table, or use --unit sentence.")

    loaded = named_encoder(encoder, device)
    vectors = dict(zip(sets, embed_sets(loaded, [each.texts() for each in sets.values()]), strict=True))
    gaps: dict[str, dict[str, Gap]] = {name: {} for name in sets}
    pairs = list(combinations_with_replacement(sets, 2))
    with progress("Measuring", len(pairs)) as advance:
        for one, other in pairs:
            gaps[one][other] = gaps[other][one] = (
                _within(sets[one], vectors[one])
                if one == other
                else _between(sets[one], sets[other], vectors[one], vectors[other], seed)
            )
            advance(1)
    sizes = {name: Size(each.distinct, each.repeats, len(vectors[name])) for name, each in sets.items()}
    return Distance(loaded.name, str(unit), by, sizes, gaps)


def _groups(reader: NoteReader, column: str, unit: Unit | str, most: int, seed: int) -> dict[str, TextSet]:
    """A text that is filed in several groups counts once in each."""
    sets: dict[str, TextSet] = defaultdict(lambda: TextSet(most, seed))
    names, unnamed = GroupNames(), set()
    for text, note in texts_of(reader, unit, reader.left_out):
        if name := names(note.fields[column]):
            sets[name].add(text, note)
        else:
            unnamed.add(note.row)
        if len(sets) > MOST_GROUPS:
            raise CrosswardError(
                f"{column} has over {MOST_GROUPS} values. Name another column, or keep some with --where."
            )
    reader.left_out[f"no value in {column}"] = len(unnamed)
    report_left_out(+reader.left_out)
    if not sets:
        raise CrosswardError(f"No row of {reader.header.source} has both a text and a {column}. Name another column.")
    log.info("%s has %s.", reader.header.source, counted(len(sets), "group"))
    return dict(sorted(sets.items()))


def _within(texts: TextSet, vectors: Vectors) -> Gap:
    if len(vectors) < 2:
        return Gap(None, {})
    median, spread = _spread(vectors, None)
    sampled = len(vectors) < texts.distinct
    return Gap(median, spread, mcd_interval(vectors, None, median, (texts.distinct,) * 2) if sampled else None)


def _between(one: TextSet, other: TextSet, a: Vectors, b: Vectors, seed: int) -> Gap:
    median, spread = _spread(a, b)
    sizes, shared = (one.distinct, other.distinct), len(one.hashes & other.hashes)
    interval = mcd_interval(a, b, median, sizes, shared) if sizes != (len(a), len(b)) else None
    folds = folds_of(one.sample()[:MOST_COMPARED], other.sample()[:MOST_COMPARED], seed)
    a, b = a[:MOST_COMPARED], b[:MOST_COMPARED]
    return Gap(median, spread, interval, squared_mmd(a, b), domain_auc(a, b, folds), shared)


def _spread(a: Vectors, b: Vectors | None) -> tuple[float, dict[str, float]]:
    found = dict(zip(map(str, SHARES), quantiles(a, b, shares=SHARES), strict=True))
    return found["0.5"], found
