"""Searching the code system by words, abbreviations or a code's prefix, and browsing its hierarchy."""

import json
import re
import sqlite3
import threading
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import Any

from rapidfuzz import fuzz, process

from crossward.coding.results import CareSetting
from crossward.coding.rules.coder import BuiltinCoder
from crossward.icd.entries import is_block, undotted
from crossward.icd.system import CodeStatus
from crossward.notes.cleaning import clean

_MAX_RESULTS = 40
_MAX_WORDS = 12
_MIN_SIMILARITY = 80  # rapidfuzz's ratio, from 0 to 100, for correcting a misspelled word
_WORD = re.compile(r"[^\W_]+")


class CodeSearch:
    """The search behind the page's code picker: SQLite full-text search, combined with the built-in coder."""

    def __init__(self, rules: BuiltinCoder) -> None:
        self._rules, self._system, self._wording = rules, rules.system, rules.normalizer.data
        self._synonym_sets = [[key, *phrases] for key, phrases in self._wording["same"].items()]
        self._lock = threading.Lock()

    def prepare(self) -> None:
        """Build the index now, so that the first search does not wait for it."""
        with self._lock:
            self._index  # noqa: B018

    def close(self) -> None:
        """Close the full-text index, if it was built."""
        with self._lock:
            if "_index" in vars(self):
                self._index.close()

    def find(self, query: str) -> list[dict[str, Any]]:
        """Return the codes that match a query, best first.

        First come codes that start with the query, then those that the built-in coder assigns to it, then those with a
        term that has all its words. If none match, misspelled words are corrected and any one word may match.
        """
        query = clean(query).text.strip()
        words = _WORD.findall(query.lower())[:_MAX_WORDS]
        words = [word for word in words if word not in self._wording["stop"].split()] or words
        from_coder, from_index = self._from_coder(query), self._from_index(words, "AND")
        # The coder ignores a partial word, as in "copd exac". Prefer a code of the same category with every word.
        partial_categories = {self._system.category(code) for code in from_coder if code not in from_index}
        closer = (code for code in from_index if self._system.category(code) in partial_categories)
        numbers = set(filter(str.isdigit, words))  # A number must match too: "dm 1" is not type 2.
        with_numbers = (code for code in from_coder if numbers <= set(_WORD.findall(self._system.describe(code))))
        found = dict.fromkeys(chain(self._by_prefix(query), closer, with_numbers, from_index, from_coder))
        if not found:
            words = [self._correct_spelling(word) for word in words]
            found = dict.fromkeys(self._from_coder(" ".join(words)) + self._from_index(words, "OR"))
        return [self._describe(code) for code in islice(found, _MAX_RESULTS)]

    def under(self, code: str) -> dict[str, Any]:
        """Return a code's children, or its siblings if it has none, with their `parent` and the code `above` that."""
        parent = code if self._children(code) else self._parent(code)
        codes = [self._describe(child) for child in self._children(parent)] if parent else []
        return {"parent": parent and self._describe(parent), "above": parent and self._parent(parent), "codes": codes}

    def _describe(self, code: str) -> dict[str, Any]:
        system, entry = self._system, self._system.entries.get(code)
        return {
            "code": code,
            "description": system.describe(code),
            "terms": entry.terms if entry else (),
            "billable": system.status(code) is CodeStatus.BILLABLE,
            "has_children": bool(self._children(code)),
        }

    def _children(self, code: str) -> list[str]:
        if self._system.status(code) is not CodeStatus.INCOMPLETE:
            return []
        return self._system.children.get(code) or self._system.completions(code)

    def _parent(self, code: str) -> str | None:
        entry = self._system.nearest(code)
        return entry and (entry.parent if entry.code == code else entry.code)

    def _by_prefix(self, query: str) -> Iterator[str]:
        code = self._system.spell(query)
        if self._system.entry(code):
            yield code
            yield from self._children(code) if self._system.completions(code) else ()
        if any(map(str.isdigit, key := undotted(code))):
            start = bisect_left(self._keys, (key, ""))
            yield from (
                match for _, match in takewhile(lambda k: k[0].startswith(key), self._keys[start:][:_MAX_RESULTS])
            )

    def _from_coder(self, query: str) -> list[str]:
        """Return the codes that the built-in coder assigns to the query. Abbreviations may be in lower case."""
        capitals = self._wording["capitals"]
        text = _WORD.sub(lambda word: word[0].upper() if word[0].upper() in capitals else word[0], query)
        (scored_codes,) = self._rules.predict([text], CareSetting.INPATIENT)
        assigned = sorted(
            (scored for scored in scored_codes if scored.probability >= self._rules.threshold),
            key=lambda scored: -scored.probability,
        )
        return [scored.code for scored in assigned]

    def _correct_spelling(self, word: str) -> str:
        nearest = process.extractOne(word, self._vocabulary, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY)
        return nearest[0] if nearest and word.isalpha() else word

    def _from_index(self, words: list[str], operator: str) -> list[str]:
        """Return the codes with a term that matches the words, joined by the operator AND or OR."""
        if len("".join(words)) < 2:
            return []
        match = f" {operator} ".join(map(self._alternatives, words))
        with self._lock:
            (found,) = self._index.execute(
                "SELECT group_concat(code, ' ') FROM "
                "(SELECT code FROM terms WHERE terms MATCH ? ORDER BY rank, rowid LIMIT ?)",
                (match, 4 * _MAX_RESULTS),
            ).fetchone()
        return str(found or "").split()

    def _alternatives(self, word: str) -> str:
        """Return an FTS5 query for a word, its prefix and its synonyms. Only letters and digits are quoted."""
        wording = self._wording
        expansion = (
            wording["shorthand"].get(word) or wording["capitals"].get(word.upper()) or wording["synonyms"].get(word)
        )
        phrases = [expansion or "", *(phrase for same in self._synonym_sets if word in same for phrase in same)]
        others = (" AND ".join(f'"{token}"' for token in _WORD.findall(phrase)) for phrase in phrases if phrase)
        word_or_prefix = f'"{word}" OR "{word}"*' if len(word) > 1 and word.isalpha() else f'"{word}"'
        return f"({' OR '.join([word_or_prefix, *(f'({other})' for other in others)])})"

    @cached_property
    def _vocabulary(self) -> list[str]:
        with self._lock:
            return [word for (word,) in self._index.execute("SELECT term FROM vocabulary")]

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        return sorted((undotted(code), code) for code in self._system.entries if not is_block(code))

    @cached_property
    def _index(self) -> sqlite3.Connection:
        """The in-memory FTS5 index of all terms.

        It has no stemmer, so that any prefix of a word matches. The built-in coder handles inflected forms.
        """
        system = self._system
        entries = (entry for entry in system.entries.values() if not (system.is_icd10cm and is_block(entry.code)))
        terms = ((entry.code, term) for entry in entries for term in (entry.description, *entry.terms))
        names = [(code, name) for code, name in self._wording["index"] if system.is_icd10cm and system.entry(code)]
        index = sqlite3.connect(":memory:", check_same_thread=False)
        index.execute("CREATE VIRTUAL TABLE terms USING fts5(code UNINDEXED, term, detail = column)")
        index.execute("CREATE VIRTUAL TABLE vocabulary USING fts5vocab(terms, row)")
        with index:  # one statement, so that SQLite releases the GIL and requests are answered meanwhile
            index.execute(
                "INSERT INTO terms SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)",
                [json.dumps([*names, *terms])],
            )
        return index
