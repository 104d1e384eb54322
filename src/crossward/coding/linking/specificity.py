"""From the code that a name gives to the most specific billable one that the statement supports (guideline I.B.2)."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from crossward.coding.linking.lexicon import DENIED, Kind, Lexicon
from crossward.coding.linking.phrases import Support
from crossward.coding.linking.titles import Title, read_title
from crossward.icd.system import CodeSystem

_ASSUMED, _UNSUPPORTED, _INVENTED_SIDE = 0.05, 1.0, 10.0
"""What it costs a code to say something that the note does not."""


class Choice(NamedTuple):
    """A code that lacks at most its seventh character, and the statement's concepts that its title uses."""

    code: str
    concepts: tuple[str, ...]
    assumed: tuple[str, ...]
    """What the title says that is a default, and not in the note."""


class _Start(NamedTuple):
    """The code that a name gives."""

    title: Title
    under: frozenset[str]
    """The billable codes at or under it."""
    settled: frozenset[str]
    """The concepts that the name and all those codes have."""
    fixed: list[tuple[str, ...]]
    """The slots of its title that another code should keep."""
    absent: frozenset[str]


class _Option(NamedTuple):
    code: str
    title: Title
    needed: tuple[tuple[str, ...], ...]
    """The title's slots that the name has not settled."""
    lost: frozenset[str]
    """The modifiers of the named code that this one lacks. If the note has one of them, it stays with that code."""
    newly_absent: frozenset[str]
    """What its title says the patient is without, beyond what the named code's says."""
    is_under: bool


