"""Reading the notes in HL7 v2 messages: a document for each MDM message, and for each report of an ORU message."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

import hl7

from crossward.errors import CrosswardError
from crossward.notes.documents import content
from crossward.notes.documents.document import LOINC_NOTE_TYPES, SEXES, Document, iso_date, report_skipped
from crossward.notes.limits import MAX_DOCUMENT_BYTES, check_elements, too_large
from crossward.notes.scratch import scratch_database
from crossward.progress import log

Segment = Any

_SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}")
_HEADER = re.compile(r"MSH([^\w\s])[^\w\s]{4,5}\1")
_BATCH_SEGMENTS = ("FHS", "BHS", "BTS", "FTS")
_PATIENT_CLASSES = {"I": "inpatient", "O": "outpatient", "R": "outpatient", "E": "emergency"}  # table 0004
_DOCUMENT_TYPES = {  # table 0270
    "AR": "Autopsy report",
    "CD": "Cardiodiagnostics",
    "CN": "Consult note",
    "DI": "Diagnostic imaging report",
    "DS": "Discharge summary",
    "ED": "Emergency department note",
    "HP": "History and physical",
    "OP": "Operative note",
    "PC": "Psychiatric consultation",
    "PH": "Psychiatric history and physical",
    "PN": "Procedure note",
    "PR": "Progress note",
    "SP": "Pathology report",
    "TS": "Transfer summary",
}
_SUBTYPES = {"pdf": "application/pdf", "rtf": "text/rtf", "html": "text/html", "xml": "text/xml"}
_PROSE, _ANSWERS = ("TX", "FT", ""), ("ST", "CE", "CWE", "CNE")
_SUPERSEDED, _WITHDRAWN = "superseded (--keep-superseded reads these)", "cancelled or deleted"


@dataclass(slots=True)
class _Report:
    """The segments of one document: its patient, its visit, its TXA or OBR, and the OBX and NTE segments under that."""

    header: Segment
    patient: Segment
    visit: Segment
    order: Segment
    body: list[Segment] = field(default_factory=list)

    @property
    def is_mdm(self) -> bool:
        return bool(self.order) and str(self.order[0]) == "TXA"


def hl7_documents(lines: Iterator[str], name: str, keep_superseded: bool) -> Iterator[Document]:
    """Yield the current version of each document in a file of messages.

    A later message may correct, replace or cancel an earlier one, so the documents wait in a temporary database.
    """
    left_out: Counter[str] = Counter()
    with scratch_database() as database:
        database.execute("CREATE TABLE documents (key TEXT, preliminary INTEGER, document TEXT)")
        database.execute("CREATE INDEX by_key ON documents (key)")
        for number, message in enumerate(_messages(lines, name), 1):
            if _value(message[0], 9) not in ("MDM", "ORU"):
                left_out["not MDM or ORU"] += 1
                continue
            for report in _reports(message):
                document = _document(report, f"{name}, message {number},")
                status = _value(report.order, 19 if report.is_mdm else 25)
                event = _value(report.header, 9, 2)
                cancelled = event == "T11" or status in ("CA", "X")
                kind = "" if report.is_mdm else _value(report.order, 4)
                parent = _identifier(report.order, 13) if event in ("T09", "T10") else ""
                key = json.dumps([document.patient, kind, document.id]) if document.id else None
                if cancelled or (document.text and not keep_superseded):
                    replaces = cancelled or event in ("T04", "T08", "T10") or status == "C"
                    earlier = database.execute(
                        "DELETE FROM documents WHERE (key = ? AND (? OR preliminary)) OR key = ?",
                        [key, replaces, json.dumps([document.patient, kind, parent])],
                    )
                    left_out[_WITHDRAWN if cancelled else _SUPERSEDED] += earlier.rowcount
                if cancelled or (status == "OB" and not keep_superseded):
                    left_out[_WITHDRAWN if cancelled else _SUPERSEDED] += 1
                elif not document.text:
                    left_out["without text that can be read"] += 1
                else:
                    unsigned = report.is_mdm and _value(report.order, 17) in ("DI", "DO", "IP", "IN", "PA")
                    preliminary = status in ("P", "R") or (unsigned and event not in ("T05", "T06"))
                    row = key, preliminary, json.dumps(asdict(document))
                    database.execute("INSERT INTO documents VALUES (?, ?, ?)", row)
        empty = not database.execute("SELECT 1 FROM documents").fetchone()
        report_skipped(name, "message", +left_out, "has no MDM or ORU message with a note." if empty else None)
        for (saved,) in database.execute("SELECT document FROM documents ORDER BY rowid"):
            yield Document(**json.loads(saved))


def _messages(lines: Iterator[str], name: str) -> Iterator[Any]:
    """Yield each parsed message. A line that is no segment continues the one above, as does an ADD segment."""
    pieces: list[str] = []
    separator, size = "", 0
    for raw in lines:
        line = raw.strip("\x0b\x1c\r\n\x1a\ufeff")  # with the frame that MLLP puts around a message
        header = _HEADER.match(line)
        if header or (line[:3] in _BATCH_SEGMENTS and not line[3:4].isalnum()):
            if pieces:
                yield _parsed(pieces, separator, name)
            pieces, separator, size = ([line], header[1], 0) if header else ([], "", 0)
        elif not pieces and line.strip():
            raise CrosswardError(f"{name} is not HL7 v2: a message must start with an MSH segment.")
        elif pieces and _SEGMENT.match(line) and line[3:4] in (separator, ""):
            pieces.append(line[4:] if line.startswith("ADD") else "\r" + line)
        elif pieces:
            pieces.append("\n" + line)
        if (size := size + len(raw)) > MAX_DOCUMENT_BYTES:
            raise too_large(f"A message of {name}")
    if pieces:
        yield _parsed(pieces, separator, name)


def _parsed(pieces: list[str], separator: str, name: str) -> Any:
    text = "\r".join(segment.rstrip("\n") for segment in "".join(pieces).split("\r"))
    check_elements(sum(map(text.count, {"\r", separator, text[4], text[5], text[7]})), f"A message of {name}")
    if len(set(text[3:8])) < 5:
        raise CrosswardError(f"{name} has a message whose separators, in MSH-2, are not all different.")
    return hl7.parse(text)


def _reports(message: Any) -> list[_Report]:
    reports: list[_Report] = []
    is_mdm = _value(message[0], 9) == "MDM"
    patient = visit = current = None
    for segment in message:
        kind = str(segment[0])
        if kind == "PID":
            patient, visit, current = segment, None, None
        elif kind == "PV1":
            visit = segment
        elif kind == ("TXA" if is_mdm else "OBR") or (kind == "OBX" and current is None):
            reports.append(current := _Report(message[0], patient, visit, None if kind == "OBX" else segment))
        if kind in ("OBX", "NTE") and current:
            current.body.append(segment)
    return reports


def _document(report: _Report, where: str) -> Document:
    order, visit = report.order, report.visit
    if report.is_mdm:
        identifier, type_field, times = _identifier(order, 12), 2, [4, 6, 7]
    else:
        identifier, type_field, times = _identifier(order, 3) or _identifier(order, 2), 4, [7, 22]
    code = _value(order, type_field)
    known = LOINC_NOTE_TYPES.get(code) or (_DOCUMENT_TYPES.get(code) if report.is_mdm else None)
    dates = [_value(visit, 45), *(_value(order, number) for number in times), _value(report.header, 7)]
    return Document(
        _text(report.body, where),
        "HL7",
        id=identifier,
        patient=_patient(report.patient),
        encounter=_value(visit, 19) or _value(report.patient, 18),
        date=next(filter(None, map(iso_date, dates)), ""),
        note_type=_value(order, type_field, 2) or known or code,
        patient_class=_PATIENT_CLASSES.get(_value(visit, 2), ""),
        sex=SEXES.get(_value(report.patient, 8).lower(), ""),
        birth_date=iso_date(_value(report.patient, 7)),
    )


def _patient(segment: Segment) -> str:
    """Return the medical record number in PID-3, or else its first identifier that is no Social Security number."""
    listed = [
        (_value(segment, 3, 5, index), _value(segment, 3, 1, index)) for index in range(len(_repeats(segment, 3)))
    ]
    usable = sorted(
        (pair for pair in listed if pair[1] and pair[0] != "SS"), key=lambda pair: pair[0] not in ("MR", "MRN")
    )
    return usable[0][1] if usable else _value(segment, 2)


def _text(body: Sequence[Segment], where: str) -> str:
    """Return a report's text. If it has several kinds of observation, each is headed by its name."""
    kept = [segment for segment in body if str(segment[0]) == "NTE" or _value(segment, 11) not in ("D", "W", "X")]
    groups = [(key, list(segments)) for key, segments in groupby(kept, _kind)]
    prose = {label for (value_type, label), _ in groups if value_type in (*_PROSE, *_ANSWERS)}
    parts = []
    for (value_type, label), segments in groups:
        if value_type == "ED":
            parts += [f"\n{text}\n" for text in _attachments(segments, where)]
        elif value_type == "NTE":
            parts.append("\n".join(_lines(segment, 3) for segment in segments))
        elif value_type in (*_PROSE, *_ANSWERS):
            coded = value_type.startswith("C")
            text = "\n".join(_value(segment, 5, 2) if coded else _lines(segment, 5) for segment in segments)
            text = content.from_text(text, where).text if not text.startswith("MSH") else text
            is_answer = value_type in _ANSWERS and "\n" not in text
            if not (label and text.strip() and len(prose) > 1) or text.lower().startswith(label.lower() + ":"):
                parts.append(text)
            else:
                parts.append(f"{label}: {text}" if is_answer else f"\n{label}:\n{text}")
    return "\n".join(parts).strip()


