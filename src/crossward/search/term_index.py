"""An inverted index of a release's terms. It is built once and cached."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from importlib.metadata import version
from math import log as logarithm
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.caches import cached_table, version_of_files
from crossward.coding.linking import files
from crossward.coding.linking.lexicon import Kind, Lexicon
from crossward.icd.releases import Release
from crossward.progress import log
from crossward.search import terms
from crossward.search.terms import Term

WORD = re.compile(r"[^\W_]+")
_KIND_WEIGHTS = {Kind.OTHER: 1.0, Kind.SITE: 1.0, Kind.SIDE: 0.5, Kind.QUALIFIER: 0.7, Kind.GENERIC: 0.5}
_OPTIONAL = 0.8
"""How much a word of the query counts when a term only allows it."""

QueryWord = Mapping[str, float]
"""The standard words that one word of a query may stand for, each with how well. Its own is first."""


class TermIndex:
    """Scores a release's terms against a query by the IDF of the words that they share."""

    def __init__(self, release: Release) -> None:
        self._lexicon = lexicon = Lexicon.shipped()
        own = version_of_files(Path(__file__), Path(terms.__file__), terms.EVERYDAY_WORDS)
        key = f"{release.fingerprint}-{files.fingerprint()}-{own}-{version('PyStemmer')}"
        header, self._rows = cached_table(f"search-{key}", lambda: _build(release, lexicon))
        self._size: int = header["size"]
        self._counts: dict[str, int] = header["counts"]
        self.in_category = lru_cache(1 << 10)(self._in_category)

    def __contains__(self, word: str) -> bool:
        return word in self._counts

    def weight(self, word: str) -> float:
        """Return how telling a standard word is: its IDF, reduced for a word that only qualifies a condition."""
        return _weight(word, self._counts.get(word, 0), self._size, self._lexicon)

    def best(self, query: Sequence[QueryWord], count: int) -> dict[str, float]:
        """Return the codes of the `count` best terms, each with a score that is about 1 for a perfect match.

        The score is mainly the share of the query that a term explains, and then the share of the term in the query.
        """
        codes, totals, preferences = self._columns
        explained, covered, total = np.zeros(self._size), np.zeros(self._size), 0.0
        for meanings in query:
            strengths, weights = np.zeros(self._size), np.zeros(self._size)
            for word, strength in sorted(meanings.items(), key=lambda meaning: meaning[1]):
                required, optional = json.loads(self._rows.get(f"word {word}", b"[[],[]]"))
                strengths[optional] = np.maximum(strengths[optional], strength * _OPTIONAL)
                strengths[required], weights[required] = strength, self.weight(word)
            weight = self.weight(next(iter(meanings)))
            explained += strengths * weight
            covered += weights
            total += weight
        (found,) = np.nonzero(covered)
        share = np.minimum(covered[found] / totals[found], 1)
        of_query = explained[found] / total
        scores = of_query**1.2 * (0.4 + 0.6 * share + preferences[found] * (share * of_query) ** 4)
        best: dict[str, float] = {}
        for row in np.argsort(-scores, kind="stable")[:count]:
            best.setdefault(codes[found[row]], float(scores[row]))
        return best

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The words of the terms as they are written, in alphabetical order, each with the number of its uses."""
        return dict(json.loads(self._rows["spellings"]))

    def _in_category(self, category: str) -> list[tuple[str, list[str]]]:
        """Return the code and the words of each term in a category."""
        return [(code, words.split()) for code, words in json.loads(self._rows.get(f"category {category}", b"[]"))]

    @cached_property
    def _columns(self) -> tuple[list[str], NDArray[np.float64], NDArray[np.float64]]:
        """Each term's code, the total weight of its words, and its preference."""
        codes, totals, preferences = json.loads(self._rows["terms"])
        return codes, np.array(totals), np.array(preferences)


def _weight(word: str, count: int, size: int, lexicon: Lexicon) -> float:
    # The 20 keeps a very rare word, or an unknown one, from outweighing all the others.
    return logarithm(2 + size / (count + 20)) * _KIND_WEIGHTS[lexicon.kind(word)]


def _build(release: Release, lexicon: Lexicon) -> tuple[dict[str, Any], dict[str, Any]]:
    log.info("Preparing the search of %s. This is done once.", release.system.name)
    distinct: dict[tuple[str, frozenset[str]], Term] = {}
    titles: dict[str, tuple[str, ...]] = {}
    spellings: Counter[str] = Counter()
    for term in terms.terms_of(release, lexicon):
        spellings.update(WORD.findall(term.text.lower()))
        titles.setdefault(term.code, term.words)
        if (same := distinct.setdefault(key := (term.code, frozenset(term.words)), term)) is not term:
            merged = term.optional + same.optional, max(term.preference, same.preference)
            distinct[key] = Term(term.code, term.words, *merged, term.text)
    kept = [term for term in distinct.values() if term.words]
    postings: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    categories: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for number, term in enumerate(kept):
        categories[f"category {release.system.category(term.code)}"].append((term.code, " ".join(term.words)))
        for word in term.words:
            postings[word][0].append(number)
        for word in {*term.optional, *titles[term.code]}.difference(term.words):
            postings[word][1].append(number)
    counts = {word: len(required) for word, (required, _) in postings.items()}
    weights = {word: _weight(word, count, len(kept), lexicon) for word, count in counts.items()}
    totals = [round(sum(map(weights.__getitem__, term.words)), 2) for term in kept]
    rows: dict[str, Any] = {f"word {word}": numbers for word, numbers in postings.items()}
    rows["terms"] = [term.code for term in kept], totals, [round(term.preference, 2) for term in kept]
    rows["spellings"] = sorted(spellings.items())
    return {"size": len(kept), "counts": counts}, rows | categories
