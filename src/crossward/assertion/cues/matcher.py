"""Which cues a sentence holds, and which way each of them faces."""

import re
from dataclasses import dataclass
from functools import cached_property

from crossward.assertion.cues.files import Role
from crossward.assertion.cues.trie import CueTrie, TrieNode
from crossward.assertion.labels import Assertion, Reason
from crossward.assertion.words import WORD, cue_key
from crossward.notes.cleaning import Span

LINKS = frozenset(":-–—=?(|")
"""What may join a form field to its value."""

_PHRASE_ENDS = frozenset(["", *",;.)]!?|(-–—"])
_FORWARD = (Role.BEFORE_LIST, Role.BEFORE, Role.JUST_BEFORE)
_BACKWARD = (Role.AFTER, Role.JUST_AFTER)
_WHEN_LEADING = (Role.CLOSED, Role.BETWEEN, *_FORWARD, Role.EITHER, *_BACKWARD)
_WHEN_TRAILING = (Role.CLOSED, Role.BETWEEN, Role.AFTER, Role.EITHER, Role.JUST_AFTER, *_FORWARD)


@dataclass(frozen=True, slots=True)
class Cue:
    """A cue that takes up `words[first:stop]` of its sentence."""

    first: int
    stop: int
    role: Role
    assertion: Assertion


class Sentence:
    """A sentence's words, with the `cues` and `scope_ends` that begin at each. The longest phrase that fits wins."""

    def __init__(self, text: str, start: int, end: int, lexicon: CueTrie) -> None:
        self.words = list(map(cue_key, WORD.findall(text, start, end)))
        self.cues: dict[int, Cue] = {}
        self.scope_ends: dict[int, frozenset[Reason]] = {}
        self._text, self._span, self._lexicon = text, (start, end), lexicon
        taken = 0
        for first in lexicon.openings(self.words):
            if first >= taken:
                taken = self._place(first)

    @cached_property
    def starts(self) -> list[int]:
        return [token.start() for token in self._tokens]

    @cached_property
    def ends(self) -> list[int]:
        return [token.end() for token in self._tokens]

    @cached_property
    def _tokens(self) -> list[re.Match[str]]:
        """Most sentences hold no cue, and nobody asks where their words are."""
        return list(WORD.finditer(self._text, *self._span))

    def word(self, i: int) -> str:
        return self.words[i] if 0 <= i < len(self.words) else ""

    def _place(self, first: int) -> int:
        """Note what begins at this word, and say where the search goes on."""
        phrases = self._lexicon.phrases_at(self.words, first)
        for _, phrase in phrases:
            if phrase.ends:
                self.scope_ends[first] = phrase.ends | self.scope_ends.get(first, frozenset())
        for stop, phrase in reversed(phrases):
            if Role.FALSE in phrase.roles:
                return stop
            if role := self._role(first, stop, phrase):
                reason = phrase.roles[role]
                if role is Role.EITHER:
                    role = Role.AFTER if self._trails(first, stop) else Role.BEFORE
                start, end = self.starts[first], self.ends[stop - 1]
                words = Span(start, end, self._text[start:end])
                self.cues[first] = Cue(first, stop, role, Assertion(reason.label, reason, words))
                return stop
        return first

    def _role(self, first: int, stop: int, phrase: TrieNode) -> Role | None:
        """The one of a phrase's roles that fits where it stands."""
        if not phrase.roles:
            return None
        if Role.ANSWERS in phrase.roles and self._is_answer(first, stop):
            return Role.ANSWERS
        trails = self._trails(first, stop)
        if Role.JUST_AFTER in phrase.roles and not trails and self._follows_noun(first):
            return Role.JUST_AFTER  # "HPV negative carcinoma", unlike "with negative cultures".
        role = next((role for role in (_WHEN_TRAILING if trails else _WHEN_LEADING) if role in phrase.roles), None)
        if role is Role.AFTER and not trails and self.words[first] in self._lexicon.fillers:
            return None  # "Gout was considered" is a cue, but not in "was considered to have gout".
        return role

    def _is_answer(self, first: int, stop: int) -> bool:
        """Whether these words are all of a form field's value, as in "Asthma: no Gout: yes"."""
        following = self.word(stop)
        if first < 2 or self.words[first - 1] not in LINKS:
            return self._opens_column(first) and (not following or self._opens_column(stop))
        if not following.isalnum():
            return following in _PHRASE_ENDS and not (following == "-" and self._touches(stop))
        ahead = self.words[stop : stop + 4]
        if ":" not in ahead:
            return self._opens_column(stop)
        next_value = stop + ahead.index(":") + 1
        return self._text[self.starts[stop]].isupper() or any(
            Role.ANSWERS in phrase.roles for _, phrase in self._lexicon.phrases_at(self.words, next_value)
        )

    def _trails(self, first: int, stop: int) -> bool:
        """Whether a cue closes its phrase ("pneumonia is likely") and does not open one ("likely pneumonia")."""
        following = self.word(stop)
        if self.words[first] == "?":
            return not following.isalnum() or (self._touches(first) and not self._touches(stop))
        return following in _PHRASE_ENDS or following in self._lexicon.tails

    def _follows_noun(self, i: int) -> bool:
        previous = self.word(i - 1)
        if previous == "-":
            return self._touches(i - 1)
        return len(previous) > 2 and previous not in self._lexicon.tails and previous not in self._lexicon.fillers

    def _touches(self, i: int) -> bool:
        """Whether this word follows the one before it with no space."""
        return i > 0 and self.ends[i - 1] == self.starts[i]

    def _opens_column(self, i: int) -> bool:
        gap = self._text[self.ends[i - 1] : self.starts[i]] if i > 0 else ""
        return "\n" not in gap and (len(gap) > 1 or gap == "\t")
