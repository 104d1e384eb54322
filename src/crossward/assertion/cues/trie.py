"""A trie of cue phrases, keyed by word."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crossward.assertion.cues.files import CueData, Role, expand_pattern
from crossward.assertion.labels import Reason
from crossward.assertion.words import cue_keys
from crossward.notes.cleaning import clean

_MAX_PHRASE_WORDS = 14


@dataclass(slots=True)
class TrieNode:
    """A sequence of words in the trie.

    Attributes:
        children: The nodes for this sequence plus one more word.
        roles: The reason that the phrase gives in each of its roles. It is empty if the phrase is no cue.
        terminates: The reasons whose scopes the phrase ends.
    """

    children: dict[str, "TrieNode"] = field(default_factory=dict)
    roles: dict[Role, Reason] = field(default_factory=dict)
    terminates: frozenset[Reason] = frozenset()


class CueTrie:
    """Cue data compiled for lookup. If a phrase has the same role under two reasons, the later `Reason` wins.

    Attributes:
        sections: The reason of each known section header.
        ands: Words that mean "and".
        ors: Words that mean "or".
        fillers: Words that may be skipped inside a cue, such as "was" and "clearly".
        tails: Words which, coming after a cue, show that the cue ended its phrase.
        singular: Singular verbs, which show that a following cue has a single subject.
        asides: Words that open an aside inside a denied list, as "since" does in "no fever since Monday, or cough".
        is_english: Whether the cues include English ones, so that the English patterns apply too.
    """

    def __init__(self, data: CueData) -> None:
        def phrases(table: str, key: str) -> Iterator[tuple[str, ...]]:
            for pattern in data.get(table, {}).get(key, []):
                yield from filter(None, map(cue_keys, expand_pattern(clean(pattern).text, data.get("words", {}))))

        self.ands, self.ors, self.fillers, self.tails, self.singular, self.asides = (
            frozenset(words[0] for words in phrases("grammar", key))
            for key in ("and", "or", "fillers", "tails", "singular", "asides")
        )
        self.is_english = "and" in self.ands
        self.sections: dict[tuple[str, ...], Reason] = {}
        self._root = TrieNode()
        for words in phrases("grammar", "ends"):
            self._insert(words).terminates = frozenset(Reason)
        for reason in Reason:
            for role in Role:
                for words in phrases(reason, role):
                    if role is Role.SECTION_HEADER:
                        self.sections[words] = reason
                    elif role is Role.TERMINATION:
                        self._insert(words).terminates |= {reason}
                    else:
                        self._insert(words).roles[role] = reason

    def possible_starts(self, words: Sequence[str]) -> list[int]:
        """Return the indices of the words at which a phrase may start."""
        first_words = self._root.children
        return [
            i
            for i, word in enumerate(words)
            if word in first_words and self._may_match(first_words[word], words, i + 1)
        ]

    def phrases_at(self, words: Sequence[str], first: int) -> list[tuple[int, TrieNode]]:
        """Return (stop index, node) for each phrase that starts at word `first`, shortest first.

        Filler words inside a phrase are skipped.
        """
        active, found = [self._root], []
        for i in range(first, min(first + _MAX_PHRASE_WORDS, len(words))):
            word = words[i]
            extended = [phrase.children[word] for phrase in active if word in phrase.children]
            found += [(i + 1, phrase) for phrase in reversed(extended) if phrase.roles or phrase.terminates]
            active = extended + active if i > first and word in self.fillers else extended
            if not active:
                break
        return found

    def _may_match(self, phrase: TrieNode, words: Sequence[str], i: int) -> bool:
        """Whether a phrase's first word is a cue by itself or can be followed by word `i`.

        This quickly rules out common first words such as "the" and "was".
        """
        return bool(phrase.roles or phrase.terminates) or (
            i < len(words) and (words[i] in phrase.children or words[i] in self.fillers)
        )

    def _insert(self, words: tuple[str, ...]) -> TrieNode:
        """Return the node for a phrase, adding it to the trie if necessary."""
        phrase = self._root
        for word in words:
            if word not in phrase.children:
                phrase.children[word] = TrieNode()
            phrase = phrase.children[word]
        return phrase
