"""Coding checks on a reviewer's list of codes, and the warnings that must be resolved before a note is finished."""

from collections.abc import Sequence
from dataclasses import dataclass

from crossward.coding.checks import checks_of
from crossward.coding.results import CareSetting, Check
from crossward.coding.rules.coder import BuiltinCoder
from crossward.icd.instructions import is_family_history
from crossward.icd.releases import Release
from crossward.review.storage.annotations import AnnotationState, CodeEntry

NO_PRINCIPAL = Check("no_principal", "No code is the principal diagnosis. Press P on one, or O to finish without.")


@dataclass(frozen=True, slots=True)
class Checker:
    """Runs the same checks as `crossward code` on the codes of a note under review, in its own release.

    `billed` holds the codes that the guidelines have put on the claim whatever their assertion, such as a screening.
    """

    rules: BuiltinCoder
    release: Release
    setting: CareSetting
    billed: frozenset[str] = frozenset()

    def check_accepted(self, state: AnnotationState) -> dict[str, list[Check]]:
        """Return the checks of each accepted code, including those on the order of the codes."""
        checks = checks_of(state.codes, state.codes, self.release.system)
        if state.needs_principal and state.accepted and not state.principal:
            checks[state.codes[0]] = [*checks[state.codes[0]], NO_PRINCIPAL]
        return {entry.code: [*self._assertion_checks(entry), *checks[entry.code]] for entry in state.accepted}

    def check_others(self, entries: Sequence[CodeEntry], likely: Sequence[str]) -> dict[str, list[Check]]:
        """Return the checks of codes that are not accepted, against the `likely` (accepted or suggested) codes."""
        checks = checks_of([entry.code for entry in entries], likely, self.release.system, in_order=False)
        return {entry.code: [*self._assertion_checks(entry), *checks[entry.code]] for entry in entries}

    def warnings(self, state: AnnotationState) -> dict[str, str]:
        """Return a mapping from each warning's name to the first accepted code that has it."""
        first_codes: dict[str, str] = {}
        for code, checks in self.check_accepted(state).items():
            for check in checks:
                if not check.is_reminder:
                    first_codes.setdefault(warning_name(code, check), code)
        return first_codes

    def is_poa_exempt(self, code: str) -> bool:
        """Return whether this is an inpatient's note, and an installed list exempts the code from POA reporting."""
        return self.setting is CareSetting.INPATIENT and bool(self.release.is_poa_exempt(code))

    def _assertion_checks(self, entry: CodeEntry) -> list[Check]:
        """Return a check if the guidelines forbid the code given its assertion, as for a negated disease."""
        if entry.code in self.billed:
            return []
        if entry.assertion == "family" and is_family_history(entry.code, self.release.system.icd_version):
            return []
        violation = self.rules.guidelines.violation(entry.code, entry.assertion, self.setting)
        return [violation] if violation else []


def warning_name(code: str, check: Check) -> str:
    """Return a warning's identifier: its kind and its codes.

    Two conflicting codes share one warning, so that it is overridden once.
    """
    return " ".join([check.kind, *sorted(filter(None, (code, check.other)))])
