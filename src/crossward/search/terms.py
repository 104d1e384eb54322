"""Everything that a code is called, as the standard words of the coder's lexicon."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crossward.coding.linking.files import split_names
from crossward.coding.linking.lexicon import Connector, Lexicon
from crossward.coding.linking.name_index import NameIndex
from crossward.coding.linking.names import Name, NameFlag, Source, expand
from crossward.icd.alphabetic_index import IndexTerm
from crossward.icd.entries import Entry, is_block
from crossward.icd.releases import Release
from crossward.icd.successors import nearest_code

EVERYDAY_WORDS = Path(__file__).with_name("everyday-words.txt")
EVERYDAY_PREFERENCE = 0.2
_PREFERENCE = {Source.VOCABULARY: 0.04, Source.INDEX: 0.02, Source.TITLE: 0.02, Source.INCLUSION_TERM: 0.01}
_FILLER = "unspecified other specified classified elsewhere encounter site part"


class Term(NamedTuple):
    """One name of a code."""

    code: str
    words: tuple[str, ...]
    optional: tuple[str, ...]
    """Words that may go with it, such as the Index's nonessential modifiers."""
    preference: float
    """What is added to its score, to decide between terms that match equally well."""
    text: str


def terms_of(release: Release, lexicon: Lexicon) -> Iterator[Term]:
    """Yield every title and, for ICD-10-CM, the coder's names, the index of external causes and everyday words."""
    system, filler = release.system, frozenset(lexicon.words(_FILLER))
    for entry in system.entries.values():
        if not (system.is_icd10cm and is_block(entry.code)):
            yield from _titles(entry, lexicon, filler)
    if not system.is_icd10cm:
        return
    for name in NameIndex.of(release, lexicon):
        yield from _named(name, _PREFERENCE[Source(name.source)] - 0.03 * bool(name.flags & NameFlag.RESIDUAL))
    causes = _external_causes(release.index.external_causes if release.index else (), Term("", (), (), 0, ""), lexicon)
    everyday = (term for name in everyday_names(lexicon) for term in _named(name, EVERYDAY_PREFERENCE))
    for term in (*causes, *everyday):
        if code := nearest_code(term.code, system):
            yield term._replace(code=code)


def everyday_names(lexicon: Lexicon) -> Iterator[Name]:
    """Yield the names that patients use, from a file in the format of the coder's vocabulary."""
    for line in EVERYDAY_WORDS.read_text("utf-8").splitlines():
        code, _, patterns = line.partition(" ")
        for pattern in split_names(patterns) if code != "#" else ():
            yield from expand(pattern, (code,), Source.VOCABULARY, lexicon)


def _titles(entry: Entry, lexicon: Lexicon, filler: frozenset[str]) -> Iterator[Term]:
    """Yield an entry's title and inclusion terms. What they leave unspecified, or are without, is optional."""
    for text in (entry.description, *entry.terms):
        words: dict[str, None] = {}
        optional: dict[str, None] = {}
        is_absent = False
        for token in lexicon.tokens(text):
            is_absent = token.connector == Connector.WITHOUT or (is_absent and token.connector in (0, Connector.OR))
            is_bracketed = text.count("(", 0, token.start) > text.count(")", 0, token.start)
            (optional if is_absent or is_bracketed or token.word in filler else words)[token.word] = None
        preference = 0.01 * ("unspecified" in text.lower()) - 0.03 * text.startswith("Other")
        yield Term(entry.code, tuple(words or optional), tuple(optional), preference, text)


def _named(name: Name, preference: float) -> Iterator[Term]:
    words, optional = (tuple(dict.fromkeys(" ".join(concepts).split())) for concepts in (name.concepts, name.optional))
    for position, code in enumerate(name.codes):
        yield Term(code, words, optional, preference - 0.01 * position, name.text)


def _external_causes(terms: Sequence[IndexTerm], above: Term, lexicon: Lexicon) -> Iterator[Term]:
    for term in terms:
        words = tuple(dict.fromkeys((*above.words, *lexicon.words(term.title.partition(",")[0]))))
        optional = (*above.optional, *lexicon.words(f"{term.title} {term.nonessential}"))
        path = Term(term.code.rstrip("-."), words, optional, -0.03, term.title)
        if path.code and words:
            yield path
        yield from _external_causes(term.terms, path, lexicon)
