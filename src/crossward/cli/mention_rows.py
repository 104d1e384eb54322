"""What the commands on mentions share: their options, and where their rows go."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json_lines
from crossward.errors import CrosswardError
from crossward.notes.writing import output_format, write_table
from crossward.progress import counted, progress
from crossward.reports.figures import ReportTable

if TYPE_CHECKING:
    from crossward.assertion.classifier import Classifier

Row = Mapping[str, Any]
Out = Annotated[Path | None, Option(metavar="FILE", help="A .jsonl, .csv, .tsv, .xlsx or .parquet file.")]

_ROWS_PER_TABLE = 100
_CONTEXT_LENGTH = 60


def check_output(source: Path, out: Path | None) -> None:
    """Raise an error if `out` is the input file or has an unknown suffix."""
    options.refuse_to_overwrite(source, out)
    if out:
        output_format(out)


def load_classifier(model: Path | None, device: str | None, cues: list[str] | None) -> "Classifier":
    """Return the trained classifier in `model`, or else the built-in one with these cues."""
    from crossward.assertion.classifier import Classifier

    if model and cues:
        raise CrosswardError("A trained model keeps its own cues. Give --cues to `train`.")
    return Classifier.load(model, device) if model else Classifier.builtin(cues or ())


def output_mentions(
    rows: Iterable[Row],
    columns: Mapping[str, type],
    out: Path | None,
    text: str = "text",
    disease: str = "disease",
    writer: Callable[[Iterator[Row]], None] | None = None,
) -> str:
    """Write mention rows to a file, a terminal, a pipe or `writer`, and return their counts by label as text."""
    labels = Counter(dict.fromkeys(("Yes", "No", "Maybe"), 0))

    def tallied(advance: Callable[[int], None]) -> Iterator[Row]:
        for row in rows:
            labels[row["predicted"]] += 1
            advance(1)
            yield row

    to_terminal = not out and sys.stdout.isatty()
    with nullcontext(lambda count: None) if to_terminal else progress("Mentions") as advance:
        if writer:
            writer(tallied(advance))
        elif out:
            write_table(tallied(advance), out, columns)
        elif to_terminal:
            print_grids(_tables(tallied(advance), text, disease), numbers=False)
        else:
            print_json_lines(tallied(advance))
    return f"{counted(labels.total(), 'mention')}: " + ", ".join(f"{count:,} {name}" for name, count in labels.items())


def _tables(rows: Iterator[Row], text: str, disease: str) -> Iterator[ReportTable]:
    number = 0
    while batch := list(islice(rows, _ROWS_PER_TABLE)):
        shown = [
            [str(row.get("id", position)), row[disease], _answer(row), row["cue"] or "", _excerpt(row, text, disease)]
            for position, row in enumerate(batch, number + 1)
        ]
        yield ReportTable(
            f"Mentions {number + 1:,} to {number + len(batch):,}", ["Id", "Disease", "Answer", "Cue", "Text"], shown
        )
        number += len(batch)


def _answer(row: Row) -> str:
    probability = row.get(f"p_{row['predicted'].lower()}")
    return f"{row['predicted']} ({row['reason']}{f', {probability:.2f}' if isinstance(probability, float) else ''})"


def _excerpt(row: Row, text: str, disease: str) -> str:
    at = row.get("start", row[text].lower().find(row[disease].lower()))
    start, end = max(at - _CONTEXT_LENGTH, 0), at + len(row[disease]) + _CONTEXT_LENGTH
    return f"{'…' * (start > 0)}{row[text][start:end]}{'…' * (end < len(row[text]))}"
