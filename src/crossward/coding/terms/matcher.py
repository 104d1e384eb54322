"""Finding a code system's terms in notes, in any word order and with some words missing."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.terms.index import MIN_COVERAGE, TermIndex
from crossward.coding.terms.terms import TermFlag
from crossward.coding.terms.vocabulary import SimilarStem
from crossward.coding.text.batch import Batch
from crossward.coding.text.ragged import IndexArray, concatenate_ranges, segment_max, segment_starts

_MAX_DISTANCE = 6  # how far a word may lie from the term's rare word
_BLOCK_SIZE = 800  # words matched at a time, so that time grows linearly with a note's length

MATCH = np.dtype(
    [
        ("term", np.int32),
        ("code", np.int32),  # an index into `TermIndex.codes`
        ("flags", np.int32),
        ("first", np.int32),  # indices into the batch's words
        ("last", np.int32),
        ("word_mask", np.int32),  # a bit for each word from the first, set if it is the term's
        ("coverage", np.float32),  # the share of the term's weight that was found
        ("weight", np.float32),  # the summed IDF of the words found
        ("words", np.float32),
        ("missing", np.float32),
        ("gap", np.float32),  # other words between those found
        ("crossings", np.float32),  # clause breaks between them
        ("similarity", np.float32),  # of the word least like its term's
        ("quality", np.float32),  # weight · coverage² · 0.85^gap · 0.7^crossings
        ("max_relative_quality", np.float32),  # the maximum, over its words, of quality / best quality on that word
        ("min_relative_quality", np.float32),  # the minimum of the same
    ]
)
Matches = NDArray[np.void]
_OCCURRENCE = np.dtype([("word", np.intp), ("index", np.intp), ("similarity", np.float64)])


def find_terms(index: TermIndex, batch: Batch, stems: Sequence[Sequence[SimilarStem]]) -> Matches:
    """Return the term matches in a batch, note by note. `stems` has the stems that each word may stand for."""
    found = [np.empty(0, MATCH)]
    for start, end in _blocks(batch.sentence):
        occurrences = [
            (word, word_index, similarity) for word_index in range(start, end) for word, similarity in stems[word_index]
        ]
        if occurrences:
            found.append(_find(index, batch, np.array(occurrences, _OCCURRENCE)))
    matches = np.concatenate(found)
    return matches.take(np.lexsort((matches["term"], batch.note[matches["first"]])))


def _find(index: TermIndex, batch: Batch, occurrences: NDArray[np.void]) -> Matches:
    occurrences = occurrences[np.argsort(occurrences["word"], kind="stable")]
    word, word_index, similarity = occurrences["word"], occurrences["index"], occurrences["similarity"]
    # Positions leave a gap between sentences, so that a match never spans two.
    clause, position = batch.clause, word_index + 3 * _MAX_DISTANCE * batch.sentence[word_index]
    term, anchor = _anchored(index, word, position)

    # For each word of each term, the occurrence nearest to the anchor's.
    stride = int(position.max()) + 2 * _MAX_DISTANCE + 1
    keys = word * stride + position
    term_words = index.term_words[term]
    wanted = term_words.astype(np.int64) * stride + position[anchor, None]
    after = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    before = np.maximum(after - 1, 0)
    within = clause[word_index]
    distance = [np.abs(keys[side] - wanted) + 3 * (within[side] != within[anchor, None]) for side in (before, after)]
    nearest = np.where(distance[0] <= distance[1], before, after)
    hit = np.abs(keys[nearest] - wanted) <= _MAX_DISTANCE

    idf = index.idf[term_words]
    weight = (idf * similarity[nearest] * hit).sum(1)
    coverage = weight / idf.sum(1)
    keep = (coverage >= MIN_COVERAGE) & ~(index.required[term_words] & ~hit).any(1)
    term, hit, nearest, word_indices = term[keep], hit[keep], nearest[keep], word_index[nearest[keep]]

    matches = np.zeros(len(term), MATCH)
    matches["term"], matches["code"], matches["flags"] = term, index.term_code[term], index.term_flags[term]
    matches["weight"], matches["coverage"] = weight[keep], coverage[keep]
    matches["first"] = first = np.where(hit, word_indices, len(clause)).min(1)
    matches["last"] = last = np.where(hit, word_indices, 0).max(1)
    matches["word_mask"] = np.bitwise_or.reduce(hit << np.where(hit, word_indices - first[:, None], 0), axis=1)
    matches["words"] = words = hit.sum(1)
    matches["missing"] = (idf[keep] > 0).sum(1) - words
    matches["gap"] = np.maximum(last - first + 1 - words, 0)
    matches["crossings"] = clause[last] - clause[first]
    matches["similarity"] = np.where(hit, similarity[nearest], 1).min(1)
    _, once = np.unique((term * len(clause) + first) * (2 * _MAX_DISTANCE + 1) + last - first, return_index=True)
    return _score_overlaps(matches.take(once), hit[once], word_indices[once] - word_index.min())


def _anchored(index: TermIndex, word: IndexArray, position: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return (term, occurrence of one of its anchors) wherever a partner of that anchor is nearby."""
    order = np.argsort(position, kind="stable")
    in_order = position[order]
    anchor, near = concatenate_ranges(
        np.searchsorted(in_order, position - _MAX_DISTANCE), np.searchsorted(in_order, position + _MAX_DISTANCE + 1)
    )
    pairs = word[anchor] * len(index.idf) + word[order[near]]
    pair, slot = concatenate_ranges(np.searchsorted(index.pairs, pairs), np.searchsorted(index.pairs, pairs, "right"))
    both = np.sort(index.pair_term[slot].astype(np.intp) * len(word) + anchor[pair])
    return np.divmod(both[segment_starts(both)], len(word))


def _score_overlaps(matches: Matches, hit: NDArray[np.bool_], word_indices: NDArray[Any]) -> Matches:
    """Score each match against the others that use its words, and drop partial matches that are much worse."""
    # A side belongs to the nearest thing named: "left knee pain and right hip pain" has no right knee.
    near = np.flatnonzero(
        (matches["flags"] & TermFlag.SIDED == 0) | ((matches["crossings"] == 0) & (matches["gap"] <= 2))
    )
    matches, hit = matches.take(near), hit[near]
    match, word_index = np.nonzero(hit)[0], word_indices[near][hit]
    quality = matches["weight"] * matches["coverage"] ** 2 * 0.85 ** matches["gap"] * 0.7 ** matches["crossings"]
    best, firsts = (
        segment_max(word_index, quality[match], word_index.max(initial=0) + 1)[word_index],
        np.flatnonzero(segment_starts(match)),
    )
    matches["quality"] = quality
    matches["max_relative_quality"] = quality / np.minimum.reduceat(best, firsts)
    matches["min_relative_quality"] = quality / np.maximum.reduceat(best, firsts)
    whole = (matches["missing"] == 0) & (matches["gap"] <= 2)
    return matches.compress(whole | (matches["max_relative_quality"] >= 0.6))


def _blocks(sentence: IndexArray) -> Iterator[tuple[int, int]]:
    """Yield ranges of whole sentences. A very long sentence is cut into parts that overlap by the longest match."""
    start = 0
    for first, end in pairwise([*np.flatnonzero(segment_starts(sentence)).tolist(), len(sentence)]):
        if end - start > 2 * _BLOCK_SIZE:
            yield start, first
            start = first
        while end - start > 2 * _BLOCK_SIZE:
            yield start, start + _BLOCK_SIZE + 2 * _MAX_DISTANCE
            start += _BLOCK_SIZE
    yield start, len(sentence)
