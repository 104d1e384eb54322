"""Choosing, of all the names that a statement holds, those that explain it best."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from crossward.coding.linking.lexicon import Connector, Kind
from crossward.coding.linking.name_index import NameIndex
from crossward.coding.linking.names import Name, NameFlag, Source
from crossward.coding.linking.phrases import SUPPLIED, Phrase, Statement, Support, positions

_PREFERENCE: dict[int, float] = {
    Source.INCLUSION_TERM: 0.0,
    Source.TITLE: 0.02,
    Source.INDEX: 0.05,
    Source.VOCABULARY: 0.2,
}
_MAX_GAP: dict[int, int] = {Source.INCLUSION_TERM: 1, Source.TITLE: 1, Source.INDEX: 1, Source.VOCABULARY: 2}
_GAP_COST = {Kind.OTHER: 0.3, Kind.SITE: 0.15, Kind.SIDE: 0.0, Kind.QUALIFIER: 0.02, Kind.GENERIC: 0.05}
_MAX_SKIPPED = 5  # words of any kind amid those of a name
_MAX_JOINED = 5  # phrases after a condition that may combine with it
JOINING = (Connector.WITH, Connector.DUE_TO)


@dataclass(slots=True, eq=False)
class Match:
    """A name found in a statement. The masks have a bit for each token."""

    name: Name
    phrase: int
    """The number of its phrase, or of its first if it joins several."""
    concepts: Mapping[str, Support]
    required: int
    explained: int
    """The required tokens and the optional ones."""
    core: int
    """The tokens that name the condition, as against its modifiers."""
    score: float
    gap: int
    is_alone: bool
    """Whether its phrase says nothing else, modifiers aside."""
    joins: bool = False


def best_matches(
    statement: Statement, index: NameIndex, can_join: Callable[[Phrase, Phrase], bool]
) -> tuple[list[Match], list[Match]]:
    """The chosen matches, and all the others, best first.

    Each phrase's matches are chosen first. A name that joins several phrases then takes the place of those it covers.
    """
    chosen: list[Match] = []
    every: list[Match] = []
    names = index.find({concept for phrase in statement.phrases for concept in phrase.concepts})
    for number, phrase in enumerate(statement.phrases if names else ()):
        present = phrase.concepts.keys()
        found = [_match(statement, name, number, phrase.concepts) for needed, name in names if present >= needed]
        if matches := sorted(filter(None, found), key=_best_first):
            chosen += _without_overlaps(statement, matches)
            every += matches
    joined = sorted(_joined_matches(statement, names, can_join), key=_best_first)
    simple, taken = list(chosen), 0
    for match in joined:
        first_phrase = _mask_of(statement.phrases[match.phrase])
        covered = [other for other in simple if other.core & match.explained]
        if match.core & ~first_phrase & ~taken and _covers(statement, match, covered):
            taken |= match.explained & ~first_phrase
            chosen = [other for other in chosen if other not in covered] + [match]
    return chosen, [match for match in sorted([*every, *joined], key=_best_first) if match not in chosen]


def _best_first(match: Match) -> tuple[float, int, tuple[str, ...]]:
    return -match.score, match.required, match.name.codes


def _match(statement: Statement, name: Name, number: int, concepts: Mapping[str, Support]) -> Match | None:
    """The match of a name whose concepts are all there, unless their places or a forbidden word rule it out."""
    supports = [concepts[concept] for concept in name.concepts]
    masks, required = [mask for mask, _ in supports], 0
    for mask in masks:
        required |= mask
    if not required or any(concept in concepts for concept in name.forbidden) or _lacks_its_eponym(supports):
        return None
    optional = [(concepts[concept][0], 0.3) for concept in name.optional if concepts.get(concept, (0,))[0]]
    explained = required
    for mask, _ in optional:
        explained |= mask
    found, kinds, segment_of = positions(required), statement.kinds, statement.segment_of
    segments = {segment_of[at] for at in found}
    between = [at for at in range(found[0], found[-1]) if not explained >> at & 1 and segment_of[at] in segments]
    gap = sum(kinds[at] == Kind.OTHER for at in between)
    skipped = found[-1] - found[0] + 1 - len(positions(explained))
    if gap > _MAX_GAP[name.source] or (skipped > _MAX_SKIPPED and not name.flags & NameFlag.JOINED):
        return None
    is_in_order = masks == sorted(masks) or any(statement.tokens[at].is_inverted for at in found)
    if name.flags & NameFlag.ADJACENT and (between or not all(masks) or not is_in_order):
        return None
    if name.source != Source.VOCABULARY and required == statement.of_kind(required, Kind.GENERIC):
        return None
    if name.source == Source.INDEX and statement.is_prose and not _is_verbatim(name, supports, between):
        return None
    core = statement.of_kind(required, Kind.OTHER) or statement.of_kind(
        required, Kind.SITE, Kind.QUALIFIER, Kind.GENERIC
    )
    rest = [at for at in statement.phrases[number].own if not explained >> at & 1]
    is_alone = not any(kinds[at] in (Kind.OTHER, Kind.SITE) or statement.tokens[at].word == "normal" for at in rest)
    if name.flags & NameFlag.ALONE and name.source != Source.VOCABULARY and len(statement.phrases) > 1:
        return None
    if name.flags & NameFlag.ALONE and not is_alone and not (statement.is_lenient and name.source == Source.VOCABULARY):
        return None
    cost = (
        sum(_GAP_COST[kinds[at]] for at in between) + 0.03 * len(segments) + 0.1 * bool(name.flags & NameFlag.RESIDUAL)
    )
    cost += 2.0 * bool(name.flags & NameFlag.ALONE and not is_alone)  # so that it takes only words that no name wants
    score = statement.value([*supports, *optional]) - cost + _PREFERENCE[name.source] + 0.01 * len(supports)
    return Match(name, number, concepts, required, explained, core, score, gap, is_alone)


def _is_verbatim(name: Name, supports: list[Support], between: list[int]) -> bool:
    """Whether an entry of the Index is a disease's name word for word. Its looser matches are too often chance."""
    return not between and name.codes[0][0] not in "OSTZ" and all(strength == 1 for _, strength in supports)


