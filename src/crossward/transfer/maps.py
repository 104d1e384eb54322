"""`map_texts`: texts projected to two dimensions by t-SNE and PCA, as in the generalization paper's Figure 1."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout, plain
from crossward.notes.reading import Note, NoteReader
from crossward.notes.tables import STANDARD_INPUT, Source
from crossward.progress import counted, log
from crossward.transfer.distance.mcd import Vectors
from crossward.transfer.embedding import embed_sets, load_encoder, token_lengths
from crossward.transfer.groups import GroupNames, grouping_column
from crossward.transfer.texts import DistinctText, TextSet, add_texts, read_texts
from crossward.transfer.units import Unit

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

PERPLEXITY = 15
POINTS, MAX_POINTS = 5000, 20_000
_MAX_BACKGROUND = 1000
_MIN_POINTS = 3
_TABLE = "table"


@dataclass(frozen=True, slots=True)
class TextMap:
    """A two-dimensional map, with a point for each sampled text.

    `texts`, `rows`, `tokens`, `tsne` and `pca` have an entry for each point. `colours[column][value]` lists the indices
    of the points with that value.
    """

    unit: str
    encoder: str
    distinct: int
    texts: list[str] = field(repr=False)
    rows: list[int]
    tokens: list[int]
    colours: dict[str, dict[str, list[int]]]
    tsne: NDArray[np.float32]
    perplexity: float
    pca: NDArray[np.float32]
    explained: list[float]
    """The share of the background's variance on each of the PCA's axes."""
    background: int
    own_background: bool
    """Whether the PCA was fitted on some of the points themselves."""


def map_texts(
    notes: Source | Mapping[str, Source],
    colour: Sequence[str] = (),
    *,
    units: Sequence[Unit | str] = (Unit.NOTE,),
    background: Source | None = None,
    encoder: str | None = None,
    sample: int = POINTS,
    perplexity: float = PERPLEXITY,
    seed: int = 0,
    device: str | None = None,
    layout: Layout | None = None,
) -> list[TextMap]:
    """Embed notes or sentences, and project them to two dimensions by t-SNE and by PCA.

    Args:
        notes: A path, a DataFrame, or a list of texts or dicts. Given a dict of such tables by name, they share one
            map, which is also coloured by "table".
        colour: The columns by whose values the points can be coloured.
        units: "note", "sentence" or both. One map is returned for each.
        background: The notes on which the PCA is fitted. By default, `notes` themselves.
        encoder: The name or folder of the encoder.
        sample: The most points on a map.
        perplexity: The perplexity of t-SNE, which is lowered for a small sample.
        seed: The random seed for sampling and for both projections.
        device: Where the encoder runs, such as "cpu" or "cuda".
        layout: Which columns hold what, and which rows to read.
    """
    colour, units = ([names] if isinstance(names, str) else list(dict.fromkeys(names)) for names in (colour, units))
    named = notes if isinstance(notes, Mapping) else {"": notes}
    tables = {name: list(table) if isinstance(table, Iterator) else table for name, table in named.items()}
    background = list(background) if isinstance(background, Iterator) else background
    if not _MIN_POINTS <= sample <= MAX_POINTS or not perplexity > 0:
        raise CrosswardError(f"--sample must be from {_MIN_POINTS} to {MAX_POINTS:,}, and --perplexity above 0.")
    if len(units) > 1 and any(
        isinstance(source, str | Path) and str(source) == STANDARD_INPUT for source in (*tables.values(), background)
    ):
        raise CrosswardError("Standard input can be read only once. Give a file, or map only one unit.")
    per_unit = []
    for unit in units:
        columns, points = _read_points(tables, layout, colour, unit, sample, seed)
        background_texts = points
        if background is not None:
            background_texts = read_texts(
                _background_reader(background, tables, layout or Layout()), unit, _MAX_BACKGROUND, seed
            )
        if min(points.distinct, background_texts.distinct) < _MIN_POINTS:
            raise CrosswardError(f"A map, and its background, need {_MIN_POINTS} different {unit}s or more. Give more.")
        per_unit.append((str(unit), columns, points, background_texts))
    loaded_encoder = load_encoder(encoder, device)
    return [_projected(*inputs, loaded_encoder, perplexity, seed) for inputs in per_unit]


def project(
    vectors: Vectors, background: Vectors, perplexity: float, seed: int
) -> tuple[NDArray[np.float32], NDArray[np.float32], list[float]]:
    """Return the t-SNE of `vectors`, their coordinates in a PCA of `background`, and its explained variance ratios."""
    if not np.ptp(vectors, axis=0).any() or not np.ptp(background, axis=0).any():
        raise CrosswardError(
            "The encoder gives all these texts one vector. Name an --encoder that knows their language."
        )
    pca = PCA(2, random_state=seed).fit(background)
    tsne = TSNE(2, perplexity=perplexity, random_state=seed).fit_transform(vectors)
    return tsne, pca.transform(vectors), pca.explained_variance_ratio_.tolist()


def _read_points(
    tables: Mapping[str, Source], layout: Layout | None, colour: Sequence[str], unit: Unit | str, limit: int, seed: int
) -> tuple[list[str], TextSet]:
    """Return the names of the colourings, and a sample of at most `limit` texts that are tagged with their values."""
    points, by_table = TextSet(limit, seed), [_TABLE] * (len(tables) > 1)
    titles: dict[str, str] = {}
    names: dict[str, GroupNames] = defaultdict(GroupNames)

    def tags(table: str, columns: Mapping[str, str], note: Note) -> list[tuple[str, str]]:
        values = [(title, names[title](note.fields[column])) for title, column in columns.items()]
        return [*values, *((title, table) for title in by_table)]

    for table, source in tables.items():
        reader, columns = NoteReader(source, layout), {}
        for requested in colour:
            column = grouping_column(reader.header, requested, reader.text_columns, "--color")
            title = titles.setdefault(plain(requested), f"{column} (column)" if column in by_table else column)
            columns[title] = column
        add_texts(points, reader, unit, partial(tags, table, columns))
    return [*by_table, *titles.values()], points


def _background_reader(background: Source, tables: Mapping[str, Source], layout: Layout) -> NoteReader:
    """Open the background: the notes' own file with their layout but no row filter, or another by its text columns."""
    paths = [Path(table) for table in tables.values() if isinstance(table, str | Path)]
    same = isinstance(background, str | Path) and Path(background) in paths
    return NoteReader(
        background, replace(layout, where={}) if same else Layout(text=layout.text, encoding=layout.encoding)
    )


