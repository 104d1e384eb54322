"""What becomes of a mention that is denied, uncertain, a relative's or in the past."""

import re
from collections.abc import Sequence

from crossward.assertion.labels import Label, Reason
from crossward.coding.billing.claim import Claim, Mention
from crossward.coding.billing.guideline_data import code_set
from crossward.coding.billing.history import rule_on_family, rule_on_past
from crossward.coding.billing.statements import DIAGNOSTIC, Role
from crossward.coding.results import Check

_CONFIRMED_ONLY = code_set("B20 Z21 O98.7 A92.5 U07.1 J12.82 J09 J10")  # I.C.1.a, f and g; I.C.10.c
_MAX_DENIALS = 20  # of one chapter that are compared with each mention
_RULED_OUT = re.compile(r"ruled? out|excluded", re.IGNORECASE)


def rule_on_assertions(claim: Claim, mentions: Sequence[Mention]) -> None:
    """Give each mention that cannot be coded its objection, and recode those that lead to a history code."""
    denials: dict[str, list[Mention]] = {}
    for mention in mentions:
        if mention.assertion.reason == Reason.NEGATED:
            denials.setdefault(mention.code[0], []).append(mention)
    for mention in mentions:
        reason = mention.assertion.reason
        if mention.objection:
            continue
        if reason == Reason.NEGATED:
            mention.objection = Check(reason.value, "The note denies it.")
        elif reason == Reason.HYPOTHETICAL:
            mention.objection = Check(reason.value, "The note speaks of it only as a risk or a possibility ahead.")
        elif reason == Reason.FAMILY:
            rule_on_family(claim, mention)
        elif any(_overturns(denial, mention) for denial in denials.get(mention.code[0], ())[-_MAX_DENIALS:]):
            mention.objection = Check("ruled_out", "The note later rules it out.")
        elif reason == Reason.UNCERTAIN or mention.statement.role == Role.DIFFERENTIAL:
            _rule_on_uncertain(claim, mention)
        else:
            rule_on_past(claim, mention)


def _overturns(denial: Mention, mention: Mention) -> bool:
    """Any later denial ends a doubt. A diagnosis once stated stands until it is ruled out: "no fever today" is news."""
    is_broader = bool(denial.link and mention.link and denial.link.concepts <= mention.link.concepts)
    is_same = is_broader or denial.code == mention.code
    if denial.span < mention.span or not is_same:
        return False
    if mention.assertion.label == Label.MAYBE:
        return mention.statement.role != Role.FINAL or denial.statement.role == Role.FINAL
    cue = denial.assertion.cue
    return mention.assertion.reason == Reason.PRESENT and bool(cue and _RULED_OUT.search(cue.text))


def _rule_on_uncertain(claim: Claim, mention: Mention) -> None:
    kind = Reason.UNCERTAIN.value
    if not claim.encounter.is_inpatient:
        mention.objection = Check(kind, "An outpatient's uncertain diagnosis is not coded: code the symptoms (IV.H).")
    elif mention.code.startswith(("J09", "J10")):
        mention.code = "J11" + (mention.code[3:] if claim.release.system.entry("J11" + mention.code[3:]) else ".1")
        mention.route.append("An influenza virus that is not confirmed is coded as unidentified (I.C.10.c).")
    elif mention.code in _CONFIRMED_ONLY:
        mention.objection = Check(kind, "It is uncertain, and is coded only when confirmed (I.C.1).")
    elif mention.statement.role in DIAGNOSTIC | {Role.COURSE, Role.NARRATIVE}:
        mention.route.append("An inpatient's uncertain diagnosis is coded as if it were established (II.H, III.C).")
    else:
        mention.objection = Check(kind, "It was suspected earlier, and is not among the final diagnoses (II.H).")
