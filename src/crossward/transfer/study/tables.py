"""Reading and writing `pairs.csv` and `intra.csv`, which follow the generalization paper's Tables S2, S5 and S3."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pandas import DataFrame

from crossward.errors import CrosswardError
from crossward.notes.columns import plain
from crossward.notes.reading import key_of
from crossward.notes.tables import Source, Table, open_table
from crossward.notes.writing import write_table
from crossward.progress import counted, log
from crossward.transfer.groups import GroupNames
from crossward.transfer.study.cohorts import JOINER, escape_joiner, members, relation

_TEXT_COLUMNS = ("train", "test", "relation", "cohort", "split")
_CLASS_SCORE = re.compile(r"(auc|ppv)(.+)")


def pairs_of(rows: Sequence[Mapping[str, Any]], scores: Sequence[str]) -> DataFrame:
    """Return the table of pairs for these rows, with each pair's relation added."""
    pairs = DataFrame(rows, columns=["train", "test", "mcd", *scores]).astype(dict.fromkeys(["mcd", *scores], float))
    pairs.insert(2, "relation", [relation(row["train"], row["test"]).value for row in rows])
    return pairs


def intra_of(rows: Iterable[tuple[str, str, float]]) -> DataFrame:
    """Return the table of distances within sets, from (cohort, split, MCD) rows."""
    return DataFrame(list(rows), columns=["cohort", "split", "mcd"]).astype({"mcd": float})


def measures_of(pairs: DataFrame) -> dict[str, list[str]]:
    """Return the columns of each measure: one for each class under `auc` and `ppv`, or just `micro_f1`."""
    measures: dict[str, list[str]] = {}
    for column in pairs.columns.drop(["train", "test", "relation", "mcd"]):
        measures.setdefault(column if column == "micro_f1" else column.partition("_")[0], []).append(column)
    return dict(sorted(measures.items()))


def write(table: DataFrame, path: Path) -> None:
    """Write a table, with an empty cell for each undefined value."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    write_table(rows, path, {name: str if name in _TEXT_COLUMNS else float for name in table.columns})  # type: ignore[arg-type]


def read_pairs(source: Source) -> DataFrame:
    """Read and check a table with the columns of `pairs.csv`."""
    table, cohort = open_table(source, ["train", "mcd"]), _CohortNames()
    train, test, mcd = _required(table, "train", "test", "mcd")
    named = [(name, column) for column in table.header.columns if (name := _score_name(column))]
    scores = dict(named)
    if not scores or len(scores) < len(named):
        raise CrosswardError(
            f"{table.header.source} has {'two columns for one score' if scores else 'no column of scores'}.\n"
            "Give one each, named micro_f1, or auc_CLASS and ppv_CLASS as in auc_yes."
        )
    known = {train, test, mcd, *scores.values()}
    if others := [column for column in table.header.columns if column not in known and plain(column) != "relation"]:
        log.warning("%s: ignored %d of its columns, which hold no known score.", table.header.source, len(others))
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for number, cells in table.rows:
        where = f"{table.header.source}, row {number},"
        pair = cohort(cells[train], where), cohort(cells[test], where)
        if pair in rows:
            raise CrosswardError(f"{where} repeats an earlier row's train and test. Keep one row a pair.")
        rows[pair] = {"train": pair[0], "test": pair[1], "mcd": _number(cells[mcd], "mcd", 2, where)}
        rows[pair] |= {name: _number(cells[column], name, 1, where) for name, column in scores.items()}
    if not rows:
        raise CrosswardError(f"{table.header.source} has no rows. Give the pairs.csv of a study.")
    if missing := len({cohort for pair in rows for cohort in pair}) ** 2 - len(rows):
        log.warning("%s lacks %s of its sets. Check their spelling.", table.header.source, counted(missing, "pair"))
    return pairs_of(list(rows.values()), list(scores))


def read_intra(source: Source) -> DataFrame:
    """Read and check a table with the columns of `intra.csv`."""
    table, cohort = open_table(source, ["cohort", "mcd"]), _CohortNames()
    name, split, mcd = _required(table, "cohort", "split", "mcd")
    rows: dict[tuple[str, str], float] = {}
    for number, cells in table.rows:
        where = f"{table.header.source}, row {number},"
        key = cohort(cells[name], where), cells[split].strip().lower()
        if key in rows or key[1] not in ("train", "test"):
            raise CrosswardError(f"{where} repeats a set or names no split. Give each cohort's train and test once.")
        rows[key] = _number(cells[mcd], "mcd", 2, where)
    return intra_of((*key, value) for key, value in rows.items())


class _CohortNames:
    """A function from a cell to its cohort's name as first spelled, so that `b + A` and `a+b` are one cohort."""

    def __init__(self) -> None:
        self._groups = GroupNames()
        self._first: dict[frozenset[str], str] = {}

    def __call__(self, cell: str, where: str) -> str:
        groups = [escape_joiner(self._groups(member)) for member in members(cell)]
        if not all(groups):
            raise CrosswardError(f"{where} lacks a group's name. Join a set's groups with +, as in cancer+cardiac.")
        return self._first.setdefault(frozenset(groups), JOINER.join(dict.fromkeys(groups)))


def _required(table: Table, *names: str) -> list[str]:
    found = [table.header.find([name]) or "" for name in names]
    if not all(found):
        raise CrosswardError(
            f"{table.header.source} has no column called {names[found.index('')]}.\n"
            f"It needs {', '.join(names)}, as a study writes them."
        )
    return found


def _score_name(column: str) -> str | None:
    if match := _CLASS_SCORE.fullmatch(plain(column)):
        return "_".join(match.groups())
    return "micro_f1" if plain(column) == "microf1" else None


def _number(cell: str, column: str, maximum: int, where: str) -> float:
    """Parse a score or a distance. No value reaches a thousand, so a comma can only be a decimal comma."""
    if key_of(cell).lower() in ("", "undefined"):
        return math.nan
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= maximum:
        raise CrosswardError(f"{where} has no number from 0 to {maximum} in {column}. Correct it, or leave it empty.")
    return value
