"""Making one diagnosis of all the mentions of a condition, with the most specific code that the note documents."""

import re
from collections.abc import Sequence

from crossward.assertion.labels import Label, Reason
from crossward.coding.billing.claim import Claim, Diagnosis, Mention
from crossward.coding.billing.statements import DIAGNOSTIC, Role
from crossward.coding.linking.lexicon import Kind

_SIDE = re.compile(r"\b(left|right|bilateral)(?:-| )(?:sided? )?((?:[\w-]+ ?){1,3})", re.IGNORECASE)
_TRUSTED = DIAGNOSTIC | {
    Role.ADMITTING,
    Role.COURSE,
    Role.PLAN,
    Role.HISTORY,
    Role.PAST,
    Role.COMPLAINT,
    Role.NARRATIVE,
}
"""Where the provider's own words may complete a diagnosis."""
_OTHER_DIABETES = ("E08", "E09", "E10", "E13")
_SIDES = {"left": "left", "right": "right", "bilateral": "bilater"}


def gather(claim: Claim, mentions: Sequence[Mention]) -> list[Diagnosis]:
    """The note's diagnoses, in the order in which they are first mentioned."""
    usable = [mention for mention in mentions if mention.objection is None]
    _take_type_of_diabetes(claim, usable)
    _take_specific_codes(claim, usable)
    _take_sides(claim, usable)
    by_code: dict[str, list[Mention]] = {}
    for mention in mentions:
        by_code.setdefault(mention.code, []).append(mention)
    diagnoses = []
    for code, group in by_code.items():
        kept = [mention for mention in group if mention.objection is None] or group
        kept.sort(key=lambda mention: (mention.statement.role not in DIAGNOSTIC, mention.statement.is_prose))
        diagnoses.append(Diagnosis(code, kept, list(kept[0].route), objection=kept[0].objection))
    return diagnoses


def _take_type_of_diabetes(claim: Claim, mentions: Sequence[Mention]) -> None:
    """Diabetes of no stated type is type 2 (I.C.4.a.2), unless the note gives another type elsewhere."""
    category = next((mention.code[:3] for mention in mentions if mention.code.startswith(_OTHER_DIABETES)), None)
    for mention in mentions if category else ():
        is_untyped = mention.code.startswith("E11") and mention.link and "type 2" not in mention.link.described
        if is_untyped and claim.release.system.entry(code := f"{category}{mention.code[3:]}"):
            mention.code = code
            mention.route.append(f"The note gives the type elsewhere, which makes it {code}.")


def _take_specific_codes(claim: Claim, mentions: Sequence[Mention]) -> None:
    """Plain "CKD" in a note that elsewhere says "CKD 3" is more evidence for that, and not a second disease."""
    examples: dict[tuple[str, frozenset[str]], Mention] = {}
    for mention in sorted(mentions, key=lambda mention: mention.statement.role not in DIAGNOSTIC):
        if mention.statement.role in _TRUSTED and mention.assertion.label == Label.YES and mention.link:
            examples.setdefault((mention.code, mention.link.concepts), mention)
    by_chapter: dict[str, list[Mention]] = {}
    for example in examples.values():
        by_chapter.setdefault(example.code[0], []).append(example)
    codes = {example: example.code for example in examples.values()}
    for mention in mentions:
        fuller = [
            other for other in by_chapter.get(mention.code[0], ()) if _is_fuller(claim, other, codes[other], mention)
        ]
        if fuller:
            best = max(
                fuller,
                key=lambda other: (other.statement.role in DIAGNOSTIC, len(other.link.concepts if other.link else ())),
            )
            mention.code = codes[best]
            mention.route.append(f"The note is more specific elsewhere, which makes it {mention.code}.")


def _is_fuller(claim: Claim, other: Mention, code: str, mention: Mention) -> bool:
    """Whether the `other` mention, of this `code`, says all that this one does and more of the same condition."""
    if code == mention.code or not (mention.link and other.link) or other.statement is mention.statement:
        return False
    if other.assertion.reason == Reason.HISTORICAL and code.startswith(("S", "T", "Z")):
        return False
    specificity = claim.linker.specificity
    said, title = mention.link.concepts, specificity.title(mention.code)
    lexicon = claim.linker.lexicon
    needed = {concept for concept in said if lexicon.kind(concept) != Kind.GENERIC}
    if (
        mention.statement.role in DIAGNOSTIC
        and other.statement.role not in DIAGNOSTIC
        and "acut" in other.link.concepts - said
    ):
        return False  # an acute episode told in the history may be over
    if code[:3] == mention.code[:3]:
        return specificity.is_vaguer(mention.code, code) or (needed < other.link.concepts and not title.residual)
    is_default = bool(title.unspecified or title.absent) or mention.code in ("C80.1", "T14.8")
    return is_default and needed <= other.link.described and len(other.link.concepts) > len(said) and code[0] != "Z"


def _take_sides(claim: Claim, mentions: Sequence[Mention]) -> None:
    """A diagnosis without a side takes the one that the note always gives to its site (I.B.13)."""
    specificity, lexicon = claim.linker.specificity, claim.linker.lexicon
    sided: list[tuple[str, set[str]]] | None = None
    found: dict[str, str] = {}
    for mention in mentions:
        link, code = mention.link, mention.code
        if not link or mention.statement.role not in DIAGNOSTIC or not link.described.isdisjoint(_SIDES.values()):
            continue
        right = specificity.resolve(code, link.name.concepts, {"right": (1, 1.0)}, lambda used: len(list(used)))
        if right.code == code or "right" not in right.concepts:
            continue
        if sided is None:
            sided = [(match[1].lower(), _with_wholes(claim, match[2])) for match, _ in claim.search(_SIDE)]
        concepts = link.concepts | specificity.title(code).concepts
        sites = {concept for concept in concepts if lexicon.kind(concept) in (Kind.SITE, Kind.OTHER)}
        sides = {side for side, words in sided if not sites.isdisjoint(words)}
        if len(sides) == 1:
            side = _SIDES[written := sides.pop()]
            choice = specificity.resolve(code, link.name.concepts, {side: (1, 1.0)}, lambda used: len(list(used)))
            if side in choice.concepts:
                found[code] = choice.code
                mention.route.append(f"Elsewhere the note gives the side as {written}, which makes it {choice.code}.")
    for mention in mentions:
        mention.code = found.get(mention.code, mention.code)


def _with_wholes(claim: Claim, words: str) -> set[str]:
    lexicon = claim.linker.lexicon
    concepts = [concept for concept, _ in lexicon.concepts(lexicon.tokens(words))]
    return {word for concept in concepts for word in (concept, *(whole for whole, _ in lexicon.implied(concept)))}
