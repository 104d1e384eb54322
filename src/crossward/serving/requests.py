"""The bodies that the server accepts. They are also its OpenAPI description."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from crossward.auditing.auditor import MAX_CODES
from crossward.coding.results import CareSetting, Scope
from crossward.notes.dates import readings
from crossward.notes.limits import MAX_NOTE_CHARACTERS
from crossward.search.code_search import MAX_QUERY_CHARACTERS


def _checked_date(written: str) -> str:
    if not (re.match(r"\d{4}-\d\d-\d\d", written) and readings(written)):
        raise ValueError("write a date as YYYY-MM-DD")
    return written


Day = Annotated[str, AfterValidator(_checked_date), Field(max_length=40, examples=["2026-10-01"])]
Probability = Annotated[float, Field(ge=0, le=1)]
Code = Annotated[str, Field(min_length=1, max_length=16)]


class Body(BaseModel):
    """A request's body. A field that is not known is refused, so that a misspelled one is not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class NoteRequest(Body):
    """One note."""

    text: Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS, examples=["Sepsis ruled out. Acute kidney injury."])]
    id: Annotated[str, Field(max_length=200, coerce_numbers_to_str=True, description="It is given back.")] = "1"


class EncounterRequest(NoteRequest):
    """One note, with what is known of its encounter."""

    date: Annotated[Day | None, Field(description="It decides the release. The default is today.")] = None
    setting: Annotated[CareSetting | None, Field(description="By default, the note's headers decide.")] = None
    age: Annotated[float | None, Field(ge=0, le=150, description="In years.")] = None
    sex: Literal["female", "male", "F", "M"] | None = None

    def row(self) -> dict[str, Any]:
        """Return the request as a table's row, which is read as the command line reads one."""
        return self.model_dump(mode="json", exclude={"id", "threshold", "top", "scope"}, exclude_none=True)


class CodeRequest(EncounterRequest):
    """A note to code."""

    scope: Annotated[Scope | None, Field(description="What would be billed, or every condition mentioned.")] = None
    top: Annotated[int | None, Field(ge=1, le=1000, description="List this many codes, assigned or not.")] = None
    threshold: Annotated[Probability | None, Field(description="The lowest probability to assign.")] = None


class MentionsRequest(NoteRequest):
    """A note to find diseases in."""

    terms: Annotated[
        list[Literal["oncology", "cardiology", "pulmonology", "icd10cm"]],
        Field(max_length=4, description="The built-in term lists to look for. By default, the server's."),
    ] = []


class AuditRequest(EncounterRequest):
    """A note and its billed codes."""

    codes: Annotated[
        list[Code], Field(min_length=1, max_length=MAX_CODES, description="The principal diagnosis is first.")
    ]
    poa: Annotated[
        list[Literal["Y", "N", "U", "W", "1", ""]] | None,
        Field(max_length=MAX_CODES, description="For each code, whether it was present on admission."),
    ] = None
    procedures: Annotated[
        list[Annotated[str, Field(pattern="^[0-9A-HJ-NP-Z]{7}$")]] | None,
        Field(max_length=MAX_CODES, description="ICD-10-PCS codes. A DRG needs this list, even if it is empty."),
    ] = None
    discharge_status: Annotated[int | None, Field(ge=1, le=99, description="As on the UB-04.")] = None


class LookupRequest(Body):
    """Words, shorthand, or the start of a code."""

    query: Annotated[str, Field(min_length=1, max_length=MAX_QUERY_CHARACTERS, examples=["flu shot"])]
    top: Annotated[int, Field(ge=1, le=100)] = 10
    date: Annotated[Day | None, Field(description="It decides the release. The default is today.")] = None
