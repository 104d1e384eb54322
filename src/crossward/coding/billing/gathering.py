"""Making one diagnosis of all the mentions of a condition, with the most specific code that the note documents."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache

from crossward.assertion.labels import Label, Reason
from crossward.coding.billing.claim import Claim, Diagnosis, Mention
from crossward.coding.billing.guideline_data import code_set
from crossward.coding.billing.statements import DIAGNOSTIC, Role
from crossward.coding.billing.symptoms import SYMPTOMS
from crossward.coding.linking.lexicon import Kind
from crossward.coding.linking.phrases import Support

_SIDE = re.compile(
    r"\b(left|right|bilateral)(?:-| )(?:sided? )?(?!hand(?:ed|[- ]dominant))((?:[\w-]+ ?){1,3})", re.IGNORECASE
)
_TRUSTED = DIAGNOSTIC | {
    Role.ADMITTING,
    Role.COURSE,
    Role.PLAN,
    Role.HISTORY,
    Role.PAST,
    Role.COMPLAINT,
    Role.NARRATIVE,
}
"""Where the provider's own words may change a diagnosis. A finding elsewhere only fills in what it leaves open."""
_EPISODES = code_set("Z E10.1 E11.0 E11.1 E10.64 E11.64 J44.1 J45.901")
"""Complications that come and go, so that one told in the history says nothing of today."""
_OF_THE_SPINE = code_set("M43.0 M43.1 M47 M48.0 M53.2 M54.1")
_REGIONS = {
    "cervical": re.compile(r"\b(?:(?i:cervical)|C[2-7])\b"),
    "thoracic": re.compile(r"\b(?i:thoracic)\b"),
    "lumbar": re.compile(r"\b(?:(?i:lumbar|low back)|L[1-5])\b"),
}
_TYPE_1 = re.compile(
    r"\b(?:type (?:1|I|one)|juvenile(?:[- ]onset)?) (?:diabet|dm)|\bT1DM?\b"
    r"|(?:diabetes(?: mellitus)?|dm),? type (?:1|I)\b",
    re.IGNORECASE,
)
_OTHER_DIABETES = ("E08", "E09", "E10", "E13")
_SIDED = DIAGNOSTIC | {Role.ADMITTING, Role.COMPLAINT}
_MIN_SHARE_OF_SIDES = 0.75
_SIDES = {"left": "left", "right": "right", "bilateral": "bilater"}


def gather(claim: Claim, mentions: Sequence[Mention]) -> list[Diagnosis]:
    """The note's diagnoses, in the order in which they are first mentioned."""
    usable = [mention for mention in mentions if mention.objection is None]
    _take_type_of_diabetes(claim, usable)
    _take_specific_codes(claim, usable)
    _take_sides(claim, usable)
    _take_region_of_spine(claim, usable)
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
    if not category and any(mention.code.startswith("E11") for mention in mentions) and any(claim.search(_TYPE_1)):
        category = "E10"
    for mention in mentions if category else ():
        is_untyped = mention.code.startswith("E11") and mention.link and "type 2" not in mention.link.described
        if is_untyped and claim.release.system.entry(code := f"{category}{mention.code[3:]}"):
            mention.code = code
            mention.route.append(f"The note gives the type elsewhere, which makes it {code}.")


def _take_specific_codes(claim: Claim, mentions: Sequence[Mention]) -> None:
    """Plain "CKD" in a note that elsewhere says "CKD 3" is more evidence for that, and not a second disease."""
    examples: dict[tuple[str, frozenset[str]], Mention] = {}
    for mention in sorted(mentions, key=lambda mention: mention.statement.role not in DIAGNOSTIC):
        if mention.assertion.label == Label.YES and mention.link:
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
    is_told_earlier = other.assertion.reason == Reason.HISTORICAL or other.statement.role in (Role.PAST, Role.HISTORY)
    if (is_told_earlier and code in _EPISODES) or (other.assertion.reason == Reason.HISTORICAL and code[0] in "ST"):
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
        is_trusted = other.statement.role in _TRUSTED and needed < other.link.concepts and not title.residual
        return is_trusted or specificity.is_vaguer(mention.code, code)
    if other.statement.role not in _TRUSTED:
        return False
    is_default = bool(title.unspecified or title.absent) or mention.code in ("C80.1", "T14.8")
    is_same_kind = is_default and code[0] != "Z" and (code in SYMPTOMS) == (mention.code in SYMPTOMS)
    return is_same_kind and needed <= _with_implied(claim, other.link.concepts) and len(other.link.concepts) > len(said)