class SpecificityResolver:
    """Chooses among the codes of a category by what their titles add to the named code's."""

    def __init__(self, system: CodeSystem, lexicon: Lexicon) -> None:
        self._system, self._lexicon = system, lexicon
        self.title = lru_cache(1 << 16)(self._title)
        self._start = lru_cache(1 << 14)(self._start_at)
        self._option = lru_cache(1 << 16)(self._option_at)
        self._leaves_by_concept = lru_cache(1 << 12)(self._index_category)
        self._said = lru_cache(1 << 16)(lambda code: self._with_implied(self.title(code).concepts))

    def resolve(
        self,
        code: str,
        named: tuple[str, ...],
        concepts: Mapping[str, Support],
        value: Callable[[Iterable[Support]], float],
    ) -> Choice:
        """The best code for a match.

        Args:
            code: The code that the name gives, which need not be billable.
            named: The name's own concepts.
            concepts: What the statement says of this condition.
            value: How much of the statement some of those explain.
        """
        if code not in self._system.entries:
            return Choice(code, (), ())
        by_concept = self._leaves_by_concept(code[:3])
        leaves = {leaf for concept in by_concept.keys() & concepts.keys() - set(named) for leaf in by_concept[concept]}
        if not leaves and code not in self._system.children:
            return Choice(code, (), ())
        options = filter(
            None, (self._option(code, named, leaf) for leaf in sorted(leaves | self._start(code, named).under))
        )
        best, best_rank = Choice(code, (), ()), None
        base = [concepts[concept] for concept in named if concept in concepts]
        for option in options:
            unmet = [slot for slot in option.needed if concepts.keys().isdisjoint(slot)]
            cost = sum(map(self._cost, unmet))
            if cost >= _UNSUPPORTED and not option.is_under:
                continue
            stated = [concept for concept in option.lost if concepts.get(concept, (0, 0))[1] == 1]
            denies_more = any(DENIED + concept not in concepts for concept in option.newly_absent)
            if not option.is_under and (stated or denies_more):
                continue
            used = [concept for slot in option.title.slots for concept in slot if concept in concepts]
            used += [DENIED + concept for concept in option.title.absent if DENIED + concept in concepts]
            contradicted = any(self._is_stated(concept, concepts) for concept in option.title.absent - set(used))
            contradicted |= any(DENIED + concept in concepts for slot in unmet for concept in slot)
            gain = value([*base, *(concepts[concept] for concept in used)]) - cost - 0.3 * contradicted
            title = option.title
            rank = (
                round(gain, 3),
                option.is_under,
                len(set(used) & set(named)),
                title.unspecified,
                not title.residual,
                len(title.absent),
            )
            if best_rank is None or rank > best_rank:
                assumed = tuple(slot[0] for slot in unmet)
                best, best_rank = Choice(option.code, tuple(c for c in used if c not in named), assumed), rank
        return best

    def is_vaguer(self, code: str, other: str) -> bool:
        """Whether the `other` code of the same category says all that this one does, and more."""
        title, others = self.title(code), self.title(other)
        if code == other or code[:3] != other[:3] or not (title.unspecified or title.absent):
            return False
        said = self._said(other)
        kept = (slot for slot in title.slots if self._cost(slot) > _ASSUMED and title.vague.isdisjoint(slot))
        says_as_much = all(not said.isdisjoint(slot) or self._lexicon.kind(slot[0]) == Kind.GENERIC for slot in kept)
        says_more = others.unspecified < title.unspecified or len(others.slots) > len(title.slots)
        return says_as_much and says_more

    def _title(self, code: str) -> Title:
        entry = self._system.nearest(code)
        return read_title(entry.description if entry else "", self._lexicon)

    def _cost(self, slot: tuple[str, ...]) -> float:
        if not self._lexicon.assumed.isdisjoint(slot) or self._lexicon.kind(slot[0]) == Kind.GENERIC:
            return _ASSUMED
        return _INVENTED_SIDE if self._lexicon.kind(slot[0]) == Kind.SIDE else _UNSUPPORTED

    def _is_stated(self, concept: str, concepts: Mapping[str, Support]) -> bool:
        return concept in concepts and self._lexicon.kind(concept) != Kind.SITE

    def _index_category(self, category: str) -> dict[str, list[str]]:
        """A category's codes, by each concept that their titles state or deny."""
        by_concept: dict[str, list[str]] = {}
        for leaf in self._system.leaves(category) if category in self._system.entries else ():
            title = self.title(leaf)
            for concept in (*title.concepts, *(DENIED + absent for absent in title.absent)):
                by_concept.setdefault(concept, []).append(leaf)
        return by_concept

    def _start_at(self, code: str, named: tuple[str, ...]) -> _Start:
        title, under = self.title(code), frozenset(self._system.leaves(code))
        common = frozenset.intersection(*(self.title(leaf).concepts for leaf in under))
        settled = self._with_implied({*named, *common, *(slot[0] for slot in title.slots if len(slot) == 1)})
        fixed = [
            slot for slot in title.slots if title.vague.isdisjoint(slot) or self._lexicon.kind(slot[0]) == Kind.OTHER
        ]
        return _Start(title, under, settled, fixed, frozenset().union(*(self.title(leaf).absent for leaf in under)))

    def _option_at(self, code: str, named: tuple[str, ...], leaf: str) -> _Option | None:
        """What it takes for a match to end at `leaf`, or None if that is another condition."""
        start, title, kind = self._start(code, named), self.title(leaf), self._lexicon.kind
        is_under = leaf in start.under
        dropped = [slot for slot in start.fixed if self._said(leaf).isdisjoint(slot)]
        is_another_disease = any(kind(slot[0]) == Kind.OTHER for slot in dropped)
        is_named_exactly = start.title.residual and not title.residual
        if not is_under and (
            is_another_disease or is_named_exactly or self._leaves_site(dropped, title, start.settled)
        ):
            return None
        known = start.settled | start.title.concepts if is_under and len(start.under) == 1 else start.settled
        needed = tuple(slot for slot in title.slots if known.isdisjoint(slot))
        lost = frozenset(concept for slot in dropped for concept in slot if kind(concept) != Kind.GENERIC)
        return _Option(leaf, title, needed, lost, title.absent - start.absent, is_under)

    def _leaves_site(self, dropped: list[tuple[str, ...]], title: Title, settled: frozenset[str]) -> bool:
        """Whether a title gives up the named code's site without stating another."""
        kind = self._lexicon.kind
        states_a_site = any(kind(concept) == Kind.SITE for concept in title.concepts - settled)
        return not states_a_site and any(kind(slot[0]) == Kind.SITE for slot in dropped)

    def _with_implied(self, concepts: Iterable[str]) -> frozenset[str]:
        return frozenset(
            word
            for concept in concepts
            for word in (concept, *concept.split(), *(broader for broader, _ in self._lexicon.implied(concept)))
        )