def _projected(
    unit: str,
    columns: list[str],
    points: TextSet,
    background_texts: TextSet,
    encoder: "Encoder",
    perplexity: float,
    seed: int,
) -> TextMap:
    sampled, texts = points.sample(), points.texts()
    vectors, background = embed_sets(encoder, [texts, background_texts.texts()[:_MAX_BACKGROUND]])
    perplexity = min(perplexity, max((len(texts) - 1) // 3, 1))  # t-SNE looks at three times as many neighbours
    log.info("Projecting %s, at a perplexity of %g.", counted(len(texts), unit), perplexity)
    tsne, pca, explained = project(vectors, background, perplexity, seed)
    return TextMap(
        unit=unit,
        encoder=encoder.name,
        distinct=points.distinct,
        texts=texts,
        rows=[entry.note.row for entry in sampled],
        tokens=token_lengths(encoder, texts),
        colours={column: _by_value(sampled, column) for column in columns},
        tsne=tsne,
        perplexity=perplexity,
        pca=pca,
        explained=explained,
        background=len(background),
        own_background=background_texts is points,
    )


def _by_value(sampled: Sequence[DistinctText], column: str) -> dict[str, list[int]]:
    points: dict[str, list[int]] = {}
    for point, entry in enumerate(sampled):
        for _, value in sorted(tag for tag in entry.tags if tag[0] == column):
            points.setdefault(value, []).append(point)
    return points
