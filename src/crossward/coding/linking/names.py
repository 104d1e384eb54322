"""Names of codes, and those that the shipped vocabulary gives."""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from crossward.coding.linking.files import lines, split_names
from crossward.coding.linking.lexicon import Connector, Kind, Lexicon

_OPTIONAL = re.compile(r"\[([^\]]*)\]")
_FORBIDDEN = re.compile(r"(?:^| )-(\S+)")
BEHAVIORS = (
    "cancer/neoplasm-malignant",
    "metastasis",
    "in-situ [cancer/carcinoma]",
    "benign-neoplasm/neoplasm-benign",
    "neoplasm uncertain behavior",
    "neoplasm",
)
"""The words for each column of a table of neoplasms."""


class Source(IntEnum):
    """Where a name comes from. Of two names with the same words, that of the greater source is kept."""

    INCLUSION_TERM = 0
    TITLE = 1
    INDEX = 2
    VOCABULARY = 3


class NameFlag(IntEnum):
    """Conditions on where a name matches, as bits. `IntFlag` would be several times slower."""

    JOINED = 1
    """It joins two conditions, and so may match across a comma or "and"."""
    ADJACENT = 2
    """Its words must stand together and in order."""
    ALONE = 4
    """It is everyday language, and a diagnosis only where it is all that is said."""
    RESIDUAL = 8
    """Its code is for "other" or "not elsewhere classified", so any other name with the same words comes first."""


class Name(NamedTuple):
    """The concepts that a statement must hold, in any order, to name some codes."""

    codes: tuple[str, ...]
    concepts: tuple[str, ...]
    optional: tuple[str, ...]
    forbidden: tuple[str, ...]
    flags: int
    source: int
    text: str
    """As its source writes it, to show the route to a code."""


def name_of(
    text: str, codes: tuple[str, ...], source: Source, lexicon: Lexicon, flags: int = 0, optional: tuple[str, ...] = ()
) -> Name:
    """The name that a plain phrase gives. What follows "without" in it is forbidden, and not required."""
    required: list[str] = []
    forbidden: list[str] = []
    for concept, connector in lexicon.concepts(lexicon.tokens(text)):
        if connector == Connector.WITHOUT or (forbidden and connector in (Connector.NONE, Connector.OR)):
            forbidden.append(concept)
            continue
        required.append(concept)
        if connector in (Connector.WITH, Connector.DUE_TO):
            flags |= NameFlag.JOINED
    if forbidden and source == Source.VOCABULARY:  # "migraine without aura" must not be the name of every migraine
        required.append("non-" + forbidden[0].partition(" ")[0])
    forbidden = [concept for concept in forbidden[-1:] if concept not in required and not lexicon.kind(concept)]
    return Name(codes, tuple(dict.fromkeys(required)), optional, tuple(forbidden), int(flags), int(source), text)


def vocabulary_names(lexicon: Lexicon) -> Iterator[Name]:
    """The names of the files in `conditions`, then those of `neoplasms.txt`."""
    yield from listed_names("conditions/*.txt", lexicon)
    for line in lines("neoplasms.txt"):
        *columns, sites = line.split(None, len(BEHAVIORS))
        for site, (behavior, code) in product(split_names(sites), zip(BEHAVIORS, columns, strict=True)):
            if code != "-":
                yield from expand(f"{behavior} of {site}", (code,), Source.VOCABULARY, lexicon)


def listed_names(files: str, lexicon: Lexicon) -> Iterator[Name]:
    """The names in the files that match a glob pattern. Each line has a code and then its names."""
    for line in lines(files):
        codes, _, patterns = line.partition(" ")
        for pattern in split_names(patterns):
            yield from expand(pattern, tuple(codes.split("+")), Source.VOCABULARY, lexicon)


def expand(pattern: str, codes: tuple[str, ...], source: Source, lexicon: Lexicon) -> Iterator[Name]:
    """The names that a pattern such as `[acute] gallstone/biliary pancreatitis -chronic` stands for."""
    flags = NameFlag.ALONE * pattern.startswith("!") | NameFlag.ADJACENT * ('"' in pattern)

    def concepts_in(groups: list[str]) -> tuple[str, ...]:
        options = (option for group in groups for option in group.split("/"))
        return tuple(concept for option in options for concept, _ in lexicon.concepts(lexicon.tokens(option)))

    optional, forbidden = concepts_in(_OPTIONAL.findall(pattern)), concepts_in(_FORBIDDEN.findall(pattern))
    rest = _FORBIDDEN.sub("", _OPTIONAL.sub("", pattern)).replace('"', "").replace("!", "")
    for choice in product(*(group.split("/") for group in rest.split())):
        name = name_of(" ".join(choice).replace("-", " "), codes, source, lexicon, flags, optional)
        if name.concepts:
            yield name._replace(forbidden=(*name.forbidden, *(c for c in forbidden if c not in name.concepts)))


def names_a_condition(name: Name, lexicon: Lexicon) -> bool:
    """Whether a name has more than modifiers. "Malignant" and "left knee" name nothing, but "heart disease" does."""
    kinds = set(map(lexicon.kind, name.concepts))
    is_lesion = Kind.SITE in kinds and not lexicon.lesions.isdisjoint(name.concepts)
    return is_lesion or Kind.OTHER in kinds or (Kind.GENERIC in kinds and len(kinds) > 1)
