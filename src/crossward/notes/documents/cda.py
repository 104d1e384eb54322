"""Reading a C-CDA document: the narrative of its sections as the note, and its header for the patient and encounter."""

import re
from collections.abc import Iterator
from itertools import takewhile

from crossward.errors import CrosswardError
from crossward.notes.documents import content
from crossward.notes.documents.document import ENCOUNTER_CLASSES, LOINC_NOTE_TYPES, SEXES, Document, iso_date
from crossward.notes.documents.trees import Element, Role, local_name, parse_xml, render

_ROLES: dict[str, Role | str] = {
    **dict.fromkeys(["paragraph", "caption", "footnote"], Role.BLOCK),
    "br": "\n",
    "list": Role.LIST,
    "item": Role.ITEM,
    "table": Role.TABLE,
    "tr": Role.ROW,
    "td": Role.CELL,
    "th": Role.CELL,
}
_NOT_THE_PATIENTS = {"10157-6": "Family history", "48765-2": "Allergies"}
"""The sections whose heading decides what their diseases mean, by LOINC code. Their own titles vary too much."""
_SOCIAL_SECURITY_NUMBER = "2.16.840.1.113883.4.1"


def cda_document(data: bytes, name: str, encoding: str | None = None) -> Document:
    """Return a CDA document as a note. Its header, coded entries and comments are never part of the text."""
    root = parse_xml(data, name, encoding)
    if local_name(root) != "ClinicalDocument":
        raise CrosswardError(f"{name} is XML, but not a C-CDA document. Export its notes as a table or as FHIR JSON.")
    if (body := root.find("{*}component/{*}nonXMLBody/{*}text")) is not None:
        text = _unstructured(body, name)
    else:
        sections = root.iterfind("{*}component/{*}structuredBody/{*}component/{*}section")
        text = "\n\n".join(filter(None, ("\n".join(_section_lines(section, name)).strip() for section in sections)))
    if not text.strip():
        raise CrosswardError(f"{name} is a C-CDA document without narrative text. Export it with its text.")
    patient, encounter = "recordTarget/patientRole", "componentOf/encompassingEncounter"
    return Document(
        text,
        "C-CDA",
        id=_identifier(root, "id"),
        patient=_identifier(root, f"{patient}/id"),
        encounter=_identifier(root, f"{encounter}/id"),
        date=iso_date(_value(root, f"{encounter}/effectiveTime/high")) or iso_date(_value(root, "effectiveTime")),
        note_type=LOINC_NOTE_TYPES.get(_value(root, "code", "code"))
        or _value(root, "code", "displayName")
        or _title(root),
        patient_class=ENCOUNTER_CLASSES.get(_value(root, f"{encounter}/code", "code"), ""),
        sex=SEXES.get(_value(root, f"{patient}/patient/administrativeGenderCode", "code").lower(), ""),
        birth_date=iso_date(_value(root, f"{patient}/patient/birthTime")),
    )


def _section_lines(section: Element, name: str) -> Iterator[str]:
    """Yield the heading and narrative of a section and its subsections. Sections without narrative yield nothing."""
    governed: set[Element] = set()
    with_narrative: set[Element] = set()
    for narrative in section.iter("{*}text"):
        if (owner := narrative.getparent()) is not None and local_name(owner) == "section":
            has_text = len(narrative) or (narrative.text or "").strip()
            ancestors = takewhile(lambda above: above not in with_narrative, owner.iterancestors("{*}section"))
            with_narrative.update(ancestors if has_text else ())
    for part in section.iter("{*}section"):
        standard = _NOT_THE_PATIENTS.get(_value(part, "code", "code"))
        title = standard or _title(part) or _value(part, "code", "displayName")
        block = part.find("{*}text")
        text = "" if block is None else render(block, name, _role, _spaced)
        within = next(part.iterancestors("{*}section"), None) in governed
        if standard or within:
            governed.add(part)
        if text or part in with_narrative:
            # A heading would end the section that governs this one.
            yield f"• {title}" if within else f"\n{title.rstrip(':') or 'Note'}:"
            yield from filter(None, [text])


def _role(element: Element) -> Role | str:
    return Role.HIDDEN if element.get("revised") == "delete" else _ROLES.get(local_name(element), Role.INLINE)


def _spaced(parent: Element, text: str) -> str:
    """Collapse the white space around text, but keep the line ends within it, which many senders mean."""
    return re.sub(r"\s+", lambda run: run[0] if run.start() > 0 and run.end() < len(text) else " ", text)


def _unstructured(body: Element, name: str) -> str:
    data = "".join(map(str, body.itertext()))
    if body.get("compression"):
        raise CrosswardError(f"{name} has a compressed body. Export it without compression.")
    if body.get("representation") != "B64":
        return data.strip() if content.is_cda(data) else content.from_text(data.strip(), name).text
    if content.format_of_attachment(media_type := body.get("mediaType", "text/plain")) == "cda":
        raise CrosswardError(f"{name} has another XML document as its body. Export that document itself.")
    return content.from_attachment(data, media_type, f"The body of {name}").text


def _path(path: str) -> str:
    return "/".join(f"{{*}}{step}" for step in path.split("/"))


def _value(element: Element, path: str, attribute: str = "value") -> str:
    found = element.find(_path(path))
    return "" if found is None else found.get(attribute, "")


def _title(element: Element) -> str:
    return " ".join((element.findtext("{*}title") or "").split())


def _identifier(root: Element, path: str) -> str:
    """Return the first identifier at `path` that is known and is not a Social Security number."""
    for identifier in root.iterfind(_path(path)):
        if identifier.get("root") != _SOCIAL_SECURITY_NUMBER and not identifier.get("nullFlavor"):
            return identifier.get("extension") or identifier.get("root", "")
    return ""
