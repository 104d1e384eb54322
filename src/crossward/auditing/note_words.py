"""Looking through a whole note for the words of one code, more leniently than the coder does."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from crossward.assertion.labels import Assertion
from crossward.coding.billing.claim import Claim
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.linking.lexicon import Kind, Token
from crossward.coding.linking.linker import Span
from crossward.search.term_index import TermIndex

BOTH_SIDES = "bilater"
_REACH = 10
"""The most tokens between a term's main word and another of its words."""
_MIN_SHARE = 0.7
"""The least share of a term's weight that the note must have."""
_SITE_ELSEWHERE = 0.7
"""How much a site counts when the condition is among the diagnoses, and the site only in another statement."""
_PROVIDERS = (Role.ADMITTING, Role.COMPLAINT, Role.COURSE, Role.PAST, Role.PLAN, Role.PROCEDURE)
"""The sections, beside the diagnoses, in which part of a term counts."""
_TELLING = 5.0  # the weight of a word that about one term in 150 has
_EVERYDAY = "activity place occurrence cause external other unspecified specified level same high intent contact"
_MAX_PLACES = 40  # of one word that are tried, so that time grows only with the note's length


class Place(NamedTuple):
    """Where a note has a term, or most of it."""

    code: str
    statement: Statement
    span: Span
    assertion: Assertion
    is_whole: bool


class NoteWords:
    """The standard words of each statement of a note, with what they imply. They are read when first needed."""

    def __init__(self, claim: Claim, index: TermIndex) -> None:
        self._claim, self._index, self._lexicon = claim, index, claim.linker.lexicon
        self._everyday = self._lexicon.words(_EVERYDAY)
        self._concepts: dict[Statement, frozenset[str]] = {}

    def __contains__(self, concept: str) -> bool:
        return all(word in self._positions for word in concept.split())

    def concepts(self, statement: Statement) -> frozenset[str]:
        """Return every concept of a statement."""
        if statement not in self._concepts:
            tokens = self._lexicon.tokens(self._claim.text, statement.start, statement.end)
            said = {*(token.word for token in tokens), *(concept for concept, _ in self._lexicon.concepts(tokens))}
            self._concepts[statement] = frozenset(word for concept in said for word in self._meanings(concept))
        return self._concepts[statement]

    def stand_together(self, word: str, others: Iterable[str], reach: int) -> bool:
        """Whether a word is ever within `reach` tokens of one of the others, in one statement."""
        return any(
            abs(at - position) <= reach
            for other in others
            for statement, positions in self._positions.get(word, {}).items()
            for position in positions[:_MAX_PLACES]
            for at in self._positions.get(other, {}).get(statement, ())[:_MAX_PLACES]
        )

    def telling_words(self, title: str) -> list[Span]:
        """Return where the note has any rare word of a title, such as "skiing" or "sidewalk"."""
        rare = (word for word in self._lexicon.words(title) if self._index.weight(word) >= _TELLING)
        found = (self._positions.get(word, {}) for word in rare if word not in self._everyday)
        tokens = [self._tokens[statement][at[0]] for positions in found for statement, at in positions.items()]
        return [(token.start, token.end) for token in tokens]

    def places(self, terms: Iterable[tuple[str, Sequence[str]]]) -> Iterator[Place]:
        """Yield each place that has most of a term. A term is a code with the standard words of one of its names."""
        positions, weight, kind = self._positions, self._index.weight, self._lexicon.kind
        for code, words in terms:
            if not (conditions := [word for word in words if word in positions and kind(word) == Kind.OTHER]):
                continue
            weights = {word: weight(word) for word in words}
            needed = _MIN_SHARE * sum(weights.values())
            if sum(weights[word] for word in words if word in positions) < needed:
                continue
            main = max(conditions, key=weights.__getitem__)
            tried = [(statement, at) for statement, all_at in positions[main].items() for at in all_at]
            for statement, at in tried[-_MAX_PLACES:]:
                near = self._near(words, statement, at)
                is_stated = statement.role in DIAGNOSTIC
                sites = (word for word in words if word not in near and word in positions and kind(word) == Kind.SITE)
                found = sum(map(weights.__getitem__, near)) + is_stated * _SITE_ELSEWHERE * sum(map(weight, sites))
                # One word alone is often everyday language. Where it is a diagnosis, the coder has found it.
                is_whole = len(near) == len(words)
                if found >= needed and (is_stated or (len(near) > 1 and (is_whole or statement.role in _PROVIDERS))):
                    span = min(token.start for token in near.values()), max(token.end for token in near.values())
                    assertion = self._claim.analyzed.assertion(near[main].start, near[main].end)
                    yield Place(code, statement, span, assertion, is_whole)

    def _near(self, words: Sequence[str], statement: Statement, at: int) -> dict[str, Token]:
        """The nearest token of each word that is within reach of a position."""
        near = {}
        for word in words:
            options = self._positions.get(word, {}).get(statement, ())
            nearest = min(options, key=lambda position: abs(position - at), default=None)
            if nearest is not None and abs(nearest - at) <= _REACH:
                near[word] = self._tokens[statement][nearest]
        return near

    def _meanings(self, concept: str) -> Iterator[str]:
        yield BOTH_SIDES if concept == "both" else concept
        for whole, _ in self._lexicon.implied(concept):
            yield from {whole, *whole.split()}

    @cached_property
    def _tokens(self) -> dict[Statement, list[Token]]:
        text = self._claim.text
        return {each: self._lexicon.tokens(text, each.start, each.end) for each in self._claim.statements}

    @cached_property
    def _positions(self) -> dict[str, dict[Statement, list[int]]]:
        positions: dict[str, dict[Statement, list[int]]] = {}
        for statement, tokens in self._tokens.items():
            for at, token in enumerate(tokens):
                for word in self._meanings(token.word):
                    positions.setdefault(word, {}).setdefault(statement, []).append(at)
        return positions
