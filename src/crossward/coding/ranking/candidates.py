"""The codes worth scoring for a batch of notes, each with all that speaks for it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.attention_scores import UNATTENDED, AttendedCodes, AttendToBatch
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_matches import PhraseMatches
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.document import ScoredCode
from crossward.coding.text.ragged import IndexArray, Vocabulary, factorize, segment_ids, segment_rank, segment_starts
from crossward.icd.entries import is_block, undotted
from crossward.icd.spelling import dotted

_COMMONEST = 10
_MOST_BY_PHRASE = 60
_CODES = 1 << 32  # a key is a note's place times this, plus a code's number


@dataclass(frozen=True, slots=True)
class Candidates:
    """A row for each candidate, note by note. For each source, it has the place of what speaks for it there, or -1."""

    note: IndexArray
    codes: list[str]
    terms: TermMatches
    term: IndexArray
    """A group of matches: of this code, or of a close relative that the site writes as this one."""
    phrases: PhraseMatches
    phrase: IndexArray
    scored_codes: list[ScoredCode]
    ruled: IndexArray
    attention: AttendedCodes
    attended: IndexArray

    def __len__(self) -> int:
        return len(self.codes)


class CandidateGenerator:
    """Candidates from official terms, from learned phrases, from the built-in coder and from attention."""

    def __init__(self, builtin: BuiltinCoder, counts: Counts) -> None:
        self.builtin, self.counts, self.system = builtin, counts, builtin.system
        paired = {code for _, pairs in counts.phrases.values() for code in pairs}
        self._numbers = Vocabulary(sorted(paired))  # so that ties between phrases' codes fall alphabetically
        self._as_labels = lru_cache(1 << 16)(self._labels_for)
        self._variants: dict[str, list[str]] = {}
        endings: Counter[str] = Counter()
        for code in counts.commonest:
            if entry := self.system.nearest(code):
                self._variants.setdefault(entry.code, []).append(code)
                endings.update([undotted(code)[6:]] if entry.sevenths else [])
        self._endings = [ending for ending, _ in endings.most_common()]

    def candidates(self, terms: TermMatches, attend: AttendToBatch | None, top: int = 0) -> Candidates:
        batch = terms.batch
        term, by_term = self._labelled(terms.note, terms.codes)
        scored_codes = [scored for result in terms.guideline_results for scored in result.scored_codes.values()]
        ruled, by_rule = self._labelled(
            segment_ids(each.scored_codes for each in terms.guideline_results), [p.code for p in scored_codes]
        )
        phrases = PhraseMatches(batch, self.builtin.index.lexicon, self.counts, self._numbers)
        by_phrase = phrases.note * _CODES + phrases.code
        order = np.lexsort((-phrases.agreement[phrases.best], phrases.note))
        most = _MOST_BY_PHRASE + np.bincount(batch.note, minlength=len(batch)) // 20
        # Beyond the most for a note, phrases speak only for codes that terms have put forward.
        heard = order[
            (segment_rank(phrases.note) < most[phrases.note]) | np.isin(by_phrase[order], np.r_[by_term, by_rule])
        ]
        commonest = self._numbers.of(self.counts.commonest[: max(_COMMONEST, top)])
        keys = _distinct(by_term, by_rule, by_phrase[heard], np.add.outer(np.arange(len(batch)) * _CODES, commonest))

        attention = UNATTENDED
        if attend:
            wanted = self._names(keys)
            attention = attend([wanted[own] for own in batch.split(keys // _CODES)])
        by_attention = attention.note * _CODES + self._numbers.of(attention.codes)
        keys = _distinct(keys, by_attention) if attend else keys

        strongest = np.lexsort((-terms.spans.weight[terms.best[term]], terms.denied[terms.best[term]]))
        likeliest = np.argsort([-scored_codes[each].probability for each in ruled.tolist()], kind="stable")
        return Candidates(
            keys // _CODES,
            self._names(keys),
            terms,
            _chosen(keys, by_term[strongest], term[strongest]),
            phrases,
            _chosen(keys, by_phrase[heard], heard),
            scored_codes,
            _chosen(keys, by_rule[likeliest], ruled[likeliest]),
            attention,
            _chosen(keys, by_attention, np.arange(len(by_attention))),
        )

    def _names(self, keys: IndexArray) -> list[str]:
        return list(map(self._numbers.names.__getitem__, (keys % _CODES).tolist()))

    def _labelled(self, note: IndexArray, codes: Sequence[str]) -> tuple[IndexArray, IndexArray]:
        """Each label that these notes' codes may be written as: which of them it is for, and its key."""
        labels = list(map(self._as_labels, codes))
        source = segment_ids(labels)
        return source, note[source] * _CODES + self._numbers.of(chain.from_iterable(labels))

    def _labels_for(self, code: str) -> list[str]:
        """The code as the site may write it: with a seventh character, as its default, or as the code above."""
        lineage = [entry.code for entry in self.system.lineage(code) if not is_block(entry.code)] or [code]
        default = self.builtin.specificity.default(lineage[0])
        labels = [code, default, *(label for each in (default, *lineage) for label in self._variants.get(each, ()))]
        completions = self.system.completions(default)
        usual = (dotted(undotted(default).ljust(6, "X") + ending) for ending in self._endings if completions)
        labels += [next((each for each in usual if each in completions or len(each) < 8), code)]
        return list(dict.fromkeys(labels))


def _distinct(*keys: IndexArray) -> IndexArray:
    """Note by note, in order of appearance."""
    every = np.concatenate(keys, axis=None)
    distinct = every[factorize(every)[1]]
    return distinct[np.argsort(distinct // _CODES, kind="stable")]


def _chosen(keys: IndexArray, offered: IndexArray, values: IndexArray) -> IndexArray:
    """For each key, the first value that is offered for it, or -1."""
    order = np.argsort(offered, kind="stable")
    order = order[segment_starts(offered[order])]
    place = np.searchsorted(offered[order], keys)
    return np.where(np.r_[offered[order], -1][place] == keys, np.r_[values[order], -1][place], -1)
