"""The checks on a person's own list of codes: those of `code`, and which of them stand in the way of finishing."""

from collections.abc import Sequence
from dataclasses import dataclass

from crossward.coding.checks import checks_of
from crossward.coding.results import CareSetting, Check
from crossward.coding.rules.coder import BuiltinCoder
from crossward.icd.instructions import is_family_history
from crossward.review.storage.annotations import AnnotationState, Line


@dataclass(frozen=True, slots=True)
class Checker:
    rules: BuiltinCoder
    setting: CareSetting

    def of_accepted(self, sheet: AnnotationState) -> dict[str, list[Check]]:
        checks = checks_of(sheet.codes, sheet.codes, self.rules.system)
        return {line.code: [*self._against_the_words(line), *checks[line.code]] for line in sheet.accepted}

    def of_others(self, lines: Sequence[Line], likely: Sequence[str]) -> dict[str, list[Check]]:
        """Of codes that are not accepted, beside those that are or are likely to be."""
        checks = checks_of([line.code for line in lines], likely, self.rules.system, in_order=False)
        return {line.code: [*self._against_the_words(line), *checks[line.code]] for line in lines}

    def warnings(self, sheet: AnnotationState) -> dict[str, str]:
        """The first code that has each warning, by the warning's name."""
        named: dict[str, str] = {}
        for code, checks in self.of_accepted(sheet).items():
            for check in checks:
                if not check.is_reminder:
                    named.setdefault(warning_name(code, check), code)
        return named

    def _against_the_words(self, line: Line) -> list[Check]:
        if line.assertion == "family" and is_family_history(line.code, self.rules.system.icd_version):
            return []
        objection = self.rules.conventions.objection(line.code, line.assertion, self.setting)
        return [objection] if objection else []


def warning_name(code: str, check: Check) -> str:
    """Two codes in conflict share one warning, so that it is overridden once."""
    return " ".join([check.kind, *sorted(filter(None, (code, check.other)))])
