"""Reading the notes in FHIR R4 resources: `DocumentReference`, `DiagnosticReport` and `Composition`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from crossward.errors import CrosswardError
from crossward.notes.documents import content
from crossward.notes.documents.document import ENCOUNTER_CLASSES, LOINC_NOTE_TYPES, SEXES, Document, report_skipped

Resource = Mapping[str, Any]

_NOTE_RESOURCES = ("DocumentReference", "DiagnosticReport", "Composition")
_FORMATS = list(dict.fromkeys(content.MEDIA_TYPES.values()))
_MAX_NAMED = 5
_NO_TEXT = "without text in the file (only a link, a picture or the like)"
_SOCIAL_SECURITY_NUMBER = re.compile(r"us-ssn|2\.16\.840\.1\.113883\.4\.1(?![.\d])")
_MALFORMED = (AttributeError, TypeError, KeyError, IndexError)


class _SkippedError(Exception):
    """A resource that is left out, with the reason."""


def fhir_documents(records: Iterable[Resource], name: str, keep_superseded: bool) -> Iterator[Document]:
    """Yield each current note whose text is in the file. Other resources are counted in a warning."""
    left_out: Counter[str] = Counter()
    failures: dict[str, list[str]] = {}
    kept = number = 0
    for record in records:
        try:
            entries = list(_entries(record))
            bundle = {str(key): resource for url, resource in entries for key in (url, _address(resource)) if key}
        except _MALFORMED:
            raise CrosswardError(f"{name} has a Bundle that is not laid out as FHIR R4. Export it again.") from None
        seen: dict[tuple[str, str, str], str] = {}
        for _, resource in entries:
            number += 1
            try:
                document = _document(resource, bundle, keep_superseded)
                # US Core has servers give one note as both a DocumentReference and a DiagnosticReport.
                kind = resource["resourceType"]
                if seen.setdefault((document.patient, document.encounter, document.text), kind) != kind:
                    raise _SkippedError("the same note as another resource")
            except _SkippedError as reason:
                left_out[str(reason)] += 1
            except (CrosswardError, *_MALFORMED) as error:
                cause = error.for_command_line if isinstance(error, CrosswardError) else "it is not laid out as FHIR R4"
                failures.setdefault(cause.replace("\n", " ").rstrip("."), []).append(_label(resource, number))
            else:
                kept += 1
                yield document
    for cause, labels in failures.items():
        left_out[f"{cause} ({', '.join(labels[:_MAX_NAMED])}{', …' * (len(labels) > _MAX_NAMED)})"] = len(labels)
    refusal = "has no DocumentReference to read, nor any other note. Export the notes with their text."
    report_skipped(name, "resource", left_out, None if kept else refusal)


def _entries(record: Resource, url: str = "") -> Iterator[tuple[str, Resource]]:
    """Yield each resource in a record with its full URL, looking inside Bundles."""
    if record.get("resourceType") != "Bundle":
        yield url, record
        return
    for entry in record.get("entry") or []:
        yield from _entries(entry.get("resource", {}), entry.get("fullUrl", ""))


def _address(resource: Resource) -> str:
    return f"{resource.get('resourceType')}/{resource['id']}" if "id" in resource else ""


def _label(resource: Resource, number: int) -> str:
    identifier = str(resource.get("id", ""))
    return f"id {identifier}" if re.fullmatch(r"[\w.-]{1,100}", identifier) else f"resource {number}"


def _document(resource: Resource, bundle: Mapping[str, Resource], keep_superseded: bool) -> Document:
    if resource.get("resourceType") not in _NOTE_RESOURCES:
        raise _SkippedError("not a note")
    statuses = {resource.get("status"), resource.get("docStatus")}
    if statuses & {"entered-in-error", "cancelled"}:
        raise _SkippedError("cancelled or entered in error")
    if "superseded" in statuses and not keep_superseded:
        raise _SkippedError("superseded (--keep-superseded reads these)")
    contained = {f"#{inner.get('id')}": inner for inner in resource.get("contained", [])}

    def resolve(reference: str) -> Resource:
        address = "/".join(reference.partition("/_history")[0].split("/")[-2:])
        return contained.get(reference) or bundle.get(reference) or bundle.get(address) or {}

    listed = [item["attachment"] for item in resource.get("content", [])] + resource.get("presentedForm", [])
    attachments = [
        {**resolve(item.get("url", "")), **item} for item in listed
    ]  # A link may be to a Binary in the file.
    document = _best_text(attachments, resource)
    context = resource.get("context") or {}
    context = {"encounter": context} if isinstance(context, list) else context  # as R5 has it
    subject, visit = resource.get("subject", {}), resource.get("encounter") or (context.get("encounter") or [{}])[0]
    patient, encounter = resolve(subject.get("reference", "")), resolve(visit.get("reference", ""))
    periods = context.get("period"), encounter.get("period"), resource.get("effectivePeriod")
    dates = [
        *((period or {}).get("end") for period in periods),
        *map(resource.get, ("effectiveDateTime", "date", "issued")),
    ]
    concept = resource.get("type") or resource.get("code") or {}
    coding = (concept.get("coding") or [{}])[0]
    care = encounter.get("class")
    stated = {
        "id": resource.get("id"),
        "patient": _referenced_id(subject, "Patient", patient),
        "encounter": _referenced_id(visit, "Encounter", encounter),
        "date": next(filter(None, dates), None),
        "note_type": concept.get("text") or coding.get("display") or LOINC_NOTE_TYPES.get(coding.get("code", "")),
        "patient_class": isinstance(care, dict) and ENCOUNTER_CLASSES.get(care.get("code", "")),
        "sex": SEXES.get(patient.get("gender", "")),
        "birth_date": patient.get("birthDate"),
    }
    return replace(document, **{key: str(value) for key, value in stated.items() if value})


def _best_text(attachments: Iterable[Resource], resource: Resource) -> Document:
    """Return the text of the attachments in the plainest format that can be read, or else the resource's own."""
    by_format: dict[str | None, dict[str, str]] = {}
    for attachment in attachments:
        content_type = attachment.get("contentType", "text/plain")
        if attachment.get("data"):
            by_format.setdefault(content.format_of_attachment(content_type), {})[attachment["data"]] = content_type
    failure = None
    for kind in filter(by_format.__contains__, _FORMATS):
        try:
            parts = [content.from_attachment(*attached, "the attachment") for attached in by_format[kind].items()]
        except CrosswardError as error:
            failure = failure or error
            continue
        if (text := "\n\n".join(part.text for part in parts)).strip():
            return replace(parts[0], text=text)
    if failure:
        raise failure
    if resource["resourceType"] == "DiagnosticReport" and resource.get("conclusion"):
        return content.from_text(resource["conclusion"], "the conclusion")
    page = "".join(map(_section_html, resource.get("section", [])))
    if resource["resourceType"] != "DocumentReference":  # whose narrative only describes the document
        page = page or resource.get("text", {}).get("div", "")
    if page and (document := content.from_bytes(page.encode(errors="replace"), "html", "the narrative", "utf-8")).text:
        return document
    raise _SkippedError(_NO_TEXT)


