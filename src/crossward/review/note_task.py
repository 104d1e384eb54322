"""Coding a note: the model's suggestions beside a person's decisions."""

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
from crossward.icd.system import Status
from crossward.notes.cleaning import clean
from crossward.review.actions import Action
from crossward.review.checking import Checker, warning_name
from crossward.review.editing import Editor
from crossward.review.search import CodeSearch
from crossward.review.storage.annotations import AnnotationState, Item, Line, Source

_ASKED_FOR = 50
_UNLIKELY_LISTED = 5
_LEAST_SHARE = 0.4  # of the threshold, for a code that is not assigned to be worth a glance
_MARKED = (Reason.NEGATED, Reason.FAMILY, Reason.UNCERTAIN, Reason.HYPOTHETICAL)


@dataclass(frozen=True, slots=True)
class Suggested:
    lines: dict[str, Line]
    assigned: frozenset[str]
    remarks: dict[str, list[Check]]
    """A trained coder's own checks, where it goes against a convention."""
    marks: list[tuple[int, int, Reason]]
    """The diseases that the note names but does not plainly give the patient."""
    truncated: bool


class NoteTask:
    def __init__(self, coder: Coder, name: str, setting: CareSetting, threshold: float | None) -> None:
        self._coder, self._setting = coder, setting
        self._threshold = coder.model.threshold if threshold is None else threshold
        self._source = Source(name, coder.system.name, coder.system.icd_version)
        self._rules = _rules_of(coder)
        self._checker = Checker(self._rules, setting)
        self.search = CodeSearch(self._rules)

    def source(self, suggested: Suggested | None = None) -> Source:
        return self._source

    def suggest(self, item: Item) -> Suggested:
        truncated = self._coder.model.truncated
        codes = self._best(item, _ASKED_FOR)
        if len(codes) == _ASKED_FOR and codes[-1].assigned:
            codes = self._best(item, None)
        unlikely = [each for each in codes if not each.assigned and each.probability >= _LEAST_SHARE * self._threshold]
        listed = [*(each for each in codes if each.assigned), *unlikely[:_UNLIKELY_LISTED]]
        return Suggested(
            lines={each.code: _line(each, dict(item.parts)) for each in listed},
            assigned=frozenset(each.code for each in listed if each.assigned),
            remarks={each.code: [check for check in each.checks if check.kind not in KINDS] for each in listed},
            marks=list(self._marks(item.text)),
            truncated=self._coder.model.truncated > truncated,
        )

    def apply(self, item: Item, suggested: Suggested, sheet: AnnotationState, action: Action) -> AnnotationState:
        return Editor(item.text, suggested.lines, suggested.assigned, self._checker).apply(sheet, action)

    def view(self, item: Item, suggested: Suggested, sheet: AnnotationState) -> dict[str, Any]:
        rejected = {line.code: line for line in sheet.rejected}
        others = [line for code, line in (suggested.lines | rejected).items() if code not in sheet.codes]
        likely = [line.code for line in others if line.code in suggested.assigned and line.code not in rejected]
        checks = self._checker.of_accepted(sheet) | self._checker.of_others(others, [*sheet.codes, *likely])

        def row(line: Line) -> dict[str, Any]:
            code, accepted = line.code, line.code in sheet.codes
            own = [] if code in rejected else checks[code]
            remarks = [each for each in suggested.remarks.get(code, []) if each.kind not in {c.kind for c in own}]
            return asdict(line) | {
                "verdict": "accepted" if accepted else "rejected" if code in rejected else None,
                "unlikely": code in suggested.lines and code not in suggested.assigned,
                "principal": code == sheet.principal,
                "billable": self._coder.system.status(code) is Status.BILLABLE,
                "remarks": [check.message for check in remarks],
                "reminders": [check.message for check in own if check.is_reminder],
                "warnings": [_warning(code, check, sheet) for check in own if not check.is_reminder],
            }

        notice = "This model read only the note's first 512 tokens." if suggested.truncated else None
        return {"codes": [row(line) for line in (*sheet.accepted, *others)], "marks": suggested.marks, "notice": notice}

    def _best(self, item: Item, top: int | None) -> tuple[Suggestion, ...]:
        ((_, coded),) = self._coder.stream([item.note], top=top, threshold=self._threshold, setting=self._setting)
        return coded.codes

    def _marks(self, text: str) -> Iterator[tuple[int, int, Reason]]:
        """Most of these get no code, so they come from the rules and not from the suggestions' evidence."""
        rules, cleaned = self._rules, clean(text)
        batch = rules.read([cleaned.text])
        (document,), matches = batch.documents, rules.exact_matches(batch)
        whole = (matches["missing"] + matches["crossings"] == 0) & (matches["gap"] < matches["words"].clip(1, 3))
        named = matches[whole & (rules.probabilities(matches) >= rules.threshold)]
        reached = -1
        for first, last in sorted(named[["first", "last"]].tolist(), key=lambda ends: (ends[0], -ends[1])):
            if first > reached:
                reached, reason = last, document.assertion(first, last).reason
                if reason in _MARKED:
                    span = cleaned.span(*document.stretch(first, last)[:2])
                    yield span.start, span.end, reason


def _rules_of(coder: Coder) -> BuiltinCoder:
    """The rules that the model is or holds. The paper's coder has only cues."""
    rules = getattr(coder.model, "builtin", coder.model)
    if isinstance(rules, BuiltinCoder):
        return rules
    return BuiltinCoder.shipped(coder.system, getattr(coder.model, "cues", None) or Cues.load())


def _line(suggestion: Suggestion, offsets: dict[str, int]) -> Line:
    shifted = ((offsets.get(words.note or "", 0), words) for words in suggestion.evidence)
    evidence = tuple((offset + words.start, offset + words.end, words.weight) for offset, words in shifted)
    return Line(suggestion.code, suggestion.description, reason_of(suggestion), evidence, suggestion.probability)


def _warning(code: str, check: Check, sheet: AnnotationState) -> dict[str, Any]:
    name = warning_name(code, check)
    return {"name": name, "kind": check.kind, "message": check.message, "override": sheet.overrides.get(name)}
