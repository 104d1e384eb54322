"""The codes that one diagnostic statement names."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from crossward.coding.linking.lexicon import Connector, Kind, Lexicon, Token
from crossward.coding.linking.matches import JOINING, Match, best_matches, joinable
from crossward.coding.linking.name_index import NameIndex
from crossward.coding.linking.names import Name, NameFlag, Source
from crossward.coding.linking.phrases import Phrase, Statement, Support, positions
from crossward.coding.linking.specificity import Choice, SpecificityResolver
from crossward.icd import instructions
from crossward.icd.entries import undotted
from crossward.icd.releases import Release

MAX_TOKENS = 60
"""A longer sentence is linked in parts, cut at connectors, so that time grows only with its length."""
_LEFT, _RIGHT, _BOTH = "left", "right", "bilater"
_VOWELS = re.compile("[aeiouy]")
_LONG_WORD = re.compile(r"[A-Za-z]{7,30}")

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Link:
    """A code that some words of a statement name. It may still lack its seventh character."""

    code: str
    span: Span
    """From the first word that it explains to the last."""
    condition: Span
    """The words that name the condition itself, of which the note's cues are asked."""
    name: Name
    modifiers: tuple[Span, ...]
    """The words beyond the name that made the code more specific."""
    assumed: tuple[str, ...]
    concepts: frozenset[str]
    """The concepts of the name and of those modifiers."""
    described: frozenset[str]
    """Every concept of its phrase."""
    connector: Connector
    """What joins its phrase to the one before."""
    phrase: int
    gap: int
    is_alone: bool