def _section_html(section: Resource) -> str:
    title = section.get("title", "").replace("&", "&amp;").replace("<", "&lt;")
    inner = section.get("text", {}).get("div", "") + "".join(map(_section_html, section.get("section", [])))
    return inner and f"<h2>{title}</h2>{inner}"


def _referenced_id(reference: Resource, resource_type: str, target: Resource) -> str:
    """Return the id that a reference points to. With only an identifier, it is `system|value`, as in a FHIR search."""
    literal = reference.get("reference", "")
    if target and target.get("resourceType") != resource_type:
        return ""
    if target.get("id") and not literal.startswith("#"):
        return str(target["id"])
    if match := re.search(
        rf"(?:(?:^|/){resource_type}/|^urn:uuid:|^{resource_type}\?identifier=)([^/]+|.*\|.*?)(/_history/.*)?$",
        literal[:1000],
    ):
        return "" if _SOCIAL_SECURITY_NUMBER.search(match[1]) else match[1]
    identifiers = target.get("identifier") or [] if literal else [reference.get("identifier", {})]
    usable = (found for found in identifiers if "value" in found and not _is_social_security_number(found))
    return next((f"{found.get('system', '')}|{found['value']}" for found in usable), "")


def _is_social_security_number(identifier: Resource) -> bool:
    types = [coding.get("code") for coding in identifier.get("type", {}).get("coding", [])]
    return "SS" in types or bool(_SOCIAL_SECURITY_NUMBER.search(identifier.get("system", "")))
