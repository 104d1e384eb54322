"""`distance`: how far apart sets of notes are in an encoder's embedding space."""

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
from crossward.transfer.distance.two_sample import MAX_COMPARED, assign_folds, domain_auc, squared_mmd
from crossward.transfer.embedding import embed_sets, load_encoder
from crossward.transfer.groups import GroupNames, grouping_column
from crossward.transfer.texts import MAX_TEXTS, TextSet, read_texts, texts_of
from crossward.transfer.units import Unit

SHARES = (0.05, 0.25, 0.5, 0.75, 0.95)
MAX_GROUPS = 50


@dataclass(frozen=True, slots=True)
class Gap:
    """The distance measures between two sets of texts, or within one. A measure is None if there are too few texts.

    `mcd` is the Median Cosine Distance, and `quantiles` are those of the same distances. `domain_auc` is the AUC of a
    classifier that tells the sets apart, and `shared_texts` counts the texts that are in both.
    """

    mcd: float | None
    quantiles: dict[str, float]
    interval: tuple[float, float] | None = None
    """A 95% interval for the MCD of all the texts, if only a sample of them was embedded."""
    mmd: float | None = None
    """The squared maximum mean discrepancy. For two samples of one population it is near 0, and may be negative."""
    domain_auc: float | None = None
    shared_texts: int | None = None


@dataclass(frozen=True, slots=True)
class SetSize:
    """How many distinct texts a set has, how many repeats were skipped, and how many texts were embedded."""

    texts: int
    repeats: int
    embedded: int


@dataclass(frozen=True, slots=True)
class Distance:
    """The result of `distance`. The sets are called `a` and `b`, or are the groups in the column `by`.

    `gaps[one][other]` holds the measures for each pair of sets.
    """

    encoder: str
    unit: str
    by: str | None
    sets: dict[str, SetSize]
    gaps: dict[str, dict[str, Gap]]

    @property
    def gap(self) -> Gap:
        """The measures between the first and last sets, or within the set if there is only one."""
        names = list(self.sets)
        return self.gaps[names[0]][names[-1]]

    @property
    def mcd(self) -> float | None:
        """The Median Cosine Distance of `gap`."""
        return self.gap.mcd

    def to_data(self) -> dict[str, Any]:
        """Return the measures as JSON values."""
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
    sample: int = MAX_TEXTS,
    seed: int = 0,
    device: str | None = None,
    layout: Layout | None = None,
) -> Distance:
    """Measure the Median Cosine Distance (MCD) between two sets of notes, within one, or between one's groups.

    Args:
        a: Notes: a path, a DataFrame, or a list of texts or dicts.
        b: The notes to compare them with.
        by: In place of `b`, a column of `a`. Every pair of its values is compared.
        unit: Whether each "note" or each "sentence" is embedded.
        encoder: The name or folder of the encoder.
        sample: The most texts to embed from each set. Up to this size the MCD is exact, and above it has an interval.
        seed: The random seed for sampling.
        device: Where the encoder runs, such as "cpu" or "cuda".
        layout: Which columns hold what, and which rows to read.
    """
    if by and b is not None:
        raise CrosswardError("--by compares the groups of one table. Leave it out, or give one table.")
    readers = {name: NoteReader(source, layout) for name, source in (("a", a), ("b", b)) if source is not None}
    if by:
        by = grouping_column(readers["a"].header, by, readers["a"].text_columns, "--by")
        sets = _groups(readers["a"], by, unit, sample, seed)
    else:
        sets = {name: read_texts(reader, unit, sample, seed) for name, reader in readers.items()}
    if sum(text_set.distinct for text_set in sets.values()) < 2:
        raise CrosswardError("A distance needs two different texts. Give a second table, or use --unit sentence.")

    loaded_encoder = load_encoder(encoder, device)
    vectors = dict(zip(sets, embed_sets(loaded_encoder, [text_set.texts() for text_set in sets.values()]), strict=True))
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
    sizes = {name: SetSize(text_set.distinct, text_set.repeats, len(vectors[name])) for name, text_set in sets.items()}
    return Distance(loaded_encoder.name, str(unit), by, sizes, gaps)


def _groups(reader: NoteReader, column: str, unit: Unit | str, max_texts: int, seed: int) -> dict[str, TextSet]:
    """Return the texts for each value of `column`. A text that occurs in several groups counts once in each."""
    sets: dict[str, TextSet] = defaultdict(lambda: TextSet(max_texts, seed))
    names, unnamed = GroupNames(), set()
    for text, note in texts_of(reader, unit, reader.left_out):
        if name := names(note.fields[column]):
            sets[name].add(text, note)
        else:
            unnamed.add(note.row)
        if len(sets) > MAX_GROUPS:
            raise CrosswardError(
                f"{column} has over {MAX_GROUPS} values. Name another column, or keep some with --where."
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
    median, by_level = _median_and_quantiles(vectors, None)
    sampled = len(vectors) < texts.distinct
    return Gap(median, by_level, mcd_interval(vectors, None, median, (texts.distinct,) * 2) if sampled else None)


def _between(one: TextSet, other: TextSet, a: Vectors, b: Vectors, seed: int) -> Gap:
    median, by_level = _median_and_quantiles(a, b)
    sizes, shared = (one.distinct, other.distinct), len(one.hashes & other.hashes)
    interval = mcd_interval(a, b, median, sizes, shared) if sizes != (len(a), len(b)) else None
    folds = assign_folds(one.sample()[:MAX_COMPARED], other.sample()[:MAX_COMPARED], seed)
    a, b = a[:MAX_COMPARED], b[:MAX_COMPARED]
    return Gap(median, by_level, interval, squared_mmd(a, b), domain_auc(a, b, folds), shared)


def _median_and_quantiles(a: Vectors, b: Vectors | None) -> tuple[float, dict[str, float]]:
    found = dict(zip(map(str, SHARES), quantiles(a, b, levels=SHARES), strict=True))
    return found["0.5"], found