def _lacks_its_eponym(supports: list[Support]) -> bool:
    """ "Hashimoto's" stands for Hashimoto's disease, but "mother's" stands for no disease."""
    written = {mask for mask, strength in supports if strength > SUPPLIED}
    return any(strength == SUPPLIED and mask not in written for mask, strength in supports)


def _without_overlaps(statement: Statement, matches: list[Match]) -> list[Match]:
    """The best match, then the best that names something else, and so on."""
    chosen: list[Match] = []
    taken = 0
    for match in matches:
        if match.name.source != Source.VOCABULARY and any(_only_describes(statement, match, other) for other in chosen):
            continue
        if not match.core & taken or any(_is_another_site(statement, match, other, taken) for other in chosen):
            chosen.append(match)
            taken |= match.explained
    return chosen


def _only_describes(statement: Statement, match: Match, other: Match) -> bool:
    """Whether this is the "necrosis of bone" of "necrotic sacral ulcer": it borrows the site of the `other` match."""
    is_beside = statement.segment_of[positions(match.core)[0]] == statement.segment_of[positions(other.core)[0]]
    return (
        is_beside and match.core != other.core and bool(statement.of_kind(match.required & other.required, Kind.SITE))
    )


def _is_another_site(statement: Statement, match: Match, other: Match, taken: int) -> bool:
    """Whether this is the "fibula" of "fracture of tibia and fibula", where the tibia has the `other` match."""
    sites, others = (statement.of_kind(found.required, Kind.SITE) for found in (match, other))
    if not (sites and others) or sites & taken or match.core != other.core:
        return False
    first, last = sorted((positions(sites)[0], positions(others)[0]))
    segments = {statement.segment_of[at] for at in positions(statement.of_kind(taken, Kind.SITE))}
    later = [token.connector for token in statement.tokens[first + 1 : last + 4]]
    return Connector.AND in later and statement.segment_of[positions(sites)[0]] not in segments