class Linker:
    """Finds the conditions that a statement names, each with the most specific code that its words support."""

    def __init__(self, release: Release) -> None:
        self.system, self.lexicon = release.system, Lexicon.shipped()
        self.names = NameIndex.of(release, self.lexicon)
        self.drugs = self.names.drugs
        self.specificity = SpecificityResolver(self.system, self.lexicon)
        self._corrected = lru_cache(1 << 14)(self._correction)
        self._asks_for = lru_cache(1 << 14)(self._instructs)

    def link(
        self,
        text: str,
        tokens: list[Token],
        context: Iterable[str] = (),
        agree: Callable[[Span, Span], bool] = lambda first, second: True,
        *,
        lenient: bool = False,
        prose: bool = False,
    ) -> list[Link]:
        """The codes that a statement names, in the order of its words.

        Args:
            text: The whole note.
            tokens: The statement's, as `tokens` gives them.
            context: Concepts that hold for the whole note, such as the patient's sex.
            agree: Whether the note asserts two spans alike, so that they may make one combination code.
            lenient: Also match an everyday word such as "pain" amid other words.
            prose: Whether the statement is narrative, in which an entry of the Index must match word for word.
        """
        links: list[Link] = []
        for part in _parts(tokens):
            links += self._links(Statement(part, self.names.conditions, self.lexicon, context, lenient, prose), agree)
        return sorted(links, key=lambda link: link.condition)

    def tokens(self, text: str, start: int, end: int, *, correct: bool = False) -> list[Token]:
        """The tokens of `text[start:end]`. With `correct`, a misspelled long word is corrected."""
        tokens = self.lexicon.tokens(text, start, end)
        if not correct:
            return tokens
        corrected: list[Token] = []
        for token in tokens:
            written = text[token.start : token.end]
            words = self._corrected(written.lower()) if _LONG_WORD.fullmatch(written) else None
            corrected += [replace(token, word=word) for word in words] if words else [token]
        return corrected

    def _correction(self, written: str) -> list[str] | None:
        words, known = self.lexicon.words(written), self.names.spellings.get(written[:2], "").split()
        if len(words) != 1 or words[0] in self.names.conditions or self.lexicon.kind(words[0]) or written in known:
            return None
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        nearest = process.extract(written, known, scorer=OSA.distance, score_cutoff=1 + (len(written) > 11), limit=3)
        tied = [word for word, distance, _ in nearest if distance == nearest[0][1]]
        same_consonants = [word for word in tied if _VOWELS.sub("", word) == _VOWELS.sub("", written)]
        meanings = [self.lexicon.words(word) for word in same_consonants or tied]
        if words in meanings or not all(meanings) or any(meaning != meanings[0] for meaning in meanings):
            return None
        return meanings[0] if meanings and (len(written) > 8 or meanings[0][0] in self.names.conditions) else None

    def _links(self, statement: Statement, agree: Callable[[Span, Span], bool]) -> list[Link]:
        def can_join(first: Phrase, second: Phrase) -> bool:
            return agree(*(_span(statement, self._condition_words(statement, phrase)) for phrase in (first, second)))

        chosen, others = best_matches(statement, self.names, can_join)
        if not chosen:
            return []
        found = [
            (match, choice)
            for match in chosen
            for choice in self._choices(
                statement, match, _remarks(statement, match, chosen) | self._modifiers(statement, match, can_join)
            )
        ]
        for match, choice in list(found):
            used = _mask(statement, match, choice)
            if (match, choice) in found:  # "cystitis with hematuria" is one code
                absorbed = [pair for pair in found if pair[0] is not match and not pair[0].core & ~used]
                others = [*(other for other, _ in absorbed), *others]
                found = [pair for pair in found if pair not in absorbed or pair[0].core == match.core]
        found += self._instructed(statement, found, others)
        links = {choice.code: _link(statement, match, choice) for match, choice in reversed(found)}
        return list(links.values())[::-1]

    def _condition_words(self, statement: Statement, phrase: Phrase) -> int:
        named = [at for at in phrase.own if statement.tokens[at].word in self.names.conditions]
        return sum(1 << at for at in named[:1] or phrase.own[-1:])

    def _modifiers(
        self, statement: Statement, match: Match, can_join: Callable[[Phrase, Phrase], bool]
    ) -> dict[str, Support]:
        """The concepts that may make a match more specific: its phrase's, and those of what it is said to be with."""
        concepts = dict(match.concepts)
        later = (phrase.connector for phrase in statement.phrases[match.phrase + 1 :])
        is_linked = next((joint for joint in later if joint != Connector.WITHOUT), None) in JOINING
        following = joinable(statement.phrases, match.phrase, can_join) if is_linked or match.joins else []
        if following and following[0].connector in JOINING:
            for phrase in following:
                conditions = statement.of_kind(sum(1 << at for at in phrase.own), Kind.OTHER)
                concepts = {c: support for c, support in phrase.concepts.items() if support[0] & conditions} | concepts
        own = statement.phrases[match.phrase].concepts
        if match.joins:  # the "acute" of "COPD with acute bronchitis" is not the COPD's
            segments = {statement.segment_of[at] for at in positions(match.required)}
            near = sum(1 << at for at, segment in enumerate(statement.segment_of) if segment in segments)
            attached = sum({1 << at for phrase in following for at in phrase.attached})
            concepts = {c: s for c, s in concepts.items() if c in own or s[0] & (near | attached) or not s[0]}
        if _LEFT in concepts and _RIGHT in concepts and _BOTH not in concepts:
            site = positions(statement.of_kind(match.required, Kind.SITE) or match.core)[0]

            def distance(side: str) -> tuple[bool, int]:
                at = positions(concepts[side][0])[0]
                return statement.segment_of[at] != statement.segment_of[site], abs(at - site)

            del concepts[max((_LEFT, _RIGHT), key=distance)]
        return concepts

    def _choices(self, statement: Statement, match: Match, concepts: dict[str, Support]) -> Iterator[Choice]:
        """The codes of a match. A bilateral condition without a bilateral code has one for each side (I.B.13)."""
        match.concepts = concepts
        for code in match.name.codes:
            sides = [concepts]
            if _BOTH in concepts:
                sideless = {concept: support for concept, support in concepts.items() if concept not in (_LEFT, _RIGHT)}
                both = self.specificity.resolve(code, match.name.concepts, sideless, statement.value)
                if _BOTH in self.specificity.title(both.code).concepts:
                    sides = [sideless]
                else:
                    sides = [sideless | {side: concepts[_BOTH]} for side in (_RIGHT, _LEFT)]
            for supported in sides:
                choice = self.specificity.resolve(code, match.name.concepts, supported, statement.value)
                yield choice._replace(concepts=tuple(c if c in concepts else _BOTH for c in choice.concepts))

    def _instructed(
        self, statement: Statement, found: list[tuple[Match, Choice]], others: list[Match]
    ) -> list[tuple[Match, Choice]]:
        """The matches within a combination that the tabular list wants coded too, as the CKD of "anemia of CKD"."""
        added: list[tuple[Match, Choice]] = []
        for other in others:
            if other.name.flags & NameFlag.ALONE or other.name.source == Source.INCLUSION_TERM:
                continue
            code = other.name.codes[0]
            hosts = (choice.code for match, choice in found if other.core & _mask(statement, match, choice))
            is_new = not any(choice.code[:3] == code[:3] or match.core & other.core for match, choice in added)
            is_new &= not any(choice.code[:3] == code[:3] for _, choice in found)
            if is_new and any(self._asks_for(host, code) for host in hosts):
                added += [(other, choice) for choice in self._choices(statement, other, dict(other.concepts))]
        return added

    def _instructs(self, host: str, code: str) -> bool:
        notes = [*instructions.code_first(host, self.system), *instructions.use_additional(host, self.system)]
        return any(note.referenced_codes([undotted(code)]) for note in notes)


