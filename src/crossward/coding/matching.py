"""Finding a code system's terms in a note, in any word order and with some words missing."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from crossward.coding.lexicon import Lexicon, Likeness
from crossward.coding.terms import Term, TermReader, Trait
from crossward.coding.words import Word, Wording
from crossward.errors import CrosswardError
from crossward.files import cache_folder, replacing
from crossward.icd.system import CodeSystem

LEAST_COVERAGE = 0.6
_WIDTH = 10  # words in a term; a longer one is matched by its rarest
_REACH = 6  # how far a word may lie from the term's rare word
_BLOCK = 400  # words matched at a time, so that a long note costs no more a word than a short one

MATCH = np.dtype(
    [
        ("code", np.int32),  # a place in `TermIndex.codes`
        ("traits", np.int32),
        ("first", np.int32),  # places in the note's words
        ("last", np.int32),
        ("places", np.int32),  # a bit for each word from the first, set if it is the term's
        ("coverage", np.float32),  # the share of the term's weight that was found
        ("weight", np.float32),  # the summed rarity of the words found
        ("words", np.float32),
        ("missing", np.float32),
        ("gap", np.float32),  # other words between those found
        ("crossings", np.float32),  # clause breaks between them
        ("likeness", np.float32),  # of the word least like its term's
        ("quality", np.float32),
        ("unexplained", np.float32),  # quality against the best match of its least contested word
        ("uncontested", np.float32),  # and of its most contested word
    ]
)
Matches = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class TermIndex:
    """Each term is a row of word numbers, rarest first and padded with the lexicon's size."""

    codes: list[str]
    lexicon: Lexicon
    term_code: NDArray[np.int32]
    term_traits: NDArray[np.int32]
    term_words: NDArray[np.int32]
    rarity: NDArray[np.float32]
    required: NDArray[np.bool_]
    anchored: NDArray[np.int32]
    """Terms by anchor: a term cannot reach the least coverage without one of its few rarest words."""
    anchor_starts: NDArray[np.int64]

    @staticmethod
    def of(system: CodeSystem, wording: Wording) -> "TermIndex":
        """The index, from the cache if it has been built before."""
        path = cache_folder() / f"terms-{_fingerprint(system, wording)}.safetensors"
        with suppress(OSError, SafetensorError), safe_open(path, "numpy") as stored:
            names = {name: json.loads(value) for name, value in stored.metadata().items()}
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            return TermIndex(names["codes"], Lexicon(*names["lexicon"]), **arrays)
        index = _build(list(TermReader(system, wording).terms()), wording)
        arrays = {name: value for name, value in vars(index).items() if isinstance(value, np.ndarray)}
        names = {"codes": index.codes, "lexicon": index.lexicon.__reduce__()[1]}
        with suppress(CrosswardError), replacing(path) as draft:  # without a cache, only the next start is slower
            draft.write_bytes(save(arrays, {name: json.dumps(value) for name, value in names.items()}))
        return index

    def find(self, words: Sequence[Word], readings: Sequence[Sequence[Likeness]]) -> Matches:
        """Every match worth scoring. `readings` gives the lexicon's words that each of `words` may stand for."""
        position = np.array([word.position for word in words], dtype=np.int64)
        clause = np.array([word.clause for word in words], dtype=np.int64)
        found = [self._find(readings, position, clause, start, end) for start, end in _blocks(position)]
        return np.concatenate([np.empty(0, MATCH), *found])

    def _find(
        self, readings: Sequence[Sequence[Likeness]], position: NDArray[Any], clause: NDArray[Any], start: int, end: int
    ) -> Matches:
        seen = sorted((word, at, like) for at in range(start, end) for word, like in readings[at])
        if not seen:
            return np.empty(0, MATCH)
        word, place, likeness = (np.array(column) for column in zip(*seen, strict=True))
        term, anchor = self._anchored(word, likeness)

        # For each word of each term, the occurrence nearest to the anchor's.
        stride = int(position[-1]) + 2 * _REACH + 1
        keys = word * stride + position[place]
        term_words = self.term_words[term]
        wanted = term_words.astype(np.int64) * stride + position[place[anchor]][:, None]
        after = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        before = np.maximum(after - 1, 0)
        distance = [
            np.abs(keys[each] - wanted) + 3.0 * (clause[place[each]] != clause[place[anchor], None])
            for each in (before, after)
        ]
        nearest = np.where(distance[0] <= distance[1], before, after)
        hit = np.abs(keys[nearest] - wanted) <= _REACH

        rarity = self.rarity[term_words]
        weight = (rarity * likeness[nearest] * hit).sum(1)
        coverage = weight / rarity.sum(1)
        keep = (coverage >= LEAST_COVERAGE) & ~(self.required[term_words] & ~hit).any(1)
        term, hit, nearest, places = term[keep], hit[keep], nearest[keep], place[nearest[keep]]

        matches = np.zeros(len(term), MATCH)
        matches["code"], matches["traits"] = self.term_code[term], self.term_traits[term]
        matches["weight"], matches["coverage"] = weight[keep], coverage[keep]
        matches["first"] = first = np.where(hit, places, end).min(1)
        matches["last"] = last = np.where(hit, places, start).max(1)
        matches["places"] = np.bitwise_or.reduce(hit << np.where(hit, places - first[:, None], 0), axis=1)
        matches["words"] = hit.sum(1)
        matches["missing"] = (rarity[keep] > 0).sum(1) - hit.sum(1)
        matches["gap"] = np.maximum(last - first + 1 - hit.sum(1), 0)
        matches["crossings"] = clause[last] - clause[first]
        matches["likeness"] = np.where(hit, likeness[nearest], 1).min(1)
        _, once = np.unique(np.stack([term, first, last], axis=1), axis=0, return_index=True)
        return _rivalled(matches[once], np.where(hit, places - start, -1)[once], end - start)

    def _anchored(self, word: NDArray[Any], likeness: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """(term, occurrence of one of its anchors), for the terms that the block has enough words for."""
        present = np.zeros(len(self.rarity), np.float32)
        np.maximum.at(present, word, likeness)
        distinct, firsts, counts = np.unique(word, return_index=True, return_counts=True)
        owner, slot = _ranges(self.anchor_starts[distinct], np.diff(self.anchor_starts)[distinct])
        term = self.anchored[slot]
        term_words = self.term_words[term]
        rarity = self.rarity[term_words]
        possible = (rarity * present[term_words]).sum(1) >= LEAST_COVERAGE * rarity.sum(1)
        pair, occurrence = _ranges(firsts[owner[possible]], counts[owner[possible]])
        return term[possible][pair], occurrence


def _rivalled(matches: Matches, places: NDArray[Any], size: int) -> Matches:
    """Rate each match against the others that use its words, and drop the hopeless ones."""
    # A side belongs to the nearest thing named: "left knee pain and right hip pain" has no right knee.
    astray = (matches["traits"] & Trait.SIDED > 0) & ((matches["crossings"] > 0) | (matches["gap"] > 2))
    matches, places = matches[~astray], places[~astray]
    quality = matches["weight"] * matches["coverage"] ** 2 * 0.85 ** matches["gap"] * 0.7 ** matches["crossings"]
    best = np.zeros(size + 1, np.float32)
    np.maximum.at(best, places, np.broadcast_to(quality[:, None], places.shape))
    matches["quality"] = quality
    matches["unexplained"] = quality / np.where(places >= 0, best[places], np.inf).min(1)
    matches["uncontested"] = quality / np.where(places >= 0, best[places], 0).max(1)
    whole = (matches["missing"] == 0) & (matches["gap"] <= 2)
    return np.asarray(matches[whole | (matches["unexplained"] >= 0.6)])


def _ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Several ranges end to end: which range each value comes from, and the value."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner]


def _blocks(position: NDArray[np.int64]) -> Iterator[tuple[int, int]]:
    """Runs of whole sentences. One too long for that is cut into parts that overlap by the longest match."""
    start = 0
    for end in [*(np.flatnonzero(np.diff(position) > 1) + 1).tolist(), len(position)]:
        while end - start > 4 * _BLOCK:
            yield start, start + 2 * _BLOCK + 2 * _REACH
            start += 2 * _BLOCK
        if end - start >= _BLOCK or end == len(position):
            yield start, end
            start = end


def _build(terms: list[Term], wording: Wording) -> TermIndex:
    terms = [term for term in terms if any(len(word.stem) > 2 or not word.stem.isascii() for word in term.words)]
    vague = {tuple(wording.stems(each)) for each in wording.data["too_vague"]}
    official = dict.fromkeys(word.stem for term in terms if Trait.INDEX not in term.traits for word in term.words)
    stems = list(official | dict.fromkeys(word.stem for term in terms for word in term.words))
    number = {stem: place for place, stem in enumerate(stems)}
    forms = {word.written: number[word.stem] for term in terms for word in term.words}
    forms |= {form: number[key] for same in wording.data["same"].values() for form in same
              if " " not in form and (key := "".join(wording.stems(form))) in number}  # fmt: skip

    # Rarity is counted over categories, or the thousands of fracture codes would make "fracture" worthless.
    used = {(word.stem, term.code[:3]) for term in terms for word in term.words}
    spread, categories = Counter(stem for stem, _ in used), len({category for _, category in used})
    rarity = np.array([*(np.log((categories + 10) / (spread[stem] + 1)) for stem in stems), 0], np.float32)
    required = [stem in wording.sides or stem[0].isdigit() or (len(stem) == 1 and stem.isascii()) for stem in stems]

    codes = list(dict.fromkeys(term.code for term in terms))
    code_number = {code: place for place, code in enumerate(codes)}
    rank = np.argsort(np.argsort(-rarity, kind="stable")).tolist()
    rows: dict[tuple[int, ...], int] = {}
    for term in terms:
        if tuple(word.stem for word in term.words) in vague:
            continue
        words = sorted((number[word.stem] for word in term.words), key=lambda word: (not required[word], rank[word]))
        row = (
            code_number[term.code],
            *sorted(words[:_WIDTH], key=rank.__getitem__),
            *[len(stems)] * (_WIDTH - len(words)),
        )
        rows[row] = term.traits if Trait.INDEX in term.traits else rows.get(row, term.traits)
    table = np.array(list(rows), np.int32).reshape(-1, _WIDTH + 1)
    term_words = np.ascontiguousarray(table[:, 1:])

    weights = rarity[term_words]
    is_anchor = (weights.cumsum(1) - weights <= (1 - LEAST_COVERAGE) * weights.sum(1, keepdims=True)) & (weights > 0)
    anchors = term_words[is_anchor]
    return TermIndex(
        codes=codes,
        lexicon=Lexicon(stems, len(official), forms),
        term_code=np.ascontiguousarray(table[:, 0]),
        term_traits=np.array(list(rows.values()), np.int32),
        term_words=term_words,
        rarity=rarity,
        required=np.array([*required, False]),
        anchored=np.nonzero(is_anchor)[0][np.argsort(anchors, kind="stable")].astype(np.int32),
        anchor_starts=np.concatenate([[0], np.bincount(anchors, minlength=len(rarity)).cumsum()]),
    )


def _fingerprint(system: CodeSystem, wording: Wording) -> str:
    """Of all that the index depends on, the code that builds it included."""
    digest = hashlib.blake2b(
        f"{system.fingerprint}{system.is_icd10cm}{json.dumps(wording.data)}".encode(), digest_size=12
    )
    for module in ("words.py", "terms.py", "matching.py"):
        digest.update((files("crossward.coding") / module).read_bytes())
    return digest.hexdigest()
