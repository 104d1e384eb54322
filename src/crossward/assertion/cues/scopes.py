"""The words that each cue of a sentence reaches."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property

from crossward.assertion.cues.files import Role
from crossward.assertion.cues.matcher import LINKS, Cue, Sentence
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import Assertion, Reason

_ITEM_REACH = 12  # The words that a cue reaches forward within one item of a list,
_BACK_REACH = 9  # and backward.
_LONGEST_SCOPE = 120
_LIST_ITEM = 5  # A stretch between commas with more words than this is a clause.
_NEAR = 3

_FACING_FORWARD = (Role.BEFORE_LIST, Role.BEFORE, Role.JUST_BEFORE, Role.BETWEEN, Role.CLOSED)
_FACING_BACK = (Role.AFTER, Role.JUST_AFTER, Role.BETWEEN, Role.ANSWERS)
_FAR_REACHING = (Reason.FAMILY, Reason.HYPOTHETICAL)  # These set the subject of all that follows.
_NESTING = {"(": 1, "[": 1, ")": -1, "]": -1}

Claims = dict[Reason, Assertion]
"""What the cues that reach a word say of it: the nearest cue for each reason."""


class Scopes:
    """`lead` holds the claims that are open at the sentence's start, as in a list under "Denies:"."""

    def __init__(self, sentence: Sentence, lexicon: CueTrie, lead: Claims) -> None:
        self._sentence, self._words, self._lexicon = sentence, sentence.words, lexicon
        self._from_left: dict[int, Claims] = {}
        self._from_right: dict[int, Claims] = {}
        for cue in reversed(sentence.cues.values()):
            if cue.role in _FACING_BACK:
                _claim(self._from_right, self._scope_before(cue), cue.assertion)
        inherited = [Cue(-1, 0, Role.BEFORE_LIST, assertion) for assertion in lead.values()]
        for cue in (*inherited, *sentence.cues.values()):
            if cue.role in _FACING_FORWARD:
                _claim(self._from_left, self._scope_after(cue), cue.assertion)

    def before(self, start: int) -> Claims:
        """The claims of cues to the left on a span that starts here."""
        return self._from_left.get(bisect_right(self._sentence.ends, start), {}) if self._from_left else {}

    def after(self, end: int) -> Claims:
        """The claims of cues to the right on a span that ends here."""
        return self._from_right.get(bisect_left(self._sentence.starts, end) - 1, {}) if self._from_right else {}

    def from_left(self) -> list[tuple[int, int, Claims]]:
        """The (start, end) of each word that cues to its left claim, with their claims."""
        return self._placed(self._from_left)

    def from_right(self) -> list[tuple[int, int, Claims]]:
        return self._placed(self._from_right)

    def nearest(self, start: int, end: int) -> tuple[Reason | None, Reason | None]:
        """The reasons of the nearest cue on each side of a span, whatever their scopes."""
        sentence = self._sentence
        before = bisect_left(self._firsts, bisect_right(sentence.ends, start)) - 1
        after = bisect_left(self._firsts, bisect_left(sentence.starts, end))
        return self._reason(before), self._reason(after)

    def _placed(self, claims: dict[int, Claims]) -> list[tuple[int, int, Claims]]:
        sentence, count = self._sentence, len(self._words)
        return [(sentence.starts[i], sentence.ends[i], each) for i, each in claims.items() if 0 <= i < count]

    @cached_property
    def _firsts(self) -> list[int]:
        return list(self._sentence.cues)

    def _reason(self, cue: int) -> Reason | None:
        return self._sentence.cues[self._firsts[cue]].assertion.reason if 0 <= cue < len(self._firsts) else None

    def _scope_after(self, cue: Cue) -> Iterator[int]:
        yield from range(cue.first + 1, cue.stop)  # "No signs of" denies the signs too.
        if cue.role is Role.JUST_BEFORE:
            yield cue.stop + (self._sentence.word(cue.stop) == "-")
        if cue.role in (Role.JUST_BEFORE, Role.CLOSED):
            return
        length = depth = 0
        for i in range(cue.stop, min(cue.stop + _LONGEST_SCOPE, len(self._words))):
            outside, depth = depth == 0, depth + _NESTING.get(self._words[i], 0)
            length = self._item_length(length, i)
            too_far = length > _ITEM_REACH and cue.assertion.reason not in _FAR_REACHING
            if too_far or depth < 0 or (outside and self._stops_before(i, cue)):
                return
            yield i

    def _stops_before(self, i: int, cue: Cue) -> bool:
        """Whether the scope that runs forward from a cue ends before this word."""
        reason, word = cue.assertion.reason, self._words[i]
        ended = reason in self._sentence.scope_ends.get(i, ())
        if i == cue.stop and word.isalnum():  # The next word is the cue's object, but for "his wife says".
            return ended and reason in _FAR_REACHING
        if word == ",":
            open_list = cue.role is Role.BEFORE_LIST and not ended and not self._has_own_verdict(i + 1, reason)
            return not (open_list or self._or_ahead[i])
        if word in self._lexicon.ands and self._has_own_verdict(i + 1, reason):
            return True
        if word == ":":
            return i > cue.stop + _NEAR and reason not in _FAR_REACHING
        return ended or (i in self._sentence.cues and self._gives_way(cue, self._sentence.cues[i]))

    def _gives_way(self, cue: Cue, later: Cue) -> bool:
        reason, later_reason = cue.assertion.reason, later.assertion.reason
        if later.role not in (Role.BEFORE, Role.BEFORE_LIST):
            return False
        if later_reason is reason:
            return later.role is cue.role
        if later_reason is Reason.PRESENT:
            return later.first > cue.stop + _NEAR and reason is not Reason.HYPOTHETICAL
        # "No effusion, possible pneumonia" turns to something new, and "no findings to suggest pneumonia" does not.
        previous = self._sentence.word(later.first - 1)
        opens_item = previous == "," or previous in self._lexicon.ands
        return reason is Reason.NEGATED and opens_item and not self._or_ahead[later.stop]

    def _has_own_verdict(self, i: int, reason: Reason) -> bool:
        """Whether a list item is ruled by a cue that follows it, as in "no effusion, pneumonia is likely"."""
        claims = self._from_right.get(i, {})
        return reason is Reason.NEGATED and (Reason.UNCERTAIN in claims or Reason.PRESENT in claims)

    @cached_property
    def _or_ahead(self) -> list[bool]:
        """For each word, whether it stands in a list of short items that goes on to an "or"."""
        ahead, found, length = [False] * (len(self._words) + 1), False, 0
        for i in reversed(range(len(self._words))):
            word, cue = self._words[i], self._sentence.cues.get(i)
            length = self._item_length(length, i)
            ended = word != "," and Reason.NEGATED in self._sentence.scope_ends.get(i, ())
            if ended or length > _LIST_ITEM or (cue and cue.assertion.reason in (Reason.NEGATED, Reason.PRESENT)):
                found = False
            ahead[i] = found = found or word in self._lexicon.ors
        return ahead

    def _scope_before(self, cue: Cue) -> Iterator[int]:
        last = cue.first - 1
        if cue.role is Role.JUST_AFTER:
            yield last
            if len(self._sentence.word(last)) == 1:  # "hepatitis B vaccine", "pain-free"
                yield last - 1
            return
        while cue.first - last <= _LIST_ITEM and self._leads_to_cue(self._sentence.word(last)):
            last -= 1
        # In "has gout and sepsis was ruled out", the verb shows that the subject is one disease.
        single = cue.role is Role.BETWEEN or not self._lexicon.singular.isdisjoint(self._words[last + 1 : cue.stop])
        length, depth, listing = 0, 0, False
        for i in range(last, max(last - _LONGEST_SCOPE, -1), -1):
            word, earlier = self._words[i], self._sentence.cues.get(i)
            depth -= _NESTING.get(word, 0)
            length = self._item_length(length, i)
            if depth < 0 or length > _BACK_REACH or (earlier and earlier.role in (Role.AFTER, Role.ANSWERS)):
                return
            if depth == 0 and (word == ":" or (word == "," and not listing) or (word in self._lexicon.ands and single)):
                return
            if listing and word in self._lexicon.fillers:  # A verb: the "and" joined two clauses.
                return
            listing = listing or word in self._lexicon.ands or word in self._lexicon.ors
            yield i
            if depth == 0 and cue.assertion.reason in self._sentence.scope_ends.get(i, ()):
                return

    def _leads_to_cue(self, word: str) -> bool:
        return word in LINKS or word == "," or word in self._lexicon.fillers

    def _item_length(self, length: int, i: int) -> int:
        """The count of words in a list item, one word further on."""
        word = self._words[i]
        separates = word in (",", "/", ";") or word in self._lexicon.ands or word in self._lexicon.ors
        return 0 if separates else length + word.isalnum()


def _claim(claims: dict[int, Claims], scope: Iterator[int], assertion: Assertion) -> None:
    for i in scope:
        claims.setdefault(i, {})[assertion.reason] = assertion
