"""One sentence's cues, and the words that each of them reaches."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from crossward.assertion.cue_files import Role
from crossward.assertion.labels import Assertion, Reason
from crossward.assertion.lexicon import Lexicon, Phrase
from crossward.assertion.words import WORD, cue_key
from crossward.notes.cleaning import Span

_ITEM_REACH = 12  # words that a cue reaches forward within one item of a list
_BACK_REACH = 9  # and backward
_LONGEST_SCOPE = 120
_LIST_ITEM = 5  # A stretch between commas that is longer than this is a clause.
_LINKS = frozenset(":-–—=?")
_STOPS = frozenset(",;.:)]!?|")

Claims = dict[Reason, Assertion]
"""What the cues that reach a word say of it: the nearest cue for each reason."""


@dataclass(frozen=True, slots=True)
class _Cue:
    first: int
    stop: int
    role: Role
    assertion: Assertion


class Scopes:
    """Scans a sentence once. `lead` holds the claims that are open at its start, as in a list under "Denies:"."""

    def __init__(self, text: str, start: int, end: int, lexicon: Lexicon, lead: Claims) -> None:
        tokens = list(WORD.finditer(text, start, end))
        self._text, self._lexicon = text, lexicon
        self._words = [cue_key(token.group()) for token in tokens]
        self._starts = [token.start() for token in tokens]
        self._ends = [token.end() for token in tokens]
        self._scope_ends: dict[int, frozenset[Reason]] = {}
        self._from_left: dict[int, Claims] = {}
        self._from_right: dict[int, Claims] = {}
        self._cues: dict[int, _Cue] = {}
        for first, stop, phrase in lexicon.find(self._words):
            if phrase.ends:
                self._scope_ends[first] = phrase.ends
            if cue := self._cue(first, stop, phrase):
                self._cues[first] = cue
        for assertion in lead.values():
            self._reach_forward(_Cue(-1, 0, Role.BEFORE_LIST, assertion))
        for cue in reversed(self._cues.values()):
            if cue.role in (Role.AFTER, Role.JUST_AFTER, Role.BETWEEN, Role.ANSWERS):
                self._reach_back(cue)
        for cue in self._cues.values():
            if cue.role in (Role.BEFORE_LIST, Role.BEFORE, Role.JUST_BEFORE, Role.BETWEEN, Role.CLOSED):
                self._reach_forward(cue)

    def before(self, start: int) -> Claims:
        """The claims of cues to the left on a span that starts here."""
        return self._from_left.get(bisect_right(self._ends, start), {})

    def after(self, end: int) -> Claims:
        """The claims of cues to the right on a span that ends here."""
        return self._from_right.get(bisect_left(self._starts, end) - 1, {})

    def _word(self, i: int) -> str:
        return self._words[i] if 0 <= i < len(self._words) else ""

    def _cue(self, first: int, stop: int, phrase: Phrase) -> _Cue | None:
        """The part that a phrase plays where it stands."""
        roles = phrase.roles
        if not roles or Role.FALSE in roles:
            return None
        if Role.ANSWERS in roles and self._is_answer(first, stop):
            role = listed = Role.ANSWERS
        else:
            trails = self._trails(first, stop)
            order = _TRAILING if trails else _LEADING
            if not (usable := [role for role in order if role in roles]):
                return None
            role = listed = usable[0]
            if listed is Role.EITHER:
                role = Role.AFTER if trails else Role.BEFORE
        start, end = self._starts[first], self._ends[stop - 1]
        reason = roles[listed]
        return _Cue(first, stop, role, Assertion(reason.label, reason, Span(start, end, self._text[start:end])))

    def _is_answer(self, first: int, stop: int) -> bool:
        """Whether these words are all of a form field's value, as in "Asthma: no Gout: yes"."""
        if first < 2 or self._words[first - 1] not in _LINKS:
            return False
        if not self._word(stop).isalnum():
            return self._word(stop) not in ("-", "/") or self._starts[stop] > self._ends[stop - 1]
        ahead = self._words[stop : stop + 4]
        if ":" not in ahead:
            return self._starts[stop] - self._ends[stop - 1] > 1
        return self._text[self._starts[stop]].isupper() or len(self._word(stop + ahead.index(":") + 1)) <= 4

    def _trails(self, first: int, stop: int) -> bool:
        """Whether a cue closes its phrase ("pneumonia is likely") and does not open one ("likely pneumonia")."""
        following = self._word(stop)
        if self._words[first] == "?":
            attached = first > 0 and self._ends[first - 1] == self._starts[first] and self._words[first - 1].isalnum()
            return attached or not following.isalnum()
        if following == ":":
            return False
        return not following or following in _STOPS or following in "-(" or following in self._lexicon.tails

    @cached_property
    def _or_ahead(self) -> list[bool]:
        """For each word, whether it stands in a list of short items that goes on to an "or"."""
        ahead, found, length = [False] * (len(self._words) + 1), False, 0
        for i in reversed(range(len(self._words))):
            length = 0 if self._words[i] == "," else length + 1
            cue = self._cues.get(i)
            if self._words[i] in self._lexicon.ors:
                found, length = True, 0
            elif length > _LIST_ITEM or Reason.NEGATED in self._scope_ends.get(i, ()) or self._words[i] == ";":
                found = False
            elif cue and cue.assertion.reason is Reason.NEGATED:
                found = False
            ahead[i] = found
        return ahead

    def _reach_forward(self, cue: _Cue) -> None:
        for i in self._scope_after(cue):
            self._from_left.setdefault(i, {})[cue.assertion.reason] = cue.assertion

    def _reach_back(self, cue: _Cue) -> None:
        for i in self._scope_before(cue):
            self._from_right.setdefault(i, {})[cue.assertion.reason] = cue.assertion

    def _scope_after(self, cue: _Cue) -> Iterator[int]:
        yield from range(cue.first + 1, cue.stop)  # "No recurrence of" denies the recurrence too.
        if cue.role is Role.CLOSED:
            return
        if cue.role is Role.JUST_BEFORE:
            yield cue.stop + (self._word(cue.stop) == "-")
            return
        reason, length, depth, listing = cue.assertion.reason, 0, 0, False
        for i in range(cue.stop, min(cue.stop + _LONGEST_SCOPE, len(self._words))):
            word = self._words[i]
            depth += (word in "([") - (word in ")]")
            if depth < 0 and i > cue.stop:
                return
            depth = max(depth, 0)
            if depth == 0:
                if i > cue.stop and self._interrupts(cue, i):
                    return
                if i == cue.stop and cue.role is not Role.BETWEEN and self._ends_at_once(cue):
                    return
                if word == "," and cue.role is not Role.BEFORE_LIST and not (listing or self._or_ahead[i]):
                    return
                if listing and reason is not Reason.FAMILY and self._has_own_verdict(i):
                    return
            listing = listing or (word == "," and cue.role is Role.BEFORE_LIST)
            length = 0 if self._separates(word) else length + word.isalnum()
            if length > _ITEM_REACH and reason not in (Reason.FAMILY, Reason.HYPOTHETICAL):
                return
            yield i

    def _ends_at_once(self, cue: _Cue) -> bool:
        """Whether a cue has nothing to govern, as in "No, he has asthma" and "his wife says"."""
        if cue.assertion.reason is Reason.FAMILY:
            return Reason.FAMILY in self._scope_ends.get(cue.stop, ())
        return self._word(cue.stop) == ";"

    def _interrupts(self, cue: _Cue, i: int) -> bool:
        """Whether a cue's scope ends before this word."""
        reason = cue.assertion.reason
        if reason in self._scope_ends.get(i, ()):
            return True
        if self._words[i] == ":":
            return i > cue.stop + 3 and reason not in (Reason.FAMILY, Reason.HYPOTHETICAL)
        if not (other := self._cues.get(i)) or other.role not in (Role.BEFORE, Role.BEFORE_LIST):
            return False
        if other.assertion.reason is Reason.PRESENT:
            return reason not in (Reason.PRESENT, Reason.HYPOTHETICAL)
        # "No effusion, possible pneumonia" turns to something new, and "no findings to suggest pneumonia" does not.
        opens_item = self._words[i - 1] == "," or self._words[i - 1] in self._lexicon.ands
        return reason is Reason.NEGATED and opens_item and not self._or_ahead[other.stop]

    def _has_own_verdict(self, i: int) -> bool:
        """Whether a list item is ruled by a cue that follows it, as in "no effusion, pneumonia is likely"."""
        claims = self._from_right.get(i, {})
        return self._words[i - 1] == "," and (Reason.UNCERTAIN in claims or Reason.PRESENT in claims)

    def _scope_before(self, cue: _Cue) -> Iterator[int]:
        last = cue.first - 1
        if cue.role is Role.JUST_AFTER:
            yield last - (self._word(last) == "-")
            return
        while last >= 0 and cue.first - last < 6 and self._leads_to_cue(self._words[last]):
            last -= 1
        reason, length, depth, listing = cue.assertion.reason, 0, 0, False
        for i in range(last, max(last - _LONGEST_SCOPE, -1), -1):
            word = self._words[i]
            depth += (word in ")]") - (word in "([")
            if depth < 0 or (depth == 0 and (word in ":;" or (word == "," and not listing))):
                return
            if (other := self._cues.get(i)) and other.role in (Role.AFTER, Role.ANSWERS):
                return
            if word in self._lexicon.ands and self._joins_two_statements(cue, last):
                return
            listing = listing or word in self._lexicon.ands or word in self._lexicon.ors
            length = 0 if self._separates(word) else length + word.isalnum()
            if length > _BACK_REACH:
                return
            yield i
            if depth == 0 and len(ends := self._scope_ends.get(i, ())) > 1 and reason in ends:
                return

    def _joins_two_statements(self, cue: _Cue, last: int) -> bool:
        """Whether an "and" before a cue's subject is outside it: "has gout and sepsis was ruled out"."""
        verbs = self._words[last + 1 : cue.stop]
        return cue.role is Role.BETWEEN or any(verb in self._lexicon.singular for verb in verbs)

    def _leads_to_cue(self, word: str) -> bool:
        return word in _LINKS or word in ",(" or word in self._lexicon.fillers

    def _separates(self, word: str) -> bool:
        return word in ",/;" or word in self._lexicon.ands or word in self._lexicon.ors


_LEADING = (
    Role.CLOSED,
    Role.BETWEEN,
    Role.BEFORE_LIST,
    Role.BEFORE,
    Role.JUST_BEFORE,
    Role.EITHER,
    Role.AFTER,
    Role.JUST_AFTER,
)
_TRAILING = (
    Role.CLOSED,
    Role.BETWEEN,
    Role.AFTER,
    Role.JUST_AFTER,
    Role.EITHER,
    Role.BEFORE_LIST,
    Role.BEFORE,
    Role.JUST_BEFORE,
)
