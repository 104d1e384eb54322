"""The text of RTF.

striprtf decodes it. It would keep deleted and hidden words and the addresses of links, lose text boxes, and stop
silently at a cut or after the first of several documents, so the RTF is filtered first.
"""

import re
from dataclasses import dataclass, replace

from striprtf.striprtf import rtf_to_text

from crossward.errors import CrosswardError
from crossward.notes.documents.typography import TableRows
from crossward.notes.limits import MAX_NESTING, MAX_NOTE_CHARACTERS, check_elements, too_deep, too_long

_START = "{\\rtf"
_TOKEN = re.compile(r"\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|\\'[0-9a-fA-F]{2}|\\.|[{}]|[^\\{}]+", re.DOTALL)
_BINARY = re.compile(rb"\\\\|\\bin(\d{1,10}) ?")
_SKIPPED_GROUPS = {"\\*", "pict", "fldinst", "objdata", "shprslt", "sp", "nonshppict", "stylesheet", "info"}
_TEXT_BOXES = {"shptxt", "dptxbxtext", "footnote"}
_WRAPPERS = {"shp", "shpgrp", "do", "object", "result"}
_HIDING = {"deleted": "deleted", "v": "hidden", "strike": "struck", "striked": "struck"}
_ROW_START, _CELL_END, _ROW_END = "\ue000", "\ue001", "\ue002"
_REPLACED = {"intbl": _ROW_START, "cell": _CELL_END, "nestcell": "\\tab ", "row": _ROW_END, "column": "\\par "}


@dataclass(frozen=True, slots=True)
class _Group:
    """What holds inside one pair of braces."""

    skipped: bool = False
    lists_fonts: bool = False
    hidden_by: frozenset[str] = frozenset()


def decode_rtf(data: bytes, encoding: str | None) -> str:
    """Return an RTF file as a string. A byte that is not UTF-8 is escaped, and so read in the file's own code page."""
    kept, position = [], 0
    for found in _BINARY.finditer(data):
        if found[1] and found.start() >= position:
            kept.append(data[position : found.start()])
            position = found.end() + int(found[1])
    text = b"".join([*kept, data[position:]]).decode(encoding or "utf-8", "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"\\'{ord(byte[0]) & 0xFF:02x}", text).removeprefix("\ufeff")


def rtf_text(source: str, name: str) -> str:
    """Return the text of each RTF document in a string, and any plain text around them."""
    if _START not in source:  # Some database exports double every backslash.
        source = re.sub(r"\\(\\|[rn])", lambda escape: "\\" if escape[1] == "\\" else "\n", source)
    check_elements(source.count("{"), name)
    parts, position = [], 0
    while (start := source.find(_START, position)) >= 0:
        parts.append(source[position:start])
        filtered, position = _filtered(source, start, name)
        try:
            text = rtf_to_text(filtered, errors="replace")  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, LookupError, OverflowError):
            raise CrosswardError(f"{name} is damaged RTF. Export it again.") from None
        parts.append(_with_tables(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"), name))
    parts.append(source[position:].rstrip("\0\r\n }").removesuffix("ocf_blob"))  # the end of a Cerner blob
    return "\n\n".join(filter(None, map(str.strip, parts)))


def _filtered(source: str, start: int, name: str) -> tuple[str, int]:
    """Return the document that begins at `start`, with only the text that a reader sees, and the offset of its end."""
    kept: list[str] = []
    groups = [_Group()]
    length = words = 0
    for token in _TOKEN.finditer(source, start):
        group, word, text = groups[-1], token[1] or token[0] * (token[0] == "\\*"), token[0]
        if token[1] and word != "u":
            check_elements(words := words + 1, name)
        if text == "{":
            groups.append(group)
            kept.append(text)
            if len(groups) > MAX_NESTING:
                raise too_deep(name)
        elif text == "}":
            groups.pop()
            kept.append(text)
            if len(groups) == 1:
                return "".join(kept), token.end()
        elif word == "fonttbl" or group.lists_fonts:
            # Only each font's number and character set are kept. striprtf takes cubic time over a malformed table.
            groups[-1] = replace(group, lists_fonts=True)
            kept.append({"fonttbl": text, "f": f"\n{text}", "fcharset": f"{text} font;\n"}.get(word, ""))
        elif word in _SKIPPED_GROUPS or word in _TEXT_BOXES:
            groups[-1] = replace(group, skipped=word in _SKIPPED_GROUPS)
            kept.append("\\par " * (word in _TEXT_BOXES))
        elif word in _HIDING:
            reason = {_HIDING[word]}
            hidden_by = group.hidden_by - reason if token[2] == "0" else group.hidden_by | reason
            groups[-1] = replace(group, hidden_by=hidden_by)
        elif word == "plain":
            groups[-1] = replace(group, hidden_by=frozenset())
        elif not (group.skipped or word in _WRAPPERS or (group.hidden_by and word not in ("par", "f", *_REPLACED))):
            kept.append(_REPLACED.get(word) or (text.rstrip() + " " if word else text))
            if (
                length := length + (word == "u" if word else 1 if text[0] == "\\" else len(text))
            ) > MAX_NOTE_CHARACTERS:
                raise too_long(name)
    raise CrosswardError(f"{name} is RTF that is cut short. Export it again, with all of each note's text.")


def _with_tables(text: str, name: str) -> str:
    """Replace the markers of rows and cells with the layout that tables have in every format."""
    pieces: list[str] = []
    table = TableRows(name)
    *rows, rest = text.replace("\r", "\n").split(_ROW_END)
    for row in rows:
        first_cell_end = row.find(_CELL_END)
        start = row.find(_ROW_START, 0, max(first_cell_end, 0))
        start = row.rfind("\n", 0, max(first_cell_end, 0) if start < 0 else start) + 1
        if row[:start].strip():
            pieces.append("\n" * bool(pieces) + row[:start])
            table = TableRows(name)
        cells = [cell.strip() for cell in row[start:].replace(_ROW_START, "").removesuffix(_CELL_END).split(_CELL_END)]
        pieces.append(table.text(cells) + "\n")
    pieces.append("\n" * bool(rows) + rest)
    return "".join(pieces).replace(_ROW_START, "").replace(_CELL_END, "\t")
