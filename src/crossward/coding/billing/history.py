"""Personal and family history (guideline I.C.21.c.4). The tables are in `data/guidelines/history.toml`."""

import re

from crossward.assertion.labels import Reason
from crossward.coding.billing.claim import Claim, Mention
from crossward.coding.billing.guideline_data import CodeTable, code_set, load
from crossward.coding.billing.statements import Role
from crossward.coding.results import Scope

_DATA = load("history")
_FAMILY: CodeTable[str] = CodeTable(_DATA["family"])
_PERSONAL: CodeTable[str] = CodeTable(_DATA["personal"])
CHRONIC = code_set(_DATA["chronic"])
"""The conditions that a patient still has after "history of"."""
_STATUS = code_set(_DATA["status"])
_UNTELLING = code_set(_DATA["untelling"])
_RECURRING = code_set("D12 K63.5 I21 I22 I26 I63 I82 G45 S T F1 W")
_CUES = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _DATA["cues"].items()}
_NUMBERS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "few": 3, "several": 5}
_DAYS = {"hour": 0, "day": 1, "week": 7, "wk": 7, "month": 30, "mo": 30, "year": 365, "yr": 365}
_AGO = re.compile(rf"\b(\d+|{'|'.join(_NUMBERS)})[- ]?({'|'.join(_DAYS)})s? (?:ago|prior|earlier|old)\b", re.IGNORECASE)
_ACUTE_INFARCTION_DAYS = 28  # I.C.9.e.1


def choose_condition_or_history(claim: Claim) -> None:
    """Keep one of a condition and its history. A new infarction, stroke or injury may stand beside an old one."""
    for condition in claim.reported():
        code = _PERSONAL.get(condition.code) if condition.code not in _RECURRING else None
        for history in (
            claim.reported(code) if code and code != condition.code and condition.code not in CHRONIC else ()
        ):
            if history.is_stated and not condition.is_stated:
                claim.withhold(condition, "historical", f"The provider lists it as past: {history.code} (I.C.21.c.4).")
            else:
                claim.withhold(history, "linked", f"It is still active: {condition.code} (I.C.21.c.4).", condition.code)


def rule_on_family(claim: Claim, mention: Mention) -> None:
    """A relative's disease is coded as family history, if there is a code for that."""
    if "Z80" <= mention.code < "Z85" or mention.code[0] == "P":  # chapter 16 names the mother's conditions
        return
    if code := _FAMILY.get(mention.code):
        mention.code = code
        mention.route.append(f"It is a relative's, which is {code} (I.C.21.c.4).")
    else:
        mention.withhold(Reason.FAMILY.value, "The note gives it to a relative.")


def rule_on_past(claim: Claim, mention: Mention) -> None:
    """A condition that is over is coded as personal history, or not at all. A chronic one is not over."""
    if mention.code in _STATUS or mention.code in CHRONIC or not _is_over(claim, mention):
        return
    code = _PERSONAL.get(mention.code)
    if claim.scope == Scope.MENTIONED and (code is None or code in _UNTELLING):
        return
    if code:
        mention.code = code
        mention.route.append(f"It is in the past and no longer treated, which is {code} (I.C.21.c.4).")
    else:
        mention.withhold(Reason.HISTORICAL.value, "The note tells it as past.")


def _is_over(claim: Claim, mention: Mention) -> bool:
    statement, cue = mention.statement, mention.assertion.cue
    text, after = claim.text_of(statement), claim.text[mention.span[1] : statement.end]
    if mention.code.startswith("I21") and (ago := _AGO.search(after)):
        count = int(ago[1][:4]) if ago[1].isdigit() else _NUMBERS[ago[1].lower()]
        return count * _DAYS[ago[2].lower()] > _ACUTE_INFARCTION_DAYS
    treatments = _CUES["treated"].finditer(claim.text, statement.start, statement.end)
    is_treated = any(claim.analyzed.assertion(*words.span()).reason != Reason.NEGATED for words in treatments)
    is_called_history = _CUES["history_of"].search(claim.text, statement.start, mention.span[0])
    if is_treated and (mention.code[0] == "C" or not is_called_history):
        return False
    if mention.code[0] == "C" and _CUES["cancer_free"].search(text):
        return True
    if mention.assertion.reason != Reason.HISTORICAL:
        return mention.code.startswith(("I21", "I63", "G45")) and bool(_CUES["dated"].match(after))
    if statement.role == Role.PAST or cue is None:
        return True
    if _CUES["this_episode"].fullmatch(cue.text):
        return False
    is_cue_of_another = mention.link is not None and mention.link.phrase > 0 and mention.span[0] - cue.end > 1
    return not (_CUES["status_post"].fullmatch(cue.text) and (is_cue_of_another or mention.code[0] in "STVWXYR"))
