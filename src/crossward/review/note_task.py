"""The review task of coding notes: a model's suggested codes, combined with the reviewer's decisions."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Reason
from crossward.coding.checks import KINDS
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting, Check, Suggestion
from crossward.coding.rules.coder import BuiltinCoder
from crossward.exports.diagnoses import reason_of
from crossward.icd.system import CodeStatus
from crossward.notes.cleaning import clean
from crossward.review.actions import Action
from crossward.review.checking import Checker, warning_name
from crossward.review.editing import Editor
from crossward.review.search import CodeSearch
from crossward.review.storage.annotations import AnnotationState, CodeEntry, Item, ModelInfo

_TOP_K = 50
_MAX_UNLIKELY = 5
_MIN_SHARE = 0.4  # an unassigned code is listed if its probability is this share of the threshold
_MARKED = (Reason.NEGATED, Reason.FAMILY, Reason.UNCERTAIN, Reason.HYPOTHETICAL)


@dataclass(frozen=True, slots=True)
class SuggestedCodes:
    """The codes that a model suggests for one note. Those in `assigned` are above the threshold."""

    entries: dict[str, CodeEntry]
    assigned: frozenset[str]
    remarks: dict[str, list[Check]]
    """For each code, the coding guidelines that a trained coder's suggestion violates."""
    marks: list[tuple[int, int, Reason]]
    """The (start, end, reason) of each mention that is negated, uncertain, hypothetical or a relative's."""
    truncated: bool


class NoteTask:
    """The `ReviewTask` for notes: it runs the coder, applies actions to the codes and builds the page's view."""

    def __init__(self, coder: Coder, name: str, setting: CareSetting, threshold: float | None) -> None:
        self._coder, self._setting = coder, setting
        self._threshold = coder.model.threshold if threshold is None else threshold
        self._source = ModelInfo(name, coder.system.name, coder.system.icd_version)
        self._rules = _rules_of(coder)
        self._checker = Checker(self._rules, setting)
        self.search = CodeSearch(self._rules)

    def source(self, suggested: SuggestedCodes | None = None) -> ModelInfo:
        return self._source

    def suggest(self, item: Item) -> SuggestedCodes:
        truncated = self._coder.model.truncated
        ranked = self._top_codes(item, _TOP_K)
        if len(ranked) == _TOP_K and ranked[-1].assigned:
            ranked = self._top_codes(item, None)
        unlikely = [code for code in ranked if not code.assigned and code.probability >= _MIN_SHARE * self._threshold]
        listed = [*(code for code in ranked if code.assigned), *unlikely[:_MAX_UNLIKELY]]
        return SuggestedCodes(
            entries={code.code: _to_entry(code, dict(item.parts)) for code in listed},
            assigned=frozenset(code.code for code in listed if code.assigned),
            remarks={code.code: [check for check in code.checks if check.kind not in KINDS] for code in listed},
            marks=list(self._marks(item.text)),
            truncated=self._coder.model.truncated > truncated,
        )

    def apply(self, item: Item, suggested: SuggestedCodes, state: AnnotationState, action: Action) -> AnnotationState:
        return Editor(item.text, suggested.entries, suggested.assigned, self._checker).apply(state, action)

    def view(self, item: Item, suggested: SuggestedCodes, state: AnnotationState) -> dict[str, Any]:
        rejected = {entry.code: entry for entry in state.rejected}
        others = [entry for code, entry in (suggested.entries | rejected).items() if code not in state.codes]
        likely = [entry.code for entry in others if entry.code in suggested.assigned and entry.code not in rejected]
        checks = self._checker.check_accepted(state) | self._checker.check_others(others, [*state.codes, *likely])

        def row(entry: CodeEntry) -> dict[str, Any]:
            code, accepted = entry.code, entry.code in state.codes
            code_checks = [] if code in rejected else checks[code]
            remarks = [
                check for check in suggested.remarks.get(code, []) if check.kind not in {c.kind for c in code_checks}
            ]
            return asdict(entry) | {
                "verdict": "accepted" if accepted else "rejected" if code in rejected else None,
                "unlikely": code in suggested.entries and code not in suggested.assigned,
                "principal": code == state.principal,
                "billable": self._coder.system.status(code) is CodeStatus.BILLABLE,
                "remarks": [check.message for check in remarks],
                "reminders": [check.message for check in code_checks if check.is_reminder],
                "warnings": [_warning(code, check, state) for check in code_checks if not check.is_reminder],
            }

        notice = "This model read only the note's first 512 tokens." if suggested.truncated else None
        return {
            "codes": [row(entry) for entry in (*state.accepted, *others)],
            "marks": suggested.marks,
            "notice": notice,
        }

    def _top_codes(self, item: Item, top: int | None) -> tuple[Suggestion, ...]:
        ((_, coded),) = self._coder.stream([item.note], top=top, threshold=self._threshold, setting=self._setting)
        return coded.codes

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


def _rules_of(coder: Coder) -> BuiltinCoder:
    """Return the rule-based coder that the model is or contains.

    The coding paper's model has none, so one is built from its cues.
    """
    rules = getattr(coder.model, "builtin", coder.model)
    if isinstance(rules, BuiltinCoder):
        return rules
    return BuiltinCoder.shipped(coder.system, getattr(coder.model, "cues", None) or Cues.load())


def _to_entry(suggestion: Suggestion, offsets: dict[str, int]) -> CodeEntry:
    shifted = ((offsets.get(span.note or "", 0), span) for span in suggestion.evidence)
    evidence = tuple((offset + span.start, offset + span.end, span.weight) for offset, span in shifted)
    return CodeEntry(suggestion.code, suggestion.description, reason_of(suggestion), evidence, suggestion.probability)


def _warning(code: str, check: Check, state: AnnotationState) -> dict[str, Any]:
    name = warning_name(code, check)
    return {"name": name, "kind": check.kind, "message": check.message, "override": state.overrides.get(name)}
