"""The conditions that loose wording in a narrative names, for the scope that wants every condition mentioned.

The linker needs all the words of a name. The term matcher of `coding/rules` also scores partial matches, and so finds
more in running prose, such as a case report. It has no say in a list of diagnoses, nor against the linker.
"""

from collections.abc import Iterable

from crossward.coding.billing.claim import Claim, Diagnosis, Mention, mentions_by_statement
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.billing.trained import mentions_of
from crossward.coding.scored_codes import ScoredCode

_LISTS = DIAGNOSTIC | {Role.ADMITTING, Role.PAST, Role.FAMILY, Role.MEDICATIONS, Role.ALLERGIES}


def is_narrative(statement: Statement) -> bool:
    """Whether a statement is outside the note's lists."""
    return statement.role not in _LISTS


def add_loose_matches(claim: Claim, matches: Iterable[ScoredCode]) -> None:
    """Report the term matcher's codes, unless a guideline withheld them or the linker read their words otherwise."""
    by_statement = mentions_by_statement(mention for diagnosis in claim.diagnoses for mention in diagnosis.mentions)
    known = {diagnosis.code: diagnosis for diagnosis in claim.diagnoses}
    for scored in matches:
        mentions = [
            mention
            for mention in mentions_of(claim, scored)
            if is_narrative(mention.statement)
            and not any(_conflicts(mention, other) for other in by_statement.get(mention.statement, ()))
        ]
        if not mentions or scored.code.startswith("Z"):
            continue
        if (same := known.get(scored.code)) is None:
            route = ["Its words are like a title of the tabular list."]
            claim.diagnoses.append(Diagnosis(scored.code, mentions, route, scored.probability))
        elif same.objection and same.objection.kind == "not_reported":
            same.objection, same.probability = None, scored.probability


def _conflicts(mention: Mention, other: Mention) -> bool:
    """Whether the linker gave these words to another kind of disease, as it does "malignant" in a hyperthermia."""
    overlaps = mention.span[0] < other.span[1] and other.span[0] < mention.span[1]
    return overlaps and mention.code[0] not in ("R", other.code[0])
