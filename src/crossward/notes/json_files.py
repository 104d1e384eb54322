"""Reading JSON Lines, a JSON array or an indented object, as table rows or as FHIR resources."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from crossward.errors import CrosswardError
from crossward.notes.documents.document import document_rows
from crossward.notes.documents.fhir import fhir_documents
from crossward.notes.formats import HeaderScorer, Rows, rows_from_mappings
from crossward.notes.limits import MAX_DOCUMENT_BYTES, MAX_ELEMENTS, MAX_NESTING, check_elements, too_deep, too_large

Record = dict[str, Any]

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
_VALUE_START = re.compile(r"\S")
_ELEMENT = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[{]|,(?=\s*[^"\[{\s])', re.DOTALL)


def is_json(first_lines: list[str]) -> bool:
    """Return whether a text starts as a JSON object, or as an array of objects."""
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', "".join(line[:200] for line in first_lines)))


def json_rows(lines: Iterator[str], name: str, score_header: HeaderScorer, keep_superseded: bool) -> Rows:
    """Read JSON whose objects are either table rows or FHIR resources."""
    records = json_records(lines, name)
    first = list(islice(records, 2))
    if first and "resourceType" in first[0]:
        return document_rows(fhir_documents(chain(first, records), name, keep_superseded))
    if len(first) == 1:
        first = _table_in(first[0], score_header)
    return rows_from_mappings(chain(first, records), name)


def json_records(lines: Iterator[str], name: str) -> Iterator[Record]:
    """Yield a file's objects. JSON Lines streams, and any other JSON is read whole."""
    started = False
    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            continue
        if not started and (text.startswith("[") or (text.startswith("{") and text.count("{") > text.count("}"))):
            yield from _whole(chain(["\n" * (number - 1), line], lines), name)
            return
        started = True
        where = f"{name}, line {number},"
        try:
            values = list(_values(text, where))
        except ValueError:
            values = [None]
        if not all(isinstance(value, dict) for value in values):
            raise CrosswardError(
                f"{where} is not one whole JSON object.\n"
                "JSON Lines has an object on each line, with no comma or comment around them."
            )
        yield from values


def _whole(lines: Iterator[str], name: str) -> Iterator[Record]:
    kept, length = [], 0
    for line in lines:
        if (length := length + len(line)) > MAX_DOCUMENT_BYTES:
            raise too_large(name)
        kept.append(line)
    try:
        for value in _values("".join(kept), name):
            for item in value if isinstance(value, list) else [value]:
                if not isinstance(item, dict | str):
                    raise CrosswardError(f"{name} is not a list of JSON objects. Export an object for each note.")
                yield item if isinstance(item, dict) else {"text": item}
    except json.JSONDecodeError as error:
        raise CrosswardError(f"{name}, line {error.lineno}, is cut short or not valid JSON. Export it again.") from None


def _values(text: str, where: str) -> Iterator[Any]:
    """Yield the JSON values that follow one another in a text, checking the limits of size and depth."""
    if len(text) > MAX_ELEMENTS:
        check_elements(sum(1 for _ in islice(_ELEMENT.finditer(text), MAX_ELEMENTS + 1)), where)
    end = 0
    while start := _VALUE_START.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except RecursionError:
            raise too_deep(where) from None
        level = [value]
        for _ in range(MAX_NESTING):
            members = (parent.values() if isinstance(parent, dict) else parent for parent in level if _nests(parent))
            if not (level := list(filter(_nests, chain.from_iterable(members)))):
                break
        else:
            raise too_deep(where)
        yield value


def _nests(value: object) -> bool:
    return isinstance(value, dict | list)


def _table_in(record: Record, score_header: HeaderScorer) -> list[Record]:
    """Return the rows of a file that is one object: a row, a table by columns as pandas writes it, or a wrapper."""
    values = list(record.values())
    if score_header(record) and all(isinstance(value, dict) for value in values):
        return [{column: cells.get(key) for column, cells in record.items()} for key in values[0]]
    lists = [value for value in values if isinstance(value, list)]
    tables = [rows for rows in lists if rows and all(isinstance(row, dict) for row in rows) and score_header(rows[0])]
    if len(tables) == 1 and not score_header(key for key, value in record.items() if isinstance(value, str)):
        return list(tables[0])
    if score_header(record) and len(lists) == len(values) and len(set(map(len, lists))) == 1:
        return [dict(zip(record, cells, strict=True)) for cells in zip(*lists, strict=True)]
    return [record]
