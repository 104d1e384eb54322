"""Symptoms that are integral to a diagnosis, and so are not coded beside it (guidelines I.B.4 to 6)."""

from functools import cache

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.guideline_data import CodeTable, code_set, load
from crossward.coding.linking.lexicon import Connector
from crossward.coding.results import Check

_DATA = load("symptoms")
SYMPTOMS = code_set(_DATA["symptoms"])
"""The codes for symptoms, signs and findings, in chapter 18 and outside it."""
_OF_A_LIMB = code_set("M25.3-M25.6 M79.6")
_PARTS_OF_LIMBS = {"shoulder": 0, "elbow": 1, "wrist": 2, "hand": 2, "hip": 3, "knee": 4, "ankl": 5, "foot": 5}
"""The stems of the parts of limbs. Those with one number are near enough to share a symptom."""
_VAGUE = code_set(_DATA["vague"])
_INTEGRAL = [(code_set(diseases), code_set(symptoms)) for diseases, symptoms in _DATA["integral"].items()]


def withhold_integral_symptoms(claim: Claim) -> None:
    """Take off the claim each symptom that a reported diagnosis explains."""
    reported = claim.reported()
    diseases = [diagnosis for diagnosis in reported if diagnosis.code not in SYMPTOMS and diagnosis.code[0] != "Z"]
    for symptom in claim.affirmed(SYMPTOMS):
        if symptom.objection and symptom.objection.kind != "not_reported":
            continue
        for disease in diseases:
            is_explained = (
                is_integral(symptom.code, disease.code)
                and disease.can_replace(symptom)
                and not _is_elsewhere(claim, symptom, disease)
            )
            if is_explained or _is_put_down_to(symptom, disease):
                disease.rank = disease.rank if symptom.objection else max(disease.rank, symptom.rank)
                symptom.objection = Check("integral", f"It is integral to {disease.code} (I.B.5).", disease.code)
                break
    for vague in claim.reported(_VAGUE):
        statements = {mention.statement for mention in vague.mentions[:1]}
        for other in claim.reported():
            is_disease = other.code not in _VAGUE and other.code not in SYMPTOMS and other.code[0] not in "VWXYZ"
            if is_disease and any(mention.statement in statements for mention in other.mentions):
                claim.withhold(vague, "linked", f"{other.code} says what it is (I.B.2).", other.code)


def is_integral(symptom: str, disease: str) -> bool:
    """Whether a disease routinely has this symptom."""
    return any(disease in diseases for diseases in _diseases_with(symptom))


@cache
def _diseases_with(symptom: str) -> list[CodeTable[bool]]:
    return [diseases for diseases, symptoms in _INTEGRAL if symptom in symptoms]


def _is_elsewhere(claim: Claim, symptom: Diagnosis, disease: Diagnosis) -> bool:
    """Whether a limb's symptom is in another part than the disease, as foot pain is from an arthritic knee."""
    if symptom.code not in _OF_A_LIMB or not disease.code.startswith(("M", "S")):
        return False
    sites, others = (claim.sites_of(found) & _PARTS_OF_LIMBS.keys() for found in (symptom, disease))
    return bool(sites and others) and {_PARTS_OF_LIMBS[site] for site in sites}.isdisjoint(
        map(_PARTS_OF_LIMBS.get, others)
    )


def _is_put_down_to(symptom: Diagnosis, disease: Diagnosis) -> bool:
    """Whether a statement puts the symptom down to the disease. An adverse effect or a sequela is still coded."""
    return not disease.code.startswith(("T", "U09")) and any(
        effect.statement is cause.statement
        and effect.link is not None
        and cause.link is not None
        and cause.link.connector == Connector.DUE_TO
        and cause.link.phrase > effect.link.phrase
        for effect in symptom.mentions
        for cause in disease.mentions
    )
