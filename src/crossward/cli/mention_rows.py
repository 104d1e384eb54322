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

_ROWS_A_TABLE = 100
_SHOWN_AROUND = 60


def check_output(source: Path, out: Path | None) -> None:
    options.refuse_to_overwrite(source, out)
    if out:
        output_format(out)


def chosen_classifier(model: Path | None, device: str | None, cues: list[str] | None) -> "Classifier":
    from crossward.assertion.classifier import Classifier

    if model and cues:
        raise CrosswardError("A trained model keeps its own cues. Give --cues to `train`.")
    return Classifier.load(model, device) if model else Classifier.builtin(cues or ())


def send(
    rows: Iterable[Row],
    columns: Mapping[str, type],
    out: Path | None,
    text: str = "text",
    disease: str = "disease",
    writer: Callable[[Iterator[Row]], None] | None = None,
) -> str:
    """Write rows to a file, a terminal or a pipe, or give them to `writer`. Gives their count by label, as words."""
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
            print_grids(_grids(tallied(advance), text, disease), numbers=False)
        else:
            print_json_lines(tallied(advance))
    return f"{counted(labels.total(), 'mention')}: " + ", ".join(f"{count:,} {name}" for name, count in labels.items())


def _grids(rows: Iterator[Row], text: str, disease: str) -> Iterator[ReportTable]:
    number = 0
    while some := list(islice(rows, _ROWS_A_TABLE)):
        shown = [
            [str(row.get("id", place)), row[disease], _answer(row), row["cue"] or "", _excerpt(row, text, disease)]
            for place, row in enumerate(some, number + 1)
        ]
        yield ReportTable(
            f"Mentions {number + 1:,} to {number + len(some):,}", ["Id", "Disease", "Answer", "Cue", "Text"], shown
        )
        number += len(some)


def _answer(row: Row) -> str:
    chance = row.get(f"p_{row['predicted'].lower()}")
    return f"{row['predicted']} ({row['reason']}{f', {chance:.2f}' if isinstance(chance, float) else ''})"


def _excerpt(row: Row, text: str, disease: str) -> str:
    at = row.get("start", row[text].lower().find(row[disease].lower()))
    start, end = max(at - _SHOWN_AROUND, 0), at + len(row[disease]) + _SHOWN_AROUND
    return f"{'…' * (start > 0)}{row[text][start:end]}{'…' * (end < len(row[text]))}"