def _with_implied(claim: Claim, concepts: Iterable[str]) -> set[str]:
    implied = claim.linker.lexicon.implied
    return {
        word for concept in concepts for word in (concept, *concept.split(), *(whole for whole, _ in implied(concept)))
    }


def _take_sides(claim: Claim, mentions: Sequence[Mention]) -> None:
    """A diagnosis without a side takes the one that the note nearly always gives to its site (I.B.13)."""
    specificity, lexicon = claim.linker.specificity, claim.linker.lexicon
    sided: list[tuple[str, set[str]]] | None = None
    found: dict[str, tuple[str, str]] = {}
    for mention in mentions:
        link, code = mention.link, mention.code
        if (
            not link
            or code in found
            or mention.statement.role not in _SIDED
            or not link.described.isdisjoint(_SIDES.values())
        ):
            continue
        if "right" not in specificity.resolve(code, link.name.concepts, {"right": (1, 1.0)}, _count).concepts:
            continue
        if sided is None:
            sided = [
                (match[1].lower(), _with_implied(claim, lexicon.words(match[2]))) for match, _ in claim.search(_SIDE)
            ]
        concepts = link.concepts | specificity.title(code).concepts
        sites = {concept for concept in concepts if lexicon.kind(concept) in (Kind.SITE, Kind.OTHER)}
        sides = Counter(side for side, words in sided if not sites.isdisjoint(words))
        for written, count in sides.most_common(1):
            choice = specificity.resolve(code, link.name.concepts, {_SIDES[written]: (1, 1.0)}, _count)
            if (
                _SIDES[written] in choice.concepts
                and choice.code[:4] == code[:4]
                and count >= _MIN_SHARE_OF_SIDES * sides.total()
            ):
                found[code] = choice.code, written
    for mention in mentions:
        if mention.code in found:
            mention.code, side = found[mention.code]
            mention.route.append(f"Elsewhere the note gives the side as {side}, which makes it {mention.code}.")


def _take_region_of_spine(claim: Claim, mentions: Sequence[Mention]) -> None:
    """A disorder of the spine without a region takes its statement's, or else the only one in the note."""
    regions_in = cache(lambda text: [region for region, pattern in _REGIONS.items() if pattern.search(text)])
    for mention in mentions:
        if mention.link and mention.code in _OF_THE_SPINE and claim.linker.specificity.title(mention.code).unspecified:
            for text in (claim.text_of(mention.statement), claim.text):
                if len(regions := regions_in(text)) == 1:
                    concepts = dict.fromkeys(claim.linker.lexicon.words(regions[0]), (1, 1.0))
                    code = claim.linker.specificity.resolve(
                        mention.code, mention.link.name.concepts, concepts, _count
                    ).code
                    if code != mention.code:
                        mention.code = code
                        mention.route.append(f"The note is about the {regions[0]} spine, which makes it {code}.")
                    break


def _count(supports: Iterable[Support]) -> int:
    return len(list(supports))


def withhold_vaguer_codes(claim: Claim) -> None:
    """Of two codes for one condition, report the more specific (I.B.2)."""
    for vague in claim.reported():
        for exact in claim.reported(vague.code[:3]) if vague.code[0] not in "STZ" else ():
            if claim.linker.specificity.is_vaguer(vague.code, exact.code):
                claim.withhold(vague, "linked", f"{exact.code} is more specific (I.B.2).", exact.code)
                exact.rank = max(exact.rank, vague.rank)
