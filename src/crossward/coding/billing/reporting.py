"""Deciding which diagnoses are reported (guidelines III and IV), and how likely each is to be the principal one.

Small logistic models weigh the features. `scripts/fit_billing_scorer.py` fits them.
"""

import json
from collections.abc import Container
from functools import cache
from math import exp
from pathlib import Path
from typing import Any

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.features import Features, is_plainly_named, kind_of, naming_features, note_features
from crossward.coding.billing.guideline_data import code_set
from crossward.coding.billing.statements import DIAGNOSTIC, Role

WEIGHTS_FILE = Path(__file__).parents[1] / "data" / "billing-scorer.json"
_MAX_BARE_LIST = 12  # statements
_LEFT_OFF_THE_LIST = 3  # the power to which such a condition's probability is raised
_GRAVE = code_set("A40 A41 B20 C I21 I22 I60-I63 R65.2")
_LISTED = 0.6
"""The least probability of what the provider lists by name among the diagnoses."""


@cache
def scorer() -> dict[str, Any]:
    """The shipped `threshold`, and the weights by feature for `reported`, `principal` and `mentioned`."""
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))


def score(claim: Claim) -> None:
    """Give each diagnosis its probability of being reported, and its rank as the principal one."""
    is_only_a_list = _is_only_a_list(claim)
    for diagnosis, features in note_features(claim).items():
        diagnosis.probability = _probability(features, scorer()["reported"])
        diagnosis.rank = _logit(features, scorer()["principal"])
        if is_only_a_list or _heads_an_item(diagnosis, {Role.FINAL}):
            diagnosis.probability = max(diagnosis.probability, _LISTED)


def decide(claim: Claim, threshold: float) -> None:
    """Withhold the diagnoses that are below the threshold."""
    candidates = claim.reported()
    likeliest = max(candidates, key=lambda diagnosis: diagnosis.probability, default=None)
    has_list = any(diagnosis.is_stated for diagnosis in candidates)
    has_problem_list = not claim.encounter.is_inpatient and any(
        _heads_an_item(diagnosis, {Role.ASSESSMENT}) for diagnosis in candidates
    )
    for diagnosis in candidates:
        # A visit's provider lists what was dealt with, so the rest of its history seldom bears on the care (IV.J). And
        # any provider lists a grave disease, so one that is left off was most likely suspected and not found.
        is_doubtful = (has_problem_list and diagnosis.code[:3] != "Z79") or (has_list and diagnosis.code in _GRAVE)
        if is_doubtful and not diagnosis.is_stated and Role.COURSE not in diagnosis.roles:
            diagnosis.probability **= _LEFT_OFF_THE_LIST
        # Every claim needs a diagnosis, so the likeliest is given half the threshold.
        if diagnosis.probability < (threshold / 2 if diagnosis is likeliest else threshold):
            claim.withhold(diagnosis, "not_reported", _why_not(claim, diagnosis))


def decide_mentioned(claim: Claim, threshold: float) -> None:
    """Withhold only what is unlikely to be the name of a condition at all."""
    is_only_a_list = _is_only_a_list(claim)
    for diagnosis in claim.reported():
        diagnosis.probability = _probability(naming_features(diagnosis), scorer()["mentioned"])
        if any(is_plainly_named(mention, is_only_a_list) for mention in diagnosis.mentions):
            diagnosis.probability = max(diagnosis.probability, scorer()["threshold"])
        if diagnosis.probability < threshold:
            claim.withhold(diagnosis, "not_reported", "Its words may not name a condition here.")


def _is_only_a_list(claim: Claim) -> bool:
    return len(claim.statements) <= _MAX_BARE_LIST and all(
        statement.role in DIAGNOSTIC for statement in claim.statements
    )


def _probability(features: Features, weights: dict[str, float]) -> float:
    return 1 / (1 + exp(-_logit(features, weights)))


def _logit(features: Features, weights: dict[str, float]) -> float:
    return sum(weights.get(name, 0.0) * value for name, value in features.items())


def _heads_an_item(diagnosis: Diagnosis, roles: Container[Role]) -> bool:
    """Whether the provider lists it by name, as an item or a sentence of its own in one of these sections."""
    return any(
        mention.statement.role in roles
        and (mention.statement.opens_item or (mention.link is not None and mention.link.is_alone))
        and not mention.statement.is_prose
        and (mention.link is None or mention.link.phrase == 0)
        for mention in diagnosis.mentions
    )


def _why_not(claim: Claim, diagnosis: Diagnosis) -> str:
    is_inpatient, roles = claim.encounter.is_inpatient, diagnosis.roles
    if roles <= {Role.EXAMINATION, Role.RESULTS, Role.TECHNIQUE}:
        return "It is a finding that the provider did not address (III.B)."
    if kind_of(diagnosis.code) == "symptom":
        return "It is a symptom that the provider did not list as a problem of its own (I.B.4)."
    if Role.ADMITTING in roles and not diagnosis.is_stated:
        return f"It is not among the final diagnoses ({'II' if is_inpatient else 'IV.M'})."
    return f"The note does not show that it was treated or bore on the care ({'III' if is_inpatient else 'IV.J'})."
