"""Cues compiled for lookup: a tree of words in which the longest phrase wins."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crossward.assertion.cues.files import CueData, Role, spell_out
from crossward.assertion.labels import Reason
from crossward.assertion.words import cue_keys
from crossward.notes.cleaning import clean

_LONGEST_PHRASE = 14


@dataclass(slots=True)
class TrieNode:
    """What a run of words means, and the longer phrases that begin with it."""

    longer: dict[str, "TrieNode"] = field(default_factory=dict)
    roles: dict[Role, Reason] = field(default_factory=dict)
    ends: frozenset[Reason] = frozenset()


class CueTrie:
    """All the phrases of some cue data. A phrase given one role twice keeps the later reason."""

    def __init__(self, data: CueData) -> None:
        def phrases(table: str, key: str) -> Iterator[tuple[str, ...]]:
            for pattern in data.get(table, {}).get(key, []):
                yield from filter(None, map(cue_keys, spell_out(clean(pattern).text, data.get("words", {}))))

        self.ands, self.ors, self.fillers, self.tails, self.singular = (
            frozenset(words[0] for words in phrases("grammar", key))
            for key in ("and", "or", "fillers", "tails", "singular")
        )
        self.sections: dict[tuple[str, ...], Reason] = {}
        self._root = TrieNode()
        for words in phrases("grammar", "ends"):
            self._phrase(words).ends = frozenset(Reason)
        for reason in Reason:
            for role in Role:
                for words in phrases(reason, role):
                    if role is Role.SECTIONS:
                        self.sections[words] = reason
                    elif role is Role.ENDS:
                        self._phrase(words).ends |= {reason}
                    else:
                        self._phrase(words).roles[role] = reason

    def openings(self, words: Sequence[str]) -> list[int]:
        """The places where a phrase may begin."""
        begun = self._root.longer
        return [i for i, word in enumerate(words) if word in begun and self._may_go_on(begun[word], words, i + 1)]

    def phrases_at(self, words: Sequence[str], first: int) -> list[tuple[int, TrieNode]]:
        """The phrases that begin at a word and where each stops, shortest first. Fillers may stand inside them."""
        begun, found = [self._root], []
        for i in range(first, min(first + _LONGEST_PHRASE, len(words))):
            word = words[i]
            longer = [phrase.longer[word] for phrase in begun if word in phrase.longer]
            found += [(i + 1, phrase) for phrase in reversed(longer) if phrase.roles or phrase.ends]
            begun = longer + begun if i > first and word in self.fillers else longer
            if not begun:
                break
        return found

    def _may_go_on(self, phrase: TrieNode, words: Sequence[str], i: int) -> bool:
        """Whether a first word means something alone, or the word at `i` can follow it. Most are "the" and "was"."""
        return bool(phrase.roles or phrase.ends) or (
            i < len(words) and (words[i] in phrase.longer or words[i] in self.fillers)
        )

    def _phrase(self, words: tuple[str, ...]) -> TrieNode:
        phrase = self._root
        for word in words:
            if word not in phrase.longer:
                phrase.longer[word] = TrieNode()
            phrase = phrase.longer[word]
        return phrase
