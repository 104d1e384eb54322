"""Every name of a release's codes, filed under its rarest concept. It is built once and cached."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from itertools import chain

from crossward.caches import cached_table
from crossward.coding.linking import files
from crossward.coding.linking.drugs import Drugs, DrugTable, drug_table
from crossward.coding.linking.index_entries import index_names
from crossward.coding.linking.lexicon import Kind, Lexicon
from crossward.coding.linking.names import Name, NameFlag, Source, listed_names, names_a_condition, vocabulary_names
from crossward.coding.linking.titles import title_names
from crossward.icd.releases import Release
from crossward.icd.successors import nearest_code
from crossward.icd.system import CodeSystem
from crossward.progress import log

_MEDICAL_WORD = re.compile(
    r"\w{3,}(?:itis|[oea]sis|ia|omas?|pathy|ism|rrhea|rrhage|cele|ptosis|trophy|megaly|plasty|ectomy|ostomy|lepsy"
    r"|spasm|pnea|derma|edema|phagy|ismus|osus|oid|plegic|odynia|coria|um|us|ago|igo|ema|ysm|pox)\b",
    re.IGNORECASE,
)


class NameIndex:
    """Finds the names whose concepts are all among those of a phrase."""

    def __init__(
        self, packed: dict[str, bytes], conditions: Iterable[str], spellings: dict[str, str], drugs: DrugTable
    ) -> None:
        self.drugs = Drugs(drugs)
        self._packed = packed
        self._unpacked: dict[str, dict[str, list[tuple[frozenset[str], Name]]]] = {}
        self.conditions = frozenset(conditions)
        """The words that name a condition with nothing but modifiers beside them."""
        self.spellings = spellings
        """By their first letters, the long words of the names, with spaces between: for correcting a misspelling."""

    @staticmethod
    def of(release: Release, lexicon: Lexicon) -> "NameIndex":
        """The names of a release, from the cache if they have been filed before."""
        key = f"{release.fingerprint}-{files.fingerprint()}"
        header, packed = cached_table(f"names-{key}", lambda: _build(release, lexicon))
        return NameIndex(packed, *header)

    def find(self, concepts: Set[str]) -> list[tuple[frozenset[str], Name]]:
        """The names that need no concept but these, each with the set of its concepts."""
        found = []
        for concept in sorted(self._packed.keys() & concepts):
            by_second = self._unpacked.get(concept) or self._unpack(concept)
            for second in sorted(by_second.keys() & concepts):
                found += [pair for pair in by_second[second] if pair[0] <= concepts]
        return found

    def __iter__(self) -> Iterator[Name]:
        return (name for concept in self._packed for pairs in self._unpack(concept).values() for _, name in pairs)

    def _unpack(self, concept: str) -> dict[str, list[tuple[frozenset[str], Name]]]:
        """The names filed under a concept, by a second concept of each."""
        by_second: dict[str, list[tuple[frozenset[str], Name]]] = {}
        for codes, concepts, optional, forbidden, *rest in json.loads(self._packed[concept]):
            name = Name(tuple(codes), tuple(concepts), tuple(optional), tuple(forbidden), *rest)
            second = max(concepts, key=lambda other: (other != concept, len(other)))
            by_second.setdefault(second, []).append((frozenset(concepts), name))
        self._unpacked[concept] = by_second
        return by_second


def _build(
    release: Release, lexicon: Lexicon
) -> tuple[tuple[list[str], dict[str, str], DrugTable], dict[str, list[Name]]]:
    log.info("Preparing the names of %s. This is done once.", release.system.name)
    system = release.system
    titles = list(title_names(system, lexicon))
    added = [name for name in listed_names("fy2027.txt", lexicon) if system.entry(name.codes[0])]
    renamed = _renamed(titles, added, system)
    official = chain(titles, index_names(release.index, lexicon) if release.index else ())
    screened = (_screened(name, lexicon) for name in official if names_a_condition(name, lexicon))
    best: dict[tuple[frozenset[str], tuple[object, ...]], Name] = {}
    for name in chain(added, vocabulary_names(lexicon), filter(None, screened)):
        newer = renamed.get(frozenset(name.concepts)) if len(name.codes) == 1 else None
        if newer and not newer.codes[0].startswith(name.codes[0]):
            name = name._replace(codes=newer.codes)
        if codes := _in_release(name.codes, system):
            name = name._replace(codes=codes)
            limits = (*name.forbidden, name.flags & (NameFlag.ADJACENT | NameFlag.ALONE))
            key = frozenset(name.concepts), limits if name.source == Source.VOCABULARY else ()
            if key not in best or _precedence(name) > _precedence(best[key]):
                best[key] = name
    own = {concepts for (concepts, _), name in best.items() if name.source == Source.VOCABULARY}
    names = [name for (concepts, _), name in best.items() if name.source == Source.VOCABULARY or concepts not in own]
    frequency = Counter(concept for name in names for concept in name.concepts)
    filed: dict[str, list[Name]] = {}
    for name in names:
        filed.setdefault(min(name.concepts, key=frequency.__getitem__), []).append(name)
    drugs = drug_table(release.index.drugs if release.index else ())
    return (_condition_words(names, lexicon), _spellings(names), drugs), filed


def _screened(name: Name, lexicon: Lexicon) -> Name | None:
    """An official name of one everyday word, such as "Cold" or "Presence", counts only where it stands alone.

    One that is left from a longer title, as "Effusion, other site" and an injury's "Axis" are, names nothing.
    """
    is_one_word = len(name.concepts) == 1 and " " not in name.concepts[0]
    if is_one_word and name.codes[0].startswith("S"):
        return None
    if is_one_word and not _MEDICAL_WORD.search(name.text):
        return None if name.flags & NameFlag.RESIDUAL else name._replace(flags=int(name.flags | NameFlag.ALONE))
    return name


def _in_release(codes: tuple[str, ...], system: CodeSystem) -> tuple[str, ...]:
    """The codes as this release has them: one that it lacks becomes the nearest above it."""
    return tuple(filter(None, (nearest_code(code, system) for code in codes)))


def _renamed(titles: list[Name], added: list[Name], system: CodeSystem) -> dict[frozenset[str], Name]:
    """The names of codes that are newer than the vocabulary. "Lynch syndrome" names its own code once it has one."""
    earlier = CodeSystem.builtin()
    is_later = system.in_force and earlier.in_force and system.in_force > earlier.in_force
    new = (name for name in titles if is_later and name.source == Source.TITLE and not earlier.entry(name.codes[0]))
    return {frozenset(name.concepts): name for name in chain(new, added) if not name.flags & NameFlag.RESIDUAL}


def _precedence(name: Name) -> tuple[bool, int, bool, int]:
    """Among names with the same concepts: a default before a residual code, then by source, then the broader code."""
    is_official = name.source != Source.VOCABULARY
    is_special = is_official and name.codes[0][0] in "OPQZ"
    breadth = -len(name.text if name.source == Source.INDEX else name.codes[0]) if is_official else 0
    return not name.flags & NameFlag.RESIDUAL, name.source, not is_special, breadth


def _condition_words(names: list[Name], lexicon: Lexicon) -> list[str]:
    words: set[str] = set()
    for name in names:
        heads = [concept for concept in name.concepts if lexicon.kind(concept) == Kind.OTHER]
        is_trusted = name.source == Source.VOCABULARY or (len(name.concepts) == 1 and not name.flags & NameFlag.ALONE)
        if is_trusted:
            words.update(head.rpartition(" ")[2] for head in heads if len(heads) == 1)
    return sorted(words)


def _spellings(names: list[Name]) -> dict[str, str]:
    words = {word for name in names for word in re.findall(r"[a-z]{6,}", name.text.lower())}
    by_start: dict[str, list[str]] = {}
    for word in sorted(words):
        by_start.setdefault(word[:2], []).append(word)
    return {start: " ".join(group) for start, group in by_start.items()}
