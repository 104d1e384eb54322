"""Names from the official Alphabetic Index and its table of neoplasms."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from crossward.coding.linking.lexicon import Connector, Lexicon
from crossward.coding.linking.names import BEHAVIORS, Name, NameFlag, Source, expand
from crossward.coding.linking.titles import is_coded_by_rule
from crossward.icd.alphabetic_index import AlphabeticIndex, IndexTerm

_RESIDUAL = re.compile(r"\b(?:specified|NEC|other)\b")
_FILLER = re.compile(
    r"\b(?:(?:un)?specified (?:site|type|form|part|cause|organism|stage)s?|by (?:site|type)|site classification"
    r"|specified|unspecified|NEC|NOS|other|meaning|affecting management of|complicat(?:ed by|ing))\b|\bwithout\b.*"
)
_DEFAULTS = frozenset({"traumatic", "open"})  # main terms such as "Fracture, traumatic" are the usual sense of the word
_MAX_VARIANTS = 8
_MAX_REFERRED = 80  # a cross-reference to a larger term takes only that term's own code
_BEHAVIOR_COLUMNS = {"malignant": 0, "secondary": 1, "in situ": 2, "benign": 3, "uncertain behavior": 4}


class _Path(NamedTuple):
    """The way from a main term down to one of its subterms."""

    titles: tuple[str, ...] = ()
    variants: tuple[tuple[str, ...], ...] = ((),)
    optional: tuple[str, ...] = ()
    flags: int = 0


def index_names(index: AlphabeticIndex, lexicon: Lexicon) -> Iterator[Name]:
    """A name for each path of the Index that ends in a code, through its cross-references too."""
    reader = _IndexReader(index, lexicon)
    for term in index.diseases:
        yield from reader.names(term, _Path(), follow=True)
    for main_term in index.neoplasms:
        for site in main_term.terms:
            yield from reader.neoplasm_names(site, ())


class _IndexReader:
    def __init__(self, index: AlphabeticIndex, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._main_terms: dict[str, list[IndexTerm]] = {}
        for term in index.diseases:
            self._main_terms.setdefault(_parts(term.title)[0], []).append(term)
        self._read: dict[tuple[str, bool], tuple[list[tuple[str, ...]], int]] = {}
        self._neoplasm_sites = [site for main_term in index.neoplasms for site in main_term.terms]

    def names(self, term: IndexTerm, above: _Path, *, follow: bool) -> Iterator[Name]:
        """The names of a term and of all under it. With `follow`, a term without a code takes those it refers to."""
        if "classified elsewhere" in term.title:
            return
        path = self._extended(above, term)
        yield from _names_at(path, term)
        for subterm in term.terms:
            yield from self.names(subterm, path, follow=follow)
        reference = term.see or ("" if term.code else term.see_also)
        if follow and reference.startswith("Neoplasm"):
            yield from _names_at(path, IndexTerm("", code=self._neoplasm_code(reference)))
        elif follow and (target := self._referred_to(reference)):
            yield from _names_at(path, target)
            for subterm in target.terms if _size(target) <= _MAX_REFERRED else ():
                yield from self.names(subterm, path, follow=False)

    def neoplasm_names(self, site: IndexTerm, above: tuple[str, ...]) -> Iterator[Name]:
        """The names of a row of the table of neoplasms, and of those under it."""
        words = (_FILLER.sub("", option).strip().replace(" ", "-") for option in _alternatives(site.title, main=False))
        path = (*above, "/".join(filter(None, words)))
        for behavior, cell in zip(BEHAVIORS, site.cells, strict=False):
            if code := _code(cell):
                for name in expand(f"{behavior} of {' '.join(path)}", (code,), Source.INDEX, self._lexicon):
                    yield name._replace(flags=int(NameFlag.RESIDUAL * bool(_RESIDUAL.search(site.title))))
        for subterm in site.terms:
            yield from self.neoplasm_names(subterm, path)

    def _extended(self, path: _Path, term: IndexTerm) -> _Path:
        key = term.title, not path.titles
        if key not in self._read:
            self._read[key] = self._options(*key)
        options, flags = self._read[key]
        variants = islice((above + option for above, option in product(path.variants, options)), _MAX_VARIANTS)
        nonessential = [concept for concept, _ in self._lexicon.concepts(self._lexicon.tokens(term.nonessential))]
        optional = (*nonessential, *path.optional)[:12]
        return _Path((*path.titles, term.title), tuple(variants), optional, path.flags & NameFlag.JOINED | flags)

    def _options(self, title: str, main: bool) -> tuple[list[tuple[str, ...]], int]:
        """The concepts of each wording that a title allows."""
        lexicon = self._lexicon
        options = []
        for wording in _alternatives(title, main=main):
            slots: list[list[str]] = []
            for concept, connector in lexicon.concepts(lexicon.tokens(_FILLER.sub(" ", wording))):
                if slots and connector == Connector.OR:
                    slots[-1].append(concept)
                else:
                    slots.append([concept])
            options += list(product(*slots))
        is_joined = re.match(r"(?:with|due to|in)\b", title) is not None
        flags = NameFlag.JOINED * is_joined | NameFlag.RESIDUAL * bool(_RESIDUAL.search(title) or "without" in title)
        return list(dict.fromkeys(options)), int(flags)

    def _referred_to(self, reference: str) -> IndexTerm | None:
        """The term that a reference such as "Hernia, abdomen, with, gangrene" leads to."""
        first, *rest = _parts(reference)
        for term in self._main_terms.get(first, ()):
            if found := _descend(term, [part for part in rest if part not in _parts(term.title)]):
                return found if found.code or found.terms else None
        return None

    def _neoplasm_code(self, reference: str) -> str:
        """The cell of the table that a reference such as "Neoplasm, lung, malignant" leads to, or nothing."""
        parts = _parts(reference)[1:]
        columns = [_BEHAVIOR_COLUMNS[part] for part in parts if part in _BEHAVIOR_COLUMNS]
        sites = [part for part in parts if part not in _BEHAVIOR_COLUMNS]
        row = _descend(IndexTerm("", terms=tuple(self._neoplasm_sites)), sites)
        return row.cells[columns[-1]] if row and columns and len(row.cells) > columns[-1] else ""


def _names_at(path: _Path, term: IndexTerm) -> Iterator[Name]:
    codes = tuple(filter(None, map(_code, (term.code, term.manifestation))))
    if codes and not is_coded_by_rule(codes[0]):
        for concepts in filter(None, path.variants):
            unique = tuple(dict.fromkeys(concepts))
            yield Name(codes, unique, path.optional, (), path.flags, int(Source.INDEX), ", ".join(path.titles))


def _alternatives(title: str, *, main: bool) -> list[str]:
    """The wordings of a title. "Hernia, hernial" and "flu or grippe" are choices, but "valve, congenital" is not."""
    first, *rest = [part.strip() for part in title.split(",")]
    if rest and " or " in rest[-1] and all(" " not in part for part in rest[:-1]):
        return [first, *rest[:-1], *rest[-1].split(" or ")]
    forms = [part for part in rest if part[:3].lower() == first[:3].lower()]
    others = [part for part in rest if part not in forms and not (main and part in _DEFAULTS)]
    tail = first.partition(" ")[2] if len(forms) == 0 else " ".join(forms[-1].split()[1:]) * (" " not in first)
    heads = [f"{first} {tail}" if forms and tail else first, *forms]
    return [" ".join([head, *others]) for head in heads]


def _descend(term: IndexTerm, parts: Sequence[str]) -> IndexTerm | None:
    while parts and parts[0] != "by site" and parts[0] != "by type":
        subterm = next((sub for sub in term.terms if parts[0] in _parts(sub.title)), None)
        if subterm is None:
            return None
        term, parts = subterm, [part for part in parts[1:] if part not in _parts(subterm.title)]
    return term if len(parts) < 2 else None


def _parts(title: str) -> list[str]:
    return [part.strip().removesuffix(" nec") for part in title.lower().split(",")]


def _size(term: IndexTerm) -> int:
    return 1 + sum(map(_size, term.terms))


def _code(cell: str) -> str:
    """A code without the dash that the Index prints after an incomplete one."""
    return cell.strip().rstrip("-.")