def _parts(tokens: list[Token]) -> Iterator[list[Token]]:
    start = 0
    while len(tokens) - start > MAX_TOKENS:
        cuts = range(start + MAX_TOKENS, start + MAX_TOKENS // 2, -1)
        end = next((cut for cut in cuts if tokens[cut].connector), cuts[0])
        yield tokens[start:end]
        start = end
    if tokens:
        yield tokens[start:]


def _remarks(statement: Statement, match: Match, chosen: list[Match]) -> dict[str, Support]:
    """The concepts after a comma that name no condition themselves, as in "nicotine dependence, cigarettes"."""
    concepts: dict[str, Support] = {}
    for phrase in statement.phrases[match.phrase + 1 :]:
        own = sum(1 << at for at in phrase.own)
        if phrase.connector != Connector.COMMA or any(other.required & own for other in chosen):
            break
        concepts = phrase.concepts | concepts
    return concepts


def _mask(statement: Statement, match: Match, choice: Choice) -> int:
    mask = match.explained
    for concept in choice.concepts:
        mask |= match.concepts[concept][0]
    return mask


def _span(statement: Statement, mask: int) -> Span:
    tokens = [statement.tokens[at] for at in positions(mask)]
    return min(token.start for token in tokens), max(token.end for token in tokens)


def _link(statement: Statement, match: Match, choice: Choice) -> Link:
    phrase = statement.phrases[match.phrase]
    own = sum(1 << at for at in phrase.own)
    modifiers = [match.concepts[concept][0] & ~match.required for concept in choice.concepts]
    return Link(
        code=choice.code,
        span=_span(statement, _mask(statement, match, choice)),
        condition=_span(statement, match.required & own or match.core),
        name=match.name,
        modifiers=tuple(sorted({_span(statement, mask) for mask in modifiers if mask})),
        assumed=choice.assumed,
        concepts=frozenset((*match.name.concepts, *choice.concepts)),
        described=frozenset(phrase.concepts),
        connector=phrase.connector,
        phrase=match.phrase,
        gap=match.gap,
        is_alone=match.is_alone,
    )
