"""A statement divided into phrases: each is one condition with its own modifiers.

In "left knee pain and hip fracture, displaced" the knee belongs to the pain, and "displaced" to the fracture.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from crossward.coding.linking.lexicon import DENIED, Connector, Kind, Lexicon, Token

_WEIGHTS = {Kind.OTHER: 1.0, Kind.SITE: 0.8, Kind.SIDE: 0.08, Kind.QUALIFIER: 0.6, Kind.GENERIC: 0.5}
"""What a word adds to a match. A side adds little, since any code can still be given its side."""
_THERAPIES = ("anticoagul", "term", "steroid", "opioid", "oxygen", "dialysi", "hemodialysi", "warfarin", "prednison")
_SPREAD = ("metastasi", "carcinomatosi")
_NUMBERED = ("stage", "type", "grade", "class")
SUPPLIED = 0.5  # the strength of a word that is understood and not written, as "disease" in "Hashimoto's"

Support = tuple[int, float]
"""The tokens that stand for a concept, as a bit for each, and how well they do."""


@dataclass(slots=True)
class Phrase:
    """One condition of a statement."""

    connector: Connector
    """What joins it to the phrase before."""
    own: list[int]
    """The positions of the tokens around the condition itself."""
    attached: list[int] = field(default_factory=list)
    """The positions of modifiers beyond a comma or "and", and of a site that is borrowed from a neighbour."""
    concepts: dict[str, Support] = field(default_factory=dict)


class Statement:
    """The tokens of one statement, and its phrases.

    Args:
        tokens: As the lexicon gives them.
        conditions: The words that name a condition.
        lexicon: For the kinds of words and what they imply.
        context: Concepts that hold for the whole note, such as the patient's being pregnant, most telling first.
        is_lenient: Whether an everyday word such as "pain" may match amid other words.
        is_prose: Whether it is a sentence of a narrative, and not an item of a list of diagnoses.
    """

    def __init__(
        self,
        tokens: list[Token],
        conditions: Container[str],
        lexicon: Lexicon,
        context: Iterable[str],
        is_lenient: bool = False,
        is_prose: bool = False,
    ):
        self.is_lenient, self.is_prose = is_lenient, is_prose
        _name_primaries(tokens)
        self.tokens = tokens = _with_metastases_placed(tokens)
        _separate_treatments(tokens)
        self._lexicon = lexicon
        self.kinds = [lexicon.kind(token.word) for token in tokens]
        self._mark_compound_sites()
        self.segment_of: list[int] = []
        """For each token, the number of its run of tokens between connectors."""
        segments: list[list[int]] = []
        for position, token in enumerate(tokens):
            if token.connector or not segments:
                segments.append([])
            segments[-1].append(position)
            self.segment_of.append(len(segments) - 1)
        for segment in segments:
            self._mark_lesions(segment, conditions)
        self.weights = [_WEIGHTS[kind] for kind in self.kinds]
        self.phrases = self._grouped(segments, conditions)
        self._lend_sites()
        understood = {concept: (0, 1.0 - 0.1 * number) for number, concept in enumerate(context)}
        for phrase in self.phrases:
            phrase.concepts = understood | self._concepts([*phrase.own, *phrase.attached])
        for phrase, following in pairwise(self.phrases):
            if following.connector == Connector.WITHOUT:
                phrase.concepts |= {DENIED + tokens[at].word: (1 << at, 1.0) for at in following.own}

    def value(self, supports: Iterable[Support]) -> float:
        """How much of the statement these explain. Each token counts once, and an understood word a little."""
        total, counted = 0.0, 0
        for mask, strength in sorted(supports, key=lambda support: -support[1]):
            total += sum(self.weights[at] for at in positions(mask & ~counted)) * strength if mask else 0.2 * strength
            counted |= mask
        return total

    def of_kind(self, mask: int, *kinds: Kind) -> int:
        """Those of the tokens that are of these kinds."""
        return sum(1 << at for at in positions(mask) if self.kinds[at] in kinds)

    def _mark_compound_sites(self) -> None:
        """In "ring finger" and "blood vessel", each word is part of a site."""
        words = [token.word for token in self.tokens]
        for end, word in enumerate(words, 1):
            for parts in self._lexicon.compounds.get(word, ()):
                start = end - len(parts)
                if (
                    words[end - 2] == parts[-2]
                    and start >= 0
                    and tuple(words[start:end]) == parts
                    and self._lexicon.kind(" ".join(parts)) == Kind.SITE
                ):
                    self.kinds[start:end] = [kind or Kind.SITE for kind in self.kinds[start:end]]

    def _mark_lesions(self, segment: list[int], conditions: Container[str]) -> None:
        """ "Obstruction" is the condition in "bowel obstruction", but only describes one in "obstructing stone"."""
        words = [self.tokens[at].word for at in segment]
        if self._lexicon.lesions.isdisjoint(words) or all(self.kinds[at] != Kind.SITE for at in segment):
            return
        if not self._has_condition(segment, conditions):
            for at, word in zip(segment, words, strict=True):
                self.kinds[at] = Kind.OTHER if word in self._lexicon.lesions else self.kinds[at]

    def _grouped(self, segments: list[list[int]], conditions: Container[str]) -> list[Phrase]:
        """Phrases from segments. A segment without a condition joins the phrase before it or, in a list, after it."""
        phrases: list[Phrase] = []
        waiting: list[int] = []
        has_condition = [self._has_condition(segment, conditions) for segment in segments]
        for number, segment in enumerate(segments):
            connector = self.tokens[(waiting or segment)[0]].connector
            if has_condition[number] or connector == Connector.WITHOUT:
                phrases.append(Phrase(connector, segment, waiting))
                waiting = []
            elif waiting or self._opens_a_list(segments, number, has_condition):
                waiting += segment
            elif phrases and connector != Connector.STOP:
                denied = len(phrases) > 1 and phrases[-1].connector == Connector.WITHOUT and connector != Connector.OR
                phrases[-2 if denied else -1].attached += segment
            elif any(has_condition[number + 1 : number + 2]) and self._modifies_next(segment, segments[number + 1]):
                waiting += segment
            else:
                phrases.append(Phrase(connector, segment))
        return [*phrases, Phrase(Connector.STOP, waiting)] if waiting else phrases

    def _has_condition(self, segment: list[int], conditions: Container[str]) -> bool:
        others = [self.tokens[at].word for at in segment if self.kinds[at] == Kind.OTHER]
        is_disease = any(self.kinds[at] == Kind.GENERIC for at in segment) and len(segment) > 1
        return (
            is_disease or len(others) > 2 or any(word in conditions or word in self._lexicon.lesions for word in others)
        )

    def _opens_a_list(self, segments: list[list[int]], number: int, has_condition: list[bool]) -> bool:
        """Whether this is the "neck" of "neck and back pain", or the "acute" of "acute and chronic cystitis"."""
        if self.tokens[segments[number][0]].connector == Connector.AND and number:
            return False
        last = self.kinds[segments[number][-1]]
        for later in range(number + 1, min(number + 4, len(segments))):
            first = segments[later][0]
            if self.tokens[first].connector not in (Connector.COMMA, Connector.AND, Connector.OR):
                return False
            if has_condition[later]:
                is_last_item = self.tokens[first].connector != Connector.COMMA
                return is_last_item and last != Kind.OTHER and last in (self.kinds[at] for at in segments[later][:2])
        return False

    def _modifies_next(self, segment: list[int], following: list[int]) -> bool:
        """Whether this is the "Left knee" of "Left knee: effusion"."""
        is_joined = self.tokens[following[0]].connector in (Connector.COMMA, Connector.WITH)
        return is_joined and all(self.kinds[at] for at in segment)

    def _lend_sites(self) -> None:
        def can_be_anywhere(phrase: Phrase) -> bool:
            return any(self.tokens[at].word in self._lexicon.anywhere for at in phrase.own)

        def place_of(phrase: Phrase) -> list[int]:
            place = [at for at in (*phrase.own, *phrase.attached) if self.kinds[at] in (Kind.SITE, Kind.SIDE)]
            return place if any(self.kinds[at] == Kind.SITE for at in place) else []

        for first, second in pairwise(self.phrases):
            if (
                second.connector in (Connector.AND, Connector.WITH)
                and can_be_anywhere(first)
                and can_be_anywhere(second)
            ):
                for borrower, lender in ((first, second), (second, first)):
                    if not place_of(borrower):
                        borrower.attached += place_of(lender)

    def _concepts(self, members: list[int]) -> dict[str, Support]:
        """Every concept that these tokens stand for: their words, their compounds, and what those imply."""
        lexicon, tokens = self._lexicon, self.tokens
        literal: dict[str, Support] = {}
        for at in members:
            literal.setdefault(tokens[at].word, (1 << at, 1.0))
        inner = 0
        supplied: dict[str, Support] = {}
        for at in members:
            token = tokens[at]
            for parts in lexicon.compounds.get(token.word, ()):
                if (
                    parts[0] in literal
                    and all(part in literal for part in parts)
                    and (mask := self._compound(parts, at, literal))
                ):
                    literal.setdefault(" ".join(parts), (mask, 1.0))
                    inner |= mask & ~(1 << at) if lexicon.kind(" ".join(parts)) == Kind.SITE else 0
            if token.word[0].isdigit():
                supplied |= self._numbered(at)
            elif token.possessive and (at + 1 == len(tokens) or tokens[at + 1].connector or self.kinds[at + 1]):
                supplied |= dict.fromkeys(lexicon.words("disease syndrome"), (1 << at, SUPPLIED))
            elif (token.word == "both" and Kind.SITE in self.kinds[at + 1 : at + 3]) or (
                self.kinds[at] == Kind.SIDE and self._is_either_side(at)
            ):
                supplied["bilater"] = (1 << at, 1.0)
        for concept, (mask, _) in literal.items():
            for broader, strength in () if mask & ~inner == 0 else lexicon.implied(concept):
                if strength > supplied.get(broader, (0, 0))[1]:
                    supplied[broader] = (mask, strength)
        return supplied | literal

    def _compound(self, parts: tuple[str, ...], last: int, literal: Mapping[str, Support]) -> int:
        """The tokens of a compound, if its words stand together or nearly so, as in "meniscus, medial"."""
        start = last + 1 - len(parts)
        if start >= 0 and all(self.tokens[start + offset].word == part for offset, part in enumerate(parts)):
            return (1 << last + 1) - (1 << start)
        mask = sum({literal[part][0] for part in parts})
        found = positions(mask)
        between = [at for at in range(found[0], found[-1]) if not mask >> at & 1]
        return mask if len(between) <= 2 and all(self.kinds[at] != Kind.SITE for at in between) else 0

    def _numbered(self, at: int) -> dict[str, Support]:
        """ "Stage 3a" is also stage 3, and the bare number of "CKD 3" may be a stage, a type, a grade or a class."""
        number, before = self.tokens[at].word, self.tokens[at - 1].word if at else ""
        numbers = {number: 1.0, number.rstrip("abc"): 0.9} if number[-1].isalpha() else {number: 1.0}
        if before in self._lexicon.labels:
            labels, mask = [before], 3 << at - 1
        elif at and self.kinds[at - 1] in (Kind.OTHER, Kind.GENERIC) and not self.tokens[at].connector:
            labels, mask = list(_NUMBERED), 1 << at
        else:
            labels, mask = [], 1 << at
        labelled = {f"{label} {value}": (mask, strength) for label in labels for value, strength in numbers.items()}
        return labelled | {value: (1 << at, strength) for value, strength in numbers.items()}

    def _is_either_side(self, at: int) -> bool:
        """Whether this ends "left and right" or "right greater than left"."""
        if not at:
            return False
        words = [token.word for token in self.tokens[max(at - 3, 0) : at]]
        is_pair = self.tokens[at].connector == Connector.AND and self.kinds[at - 1] == Kind.SIDE
        return is_pair or (words[-1] == "than" and words[0] in ("left", "right"))


def positions(mask: int) -> list[int]:
    """The positions of a mask's bits, lowest first."""
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def _name_primaries(tokens: list[Token]) -> None:
    """Read the "primary" of "metastases from a lung primary" as the cancer that it is."""
    for at, token in enumerate(tokens):
        ends_its_phrase = token.word == "primari" and (at + 1 == len(tokens) or tokens[at + 1].connector)
        if ends_its_phrase and not token.connector and any(other.word in _SPREAD for other in tokens[:at]):
            token.word = "cancer"


