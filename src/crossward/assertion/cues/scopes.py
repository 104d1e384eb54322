"""The scope of each cue: the words of its sentence that it modifies."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property

from crossward.assertion.cues.files import Role
from crossward.assertion.cues.matcher import FIELD_SEPARATORS, Cue, Sentence
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import Assertion, Reason

# All lengths are in words.
_MAX_FORWARD_ITEM = 12  # how far a scope runs forward within one item of a list
_MAX_BACKWARD_ITEM = 9  # the same, backward
_MAX_SCOPE = 120
_MAX_LIST_ITEM = 5  # A longer run of words between commas is a clause.
_NEAR = 3  # A colon or an affirming cue this close to a cue does not end its scope.

_FORWARD_ROLES = (Role.PRECEDING_LIST, Role.PRECEDING, Role.PRECEDING_ADJACENT, Role.BETWEEN, Role.SELF_CONTAINED)
_BACKWARD_ROLES = (Role.FOLLOWING, Role.FOLLOWING_ADJACENT, Role.BETWEEN, Role.FIELD_VALUE)
_LONG_SCOPE_REASONS = (Reason.FAMILY, Reason.HYPOTHETICAL)  # These apply to the rest of the sentence.
_NESTING = {"(": 1, "[": 1, ")": -1, "]": -1}

Modifiers = dict[Reason, Assertion]
"""The cues whose scope covers a word: the nearest one for each reason."""


class Scopes:
    """The modifiers of each word in one sentence.

    Args:
        sentence: The sentence, with its cues.
        trie: The compiled cues, for their lists of conjunctions and fillers.
        lead: Modifiers already in scope at the sentence's start, as in a list under "Denies:".
    """

    def __init__(self, sentence: Sentence, trie: CueTrie, lead: Modifiers) -> None:
        self._sentence, self._words, self._trie = sentence, sentence.words, trie
        self._from_left: dict[int, Modifiers] = {}
        self._from_right: dict[int, Modifiers] = {}
        for cue in reversed(sentence.cues.values()):
            if cue.role in _BACKWARD_ROLES:
                _add_modifier(self._from_right, self._scope_before(cue), cue.assertion)
        inherited = [Cue(-1, 0, Role.PRECEDING_LIST, assertion) for assertion in lead.values()]
        for cue in (*inherited, *sentence.cues.values()):
            if cue.role in _FORWARD_ROLES:
                _add_modifier(self._from_left, self._scope_after(cue), cue.assertion)
        for mark in sorted(sentence.marks, key=lambda mark: mark.assertion.is_other_sense):
            cue_span, words = mark.assertion.cue, sentence.indices(mark.start, mark.end)
            if cue_span and mark.assertion.reason is not Reason.PRESENT:
                # As with any cue, a mention that includes the cue's words is outside its scope.
                if cue_span.start < mark.end:
                    _add_modifier(self._from_left, words, mark.assertion)
                if cue_span.end > mark.start:
                    _add_modifier(self._from_right, words, mark.assertion)

    def before(self, start: int) -> Modifiers:
        """Return the modifiers from preceding cues of a span that starts at this offset."""
        return self._from_left.get(bisect_right(self._sentence.ends, start), {}) if self._from_left else {}

    def after(self, end: int) -> Modifiers:
        """Return the modifiers from following cues of a span that ends at this offset."""
        return self._from_right.get(bisect_left(self._sentence.starts, end) - 1, {}) if self._from_right else {}

    def from_left(self) -> list[tuple[int, int, Modifiers]]:
        """Return (start, end, modifiers) for each word in the scope of a preceding cue."""
        return self._with_offsets(self._from_left)

    def from_right(self) -> list[tuple[int, int, Modifiers]]:
        """Return (start, end, modifiers) for each word in the scope of a following cue."""
        return self._with_offsets(self._from_right)

    def nearest(self, start: int, end: int) -> tuple[Reason | None, Reason | None]:
        """Return the reasons of the nearest cue on each side of a span, ignoring scope."""
        sentence = self._sentence
        before = bisect_left(self._cue_starts, bisect_right(sentence.ends, start)) - 1
        after = bisect_left(self._cue_starts, bisect_left(sentence.starts, end))
        return self._reason(before), self._reason(after)

    def _with_offsets(self, modifiers: dict[int, Modifiers]) -> list[tuple[int, int, Modifiers]]:
        sentence, count = self._sentence, len(self._words)
        return [(sentence.starts[i], sentence.ends[i], in_scope) for i, in_scope in modifiers.items() if 0 <= i < count]

    @cached_property
    def _cue_starts(self) -> list[int]:
        return list(self._sentence.cues)

    def _reason(self, cue: int) -> Reason | None:
        return self._sentence.cues[self._cue_starts[cue]].assertion.reason if 0 <= cue < len(self._cue_starts) else None

    def _scope_after(self, cue: Cue) -> Iterator[int]:
        """Yield the index of each word in a cue's forward scope."""
        yield from range(cue.first + 1, cue.stop)  # "No signs of" denies the signs too.
        if cue.role is Role.PRECEDING_ADJACENT:
            yield cue.stop + (self._sentence.word(cue.stop) == "-")
        if cue.role in (Role.PRECEDING_ADJACENT, Role.SELF_CONTAINED):
            return
        length = depth = resume_at = 0
        is_one_item = self._is_relative_in_own_history(cue)
        for i in range(cue.stop, min(cue.stop + _MAX_SCOPE, len(self._words))):
            if i < resume_at:
                continue
            outside, depth = depth == 0, depth + _NESTING.get(self._words[i], 0)
            length = self._item_length(length, i)
            too_far = length > _MAX_FORWARD_ITEM and cue.assertion.reason not in _LONG_SCOPE_REASONS
            if too_far or depth < 0 or (outside and is_one_item and self._words[i] == ","):
                return
            if outside and self._stops_before(i, cue):
                if not (resume_at := self._after_aside(i, cue)):
                    return
                length = depth = 0
            else:
                yield i

    def _is_relative_in_own_history(self, cue: Cue) -> bool:
        """Whether a relative is one item of the patient's history, as in "PMH: gout, mother with cancer, asthma"."""
        if cue.assertion.reason is not Reason.FAMILY:
            return False
        in_scope, previous = self._from_left.get(cue.first, {}), self._sentence.word(cue.first - 1)
        is_clause = self._sentence.word(cue.stop) in self._trie.fillers or previous in self._trie.ands
        is_relative = cue.stop - cue.first == 1 and self._words[cue.first] not in ("fh", "fhx")
        return Reason.HISTORICAL in in_scope and Reason.FAMILY not in in_scope and is_relative and not is_clause

    def _after_aside(self, i: int, cue: Cue) -> int:
        """Return the index at which a denied list goes on after an aside that starts at word `i`, or else 0."""
        is_denial = cue.assertion.reason is Reason.NEGATED and cue.role is Role.PRECEDING_LIST
        if not is_denial or self._words[i] not in self._trie.asides:
            return 0
        for j in range(i + 1, min(i + _MAX_BACKWARD_ITEM, len(self._words))):
            word = self._words[j]
            if word == "," or word in self._trie.ors:
                ended = Reason.NEGATED in self._sentence.scope_ends.get(j, ())
                return j if not ended and (self._or_ahead[j] or self._is_bare_list(j)) else 0
            if word == ";" or (j in self._sentence.cues and self._sentence.cues[j].assertion.reason is Reason.PRESENT):
                return 0
        return 0

    def _is_bare_list(self, comma: int) -> bool:
        """Whether the sentence ends, from this comma on, in two or more short items with no verb and no cue."""
        rest = range(comma, len(self._words))
        if len(rest) > _MAX_SCOPE or any(i in self._sentence.cues or i in self._sentence.scope_ends for i in rest):
            return False
        length = items = 0
        for i in rest:
            length = self._item_length(length, i)
            items += length == 1 and self._words[i].isalnum()
            if length > _NEAR or self._words[i] in self._trie.fillers:
                return False
        return items > 1

    def _stops_before(self, i: int, cue: Cue) -> bool:
        """Whether the scope that runs forward from a cue ends before this word."""
        reason, word = cue.assertion.reason, self._words[i]
        ended = reason in self._sentence.scope_ends.get(i, ())
        if i == cue.stop and word.isalnum():  # The next word is the cue's object, except as in "his wife says".
            return ended and reason in _LONG_SCOPE_REASONS
        if word == ",":
            open_list = cue.role is Role.PRECEDING_LIST and not ended and not self._is_overridden(i + 1, reason)
            return not (open_list or self._or_ahead[i])
        if word in self._trie.ands and self._is_overridden(i + 1, reason):
            return True
        if word == ":":
            return i > cue.stop + _NEAR and reason not in _LONG_SCOPE_REASONS
        return ended or (i in self._sentence.cues and self._is_ended_by(cue, self._sentence.cues[i]))

    def _is_ended_by(self, cue: Cue, later: Cue) -> bool:
        """Whether a later cue ends this cue's forward scope."""
        reason, later_reason = cue.assertion.reason, later.assertion.reason
        if later.role not in (Role.PRECEDING, Role.PRECEDING_LIST):
            return False
        if later_reason is reason:
            return later.role is cue.role
        if later_reason is Reason.PRESENT:
            return later.first > cue.stop + _NEAR and reason is not Reason.HYPOTHETICAL
        # "No effusion, possible pneumonia" starts a new item. "No findings to suggest pneumonia" does not.
        previous = self._sentence.word(later.first - 1)
        opens_item = previous == "," or previous in self._trie.ands
        return reason is Reason.NEGATED and opens_item and not self._or_ahead[later.stop]

    def _is_overridden(self, i: int, reason: Reason) -> bool:
        """Whether a following cue overrides a negation here, as in "no effusion, pneumonia is likely"."""
        modifiers = self._from_right.get(i, {})
        return reason is Reason.NEGATED and (Reason.UNCERTAIN in modifiers or Reason.PRESENT in modifiers)

    @cached_property
    def _or_ahead(self) -> list[bool]:
        """For each word, whether it is in a list of short items that continues to an "or"."""
        ahead, found, length = [False] * (len(self._words) + 1), False, 0
        for i in reversed(range(len(self._words))):
            word, cue = self._words[i], self._sentence.cues.get(i)
            length = self._item_length(length, i)
            ended = word != "," and Reason.NEGATED in self._sentence.scope_ends.get(i, ())
            if ended or length > _MAX_LIST_ITEM or (cue and cue.assertion.reason in (Reason.NEGATED, Reason.PRESENT)):
                found = False
            ahead[i] = found = found or word in self._trie.ors
        return ahead

    def _scope_before(self, cue: Cue) -> Iterator[int]:
        """Yield the index of each word in a cue's backward scope."""
        last = cue.first - 1
        if cue.role is Role.FOLLOWING_ADJACENT:
            yield last
            if len(self._sentence.word(last)) == 1:  # "hepatitis B vaccine", "pain-free"
                yield last - 1
            return
        while cue.first - last <= _MAX_LIST_ITEM and self._leads_to_cue(self._sentence.word(last)):
            last -= 1
        # In "has gout and sepsis was ruled out", the verb shows that the subject is one disease.
        single = cue.role is Role.BETWEEN or not self._trie.singular.isdisjoint(self._words[last + 1 : cue.stop])
        length, depth, listing = 0, 0, False
        for i in range(last, max(last - _MAX_SCOPE, -1), -1):
            word, earlier = self._words[i], self._sentence.cues.get(i)
            depth -= _NESTING.get(word, 0)
            length = self._item_length(length, i)
            if (
                depth < 0
                or length > _MAX_BACKWARD_ITEM
                or (earlier and earlier.role in (Role.FOLLOWING, Role.FIELD_VALUE))
            ):
                return
            if depth == 0 and (word == ":" or (word == "," and not listing) or (word in self._trie.ands and single)):
                return
            if listing and word in self._trie.fillers:  # A verb: the "and" joined two clauses.
                return
            listing = listing or word in self._trie.ands or word in self._trie.ors
            yield i
            if depth == 0 and cue.assertion.reason in self._sentence.scope_ends.get(i, ()):
                return

    def _leads_to_cue(self, word: str) -> bool:
        """Whether a word only links a following cue to its subject, as "was" or a colon does."""
        return word in FIELD_SEPARATORS or word == "," or word in self._trie.fillers

    def _item_length(self, length: int, i: int) -> int:
        """Update the word count of the current list item with word `i`. A separator resets it to 0."""
        word = self._words[i]
        separates = word in (",", "/", ";") or word in self._trie.ands or word in self._trie.ors
        return 0 if separates else length + word.isalnum()


def other_sense_in(modifiers: Modifiers) -> Assertion | None:
    """Return the modifier that says that a word names no disease, if there is one. It comes before all others."""
    found = modifiers.get(Reason.HYPOTHETICAL)
    return found if found and found.is_other_sense else None


def _add_modifier(modifiers: dict[int, Modifiers], scope: Iterable[int], assertion: Assertion) -> None:
    for i in scope:
        modifiers.setdefault(i, {})[assertion.reason] = assertion
