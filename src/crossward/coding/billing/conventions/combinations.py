"""Conditions that are coded together. The rules are in `data/guidelines/combinations.toml`."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from crossward.assertion.labels import Reason
from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.guideline_data import CodeTable, code_set, load
from crossward.coding.billing.statements import Role

_UNRELATED = r"\b(?:not (?:due|related|secondary|attributable) to|not caused by|unrelated to|non-?) ?.{0,20}?"
_PROVIDER_STATES = frozenset(Role) - {Role.RESULTS, Role.EXAMINATION, Role.TECHNIQUE}


class _Rule(NamedTuple):
    parts: list[CodeTable[bool]]
    anywhere: bool
    together: bool
    words: re.Pattern[str] | None
    unless: CodeTable[bool]
    gives: str
    drops: str
    unrelated: re.Pattern[str] | None
    guideline: str


def apply_combinations(claim: Claim) -> None:
    """Report each combination code whose parts the note has, in place of the codes that it makes needless."""
    tried = -1
    while numbers := [n for diagnosis in claim.reported() for n in _rules_for(diagnosis.code) if n > tried]:
        tried = min(numbers)
        rule = _rules()[tried]
        found = [claim.reported(part) or (_stated(claim, part) if rule.anywhere else []) for part in rule.parts]
        if all(found) and _holds(claim, rule, found):
            _apply(claim, rule, found)


def _stated(claim: Claim, codes: CodeTable[bool]) -> list[Diagnosis]:
    """The conditions that the provider says the patient has, but that were not going to be reported."""
    return [
        diagnosis
        for diagnosis in claim.affirmed(codes)
        if diagnosis.objection
        and diagnosis.objection.kind == "not_reported"
        and diagnosis.roles & _PROVIDER_STATES
        and diagnosis.reason != Reason.UNCERTAIN
    ]


def _holds(claim: Claim, rule: _Rule, found: Sequence[Sequence[Diagnosis]]) -> bool:
    statements = [{mention.statement for diagnosis in part for mention in diagnosis.mentions} for part in found]
    if claim.reported(rule.unless) or (rule.together and not set.intersection(*statements)):
        return False
    if rule.unrelated and any(rule.unrelated.search(claim.text_of(place)) for part in statements[1:] for place in part):
        return False
    return rule.words is None or any(claim.search(rule.words))


def _apply(claim: Claim, rule: _Rule, found: Sequence[Sequence[Diagnosis]]) -> None:
    parts = [diagnosis for part in found for diagnosis in part]
    category = parts[0].code[:3]
    kept = parts[0]
    if rule.gives:
        code = rule.gives.replace("*", category)
        if not claim.release.system.entry(code):
            return
        probability = max(diagnosis.probability for diagnosis in parts)
        for diagnosis in parts:
            diagnosis.objection, diagnosis.probability = None, probability
        sources = " with ".join(part[0].code for part in found)
        kept = claim.add(code, parts, f"{sources} calls for {code} ({rule.guideline}).")
    for diagnosis in claim.reported(code_set(rule.drops.replace("*", category))):
        if diagnosis is not kept and (rule.gives or kept.is_stated or not diagnosis.is_stated):
            claim.withhold(diagnosis, "linked", f"{kept.code} covers it ({rule.guideline}).", kept.code)
            kept.rank = max(kept.rank, diagnosis.rank)


@cache
def _rules() -> list[_Rule]:
    return [_compiled(rule) for rule in load("combinations")["rules"]]


@cache
def _rules_for(code: str) -> list[int]:
    """The numbers of the rules that a code can take part in."""
    return sorted({number for number, part in _parts_with_initial(code[0]) if code in part})


@cache
def _parts_with_initial(letter: str) -> list[tuple[int, CodeTable[bool]]]:
    return [(number, part) for number, rule in enumerate(_rules()) for part in rule.parts if letter in part.initials]


def _compiled(rule: dict[str, Any]) -> _Rule:
    return _Rule(
        [code_set(part) for part in rule["if"]],
        rule.get("anywhere", False),
        rule.get("together", False),
        re.compile(rule["words"], re.IGNORECASE) if "words" in rule else None,
        code_set(rule.get("unless", "")),
        rule.get("gives", ""),
        rule.get("drops", ""),
        re.compile(f"{_UNRELATED}(?:{rule['cause']})", re.IGNORECASE) if "cause" in rule else None,
        rule["see"],
    )
