"""Diagnoses as rows of OMOP CDM 5.4's `NOTE_NLP`."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from importlib.metadata import version
from itertools import count
from typing import Any
from urllib.parse import quote as escaped

from crossward.assertion.labels import Label, Reason
from crossward.exports.diagnoses import Diagnosis, Quote
from crossward.notes.writing import FORMULA_STARTS
from crossward.progress import counted, log

COLUMNS: dict[str, type] = {
    "note_nlp_id": int,
    "note_id": int,
    "section_concept_id": int,
    "snippet": str,
    "offset": str,
    "lexical_variant": str,
    "note_nlp_concept_id": int,
    "note_nlp_source_concept_id": int,
    "nlp_system": str,
    "nlp_date": date,
    "nlp_datetime": datetime,
    "term_exists": str,
    "term_temporal": str,
    "term_modifiers": str,
}
_MAX_LENGTH = 250
_NO_CONCEPT = 0
_EXISTS = {Label.YES: "Y", Label.NO: "N", Label.MAYBE: None}
_TEMPORAL = {Reason.HISTORICAL: "past", Reason.PRESENT: "present"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def note_nlp_rows(diagnoses: Iterable[Diagnosis]) -> Iterator[dict[str, Any]]:
    """Yield a NOTE_NLP row for each piece of evidence, and one for a code without evidence."""
    now, numbers, program = datetime.now(UTC), count(1), f"crossward {version('crossward')}"
    foreign_ids = cut = 0
    for diagnosis in diagnoses:
        at = datetime.fromisoformat(diagnosis.review.at) if diagnosis.review else now
        label_only = diagnosis.review and diagnosis.review.label_only
        for quote in diagnosis.quotes or [Quote(diagnosis.origin.note, None, "", "", "")]:
            words = quote.words or diagnosis.name
            foreign_ids += diagnosis.origin.numbered or not re.fullmatch("[0-9]+", quote.note)
            cut += len(words) > _MAX_LENGTH
            yield {
                "note_nlp_id": next(numbers),
                "note_id": quote.note,
                "section_concept_id": _NO_CONCEPT,
                "snippet": _snippet(quote) or None,
                "offset": None if quote.start is None else str(quote.start),
                "lexical_variant": _fitted(words),
                "note_nlp_concept_id": _NO_CONCEPT,
                "note_nlp_source_concept_id": _NO_CONCEPT,
                "nlp_system": _fitted(f"{program}, {diagnosis.model}"),
                "nlp_date": at.date().isoformat(),
                "nlp_datetime": f"{at:%Y-%m-%d %H:%M:%S}",
                "term_exists": _EXISTS[diagnosis.reason.label],
                "term_temporal": None if label_only else _TEMPORAL.get(diagnosis.reason),
                "term_modifiers": _modifiers(diagnosis),
            }
    if foreign_ids:
        log.warning(
            "In %s, note_id is a row's number or no whole number. Map it to your NOTE table's before loading.",
            counted(foreign_ids, "row"),
        )
    if cut:
        log.warning(
            "In %s, lexical_variant is cut to the %d characters that it holds.", counted(cut, "row"), _MAX_LENGTH
        )


def _snippet(quote: Quote) -> str:
    """Return the quoted words, centred in as much context as the column holds."""
    room = max(_MAX_LENGTH - 1 - len(quote.words), 0)
    left = min(len(quote.before), max(room // 2, room - len(quote.after)))
    return _fitted((quote.before[len(quote.before) - left :] + quote.words + quote.after[: room - left]).strip())


def _fitted(text: str) -> str:
    """Return text on one line, cut to the column's width, with room for the apostrophe that escapes a formula."""
    text = _CONTROL.sub(" ", text)
    return text[: _MAX_LENGTH - text.startswith(FORMULA_STARTS)]


def _modifiers(diagnosis: Diagnosis) -> str:
    reason, coding, review = diagnosis.reason, diagnosis.coding, diagnosis.review
    assertion = {
        "negation": reason is Reason.NEGATED,
        "subject": "family" if reason is Reason.FAMILY else "patient",
        "conditional": reason is Reason.HYPOTHETICAL,
    }
    # A bare No may be a denial, another person's disease or a risk, so none of them is claimed.
    unexplained = review and review.label_only and reason.label is Label.NO
    pairs = {
        **({} if unexplained else assertion),
        "uncertain": reason is Reason.UNCERTAIN,
        "code": coding and coding.code,
        "code_system": coding and coding.system,
        "billable": None if not coding or coding.billable else False,
        "name": None if coding else diagnosis.name[:100],
        "probability": diagnosis.probability,
        "person_id": diagnosis.origin.patient,
        "reviewed": review is not None,
        "rank": review and review.rank,
        "principal": (review and review.principal) or None,
        "poa": (review and review.present_on_admission) or None,
        "query": (review and review.queried) or None,
    }
    return ";".join(f"{key}={_value(value)}" for key, value in pairs.items() if value is not None)


def _value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return re.sub(r"[;=%\x00-\x1f]", lambda match: escaped(match[0]), str(value))
