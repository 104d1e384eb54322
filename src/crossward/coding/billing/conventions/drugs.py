"""Poisoning, adverse effects, underdosing and long-term use of drugs (guidelines I.C.19.e and I.C.21.c.3)."""

import re
from collections.abc import Iterator, Sequence

from crossward.assertion.labels import PRESENT, Label, Reason
from crossward.coding.billing.claim import Claim, Mention, mentions_by_statement
from crossward.coding.billing.guideline_data import CodeTable, code_set, load
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.linking.drugs import DrugName
from crossward.icd.system import CodeSystem

_DATA = load("drugs")
_CUES = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in _DATA["cues"].items()}
_TREATS = {drug: code_set(diseases) for drug, diseases in _DATA["treats"].items()}
_REASONS_FOR_UNDERDOSING = {code: re.compile(words, re.IGNORECASE) for code, words in _DATA["underdosing"].items()}
_INTENTS = {"self_harm": "2", "assault": "3", "undetermined": "4"}
_MEANINGS = {"1": "an accidental poisoning", "2": "a poisoning by self-harm", "3": "a poisoning by assault"}
_MEANINGS |= {"4": "a poisoning of undetermined intent", "5": "an adverse effect", "6": "underdosing"}
_DRUG_INDUCED: CodeTable[str] = CodeTable(_DATA["drug_induced"])
_NOT_AN_EFFECT = code_set("F10-F19 Z T36-T65 T78.0 K70")
_TELLS_OF_HARM = DIAGNOSTIC | {Role.ADMITTING, Role.COMPLAINT, Role.COURSE, Role.NARRATIVE}
_TELLS_OF_USE = _TELLS_OF_HARM | {Role.MEDICATIONS, Role.PLAN, Role.HISTORY, Role.PAST, Role.INSTRUCTIONS}
_NEAR = 80  # characters between a drug and its effect
_UNNAMED = "T50.90"
POISONINGS = code_set("T36-T65")


def drug_mentions(claim: Claim, mentions: Sequence[Mention]) -> Iterator[Mention]:
    """The codes that the note's drugs give. `mentions` are its conditions, of which a drug may be the cause."""
    by_statement = mentions_by_statement(mentions)
    for statement in claim.statements:
        if statement.role not in _TELLS_OF_USE:
            continue
        drugs = claim.linker.drugs.find(claim.text, statement.start, statement.end)
        conditions = by_statement.get(statement, [])
        harms = list(_harms(claim, statement, drugs, conditions)) if statement.role in _TELLS_OF_HARM else []
        yield from harms
        if not any(harm.code[-1] in "1234" for harm in harms):
            yield from _long_term_uses(claim, statement, drugs)


def apply_drug_guidelines(claim: Claim) -> None:
    """Report a long-term drug with the disease that it treats, and an adverse effect only with its nature."""
    for drug, diseases in _TREATS.items():
        for use in claim.affirmed(code_set(drug)) if (treated := claim.reported(diseases)) else ():
            if use.objection and (claim.encounter.is_inpatient or use.is_stated):
                claim.add(use.code, [use], f"It treats {treated[0].code} (I.C.21.c.3).")
                use.probability = max(use.probability, treated[0].probability * 0.8)
    for insulin in claim.reported("Z79.4") if claim.reported("E10") else ():
        claim.withhold(insulin, "integral", "Insulin is integral to type 1 diabetes (I.C.4.a.3).")
    poisonings = claim.reported(POISONINGS)
    for harm in (harm for harm in poisonings if harm.code[-1] == "6" and harm.mentions):
        text = claim.text_of(harm.mentions[0].statement)
        reason = next((code for code, words in _REASONS_FOR_UNDERDOSING.items() if words.search(text)), None)
        if reason and not claim.reported("Z91.1"):
            claim.add(reason, [harm], "The note says why the patient took less (I.C.19.e.5.c).")
    for unnamed in claim.reported(_UNNAMED):
        if named := [other for other in poisonings if not other.code.startswith(_UNNAMED)]:
            claim.withhold(unnamed, "linked", f"The note names the drug: {named[0].code} (I.B.2).", named[0].code)


