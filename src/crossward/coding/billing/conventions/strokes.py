"""The sequelae of stroke, and which side is dominant (guidelines I.C.9.d and I.C.6.a)."""

import re

from crossward.assertion.labels import Label, Reason
from crossward.coding.billing.claim import Claim, Diagnosis, Mention, mentions_by_statement
from crossward.coding.billing.guideline_data import CodeTable, code_set

_SEQUELAE = CodeTable({"I60": "I69.0", "I61": "I69.1", "I62": "I69.2", "I63": "I69.3"})
_DEFICITS = CodeTable(
    {"G81": "5", "G83.1": "4", "G83.2": "3", "R47.01": "20", "R47.02": "21", "R47.1 R47.81": "22", "R13.1": "91"}
    | {"R29.810": "92", "R27.0": "93", "R48.2": "90", "R41.3": "11", "R41.8 G31.84": "19", "R26 H53.4 R20": "98"}
)
_WEAKNESS = code_set("R53.1 M62.81 R29.898")
_ALSO_CODED = code_set("R13.1 R26 H53.4 R20")
_RESIDUAL = re.compile(r"\b(?:residual|sequelae?|late effects?|post-? ?(?:stroke|cva))\b", re.IGNORECASE)
_ACUTE = re.compile(r"\b(?:acute|new)\b", re.IGNORECASE)
_SIDE = re.compile(
    r"\b(?:(right|rt|(?-i:R))|(left|lt|(?-i:L)))\b(?![- ](?:MCA|ACA|PCA|hemisph|cerebr|CVA|stroke))", re.I
)
_OF_THE_BODY = re.compile(r"[- ](?:sided?|hemip|monop|weak|arm|leg|upper|lower|(?:non-? ?)?dominant)", re.IGNORECASE)
_DOMINANCE = re.compile(r"\b(non-? ?)?dominant\b", re.IGNORECASE)
_BY_DOMINANCE = code_set("G81 G83.1 G83.2 I69.03-I69.05 I69.13-I69.15 I69.23-I69.25 I69.33-I69.35 I69.93-I69.95")


def with_sequelae(claim: Claim, mentions: list[Mention]) -> None:
    """Recode each deficit that its statement puts down to an earlier stroke. The stroke itself is then not coded."""
    by_statement = mentions_by_statement(mentions)
    for stroke in list(mentions):
        category = _SEQUELAE.get(stroke.code)
        if not category or stroke.assertion.label != Label.YES:
            continue
        text = claim.text_of(stroke.statement)
        is_past = stroke.assertion.reason == Reason.HISTORICAL
        if not (is_past or (_RESIDUAL.search(text) and not _ACUTE.search(text))):
            continue
        for deficit in by_statement[stroke.statement]:
            is_linked = abs(deficit.span[0] - stroke.span[0]) < 80
            ending = "5" if deficit.code in _WEAKNESS and _SIDE.search(text) else _DEFICITS.get(deficit.code)
            if is_linked and ending and deficit.assertion.reason in (stroke.assertion.reason, Reason.PRESENT):
                if deficit.code in _ALSO_CODED:
                    mentions.append(Mention(deficit.code, deficit.span, deficit.statement, deficit.assertion, []))
                deficit.code = (category + ending).ljust(7, "9")
                deficit.route.append(f"It is left from an earlier stroke, which is {deficit.code} (I.C.9.d).")
                stroke.withhold("linked", f"Its sequela, {deficit.code}, is coded instead (I.C.9.d).")


def apply_dominance(claim: Claim) -> None:
    """Give a paralysis its side. Unless the note says otherwise, the right is dominant and the left is not."""
    for diagnosis in claim.reported(_BY_DOMINANCE):
        code = diagnosis.code[:-1] + _side_character(claim, diagnosis)
        if len(code) == len(diagnosis.code) and claim.release.system.entry(code):
            claim.recode(diagnosis, code, f"With its side, and the default for dominance, it is {code} (I.C.6.a).")
    for history in claim.reported("Z86.73") if (sequelae := claim.reported("I69")) else ():
        claim.withhold(history, "linked", f"The stroke left a deficit, {sequelae[0].code} (I.C.9.d.3).")


def _side_character(claim: Claim, diagnosis: Diagnosis) -> str:
    for mention in diagnosis.mentions:
        statement = mention.statement
        sides = list(_SIDE.finditer(claim.text, statement.start, statement.end))
        if sides:
            of_the_body = [side for side in sides if _OF_THE_BODY.match(claim.text, side.end())] or sides
            is_right = bool(min(of_the_body, key=lambda side: abs(side.start() - mention.span[0]))[1])
            stated = _DOMINANCE.search(claim.text_of(statement))
            is_dominant = not stated[1] if stated else is_right
            return "1234"[(not is_right) + 2 * (not is_dominant)]
    return ""
