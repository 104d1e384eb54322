"""The answer to each kind of request: what the command line would write for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.finder import MentionFinder
from crossward.auditing.auditor import Auditor
from crossward.coding.coder import Coder
from crossward.coding.results import Scope
from crossward.errors import CrosswardError
from crossward.icd.spelling import looks_like_a_code
from crossward.notes.reading import Note, NoteReader
from crossward.search.code_search import CodeSearch
from crossward.serving.requests import AuditRequest, CodeRequest, EncounterRequest, LookupRequest, MentionsRequest
from crossward.tasks.mentions.run import MentionListing


class FieldError(CrosswardError):
    """A request's field is wrong in a way that its type does not show."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Service:
    """Answers requests one at a time. It keeps nothing of them."""

    def __init__(self, coder: Coder, classifier: Classifier, terms: Sequence[str | Path] = ()) -> None:
        self.coder, self._classifier, self._terms = coder, classifier, terms
        self._auditor, self._search = Auditor(coder), CodeSearch(coder)
        self._finder = lru_cache(4)(partial(MentionFinder, cues=classifier.cues))

    def prepare(self) -> None:
        """Load all that today's release needs, so that the first requests do not wait."""
        self._search.prepare()
        self.mentions(MentionsRequest(text="Fever."))
        list(self._auditor.stream([Note("1", "Fever.")]))

    def code(self, request: CodeRequest) -> dict[str, Any]:
        """Return the note's codes."""
        if request.scope == Scope.BILLED and not self.coder.system.is_icd10cm:
            raise FieldError("scope", "The billed scope needs ICD-10-CM, and this server has another code system.")
        notes = [_note(request)]
        ((_, coded),) = self.coder.stream(notes, top=request.top, threshold=request.threshold, scope=request.scope)
        return coded.to_data()

    def mentions(self, request: MentionsRequest) -> list[dict[str, Any]]:
        """Return a row for each disease that the note mentions."""
        listing = MentionListing(
            NoteReader([request.text]), self._classifier, self._finder(*(request.terms or self._terms))
        )
        return [row | {"id": request.id} for row in listing]

    def audit(self, request: AuditRequest) -> dict[str, Any]:
        """Return the findings on the claim."""
        system = self.coder.system
        codes = [system.spell(code) for code in request.codes]
        for position, code in enumerate(codes):
            if not (code in system.entries or looks_like_a_code(code, system.icd_version)):
                raise FieldError(f"codes.{position}", "It is not a code.")
            if code in codes[:position]:
                raise FieldError(f"codes.{position}", "It repeats an earlier code.")
        if request.poa is not None and len(request.poa) != len(codes):
            raise FieldError("poa", "It must have one indicator for each code.")
        note = _note(request)
        fields = note.fields | {"poa": ";".join(request.poa or ())}
        ((_, audited),) = self._auditor.stream([replace(note, codes=tuple(codes), fields=fields)])
        return audited.to_data()

    def lookup(self, request: LookupRequest) -> list[dict[str, Any]]:
        """Return the codes that match the query, best first."""
        return [code.to_data() for code in self._search.find(request.query, top=request.top, date=request.date or "")]


def _note(request: EncounterRequest) -> Note:
    (note,) = NoteReader([request.row()])
    return replace(note, id=request.id)
