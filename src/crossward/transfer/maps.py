"""The paper's Figure 1: texts in two dimensions, by t-SNE and by a PCA of a background sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout
from crossward.notes.reading import Note, NoteReader
from crossward.notes.tables import STANDARD_INPUT, Source
from crossward.progress import counted, log
from crossward.transfer.distance.mcd import Vectors
from crossward.transfer.embedding import embed_sets, named_encoder, token_lengths
from crossward.transfer.groups import GroupNames, grouping_column
from crossward.transfer.texts import Text, TextSet, read_texts
from crossward.transfer.units import Unit

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

PERPLEXITY = 15
POINTS, MOST_POINTS = 5000, 20_000
_BACKGROUND = 1000
_FEWEST = 3


@dataclass(frozen=True, slots=True)
class TextMap:
    """A point for each distinct text that was drawn. `colours[column][value]` lists the points that have a value."""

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
    notes: Source,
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
    """A map of up to `sample` texts for each of `units`. The PCA is fitted on `background`, or else on the notes."""
    colour, units = ([each] if isinstance(each, str) else list(dict.fromkeys(each)) for each in (colour, units))
    notes = list(notes) if isinstance(notes, Iterator) else notes
    background = list(background) if isinstance(background, Iterator) else background
    if not _FEWEST <= sample <= MOST_POINTS or not perplexity > 0:
        raise CrosswardError(f"--sample must be from {_FEWEST} to {MOST_POINTS:,}, and --perplexity above 0.")
    if len(units) > 1 and any(
        isinstance(each, str | Path) and str(each) == STANDARD_INPUT for each in (notes, background)
    ):
        raise CrosswardError("Standard input can be read only once. Give a file, or one --unit.")
    read = []
    for unit in units:
        columns, points = _tagged(NoteReader(notes, layout), colour, unit, sample, seed)
        behind = points
        if background is not None:
            behind = read_texts(_whole(background, notes, layout or Layout()), unit, _BACKGROUND, seed)
        if min(points.distinct, behind.distinct) < _FEWEST:
            raise CrosswardError(f"A map, and its background, need {_FEWEST} different {unit}s or more. Give more.")
        read.append((str(unit), columns, points, behind))
    loaded = named_encoder(encoder, device)
    return [_projected(*each, loaded, perplexity, seed) for each in read]


def project(
    vectors: Vectors, background: Vectors, perplexity: float, seed: int
) -> tuple[NDArray[np.float32], NDArray[np.float32], list[float]]:
    """The t-SNE of `vectors`, their places on the first two components of `background`, and those ones' variance."""
    if not np.ptp(vectors, axis=0).any() or not np.ptp(background, axis=0).any():
        raise CrosswardError(
            "The encoder gives all these texts one vector. Name an --encoder that knows their language."
        )
    pca = PCA(2, random_state=seed).fit(background)
    tsne = TSNE(2, perplexity=perplexity, random_state=seed).fit_transform(vectors)
    return tsne, pca.transform(vectors), pca.explained_variance_ratio_.tolist()


def _tagged(
    reader: NoteReader, colour: Sequence[str], unit: Unit | str, most: int, seed: int
) -> tuple[list[str], TextSet]:
    names = {grouping_column(reader.header, each, reader.text_columns, "--color"): GroupNames() for each in colour}

    def tags(note: Note) -> list[tuple[str, str]]:
        return [(column, name(note.fields[column])) for column, name in names.items()]

    return list(names), read_texts(reader, unit, most, seed, tags)


def _whole(background: Source, notes: Source, layout: Layout) -> NoteReader:
    """The notes' own file is read as they are, but for `where`. Another shares only their columns of text."""
    same = isinstance(background, str | Path) and isinstance(notes, str | Path) and Path(background) == Path(notes)
    return NoteReader(background, replace(layout, where={}) if same else Layout(text=layout.text))


def _projected(
    unit: str, columns: list[str], points: TextSet, behind: TextSet, encoder: "Encoder", perplexity: float, seed: int
) -> TextMap:
    drawn, texts = points.sample(), points.texts()
    vectors, background = embed_sets(encoder, [texts, behind.texts()[:_BACKGROUND]])
    perplexity = min(perplexity, max((len(texts) - 1) // 3, 1))  # t-SNE looks at three times as many neighbours
    log.info("Projecting %s, at a perplexity of %g.", counted(len(texts), unit), perplexity)
    tsne, pca, explained = project(vectors, background, perplexity, seed)
    return TextMap(
        unit=unit,
        encoder=encoder.name,
        distinct=points.distinct,
        texts=texts,
        rows=[each.note.row for each in drawn],
        tokens=token_lengths(encoder, texts),
        colours={column: _by_value(drawn, column) for column in columns},
        tsne=tsne,
        perplexity=perplexity,
        pca=pca,
        explained=explained,
        background=len(background),
        own_background=behind is points,
    )


def _by_value(drawn: Sequence[Text], column: str) -> dict[str, list[int]]:
    points: dict[str, list[int]] = {}
    for point, each in enumerate(drawn):
        for _, value in sorted(tag for tag in each.tags if tag[0] == column):
            points.setdefault(value, []).append(point)
    return points