def _harms(
    claim: Claim, statement: Statement, drugs: Sequence[DrugName], conditions: Sequence[Mention]
) -> Iterator[Mention]:
    """The poisonings, adverse effects and underdosing that a statement tells of."""
    text = claim.text
    poisoning = _CUES["poisoning"].search(text, statement.start, statement.end)
    if poisoning and claim.analyzed.assertion(*poisoning.span()).label == Label.NO:
        return
    if poisoning and not drugs and not conditions and _CUES["overdose"].fullmatch(poisoning[0]):
        drugs = [DrugName(*poisoning.span(), _UNNAMED, "")]
    less = _CUES["underdosing"].search(text, statement.start, statement.end) if drugs else None
    is_underdosed = less is not None and claim.analyzed.assertion(*less.span()).label == Label.YES
    effects = [mention for mention in conditions if mention.code not in _NOT_AN_EFFECT]
    for drug in drugs:
        before, after = text[statement.start : drug.start], text[drug.end : statement.end]
        is_medicine = drug.stem < "T51"
        is_cause = _CUES["caused_by"].search(before) or _CUES["induced"].match(after)
        if is_underdosed and is_medicine and not poisoning:
            character = "6"
        elif poisoning and not _CUES["as_prescribed"].search(before + after):
            character = _intent(claim, statement)
        elif _CUES["toxicity"].match(after):
            is_mistaken = _CUES["accidental"].search(before + after) or _intent(claim, statement) != "1"
            character = "5" if is_medicine and not is_mistaken else _intent(claim, statement)
        elif is_medicine and (
            (is_cause and any(abs(effect.span[0] - drug.start) < _NEAR for effect in effects))
            or _CUES["adverse"].search(before + after)
        ):
            character = "5"
        else:
            continue
        if code := _with_character(claim, drug.stem, character):
            step = f"The table of drugs gives {code} for {_MEANINGS[character]} (I.C.19.e.5)."
            assertion = PRESENT if character == "6" else claim.analyzed.assertion(drug.start, drug.end)
            yield Mention(code, (drug.start, drug.end), statement, assertion, [step])
            _recode_effects(conditions, character, code)


def _recode_effects(conditions: Sequence[Mention], character: str, harm: str) -> None:
    for mention in conditions:
        if character == "5" and (code := _DRUG_INDUCED.get(mention.code)):
            mention.code = code
            mention.route.append(f"A drug caused it, which is {code}.")
        elif mention.code.startswith(("T14.91", "T88.7", "Z91.5")) and character != "6":
            mention.withhold("linked", f"{harm} says how (I.C.19.e).")


def _intent(claim: Claim, statement: Statement) -> str:
    """The character for the intent. Where the note gives none, it is accidental (I.C.19.e.5.b)."""
    text = claim.text_of(statement)
    if _CUES["accidental"].search(text):
        return "1"
    stated = next((character for name, character in _INTENTS.items() if _CUES[name].search(text)), None)
    return stated or ("2" if any(claim.search(_CUES["attempt"], DIAGNOSTIC)) else "1")


def _with_character(claim: Claim, stem: str, character: str) -> str | None:
    """The code of a drug with its intent, which is the fifth character of a few codes and the sixth of the rest."""
    options = (stem.ljust(6, "X") + character, stem.rstrip("X") + character)

    def found_in(system: CodeSystem) -> str | None:
        return next((code for code in options if code in system.entries and code not in system.children), None)

    return found_in(claim.release.system) or found_in(CodeSystem.builtin())  # a retired code is moved later


def _long_term_uses(claim: Claim, statement: Statement, drugs: Sequence[DrugName]) -> Iterator[Mention]:
    text = claim.text_of(statement)
    is_long_term = bool(_CUES["long_term"].search(text))
    for drug in drugs:
        if not drug.long_term or not (is_long_term or drug.long_term in _TREATS) or _CUES["short_term"].search(text):
            continue
        is_taken = _CUES["taken"].search(claim.text, statement.start, drug.start) or _CUES["use"].match(
            claim.text, drug.end
        )
        assertion = claim.analyzed.assertion(drug.start, drug.end)
        is_current = assertion.label == Label.YES and (assertion.reason == Reason.PRESENT or is_taken)
        if is_current and (is_taken or statement.role == Role.MEDICATIONS):
            step = f"The patient takes it over the long term, which is {drug.long_term} (I.C.21.c.3)."
            yield Mention(drug.long_term, (drug.start, drug.end), statement, PRESENT, [step])