def _kind(segment: Segment) -> tuple[str, str]:
    """Return an observation's value type and name. A name that only numbers a line, such as "Line 2", is none."""
    if str(segment[0]) == "NTE":
        return "NTE", ""
    label = (_value(segment, 3, 2) or _value(segment, 3)).strip(" :")
    return _value(segment, 2), "" if label[-1:].isdigit() else label


def _attachments(segments: Sequence[Segment], where: str) -> Iterator[str]:
    """Yield the text of encapsulated files. One file may be split over several segments."""
    files: list[tuple[Segment, list[str]]] = []
    for segment in segments:
        data = _value(segment, 5, 5)
        if files and not files[-1][1][-1].endswith("=") and data[:6] != files[-1][1][0][:6]:
            files[-1][1].append(data)
        else:
            files.append((segment, [data]))
    for segment, pieces in files:
        described = f"{_value(segment, 5, 2)}/{_value(segment, 5, 3)}".lower()
        fallback = "text/plain" if re.search("te?xt|plain|octet", described) else described
        media_type = next((media for word, media in _SUBTYPES.items() if word in described), fallback)
        if "word" in described or "docx" in described:
            media_type = next(media for media, kind in content.MEDIA_TYPES.items() if kind == "docx")
        try:
            if _value(segment, 5, 4).upper() == "A":
                yield content.from_text("".join(pieces), f"{where} has an attachment that").text
            else:
                yield content.from_attachment("".join(pieces), media_type, f"{where} has an attachment that").text
        except CrosswardError as error:
            log.warning("Left out: %s", error.for_command_line)


