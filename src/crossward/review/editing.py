"""How each review action changes a note's list of codes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from crossward.assertion.labels import Reason
from crossward.coding.checks import checks_of
from crossward.notes.cleaning import clean
from crossward.progress import counted
from crossward.review.actions import Action, Add, MarkOnAdmission, OnCode, OnItem, Override, RefusedError
from crossward.review.checking import NO_PRINCIPAL, Checker
from crossward.review.storage.annotations import AnnotationState, CodeEntry, PresentOnAdmission

_EXEMPT: PresentOnAdmission = "1"
_NEVER_FIRST = ("manifestation", "external_cause")


@dataclass(frozen=True, slots=True)
class Editor:
    """Applies a reviewer's actions to one note.

    `suggested` holds every code that the model listed. Those in `to_decide` are above its threshold or were billed, and
    must be accepted or rejected before the note is finished. The `doubted` ones are accepted only one by one. The
    model's `principal` diagnosis becomes the note's when it is accepted, unless the reviewer has chosen another.
    """

    text: str
    suggested: Mapping[str, CodeEntry]
    to_decide: frozenset[str]
    doubted: frozenset[str]
    principal: str | None
    checker: Checker

    def apply(self, state: AnnotationState, action: Action) -> AnnotationState:
        """Return the state after an action.

        Any change reopens a finished note, so that whatever is exported has passed the checks.
        """
        if action.do == "finish":
            return self._finish(state)
        changed = self._dispatch(state, action)
        if changed == state:
            return state
        rejected = [entry.code for entry in changed.rejected]
        changed = replace(
            changed,
            principal=changed.principal if changed.principal in changed.codes else None,
            needs_principal=changed.needs_principal or bool(state.principal) or self.principal in rejected,
            finished=False,
        )
        warnings = self.checker.warnings(changed)
        return replace(changed, overrides={name: why for name, why in changed.overrides.items() if name in warnings})

    def undecided(self, state: AnnotationState) -> list[CodeEntry]:
        """Return the codes that need a decision and have none."""
        decided = {entry.code for entry in (*state.accepted, *state.rejected)}
        return [entry for code, entry in self.suggested.items() if code in self.to_decide and code not in decided]

    def _dispatch(self, state: AnnotationState, action: Action) -> AnnotationState:
        match action:
            case OnCode(do="accept", code=code):
                return self._accept(state, [self._find_entry(state, code)])
            case OnCode(do="reject", code=code):
                return _reject(state, [self._find_entry(state, code)])
            case OnItem(do="accept_rest"):
                return self._accept(state, [each for each in self.undecided(state) if each.code not in self.doubted])
            case OnItem(do="reject_rest"):
                return _reject(state, self.undecided(state))
            case OnCode(do="principal", code=code):
                first = _move(self._accept(state, [self._find_entry(state, code)]), code, 0)
                return replace(first, principal=code)
            case OnCode(code=code):
                return _step(state, code, 1 if action.do == "later" else -1)
            case MarkOnAdmission(code=code, value=value):
                entry = replace(self._find_entry(state, code), present_on_admission=value)
                return _update(self._accept(state, [entry]), entry)
            case Add(replaces=None):
                return self._add(state, self._new_entry(action))
            case Add(replaces=str(old)):
                return self._replace(state, self._find_entry(state, old), self._new_entry(action))
            case Override():
                return self._override(state, action)
        raise RefusedError("That does not apply to this note.")

    def _override(self, state: AnnotationState, action: Override) -> AnnotationState:
        accepted = self._accept(state, [self._find_entry(state, action.code)] if action.code else [])
        if action.warning not in self.checker.warnings(accepted):
            raise RefusedError("That warning is about a code that is not accepted. Decide that one first.", action.code)
        return replace(accepted, overrides=state.overrides | {action.warning: action.reason.strip()})

    def _finish(self, state: AnnotationState) -> AnnotationState:
        if state.finished:
            return state
        if waiting := self.undecided(state):
            if all(entry.code in self.doubted for entry in waiting):
                raise RefusedError(f"{waiting[0].code} is in the table. Accept or reject it.", waiting[0].code)
            raise RefusedError(
                f"{counted(len(waiting), 'suggestion')} to decide. Shift+A accepts the rest; Shift+R rejects them.",
                waiting[0].code,
            )
        for name, code in self.checker.warnings(state).items():
            if name.startswith(NO_PRINCIPAL.kind) and name not in state.overrides:
                raise RefusedError(NO_PRINCIPAL.message, code)
            if name not in state.overrides:
                raise RefusedError(f"{code} has a warning. Fix it, or press O to override it.", code)
        return replace(state, finished=True)

    def _find_entry(self, state: AnnotationState, code: str) -> CodeEntry:
        entries = (*state.accepted, *self.suggested.values(), *state.rejected)
        if found := next((entry for entry in entries if entry.code == code), None):
            return found
        raise RefusedError(f"{code} is not on this note's list.")

    def _accept(self, state: AnnotationState, entries: Iterable[CodeEntry]) -> AnnotationState:
        for entry in entries:
            if entry.code not in state.codes:
                if not entry.present_on_admission and self.checker.is_poa_exempt(entry.code):
                    entry = replace(entry, present_on_admission=_EXEMPT)
                state = _insert(state, entry, self._insertion_index(state, entry.code))
                state = self._as_suggested(state, entry.code, entry.code)
        return state

    def _as_suggested(self, state: AnnotationState, code: str, suggested: str) -> AnnotationState:
        """Make a newly accepted code the principal diagnosis, if it stands for the suggested one and there is none."""
        if suggested != self.principal or state.principal in state.codes:
            return state
        return replace(_move(state, code, 0), principal=code)

    def _insertion_index(self, state: AnnotationState, code: str) -> int:
        """Return the index at which to insert a newly accepted code.

        That is the end, unless a sequencing rule puts it before an accepted code. It never displaces the principal
        diagnosis.
        """
        codes = [*state.codes, code]
        checks = checks_of(codes, codes, self.checker.release.system)
        may_be_first = not any(
            check.kind in _NEVER_FIRST for check in checks_of([code], [code], self.checker.release.system)[code]
        )
        for position, accepted in enumerate(state.codes):
            for check in checks[accepted]:
                if (check.kind, check.other) == ("code_first", code) or (check.kind in _NEVER_FIRST and may_be_first):
                    return max(position, bool(state.principal))
        return len(state.codes)

    def _new_entry(self, action: Add) -> CodeEntry:
        """Build the entry for a code that the reviewer adds, with the assertion of any selected evidence."""
        rules, system = self.checker.rules, self.checker.release.system
        code = system.spell(action.code)
        if not system.entry(code):
            raise RefusedError(f"{code} is not in {system.name}.")
        if action.evidence is None:
            return CodeEntry(code, system.describe(code))
        start, end = action.evidence
        if not 0 <= start < end <= len(self.text):
            raise RefusedError("The selected words are not in this note.")
        cleaned = clean(self.text)
        reason = rules.cues.read(cleaned.text).assertion(*cleaned.locate(start, end)).reason
        return CodeEntry(code, system.describe(code), reason, ((start, end, 1.0),))

    def _add(self, state: AnnotationState, entry: CodeEntry) -> AnnotationState:
        """Accept an added code. If it is already listed, its evidence is kept after the newly selected evidence."""
        known = next(
            (listed for listed in (*state.accepted, *self.suggested.values()) if listed.code == entry.code), None
        )
        if known:
            evidence = tuple({span[:2]: span for span in (*entry.evidence, *known.evidence)}.values())
            affirmed = entry.evidence and entry.assertion is Reason.PRESENT
            entry = replace(known, evidence=evidence, assertion=Reason.PRESENT if affirmed else known.assertion)
        return _update(state, entry) if entry.code in state.codes else self._accept(state, [entry])

    def _replace(self, state: AnnotationState, old: CodeEntry, new: CodeEntry) -> AnnotationState:
        """Replace a code. The new code inherits the old one's evidence, present-on-admission value and position.

        If it was already accepted, it keeps its own evidence too, and the earlier of the two positions.
        """
        if new.code == old.code:
            return self._accept(state, [old])
        exempt = self.checker.is_poa_exempt
        inherited = "" if exempt(old.code) or exempt(new.code) else old.present_on_admission
        new = replace(old, code=new.code, description=new.description, probability=None, present_on_admission=inherited)
        added = self._add(_reject(state, [old]), new)
        if old.code not in state.codes:
            return self._as_suggested(added, new.code, old.code)
        entry = added.accepted[_index_of(added, new.code)]
        on_admission = inherited or entry.present_on_admission
        position = min(state.codes.index(code) for code in (old.code, new.code) if code in state.codes)
        principal = new.code if state.principal == old.code else state.principal
        return replace(_insert(added, replace(entry, present_on_admission=on_admission), position), principal=principal)


def _index_of(state: AnnotationState, code: str) -> int:
    if code not in state.codes:
        raise RefusedError(f"Accept {code} first.", code)
    return state.codes.index(code)


def _without(entries: tuple[CodeEntry, ...], code: str) -> tuple[CodeEntry, ...]:
    return tuple(entry for entry in entries if entry.code != code)


def _insert(state: AnnotationState, entry: CodeEntry, position: int) -> AnnotationState:
    others = _without(state.accepted, entry.code)
    return replace(
        state, accepted=(*others[:position], entry, *others[position:]), rejected=_without(state.rejected, entry.code)
    )


def _move(state: AnnotationState, code: str, position: int) -> AnnotationState:
    return _insert(state, state.accepted[_index_of(state, code)], position)


def _step(state: AnnotationState, code: str, by: int) -> AnnotationState:
    """Move a code up or down by one place, unless that would displace the principal diagnosis."""
    moved = _move(state, code, max(_index_of(state, code) + by, 0))
    if state.principal and moved.codes[0] != state.principal:
        raise RefusedError(
            f"{state.principal} is the principal diagnosis, which is always first. "
            f"To put {moved.codes[0]} first, select it and press P.",
            code,
        )
    return moved


def _update(state: AnnotationState, entry: CodeEntry) -> AnnotationState:
    return _insert(state, entry, _index_of(state, entry.code))


def _reject(state: AnnotationState, entries: Iterable[CodeEntry]) -> AnnotationState:
    for entry in entries:
        if all(entry.code != rejected.code for rejected in state.rejected):
            state = replace(state, accepted=_without(state.accepted, entry.code), rejected=(*state.rejected, entry))
    return state
