"""The review task of coding notes: a model's suggested codes, combined with the reviewer's decisions."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Reason
from crossward.coding.checks import KINDS
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting, Check, CodedNote, Scope, Suggestion
from crossward.coding.rules.coder import BuiltinCoder
from crossward.exports.diagnoses import reason_of
from crossward.icd.system import CodeStatus
from crossward.notes.cleaning import clean
from crossward.progress import log
from crossward.review.actions import Action
from crossward.review.billed_codes import ClaimAudit, Findings
from crossward.review.checking import Checker, warning_name
from crossward.review.editing import Editor
from crossward.review.storage.annotations import AnnotationState, CodeEntry, Item, ModelInfo
from crossward.search.code_search import CodeSearch

_TOP_K = 50
_TOP_K_BILLED = 1000  # so that every code that a guideline left out is there
_MAX_UNLIKELY = 5
_MIN_SHARE = 0.4  # an unassigned code is listed if its probability is this share of the threshold
_MARKED = (Reason.NEGATED, Reason.FAMILY, Reason.UNCERTAIN, Reason.HYPOTHETICAL)


@dataclass(frozen=True, slots=True)
class SuggestedCodes:
    """What a model suggests for one note.

    Attributes:
        entries: The codes to list, in the model's order, and then any others that the table has.
        suggestions: The model's own result for each of those codes that it knows of.
        checker: The checks for this note's release and care setting.
        marks: The (start, end, reason) of each mention that is negated, uncertain, hypothetical or a relative's.
        notices: What to know about the note as a whole.
        findings: What an audit finds of the codes that the table has.
    """

    entries: dict[str, CodeEntry]
    suggestions: dict[str, Suggestion]
    checker: Checker
    marks: list[tuple[int, int, Reason]]
    notices: list[str]
    findings: Findings

    @property
    def assigned(self) -> frozenset[str]:
        """The codes that the model assigns. Each needs a decision."""
        return frozenset(code for code, suggestion in self.suggestions.items() if suggestion.assigned)

    @property
    def principal(self) -> str | None:
        """The model's principal or first-listed diagnosis."""
        return next((code for code, suggestion in self.suggestions.items() if suggestion.principal), None)


