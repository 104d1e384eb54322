"""Matching cue phrases in a sentence, and choosing the role of each match from its position."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

from crossward.assertion.cues.files import Role
from crossward.assertion.cues.forms import form_marks
from crossward.assertion.cues.patterns import Mark, pattern_marks
from crossward.assertion.cues.trie import CueTrie, TrieNode
from crossward.assertion.labels import Assertion, Reason
from crossward.assertion.words import WORD, cue_key
from crossward.notes.cleaning import Span

FIELD_SEPARATORS = frozenset(":-–—=?(|")
"""The punctuation that can join a form field's label to its value."""

_HIDDEN = "_"  # the key of a word that a mark has taken as its cue
_PHRASE_ENDS = frozenset(["", *",;.)]!?|(-–—"])
_FORWARD = (Role.PRECEDING_LIST, Role.PRECEDING, Role.PRECEDING_ADJACENT)
_BACKWARD = (Role.FOLLOWING, Role.FOLLOWING_ADJACENT)
# A phrase may be listed under several roles. It takes the first that it has, in one of these two orders.
_ROLES_AT_PHRASE_START = (Role.SELF_CONTAINED, Role.BETWEEN, *_FORWARD, Role.BIDIRECTIONAL, *_BACKWARD)
_ROLES_AT_PHRASE_END = (
    Role.SELF_CONTAINED,
    Role.BETWEEN,
    Role.FOLLOWING,
    Role.BIDIRECTIONAL,
    Role.FOLLOWING_ADJACENT,
    *_FORWARD,
)


@dataclass(frozen=True, slots=True)
class Cue:
    """A cue matched at `words[first:stop]` of its sentence."""

    first: int
    stop: int
    role: Role
    assertion: Assertion


class Sentence:
    """A tokenized sentence with its cues. Where phrases overlap, the leftmost and then longest that fits is kept.

    Attributes:
        words: The lookup key of each word.
        cues: The cues, by the index of their first word.
        scope_ends: The reasons whose scopes a termination phrase ends, by the index of its first word.
        marks: What the patterns and a form's answers assert of parts of the sentence.
    """

    def __init__(self, text: str, start: int, end: int, trie: CueTrie) -> None:
        self.words = list(map(cue_key, WORD.findall(text, start, end)))
        self.cues: dict[int, Cue] = {}
        self.scope_ends: dict[int, frozenset[Reason]] = {}
        self._text, self._span, self._trie = text, (start, end), trie
        self.marks: list[Mark] = list(form_marks(text, start, end))
        if trie.is_english:
            self.marks += pattern_marks(text, start, end, set(self.words))
        for mark in self.marks:
            if mark.hides_cue and (cue := mark.assertion.cue):
                for i in self.indices(cue.start, cue.end):
                    self.words[i] = _HIDDEN
        resume_at = 0
        for first in trie.possible_starts(self.words):
            if first >= resume_at:
                resume_at = self._match_at(first)

    @cached_property
    def starts(self) -> list[int]:
        """Each word's start offset in the text."""
        return [token.start() for token in self._tokens]

    @cached_property
    def ends(self) -> list[int]:
        """Each word's end offset in the text."""
        return [token.end() for token in self._tokens]

    @cached_property
    def _tokens(self) -> list[re.Match[str]]:
        """The words' matches. They are computed lazily, since most sentences have no cue and need no offsets."""
        return list(WORD.finditer(self._text, *self._span))

    def word(self, i: int) -> str:
        """Return the word at an index, or an empty string if the index is out of range."""
        return self.words[i] if 0 <= i < len(self.words) else ""

    def indices(self, start: int, end: int) -> range:
        """Return the indices of the words in `text[start:end]`."""
        return range(bisect_right(self.ends, start), bisect_left(self.starts, end))

    def _match_at(self, first: int) -> int:
        """Record the cue or termination that starts at a word, and return the index at which to go on matching."""
        phrases = self._trie.phrases_at(self.words, first)
        for _, phrase in phrases:
            if phrase.terminates:
                self.scope_ends[first] = phrase.terminates | self.scope_ends.get(first, frozenset())
        for stop, phrase in reversed(phrases):
            if Role.PSEUDO in phrase.roles:
                return stop
            if role := self._role(first, stop, phrase):
                reason = phrase.roles[role]
                if role is Role.BIDIRECTIONAL:
                    role = Role.FOLLOWING if self._ends_phrase(first, stop) else Role.PRECEDING
                start, end = self.starts[first], self.ends[stop - 1]
                words = Span(start, end, self._text[start:end])
                self.cues[first] = Cue(first, stop, role, Assertion(reason.label, reason, words))
                return stop
        return first

    def _role(self, first: int, stop: int, phrase: TrieNode) -> Role | None:
        """Return the role of a phrase that fits its position in the sentence, or None if none does."""
        if not phrase.roles:
            return None
        if Role.FIELD_VALUE in phrase.roles and self._is_field_value(first, stop):
            return Role.FIELD_VALUE
        ends_phrase = self._ends_phrase(first, stop)
        if Role.FOLLOWING_ADJACENT in phrase.roles and not ends_phrase and self._follows_noun(first):
            return Role.FOLLOWING_ADJACENT  # "HPV negative carcinoma", unlike "with negative cultures".
        role = next(
            (
                role
                for role in (_ROLES_AT_PHRASE_END if ends_phrase else _ROLES_AT_PHRASE_START)
                if role in phrase.roles
            ),
            None,
        )
        if role is Role.FOLLOWING and not ends_phrase and self.words[first] in self._trie.fillers:
            return None  # "Gout was considered" is a cue, but not in "was considered to have gout".
        return role

    def _is_field_value(self, first: int, stop: int) -> bool:
        """Whether these words are a form field's whole value, as in "Asthma: no Gout: yes"."""
        following = self.word(stop)
        if first < 2 or self.words[first - 1] not in FIELD_SEPARATORS:
            return self._opens_column(first) and (not following or self._opens_column(stop))
        if not following.isalnum():
            return following in _PHRASE_ENDS and not (following == "-" and self._is_attached(stop))
        ahead = self.words[stop : stop + 4]
        if ":" not in ahead:
            return self._opens_column(stop)
        next_value = stop + ahead.index(":") + 1
        return self._text[self.starts[stop]].isupper() or any(
            Role.FIELD_VALUE in phrase.roles for _, phrase in self._trie.phrases_at(self.words, next_value)
        )

    def _ends_phrase(self, first: int, stop: int) -> bool:
        """Whether a cue ends its phrase ("pneumonia is likely") rather than starts it ("likely pneumonia")."""
        following = self.word(stop)
        if self.words[first] == "?":
            return not following.isalnum() or (self._is_attached(first) and not self._is_attached(stop))
        return following in _PHRASE_ENDS or following in self._trie.tails

    def _follows_noun(self, i: int) -> bool:
        previous = self.word(i - 1)
        if previous == "-":
            return self._is_attached(i - 1)
        return len(previous) > 2 and previous not in self._trie.tails and previous not in self._trie.fillers

    def _is_attached(self, i: int) -> bool:
        """Whether this word follows the one before it with no space."""
        return i > 0 and self.ends[i - 1] == self.starts[i]

    def _opens_column(self, i: int) -> bool:
        """Whether a tab or several spaces come before this word, as between the columns of a form."""
        gap = self._text[self.ends[i - 1] : self.starts[i]] if i > 0 else ""
        return "\n" not in gap and (len(gap) > 1 or gap == "\t")