def _joined_matches(
    statement: Statement, names: list[tuple[frozenset[str], Name]], can_join: Callable[[Phrase, Phrase], bool]
) -> Iterator[Match]:
    """The names that take words from several phrases, as "diabetes with neuropathy" does."""
    phrases = statement.phrases
    for number, phrase in enumerate(phrases[:-1] if names else ()):
        present = phrase.concepts.keys()
        near = {concept for other in phrases[number : number + 1 + _MAX_JOINED] for concept in other.concepts}
        spanning = [
            pair for pair in names if pair[0] <= near and not (present >= pair[0] or present.isdisjoint(pair[0]))
        ]
        after = phrases[number + 1]
        is_explicit = after.connector in JOINING or _is_inverted(statement, after)
        if not is_explicit and after.connector != Connector.WITHOUT:
            spanning = [pair for pair in spanning if pair[1].flags & NameFlag.JOINED]
        following = joinable(phrases, number, can_join) if spanning else []
        is_explicit = bool(following) and (is_explicit or following[0].connector in JOINING)
        groups = [[other] for other in following] + [following] * (len(following) > 1)
        for group in groups if is_explicit else groups[:1]:
            concepts = dict(phrase.concepts)
            for other in group:
                concepts = other.concepts | concepts
            for needed, name in spanning:
                if concepts.keys() >= needed and (is_explicit or name.flags & NameFlag.JOINED):
                    match = _match(statement, name, number, concepts)
                    if match and _takes_a_condition_from_each(statement, match, [phrase, *group]):
                        match.joins, match.score = True, match.score - 0.05 * len(group)
                        yield match


def _is_inverted(statement: Statement, phrase: Phrase) -> bool:
    """Whether this is the "ischemic" of "colitis, ischemic", and not the "ischemic stroke" of a list."""
    kinds = [statement.kinds[at] for at in phrase.own if statement.kinds[at] != Kind.QUALIFIER]
    return statement.tokens[phrase.own[0]].is_inverted and kinds == [Kind.OTHER]


def joinable(phrases: list[Phrase], number: int, can_join: Callable[[Phrase, Phrase], bool]) -> list[Phrase]:
    """The phrases after this one that may be coded together with it."""
    following: list[Phrase] = []
    for other in (
        phrases[number + 1 : number + 1 + _MAX_JOINED] if phrases[number].connector != Connector.WITHOUT else ()
    ):
        if other.connector in (Connector.STOP, Connector.OR):
            break
        if other.connector != Connector.WITHOUT and can_join(phrases[number], other):
            following.append(other)
    return following


def _takes_a_condition_from_each(statement: Statement, match: Match, phrases: list[Phrase]) -> bool:
    """A name may not take only a modifier from a phrase: "hypertension with lung nodule" has no pulmonary one."""
    named = statement.of_kind(match.required, Kind.OTHER, Kind.GENERIC)
    touched = [own for own in (sum(1 << at for at in phrase.own) for phrase in phrases) if own & match.required]
    return len(touched) > 1 and bool(match.required & _mask_of(phrases[0])) and all(own & named for own in touched)


def _covers(statement: Statement, match: Match, covered: list[Match]) -> bool:
    """Whether a joined match keeps the condition of each match that it would replace, and the site of one of them."""
    if any(statement.of_kind(other.core & ~match.explained, Kind.OTHER, Kind.SITE) for other in covered):
        return False
    sites = [mask for other in covered if (mask := statement.of_kind(other.required, Kind.SITE))]
    return not sites or any(mask & match.explained for mask in sites)


def _mask_of(phrase: Phrase) -> int:
    return sum({1 << at for at in (*phrase.own, *phrase.attached)})
