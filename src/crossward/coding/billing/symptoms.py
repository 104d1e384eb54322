"""Symptoms that are integral to a diagnosis, and so are not coded beside it (guidelines I.B.4 to 6)."""

from functools import lru_cache

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.guideline_data import code_set, load
from crossward.coding.linking.lexicon import Connector

_DATA = load("symptoms")
SYMPTOMS = code_set(_DATA["symptoms"])
"""The codes for symptoms, signs and findings, in chapter 18 and outside it."""
_VAGUE = code_set(_DATA["vague"])
_INTEGRAL = [(code_set(diseases), code_set(symptoms)) for diseases, symptoms in _DATA["integral"].items()]


def withhold_integral_symptoms(claim: Claim) -> None:
    """Take off the claim each symptom that a reported diagnosis explains."""
    reported = claim.reported()
    diseases = [diagnosis for diagnosis in reported if diagnosis.code not in SYMPTOMS and diagnosis.code[0] != "Z"]
    for symptom in claim.reported(SYMPTOMS):
        for disease in diseases:
            is_explained = is_integral(symptom.code, disease.code) and disease.can_replace(symptom)
            if is_explained or _is_put_down_to(symptom, disease):
                claim.withhold(symptom, "integral", f"It is integral to {disease.code} (I.B.5).", disease.code)
                disease.rank = max(disease.rank, symptom.rank)
                break
    for vague in claim.reported(_VAGUE):
        statements = {mention.statement for mention in vague.mentions[:1]}
        for other in claim.reported():
            is_disease = other.code not in _VAGUE and other.code not in SYMPTOMS and other.code[0] not in "VWXYZ"
            if is_disease and any(mention.statement in statements for mention in other.mentions):
                claim.withhold(vague, "linked", f"{other.code} says what it is (I.B.2).", other.code)


@lru_cache(1 << 16)
def is_integral(symptom: str, disease: str) -> bool:
    """Whether a disease routinely has this symptom."""
    return any(disease in diseases and symptom in symptoms for diseases, symptoms in _INTEGRAL)


def _is_put_down_to(symptom: Diagnosis, disease: Diagnosis) -> bool:
    """Whether one statement says that the symptom is due to the disease. An adverse effect or a sequela is still coded."""
    return not disease.code.startswith(("T", "U09")) and any(
        effect.statement is cause.statement
        and effect.link is not None
        and cause.link is not None
        and cause.link.connector == Connector.DUE_TO
        and cause.link.phrase > effect.link.phrase
        for effect in symptom.mentions
        for cause in disease.mentions
    )