class NoteTask:
    """The `ReviewTask` for notes: it runs the coder, applies actions to the codes and builds the page's view."""

    def __init__(
        self, coder: Coder, name: str, setting: CareSetting | None, scope: Scope | None, threshold: float | None
    ) -> None:
        self._coder, self._setting, self._scope = coder, setting, scope or coder.scope
        self._threshold = coder.model.threshold if threshold is None else threshold
        self._name = name
        list(coder.stream([], threshold=threshold, scope=scope))  # Wrong options are refused before the page opens.
        self._rules = _rules_of(coder)
        self.search = CodeSearch(coder)
        self._audit = ClaimAudit(coder, setting)

    def source(self, suggested: SuggestedCodes | None = None) -> ModelInfo:
        system = suggested.checker.release.system if suggested else self._coder.system
        return ModelInfo(self._name, system.name, system.icd_version)

    def suggest(self, item: Item) -> SuggestedCodes:
        truncated, release = self._coder.model.truncated, self._coder.release_of(item.date)
        coded = self._coded(item, _TOP_K_BILLED if self._scope == Scope.BILLED else _TOP_K)
        if coded.codes and coded.codes[-1].assigned and len(coded.codes) >= _TOP_K:
            coded = self._coded(item, None)
        near = [code for code in coded.codes if code.probability >= _MIN_SHARE * self._threshold]
        unlikely = [code.code for code in near if not code.assigned and not _left_out_because(code)][:_MAX_UNLIKELY]
        listed = {
            code.code: code
            for code in coded.codes
            if code.assigned
            or code.code in (*unlikely, *item.given)
            or (_left_out_because(code) and code.assertion != Reason.NEGATED)  # Denials are many, and are marked.
        }
        entries = {code: _to_entry(suggestion) for code, suggestion in listed.items()}
        with _unlogged():
            findings = self._audit.of(item)
        for code in item.given:
            entries.setdefault(code, CodeEntry(code, release.system.describe(code), evidence=findings.evidence(code)))
        notices = [*(check.message for check in coded.checks), *findings.notices]
        if self._coder.model.truncated > truncated:
            notices.append("This model read only the note's first 512 tokens.")
        billed = frozenset(code for code, suggestion in listed.items() if suggestion.assigned and suggestion.route)
        checker = Checker(self._rules, release, CareSetting(coded.setting or CareSetting.INPATIENT), billed)
        return SuggestedCodes(entries, listed, checker, list(self._marks(item.text)), notices, findings)

    def apply(self, item: Item, suggested: SuggestedCodes, state: AnnotationState, action: Action) -> AnnotationState:
        to_decide, doubted = suggested.assigned.union(item.given), suggested.findings.doubted - suggested.assigned
        editor = Editor(item.text, suggested.entries, to_decide, doubted, suggested.principal, suggested.checker)
        return editor.apply(state, action)

    def view(self, item: Item, suggested: SuggestedCodes, state: AnnotationState) -> dict[str, Any]:
        checker, assigned = suggested.checker, suggested.assigned
        rejected = {entry.code: entry for entry in state.rejected}
        others = [entry for code, entry in (suggested.entries | rejected).items() if code not in state.codes]
        likely = [entry.code for entry in others if entry.code in assigned and entry.code not in rejected]
        checks = checker.check_accepted(state) | checker.check_others(others, [*state.codes, *likely])

        def row(entry: CodeEntry) -> dict[str, Any]:
            code, suggestion = entry.code, suggested.suggestions.get(entry.code)
            code_checks = [] if code in rejected else checks[code]
            left_out = suggestion and _left_out_because(suggestion)
            repeated = {*KINDS, *(check.kind for check in code_checks)}
            remarks = [check for check in suggestion.checks if check.kind not in repeated] if suggestion else []
            return asdict(entry) | {
                "verdict": "accepted" if code in state.codes else "rejected" if code in rejected else None,
                "unlikely": code in suggested.entries and code not in assigned,
                "given": code in item.given,
                **suggested.findings.cells(code),
                "principal": code == state.principal,
                "suggested_principal": bool(suggestion and suggestion.principal and not state.principal),
                "billable": checker.release.system.status(code) is CodeStatus.BILLABLE,
                "left_out": left_out,
                "route": suggestion.route if suggestion else (),
                "remarks": [check.message for check in remarks if check.message != left_out],
                "reminders": [check.message for check in code_checks if check.is_reminder],
                "warnings": [_warning(code, check, state) for check in code_checks if not check.is_reminder],
            }

        return {
            "codes": [row(entry) for entry in (*state.accepted, *others)],
            "labelled": bool(item.given),
            "setting": checker.setting,
            "release": checker.release.system.name,
            "marks": suggested.marks,
            "notice": " ".join(suggested.notices),
        }

    def _coded(self, item: Item, top: int | None) -> CodedNote:
        whole = replace(item.note, parts=())  # Offsets then count in the whole record, whose notes may share an id.
        with _unlogged():
            ((_, coded),) = self._coder.stream(
                [whole], top=top, threshold=self._threshold, setting=self._setting, scope=self._scope
            )
        return coded

    def _marks(self, text: str) -> Iterator[tuple[int, int, Reason]]:
        """Yield the offsets and reason of each disease that is negated, uncertain, hypothetical or a relative's.

        Most of these get no code, so they are found by the built-in coder and not in the suggestions' evidence.
        """
        rules, cleaned = self._rules, clean(text)
        batch = rules.read([cleaned.text])
        (document,), matches = batch.documents, rules.exact_matches(batch)
        whole = (matches["missing"] + matches["crossings"] == 0) & (matches["gap"] < matches["words"].clip(1, 3))
        exact = matches[whole & (rules.probabilities(matches) >= rules.threshold)]
        covered_until = -1
        for first, last in sorted(exact[["first", "last"]].tolist(), key=lambda ends: (ends[0], -ends[1])):
            if first > covered_until:
                covered_until, reason = last, document.assertion(first, last).reason
                if reason in _MARKED:
                    span = cleaned.span(*document.stretch(first, last)[:2])
                    yield span.start, span.end, reason


@contextmanager
def _unlogged() -> Iterator[None]:
    """Drop what this thread logs. The coder would repeat for each note what the page says of it."""
    thread = threading.get_ident()

    def is_from_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(is_from_another_thread)
    try:
        yield
    finally:
        log.removeFilter(is_from_another_thread)


def _rules_of(coder: Coder) -> BuiltinCoder:
    """Return the rule-based coder that the model is or contains.

    The coding paper's model has none, so one is built from its cues.
    """
    rules = getattr(coder.model, "builtin", coder.model)
    if isinstance(rules, BuiltinCoder):
        return rules
    return BuiltinCoder.shipped(coder.system, getattr(coder.model, "cues", None) or Cues.load())


def _left_out_because(suggestion: Suggestion) -> str | None:
    """Return the reason why a guideline keeps a code off the claim, or None if none does."""
    return suggestion.checks[0].message if suggestion.route and suggestion.checks and not suggestion.assigned else None


def _to_entry(suggestion: Suggestion) -> CodeEntry:
    evidence = tuple((span.start, span.end, span.weight) for span in suggestion.evidence)
    return CodeEntry(suggestion.code, suggestion.description, reason_of(suggestion), evidence, suggestion.probability)


def _warning(code: str, check: Check, state: AnnotationState) -> dict[str, Any]:
    name = warning_name(code, check)
    return {"name": name, "kind": check.kind, "message": check.message, "override": state.overrides.get(name)}