def _separate_treatments(tokens: list[Token]) -> None:
    """Start a phrase at a treatment, so that "coronary disease status post bypass" is two things."""
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        is_operation = token.word == "status" and after.word == "post" and before.word != "aftercar"
        is_drug = token.preposition == "on" and token.word in ("chronic", "long") and after.word in _THERAPIES
        if is_operation or is_drug:
            token.connector = token.connector or (Connector.COMMA if is_operation else Connector.STOP)


def _with_metastases_placed(tokens: list[Token]) -> list[Token]:
    """The tokens, with "metastasis" moved to the sites that a cancer has spread to (guideline I.C.2.b).

    "Metastatic lung cancer to bone" is read as "lung cancer with metastasis to bone", and with no such site as "lung
    cancer with metastasis".
    """
    at = next((at for at, token in enumerate(tokens) if token.word == "metastasi"), None)
    if at is None:
        return tokens
    spread = tokens[at]
    rest = [*tokens[:at], *tokens[at + 1 :]]
    following = next((n for n in range(at, len(rest)) if rest[n].connector), len(rest))
    target = next((n for n in range(at, following) if rest[n].preposition in ("to", "involving")), None)
    names_the_cancer = any(token.word.endswith(("cancer", "oma")) for token in rest[at : target or following])
    if target is None and not names_the_cancer:
        if spread.connector == Connector.COMMA and following == at:  # "prostate cancer, metastatic"
            spread.connector, spread.is_inverted = Connector.STOP, False
        return tokens
    if target is None and any(token.word == "metastasi" for token in rest):
        return _with_metastases_placed(rest)
    if at < len(rest) and target != at:
        rest[at].connector = max(rest[at].connector, spread.connector)
    place = following if target is None else target
    return [*rest[:place], Token(spread.word, spread.start, spread.end, Connector.WITH), *rest[place:]]
