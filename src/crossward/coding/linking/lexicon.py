"""Text as tokens that can be compared: stemmed, with synonyms made one, and marked with how they are joined."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, lru_cache

from Stemmer import Stemmer

from crossward.caches import cached_table
from crossward.coding.linking.abbreviations import Abbreviations, Word
from crossward.coding.linking.files import fingerprint, grammar, lines, split_names

_DISEASE_ENDINGS = ("itis", "ism", "isms")  # the stemmer would make sinusitis a sinus, and alcoholism alcohol
_STAGE = re.compile(r"\d{1,2}[a-c]?")
_DASHES = ("-", "–", "—")
_ADJECTIVE = re.compile(r"(?:ic|al|ive|ous|ar|oid|ile|ary|ory|ant|ent|ing|ed)$")
_NOT_A_DENIAL = ("none", "nonunion")
_CACHED_WORDS = 1 << 17
_IMPLIED = 0.85
"""How well a word stands for the whole that it is part of, or the class that it is a kind of."""
DENIED = "non-"


class Kind(IntEnum):
    """What part a word plays. All but `OTHER` modify a condition, and name none by themselves."""

    OTHER = 0
    SITE = 1
    SIDE = 2
    QUALIFIER = 3
    GENERIC = 4


class Connector(IntEnum):
    """What joins a word to the one before it. Where several stand together, the greatest counts."""

    NONE = 0
    COMMA = 1
    AND = 2
    OR = 3
    WITH = 4
    DUE_TO = 5
    WITHOUT = 6
    STOP = 7


@dataclass(slots=True)
class Token:
    """A word in its standard form, with the offsets of what was written."""

    word: str
    start: int
    end: int
    connector: Connector = Connector.NONE
    preposition: str = ""
    """The skipped word just before it, such as "of" or "to"."""
    possessive: bool = False
    is_inverted: bool = False
    """Whether it may describe the condition before it, as in "colitis - ischemic" and "anemia, hemolytic"."""


class Lexicon:
    """The words of `data/vocabulary/words`: abbreviations, synonyms, anatomy, kinds and qualifiers.

    A concept is a standard word, or a compound of several with spaces between them, such as "lower leg".
    """

    def __init__(self) -> None:
        rules = grammar()
        self._stemmer = Stemmer("english", 0)
        self._unstemmed = frozenset(rules["unstemmed"].split())
        self._skipped = frozenset(rules["skipped"].split())
        self._lettered = frozenset(rules["lettered"].split())
        self._counted = frozenset(rules["counted"].split())
        self._units = frozenset(rules["units"].split())
        self._ordinals: dict[str, str] = rules["numbers"]
        self._numerals: dict[str, str] = rules["numerals"]
        self._connectors: dict[str, list[tuple[list[str], Connector]]] = {}
        for name, phrases in rules["connectors"].items():
            for phrase in phrases:
                self._connectors.setdefault(phrase.split()[0], []).append((phrase.split(), Connector[name.upper()]))
        for options in self._connectors.values():
            options.sort(key=lambda option: -len(option[0]))
        self.stem = lru_cache(1 << 17)(self._stem)
        self._abbreviations = Abbreviations(lines("words/abbreviations*.txt"))
        self._synonyms: dict[str, list[str]] = {}
        self._plain: dict[str, str] = {}
        """The standard form of each word seen so far that reads the same wherever it stands."""
        self._phrases: dict[str, list[tuple[list[str], list[str]]]] = {}
        self.labels = frozenset(map(self.stem, rules["labels"].split()))
        self.kinds: dict[str, Kind] = {}
        self.compounds: dict[str, list[tuple[str, ...]]] = {}
        """By their last word, the words of each compound, longest first."""
        self._broader: dict[str, list[str]] = {}
        self._load_words()
        self.kind = lru_cache(1 << 16)(self._kind)
        self.implied = lru_cache(1 << 16)(self._implied)
        self.lesions = frozenset(self.words(rules["lesions"]))
        self.anywhere = frozenset(self.words(rules["anywhere"]))
        self.assumed = frozenset(self.words(rules["assumed"]))

    @staticmethod
    @cache
    def shipped() -> "Lexicon":
        """The one lexicon of this process."""
        return Lexicon()

    def tokens(self, text: str, start: int = 0, end: int | None = None) -> list[Token]:
        """The tokens of `text[start:end]`."""
        words = self._abbreviations.words(text, start, len(text) if end is None else end)
        return self._with_denials(self._with_phrases(self._standardized(words, text)))

    def words(self, text: str) -> list[str]:
        """The standard words of a text."""
        return [token.word for token in self.tokens(text)]

    def concepts(self, tokens: Sequence[Token]) -> list[tuple[str, Connector]]:
        """The concepts of a name or title, each with its connector. Words that make a compound are one concept."""
        found: list[tuple[str, Connector]] = []
        words, end = tuple(token.word for token in tokens), len(tokens)
        while end:
            parts = words[end - 1 : end]
            options = self.compounds.get(parts[0], ())
            if end > 1 and words[end - 2] in self.labels and parts[0][0].isdigit():
                options = [words[end - 2 : end]]
            for option in options:
                start = end - len(option)
                if start >= 0 and words[start:end] == option and not any(t.connector for t in tokens[start + 1 : end]):
                    parts = option
                    break
            end -= len(parts)
            found.append((" ".join(parts), tokens[end].connector))
        return found[::-1]

    def _kind(self, concept: str) -> Kind:
        """The part that a concept plays."""
        if (kind := self.kinds.get(concept)) is not None:
            return kind
        is_detail = len(concept) == 1 or concept[0].isdigit() or concept.startswith(DENIED)
        return Kind.QUALIFIER if is_detail or concept.partition(" ")[0] in self.labels else Kind.OTHER

    def _implied(self, concept: str) -> tuple[tuple[str, float], ...]:
        """The broader concepts that this one implies, each with a strength that falls with every step."""
        strengths = {concept: 1.0}
        queue = [concept]
        for narrower in queue:
            for broader in self._broader.get(narrower, ()):
                if broader not in strengths:
                    strengths[broader] = strengths[narrower] * _IMPLIED
                    queue.append(broader)
        return tuple(strengths.items())[1:]

    def _stem(self, word: str) -> str:
        if not word.isascii():
            word = "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))
        if word in self._unstemmed or len(word) < 3:
            return word or "?"
        return word.rstrip("s") if word.endswith(_DISEASE_ENDINGS) else str(self._stemmer.stemWord(word))

    def _standardized(self, words: list[Word], text: str) -> list[Token]:
        """Tokens of the words that carry meaning, each with the connector and the preposition before it."""
        tokens: list[Token] = []
        written = [word[0] for word in words]
        connector, preposition, resume = Connector.NONE, "", 0
        for position, (word, start, end) in enumerate(words):
            if position < resume:
                continue
            if not connector and (plain := self._plain.get(word)):
                tokens.append(Token(plain, start, end, connector, preposition))
                preposition = ""
                continue
            if word in self._connectors and (found := self._connector_at(written, position)):
                resume = position + found[0]
                if word != "." or not (position and len(written[position - 1]) < 5):  # "E. coli", "abd. pain"
                    connector = max(connector, found[1])
                continue
            if word == "-" == text[start] and text[start - 1 : start].isspace():
                connector = max(connector, Connector.COMMA)
            if not word[0].isalnum():
                continue
            previous = written[position - 1] if position else ""
            if word.removesuffix("'s") in self._skipped and not (word == "a" and previous in self._lettered):
                preposition = word if word in ("of", "to", "in", "on", "for", "involving") else preposition
                continue
            if word in self._ordinals:
                standard = [self._ordinals[word]]
            elif word[0].isdigit() or word in self._numerals:
                follows = bool(tokens) and not preposition and connector <= Connector.COMMA
                standard = self._number(written, position, tokens[-1].word if follows else "", connector)
            else:
                standard = self._standard_words(word)
                is_plain = word.isalpha() and word not in self._connectors and word not in self._skipped
                if is_plain and len(standard) == 1 and len(self._plain) < _CACHED_WORDS:
                    self._plain[word] = standard[0]
            for part in standard:
                tokens.append(Token(part, start, end, connector, preposition, word.endswith(("'s", "’s"))))
                if connector == Connector.COMMA:
                    tokens[-1].is_inverted = previous in _DASHES or bool(_ADJECTIVE.search(word))
                connector, preposition = Connector.NONE, ""
        return tokens

    def _connector_at(self, written: list[str], position: int) -> tuple[int, Connector] | None:
        for phrase, connector in self._connectors[written[position]]:
            if written[position : position + len(phrase)] == phrase:
                return len(phrase), connector
        return None

    def _standard_words(self, word: str) -> list[str]:
        word = word.removesuffix("'s").removesuffix("’s")
        stem = self.stem(word)
        if stem in self._synonyms:
            return self._synonyms[stem]
        if word.startswith("non") and len(word) > 6 and not word.startswith(_NOT_A_DENIAL):
            return ["non", *self._standard_words(word[3:])]
        return [stem]

    def _number(self, written: list[str], position: int, previous: str, connector: Connector) -> list[str]:
        """A number as a token if it can be a stage or a type, and nothing if it counts or measures something."""
        word = written[position]
        number, following = self._numerals.get(word, word), "".join(written[position + 1 : position + 2])
        if following == "-":
            following = "".join(written[position + 2 : position + 3])
        if not _STAGE.fullmatch(number):
            return [word] if word[-1].isalpha() and word.isalnum() and len(word) > 3 and previous else []
        if previous in self.labels or following in self._counted:
            return [number]
        is_measure = following in self._units or following in ("/", "%", ":", "+") or following[:1].isdigit()
        is_everyday = word in ("one", "two", "three", "four", "five", "iv", "v")
        is_pronoun = word == "i" and following.isalpha() and len(following) < 10 and following not in self._connectors
        return [] if is_measure or is_everyday or is_pronoun or connector or not previous else [number]

    def _with_phrases(self, tokens: list[Token]) -> list[Token]:
        """The tokens, with each synonym of several words replaced by its standard words."""
        words = [token.word for token in tokens]
        if self._phrases.keys().isdisjoint(words):
            return tokens
        replaced: list[Token] = []
        resume = 0
        for position, token in enumerate(tokens):
            if position < resume:
                continue
            for phrase, standard in self._phrases.get(token.word, ()):
                stop = position + len(phrase)
                if words[position:stop] == phrase and not any(t.connector for t in tokens[position + 1 : stop]):
                    resume, end = stop, tokens[stop - 1].end
                    replaced.append(replace(token, word=standard[0], end=end))
                    replaced += [Token(word, token.start, end) for word in standard[1:]]
                    break
            else:
                replaced.append(token)
        return replaced

    @staticmethod
    def _with_denials(tokens: list[Token]) -> list[Token]:
        """The tokens, with "non" or "not" and the word after it as one."""
        joined: list[Token] = []
        for token in tokens:
            if joined and joined[-1].word in ("non", "not") and not token.connector:
                joined[-1].word, joined[-1].end = DENIED + token.word, token.end
            else:
                joined.append(token)
        return joined

    def _load_words(self) -> None:
        """Fill the tables of synonyms and concepts, from the cache if the vocabulary has been read before."""

        def read() -> tuple[object, dict[str, object]]:
            self._read_synonyms()
            self._read_concepts()
            return (self._synonyms, self._phrases, self._broader, self.kinds, self.compounds), {}

        self._synonyms, self._phrases, self._broader, kinds, compounds = cached_table(f"words-{fingerprint()}", read)[0]
        members = list(Kind)
        self.kinds = {concept: members[kind] for concept, kind in kinds.items()}
        self.compounds = {word: list(map(tuple, options)) for word, options in compounds.items()}

    def _read_synonyms(self) -> None:
        pairs = [
            (self._stems(variant), self._stems(standard))
            for standard, _, variants in (line.partition(" = ") for line in lines("words/synonyms*.txt"))
            for variant in split_names(variants)
        ]
        pairs = [(variant, standard) for variant, standard in pairs if variant and standard and variant != standard]
        single = {variant[0]: standard for variant, standard in pairs if len(variant) == 1}

        def resolved(stems: list[str]) -> list[str]:
            return [word for stem in stems for word in single.get(stem, [stem])]

        self._synonyms = {
            stem: standard if stem in standard else resolved(standard) for stem, standard in single.items()
        }
        for variant, standard in sorted(pairs, key=lambda pair: -len(pair[0])):
            phrase = [word for stem in variant for word in self._synonyms.get(stem, [stem])]
            if len(variant) > 1 and phrase != resolved(standard):
                self._phrases.setdefault(phrase[0], []).append((phrase, resolved(standard)))

    def _stems(self, phrase: str) -> list[str]:
        words = re.findall(r"[^\W_]+", phrase.lower().replace("'s", ""))
        return [self.stem(self._ordinals.get(word, word)) for word in words if word not in self._skipped]

    def _read_concepts(self) -> None:
        rules = grammar()
        self._mark(self.words(" ; ".join(" ".join(lines("words/qualifiers*.txt")).split())), Kind.QUALIFIER)
        for pattern, kind in (("words/anatomy*.txt", Kind.SITE), ("words/kinds*.txt", None)):
            for line in lines(pattern):
                names = split_names(line.replace("<", ";"))
                narrower, *broader = concepts = [self._concept(name) for name in names]
                self._broader.setdefault(narrower, []).extend(filter(None, broader))
                if kind:
                    self._mark(concepts, kind)
        self._mark(self.words(rules["sides"]), Kind.SIDE)
        self._mark(self.words(rules["generic"]), Kind.GENERIC)
        for options in self.compounds.values():
            options.sort(key=len, reverse=True)

    def _concept(self, name: str) -> str:
        parts = tuple(self.words(name))
        if len(parts) > 1 and parts not in self.compounds.setdefault(parts[-1], []):
            self.compounds[parts[-1]].append(parts)
        return " ".join(parts)

    def _mark(self, concepts: Iterable[str], kind: Kind) -> None:
        self.kinds.update(dict.fromkeys(concepts, kind))