def _repeats(segment: Segment, number: int) -> Sequence[Any]:
    return segment[number] if segment and number < len(segment) else []


def _value(segment: Segment, number: int, component: int = 1, repeat: int = 0) -> str:
    """Return one component of a field, or "" if the message does not have it."""
    repeats = _repeats(segment, number)
    found = repeats[repeat] if repeat < len(repeats) else ""
    components = [found] if isinstance(found, str) else found
    value = _unescaped(str(components[component - 1]), segment) if found and component <= len(components) else ""
    return "" if value == '""' else value.strip()


def _identifier(segment: Segment, number: int) -> str:
    """Return an entity identifier. Some senders leave its first component empty."""
    return _value(segment, number) or _value(segment, number, 3)


def _lines(segment: Segment, number: int) -> str:
    """Return a field of text. Each repeat is a line, and a `^` or `&` that the sender did not escape is kept."""
    lines = (str(repeat) for repeat in _repeats(segment, number))
    return "\n".join("" if line == '""' else _unescaped(line, segment) for line in lines)


def _unescaped(text: str, segment: Segment) -> str:
    """Replace escape sequences. The library's own function logs a note's text and drops what follows a lone `\\`."""
    if segment.esc not in text:
        return text
    characters = dict(zip("FRSTEHN", [*segment.separators[1:5], segment.esc, "", ""], strict=True))

    def replacement(match: re.Match[str]) -> str:
        code = match[1]
        if code.startswith("X"):
            data = bytes.fromhex(code[1:])
            return data.decode("utf-8" if data[0] >= 0xC2 and len(data) > 1 else "windows-1252", "replace")
        return characters.get(code, {".br": "\n", ".ce": "\n", ".sp": "\n\n", ".sk": " "}.get(code[:3], ""))

    escape = re.escape(segment.esc)
    known = r"[FRSTEHN]|X(?:[0-9A-Fa-f]{2})+|\.(?:br|sp|fi|nf|in|ti|sk|ce) ?[+-]?\d*"
    return re.sub(f"{escape}({known}){escape}", replacement, text).replace("\r\n", "\n")
