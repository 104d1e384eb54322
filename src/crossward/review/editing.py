"""What each action does to a note's sheet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from crossward.assertion.labels import Reason
from crossward.coding.checks import checks_of
from crossward.notes.cleaning import clean
from crossward.progress import counted
from crossward.review.actions import Action, Add, MarkOnAdmission, OnCode, OnItem, Override, RefusedError
from crossward.review.checking import Checker
from crossward.review.storage.annotations import AnnotationState, Line

_NEVER_FIRST = ("manifestation", "external_cause")


@dataclass(frozen=True, slots=True)
class Editor:
    """For one note. `suggested` holds all the model's lines, of which the `assigned` ones need a decision."""

    text: str
    suggested: Mapping[str, Line]
    assigned: frozenset[str]
    checker: Checker

    def apply(self, sheet: AnnotationState, action: Action) -> AnnotationState:
        """Any change to a finished note opens it again, so that what is exported has passed the checks."""
        if action.do == "finish":
            return self._finished(sheet)
        changed = self._changed(sheet, action)
        if changed == sheet:
            return sheet
        standing = self.checker.warnings(changed)
        return replace(
            changed,
            principal=changed.principal if [changed.principal] == changed.codes[:1] else None,
            overrides={name: reason for name, reason in changed.overrides.items() if name in standing},
            finished=False,
        )

    def undecided(self, sheet: AnnotationState) -> list[Line]:
        decided = {line.code for line in (*sheet.accepted, *sheet.rejected)}
        return [line for code, line in self.suggested.items() if code in self.assigned and code not in decided]

    def _changed(self, sheet: AnnotationState, action: Action) -> AnnotationState:
        match action:
            case OnCode(do="accept", code=code):
                return self._accepting(sheet, [self._line(sheet, code)])
            case OnCode(do="reject", code=code):
                return _rejecting(sheet, [self._line(sheet, code)])
            case OnItem(do="accept_rest"):
                return self._accepting(sheet, self.undecided(sheet))
            case OnItem(do="reject_rest"):
                return _rejecting(sheet, self.undecided(sheet))
            case OnCode(do="principal", code=code):
                first = _moved(self._accepting(sheet, [self._line(sheet, code)]), code, 0)
                return replace(first, principal=None if sheet.principal == code else code)
            case OnCode(code=code):
                return _moved(sheet, code, max(_place(sheet, code) + (1 if action.do == "later" else -1), 0))
            case MarkOnAdmission(code=code, value=value):
                line = replace(self._line(sheet, code), present_on_admission=value)
                return _with_line(self._accepting(sheet, [line]), line)
            case Add(replaces=None):
                return self._adding(sheet, self._new_line(action))
            case Add(replaces=str(old)):
                return self._replacing(sheet, self._line(sheet, old), self._new_line(action))
            case Override(warning=name, reason=reason) if name in self.checker.warnings(sheet):
                return replace(sheet, overrides=sheet.overrides | {name: reason.strip()})
        raise RefusedError("That does not apply to this note.")

    def _finished(self, sheet: AnnotationState) -> AnnotationState:
        if sheet.finished:
            return sheet
        if waiting := self.undecided(sheet):
            raise RefusedError(
                f"{counted(len(waiting), 'suggestion')} to decide. Shift+A accepts the rest; Shift+R rejects them.",
                waiting[0].code,
            )
        for name, code in self.checker.warnings(sheet).items():
            if name not in sheet.overrides:
                raise RefusedError(f"{code} has a warning. Fix it, or press O to override it.", code)
        return replace(sheet, finished=True)

    def _line(self, sheet: AnnotationState, code: str) -> Line:
        lines = (*sheet.accepted, *self.suggested.values(), *sheet.rejected)
        if found := next((line for line in lines if line.code == code), None):
            return found
        raise RefusedError(f"{code} is not on this note's list.")

    def _accepting(self, sheet: AnnotationState, lines: Iterable[Line]) -> AnnotationState:
        for line in lines:
            if line.code not in sheet.codes:
                sheet = _inserted(sheet, line, self._place_for(sheet, line.code))
        return sheet

    def _place_for(self, sheet: AnnotationState, code: str) -> int:
        """Last, unless the code system wants it before a code that is there. It never displaces the principal one."""
        codes = [*sheet.codes, code]
        checks = checks_of(codes, codes, self.checker.rules.system)
        may_be_first = not any(
            check.kind in _NEVER_FIRST for check in checks_of([code], [code], self.checker.rules.system)[code]
        )
        for place, each in enumerate(sheet.codes):
            for check in checks[each]:
                if (check.kind, check.other) == ("code_first", code) or (check.kind in _NEVER_FIRST and may_be_first):
                    return max(place, bool(sheet.principal))
        return len(sheet.codes)

    def _new_line(self, action: Add) -> Line:
        rules = self.checker.rules
        code = rules.system.spell(action.code)
        if not rules.system.entry(code):
            raise RefusedError(f"{code} is not in {rules.system.name}.")
        if action.evidence is None:
            return Line(code, rules.system.describe(code))
        start, end = action.evidence
        if not 0 <= start < end <= len(self.text):
            raise RefusedError("The selected words are not in this note.")
        cleaned = clean(self.text)
        reason = rules.cues.read(cleaned.text).assertion(*cleaned.locate(start, end)).reason
        return Line(code, rules.system.describe(code), reason, ((start, end, 1.0),))

    def _adding(self, sheet: AnnotationState, line: Line) -> AnnotationState:
        """A code that is listed already keeps its evidence, after any that was selected."""
        known = next((each for each in (*sheet.accepted, *self.suggested.values()) if each.code == line.code), None)
        if known:
            evidence = tuple({place[:2]: place for place in (*line.evidence, *known.evidence)}.values())
            affirmed = line.evidence and line.assertion is Reason.PRESENT
            line = replace(known, evidence=evidence, assertion=Reason.PRESENT if affirmed else known.assertion)
        return _with_line(self._accepting(sheet, [line]), line)

    def _replacing(self, sheet: AnnotationState, old: Line, new: Line) -> AnnotationState:
        """The new code takes the old one's evidence, marks and place."""
        if new.code == old.code:
            return self._accepting(sheet, [old])
        without = _rejecting(sheet, [old])
        new = replace(old, code=new.code, description=new.description, probability=None)
        if new.code in sheet.codes or old.code not in sheet.codes:
            return self._adding(without, new)
        principal = new.code if sheet.principal == old.code else sheet.principal
        return replace(_inserted(without, new, _place(sheet, old.code)), principal=principal)


def _place(sheet: AnnotationState, code: str) -> int:
    if code not in sheet.codes:
        raise RefusedError(f"Accept {code} first.", code)
    return sheet.codes.index(code)


def _without(lines: tuple[Line, ...], code: str) -> tuple[Line, ...]:
    return tuple(line for line in lines if line.code != code)


def _inserted(sheet: AnnotationState, line: Line, place: int) -> AnnotationState:
    others = _without(sheet.accepted, line.code)
    return replace(
        sheet, accepted=(*others[:place], line, *others[place:]), rejected=_without(sheet.rejected, line.code)
    )


def _moved(sheet: AnnotationState, code: str, place: int) -> AnnotationState:
    return _inserted(sheet, sheet.accepted[_place(sheet, code)], place)


def _with_line(sheet: AnnotationState, line: Line) -> AnnotationState:
    return _inserted(sheet, line, _place(sheet, line.code))


def _rejecting(sheet: AnnotationState, lines: Iterable[Line]) -> AnnotationState:
    for line in lines:
        if all(line.code != each.code for each in sheet.rejected):
            sheet = replace(sheet, accepted=_without(sheet.accepted, line.code), rejected=(*sheet.rejected, line))
    return sheet
