"""The tabular list's titles, reduced to what a note would have to say."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from crossward.coding.linking.lexicon import Connector, Kind, Lexicon
from crossward.coding.linking.names import Name, NameFlag, Source
from crossward.icd.entries import is_block, undotted
from crossward.icd.system import CodeSystem

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_RESIDUAL = re.compile(r"\bothers?\b(?! (?:and|or) unspecified)|\bnec\b|not elsewhere classified")
_UNSPECIFIED = re.compile(r"\b(?:unspecified|nos|uncomplicated|not specified)\b")
_OF_A_SIDE = " of (?:right|left|unspecified) "
_ABSENT = re.compile(
    r"(?<!or )\b(?:without|not having achieved|not (?=intractable|in ))\b"
    rf"( foreign body|[^,]*?(?=,| with |{_OF_A_SIDE}|$))"
)
_VAGUE_PART = re.compile(r"\bunspecified ([^,]*?)(?=,| of | with | due to |$)")
_FILLER = re.compile(
    r"\bnot (?:elsewhere classified|otherwise specified)|\b(?:except|excluding|not specified as|other than)\b.*"
    r"|\b(?:of |at |in |due to |with )?(?:other |other and |other or )?unspecified (?:site|part|type|organism|cause"
    r"|side|severity|location|level|region|degree|form|kind|etiology|nature|trimester|body region|laterality|eye|ear"
    r"|as to [^,]*|whether [^,]*|duration|extent)s?\b|\bwith or without [^,]*"
    r"|\b(?:site|part|type|organism|cause|side|severity|level|stage|duration) unspecified\b|\bencounter for\b"
    r"|, current injury|\b(?:other (?:and|or) unspecified|unspecified|specified|uncomplicated|others?|nos|nec)\b"
    r"|\b(?:parts?|sites?|level(?! \d)|forms?)\b"
)
_INITIALS = re.compile(r"[A-Z]{1,5}(?:[- ](?:[A-Z]{1,3}|\d))?(?: [(\[].*)?")
_SIDE, _NO_SIDE = re.compile(r"\b(?:right|left|bilateral)\b"), re.compile(r"\bunspecified (?:ear|eye)\b")
_MAX_VARIANTS = 12
# These come from the tables of history, of drugs and of pregnancy's complications, and from the presumed links.
_CODED_BY_RULE = re.compile(
    r"E0[89]\.|E13\.|Z8[0-7]|Z3A|Z68|Z79|T3[6-9]|T[45]|T6[0-5]|O9[89]|O9A|I1[23]|Y9|R40\.2[1-4]|R29\.7"
)


class Title(NamedTuple):
    """What a title says of a patient."""

    slots: tuple[tuple[str, ...], ...]
    """For each thing that it says, the concepts of which a note must have one."""
    absent: frozenset[str]
    """The concepts that it says the patient is without."""
    vague: frozenset[str]
    """The concepts that it leaves unspecified, which a more specific code need not repeat."""
    unspecified: int
    """How many things it leaves unspecified."""
    residual: bool
    joined: bool
    concepts: frozenset[str]
    """Those of all its slots."""


def read_title(text: str, lexicon: Lexicon) -> Title:
    """Reduce a title or an inclusion term. Words in brackets are nonessential, and "and" between sites means "or"."""
    text = _BRACKETS.sub("", text).lower().replace("embolism and thrombosis", "embolism or thrombosis")
    text = text.replace("familial-genetic", "familial or genetic")

    def concepts_in(parts: list[str]) -> frozenset[str]:
        return frozenset(concept for part in parts for concept, _ in lexicon.concepts(lexicon.tokens(part)))

    concepts = lexicon.concepts(lexicon.tokens(_FILLER.sub(" ", _ABSENT.sub(" ", text))))
    slots: list[list[str]] = []
    for position, (concept, connector) in enumerate(concepts):
        both_sites = bool(slots) and lexicon.kind(concept) == lexicon.kind(slots[-1][-1]) == Kind.SITE
        list_goes_on = any(later in (Connector.AND, Connector.OR) for _, later in concepts[position + 1 : position + 3])
        is_listed = connector == Connector.AND or (connector == Connector.COMMA and list_goes_on)
        if slots and (connector == Connector.OR or (both_sites and is_listed)):
            slots[-1].append(concept)
        else:
            slots.append([concept])
    return Title(
        tuple(dict.fromkeys(map(tuple, slots))),
        concepts_in(_ABSENT.findall(text)),
        concepts_in(_VAGUE_PART.findall(text)),
        len(_UNSPECIFIED.findall(text)),
        bool(_RESIDUAL.search(text)),
        any(connector in (Connector.WITH, Connector.DUE_TO) for _, connector in concepts),
        frozenset(concept for concept, _ in concepts),
    )


def is_coded_by_rule(code: str) -> bool:
    """Whether the code follows from a guideline or a measurement, so that its official names are not looked for."""
    return bool(_CODED_BY_RULE.match(code))


def title_names(system: CodeSystem, lexicon: Lexicon) -> Iterator[Name]:
    """The names that the titles and inclusion terms give. A side is left to the step that completes a code."""
    for code, entry in system.entries.items():
        only_adds_a_side = (len(undotted(code)) > 5 and _SIDE.search(entry.description)) or _NO_SIDE.search(
            entry.description
        )
        if is_block(code) or is_coded_by_rule(code) or code[0] in "VWXY" or only_adds_a_side:
            continue
        if "classified elsewhere" in entry.description.replace("not elsewhere classified", ""):
            continue
        terms = [term for term in entry.terms if not _INITIALS.fullmatch(term)]
        for source, text in [(Source.TITLE, entry.description), *((Source.INCLUSION_TERM, term) for term in terms)]:
            title = read_title(text, lexicon)
            is_residual = title.residual or (bool(title.absent) and not title.unspecified)
            flags = NameFlag.JOINED * title.joined | NameFlag.RESIDUAL * is_residual
            # The vocabulary has every tumor's site. Here, "lacrimal gland and duct" would make any duct the lacrimal.
            for concepts in islice(product(*title.slots), 1 if "C" <= code < "D50" else _MAX_VARIANTS):
                yield Name((code,), tuple(dict.fromkeys(concepts)), (), (), int(flags), int(source), text)
