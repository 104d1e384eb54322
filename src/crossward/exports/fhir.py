"""Diagnoses as FHIR R4 `Condition` resources."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import UUID

from crossward.assertion.labels import Reason
from crossward.exports.diagnoses import Coding, Diagnosis, Quote
from crossward.notes.reading import report_left_out
from crossward.progress import counted, log

_ICD_10_CM = "http://hl7.org/fhir/sid/icd-10-cm"
_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem/"
_RESOURCE_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
_RELEASE = re.compile(r"ICD-10-CM \D*(\d{4})")
_NOT_IN_A_STRING = re.compile(r"[\s\x00-\x1f\ud800-\udfff]+")
_LEFT_OUT_AS = {Reason.FAMILY: "a relative's", Reason.NEGATED: "denied", Reason.HYPOTHETICAL: "only a risk"}
_REMARKS = {Reason.UNCERTAIN: "The note gives it as uncertain.", Reason.HISTORICAL: "The note gives it as history."}


def conditions(diagnoses: Iterable[Diagnosis]) -> Iterator[dict[str, Any]]:
    """Yield a Condition for each diagnosis that the patient has, and log how many others were left out."""
    left_out: Counter[str] = Counter()
    systems: set[str] = set()
    incomplete = 0
    for diagnosis in diagnoses:
        if diagnosis.is_the_patients:
            systems.update([diagnosis.coding.system] if diagnosis.coding else [])
            incomplete += bool(diagnosis.coding and not diagnosis.coding.billable)
            yield _condition(diagnosis)
        else:
            left_out[_LEFT_OUT_AS[diagnosis.reason]] += 1
    report_left_out(left_out, "finding")
    if incomplete:
        log.warning("Wrote %s with text but no coding, since the code is incomplete.", counted(incomplete, "Condition"))
    for system in sorted(name for name in systems if not _RELEASE.match(name)):
        log.warning("The codes of %s have no coding.system, since only ICD-10-CM's is known.", system)


def _condition(diagnosis: Diagnosis) -> dict[str, Any]:
    origin, coding, review = diagnosis.origin, diagnosis.coding, diagnosis.review
    resource = {
        "resourceType": "Condition",
        "id": _id(diagnosis),
        "verificationStatus": _concept("condition-ver-status", _verification(diagnosis)),
        "category": [_concept("condition-category", "encounter-diagnosis")],
        "code": {
            "coding": [_coding(coding, diagnosis.name)] if coding and coding.billable else None,
            "text": diagnosis.name,
        },
        "subject": _by_mrn(origin.patient) if origin.by_mrn else _reference("Patient", origin.patient),
        "encounter": origin.encounter and _reference("Encounter", origin.encounter),
        "recordedDate": review and review.at,
        "recorder": review and {"display": review.reviewer},
        "evidence": [_evidence(quote, origin.numbered) for quote in diagnosis.quotes if quote.words.strip()],
        "note": [{"text": " ".join(_remarks(diagnosis))}],
    }
    return dict(_pruned(resource))


def _id(diagnosis: Diagnosis) -> str:
    """Return a UUID that is the same at every export, so that a reviewed Condition replaces the unreviewed one."""
    identity = [diagnosis.origin.patient, diagnosis.origin.note, diagnosis.coding and diagnosis.coding.code]
    digest = hashlib.sha256(json.dumps(identity).encode() + diagnosis.source.encode(errors="replace")).digest()
    return str(UUID(bytes=digest[:16], version=4))


def _verification(diagnosis: Diagnosis) -> str:
    if diagnosis.review is None:
        return "unconfirmed"
    return "provisional" if diagnosis.reason is Reason.UNCERTAIN or diagnosis.review.queried else "confirmed"


def _concept(system: str, code: str) -> dict[str, Any]:
    return {"coding": [{"system": _TERMINOLOGY + system, "code": code}]}


def _coding(coding: Coding, name: str) -> dict[str, Any]:
    release = _RELEASE.match(coding.system)
    return {"system": release and _ICD_10_CM, "version": release and release[1], "code": coding.code, "display": name}


def _reference(kind: str, target: str) -> dict[str, Any]:
    """Return a Reference. A target that is not a valid resource id becomes an identifier (`system|value`)."""
    if _RESOURCE_ID.fullmatch(target):
        return {"reference": f"{kind}/{target}"}
    return {"type": kind, "identifier": _identifier(target)}


def _identifier(text: str) -> dict[str, str]:
    system, value = match.groups() if (match := re.fullmatch(r"(\w+:[^\s|]+|)\|(.+)", text)) else ("", text)
    return {"system": system, "value": value}


def _by_mrn(number: str) -> dict[str, Any]:
    return {"type": "Patient", "identifier": {"type": _concept("v2-0203", "MR"), **_identifier(number)}}


def _evidence(quote: Quote, numbered: bool) -> dict[str, Any]:
    offsets = "" if quote.start is None else f", characters {quote.start} to {quote.start + len(quote.words)}"
    document = {} if numbered else _reference("DocumentReference", quote.note)
    display = f"{'Row' if numbered else 'Note'} {quote.note}{offsets}"
    return {"code": [{"text": quote.words}], "detail": [document | {"display": display}]}


def _remarks(diagnosis: Diagnosis) -> Iterator[str]:
    """Yield the sentences of `Condition.note`. R4's Condition has no element for rank or present-on-admission."""
    review = diagnosis.review
    yield f"{'Reviewed beside' if review else 'Not reviewed. Suggested by'} {diagnosis.model}."
    if (coding := diagnosis.coding) and not coding.billable:
        yield f"{coding.code} is incomplete or not in {coding.system}, so it is not given as a coding."
    if diagnosis.reason in _REMARKS:
        yield _REMARKS[diagnosis.reason]
    if review and review.rank:
        yield f"Rank {review.rank}{', the principal diagnosis' if review.principal else ''}."
    if review and review.present_on_admission:
        yield f"Present on admission: {review.present_on_admission}."
    if review and review.queried:
        yield "A query to the physician is open."


def _pruned(value: Any) -> Any:
    """Remove what FHIR's JSON forbids: nulls, empty strings, lists and objects, and control characters."""
    if isinstance(value, dict):
        return {key: kept for key, child in value.items() if (kept := _pruned(child))}
    if isinstance(value, list):
        return [kept for child in value if (kept := _pruned(child))]
    return _NOT_IN_A_STRING.sub(" ", value).strip() if isinstance(value, str) else value
