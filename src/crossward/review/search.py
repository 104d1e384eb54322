"""Finding a code by its words, by shorthand or by its first characters, and walking its hierarchy."""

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
from crossward.icd.system import Status
from crossward.notes.cleaning import clean

_LISTED = 40
_MOST_WORDS = 12
_ALIKE = 80  # percent of the letters of a mistyped word
_WORD = re.compile(r"[^\W_]+")


class CodeSearch:
    def __init__(self, rules: BuiltinCoder) -> None:
        self._rules, self._system, self._wording = rules, rules.system, rules.wording.data
        self._same = [[key, *phrases] for key, phrases in self._wording["same"].items()]
        self._lock = threading.Lock()

    def prepare(self) -> None:
        """Build the index now, so that the first search does not wait for it."""
        with self._lock:
            self._index  # noqa: B018

    def close(self) -> None:
        with self._lock:
            if "_index" in vars(self):
                self._index.close()

    def find(self, query: str) -> list[dict[str, Any]]:
        """Codes that start as it does, what the built-in coder makes of it, then terms that have all its words."""
        query = clean(query).text.strip()
        words = _WORD.findall(query.lower())[:_MOST_WORDS]
        words = [word for word in words if word not in self._wording["stop"].split()] or words
        coded, worded = self._coded(query), self._worded(words, "AND")
        # The coder passes over half a word, as in "copd exac". A code of its category that has them all is closer.
        vague = {self._system.category(code) for code in coded if code not in worded}
        closer = (code for code in worded if self._system.category(code) in vague)
        numbers = set(filter(str.isdigit, words))  # Nor may it pass over a number: "dm 1" is not type 2.
        fitting = (code for code in coded if numbers <= set(_WORD.findall(self._system.describe(code))))
        found = dict.fromkeys(chain(self._starting(query), closer, fitting, worded, coded))
        if not found:
            words = [self._respelled(word) for word in words]
            found = dict.fromkeys(self._coded(" ".join(words)) + self._worded(words, "OR"))
        return [self._about(code) for code in islice(found, _LISTED)]

    def under(self, code: str) -> dict[str, Any]:
        """The codes just under a code or, if there are none, those beside it. `above` is where to go up to."""
        parent = code if self._narrower(code) else self._parent(code)
        codes = [self._about(each) for each in self._narrower(parent)] if parent else []
        return {"parent": parent and self._about(parent), "above": parent and self._parent(parent), "codes": codes}

    def _about(self, code: str) -> dict[str, Any]:
        system, entry = self._system, self._system.entries.get(code)
        return {
            "code": code,
            "description": system.describe(code),
            "terms": entry.terms if entry else (),
            "billable": system.status(code) is Status.BILLABLE,
            "has_children": bool(self._narrower(code)),
        }

    def _narrower(self, code: str) -> list[str]:
        if self._system.status(code) is not Status.INCOMPLETE:
            return []
        return self._system.children.get(code) or self._system.completions(code)

    def _parent(self, code: str) -> str | None:
        entry = self._system.nearest(code)
        return entry and (entry.parent if entry.code == code else entry.code)

    def _starting(self, query: str) -> Iterator[str]:
        code = self._system.spell(query)
        if self._system.entry(code):
            yield code
            yield from self._narrower(code) if self._system.completions(code) else ()
        if any(map(str.isdigit, key := undotted(code))):
            start = bisect_left(self._keys, (key, ""))
            yield from (each for _, each in takewhile(lambda k: k[0].startswith(key), self._keys[start:][:_LISTED]))

    def _coded(self, query: str) -> list[str]:
        """What the built-in coder assigns to the query, in which "af" counts as "AF"."""
        capitals = self._wording["capitals"]
        text = _WORD.sub(lambda word: word[0].upper() if word[0].upper() in capitals else word[0], query)
        (proposals,) = self._rules.propose([text], CareSetting.INPATIENT)
        sure = sorted((p for p in proposals if p.probability >= self._rules.threshold), key=lambda p: -p.probability)
        return [each.code for each in sure]

    def _respelled(self, word: str) -> str:
        nearest = process.extractOne(word, self._vocabulary, scorer=fuzz.ratio, score_cutoff=_ALIKE)
        return nearest[0] if nearest and word.isalpha() else word

    def _worded(self, words: list[str], joint: str) -> list[str]:
        if len("".join(words)) < 2:
            return []
        match = f" {joint} ".join(map(self._alternatives, words))
        with self._lock:
            (found,) = self._index.execute(
                "SELECT group_concat(code, ' ') FROM "
                "(SELECT code FROM terms WHERE terms MATCH ? ORDER BY rank, rowid LIMIT ?)",
                (match, 4 * _LISTED),
            ).fetchone()
        return str(found or "").split()

    def _alternatives(self, word: str) -> str:
        """In FTS5's language. Only letters and digits are ever quoted in it."""
        wording = self._wording
        spelled = (
            wording["shorthand"].get(word) or wording["capitals"].get(word.upper()) or wording["synonyms"].get(word)
        )
        phrases = [spelled or "", *(phrase for same in self._same if word in same for phrase in same)]
        others = (" AND ".join(f'"{each}"' for each in _WORD.findall(phrase)) for phrase in phrases if phrase)
        own = f'"{word}" OR "{word}"*' if len(word) > 1 and word.isalpha() else f'"{word}"'
        return f"({' OR '.join([own, *(f'({each})' for each in others)])})"

    @cached_property
    def _vocabulary(self) -> list[str]:
        with self._lock:
            return [word for (word,) in self._index.execute("SELECT term FROM vocabulary")]

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        return sorted((undotted(code), code) for code in self._system.entries if not is_block(code))

    @cached_property
    def _index(self) -> sqlite3.Connection:
        """Without a stemmer, so that the start of any word finds it. The built-in coder covers their other forms."""
        system = self._system
        entries = (entry for entry in system.entries.values() if not (system.is_icd10cm and is_block(entry.code)))
        terms = ((entry.code, term) for entry in entries for term in (entry.description, *entry.terms))
        names = [(code, name) for code, name in self._wording["index"] if system.is_icd10cm and system.entry(code)]
        index = sqlite3.connect(":memory:", check_same_thread=False)
        index.execute("CREATE VIRTUAL TABLE terms USING fts5(code UNINDEXED, term, detail = column)")
        index.execute("CREATE VIRTUAL TABLE vocabulary USING fts5vocab(terms, row)")
        with index:  # in one statement, which leaves Python free to answer the page meanwhile
            index.execute(
                "INSERT INTO terms SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)",
                [json.dumps([*names, *terms])],
            )
        return index
