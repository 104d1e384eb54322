"""A code system's terms as tables of word numbers, built once and cached."""

import hashlib
import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from crossward.coding.terms.terms import Term, TermFlag, TermReader
from crossward.coding.terms.vocabulary import TermVocabulary
from crossward.coding.text.normalization import Normalizer, stemmer_version
from crossward.errors import CrosswardError
from crossward.files import cache_folder, replacing
from crossward.icd.system import CodeSystem

MIN_COVERAGE = 0.6
_WIDTH = 10  # words in a term; a longer one is matched by its rarest


@dataclass(frozen=True, eq=False)
class TermIndex:
    """A code system's terms as arrays, for matching.

    Each term is a row of `term_words`: its word numbers, rarest first, padded with the vocabulary's size.
    """

    codes: list[str]
    vocabulary: TermVocabulary
    descriptions: dict[str, str]
    """For every entry, its description's flags and stems, separated by spaces."""
    term_code: NDArray[np.int32]
    term_flags: NDArray[np.int32]
    term_words: NDArray[np.int32]
    idf: NDArray[np.float32]
    required: NDArray[np.bool_]
    pairs: NDArray[np.int64]
    """Sorted pairs of an anchor and a partner. A term cannot reach `MIN_COVERAGE` without one of its pairs."""
    pair_term: NDArray[np.int32]

    @staticmethod
    def of(system: CodeSystem, normalizer: Normalizer) -> "TermIndex":
        """Return a code system's index, from the cache if it has been built before."""
        path = cache_folder() / f"terms-{_fingerprint(system, normalizer)}.safetensors"
        with suppress(OSError, SafetensorError), safe_open(path, "numpy") as stored:
            names = {name: json.loads(value) for name, value in stored.metadata().items()}
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
            return TermIndex(names["codes"], TermVocabulary(*names["vocabulary"]), names["descriptions"], **arrays)
        index = _build(TermReader(system, normalizer), normalizer)
        arrays = {name: value for name, value in vars(index).items() if isinstance(value, np.ndarray)}
        names = {
            "codes": index.codes,
            "vocabulary": index.vocabulary.__reduce__()[1],
            "descriptions": index.descriptions,
        }
        with suppress(CrosswardError), replacing(path, private=False) as draft:  # a failure only slows the next start
            draft.write_bytes(save(arrays, {name: json.dumps(value) for name, value in names.items()}))
        return index

    def description(self, code: str) -> tuple[TermFlag, list[str]]:
        """Return the flags and the stems of an entry's description."""
        flags, *stems = self.descriptions[code].split()
        return TermFlag(int(flags)), stems


def _build(reader: TermReader, normalizer: Normalizer) -> TermIndex:
    terms = list(filter(_has_a_whole_word, reader.terms()))
    first_local = len({word.stem for term in terms for word in term.words})
    terms += filter(_has_a_whole_word, reader.local_terms())
    vague = {tuple(normalizer.stems(phrase)) for phrase in normalizer.data["too_vague"]}
    official = dict.fromkeys(word.stem for term in terms if TermFlag.INDEX not in term.flags for word in term.words)
    stems = list(official | dict.fromkeys(word.stem for term in terms for word in term.words))
    number = {stem: position for position, stem in enumerate(stems)}
    forms = {word.written: number[word.stem] for term in terms for word in term.words}
    forms |= {form: number[key] for same in normalizer.data["same"].values() for form in same
              if " " not in form and (key := "".join(normalizer.stems(form))) in number}  # fmt: skip

    # IDF is counted over categories, or the thousands of fracture codes would make "fracture" worthless.
    used = {(word.stem, term.code[:3]) for term in terms for word in term.words}
    category_counts, categories = Counter(stem for stem, _ in used), len({category for _, category in used})
    idf = np.array([*(np.log((categories + 10) / (category_counts[stem] + 1)) for stem in stems), 0], np.float32)
    required = [stem in normalizer.sides or stem[0].isdigit() or (len(stem) == 1 and stem.isascii()) for stem in stems]

    codes = list(dict.fromkeys(term.code for term in terms))
    code_number = {code: position for position, code in enumerate(codes)}
    rank = np.argsort(np.argsort(-idf, kind="stable")).tolist()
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
        rows[row] = term.flags if TermFlag.INDEX in term.flags else rows.get(row, term.flags)
    table = np.array(list(rows), np.int32).reshape(-1, _WIDTH + 1)
    term_words = np.ascontiguousarray(table[:, 1:])
    pairs, pair_term = _pairs(term_words, idf)
    return TermIndex(
        codes=codes,
        vocabulary=TermVocabulary(stems, len(official), first_local, forms),
        descriptions={code: _joined(term) for code, term in reader.descriptions.items()},
        term_code=np.ascontiguousarray(table[:, 0]),
        term_flags=np.array(list(rows.values()), np.int32),
        term_words=term_words,
        idf=idf,
        required=np.array([*required, False]),
        pairs=pairs,
        pair_term=pair_term,
    )


def _has_a_whole_word(term: Term) -> bool:
    return any(len(word.stem) > 2 or not word.stem.isascii() for word in term.words)


def _joined(term: Term) -> str:
    return " ".join([str(int(term.flags)), *(word.stem for word in term.words)])


def _pairs(term_words: NDArray[np.int32], idf: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Return the sorted (anchor, partner) pairs of words that a match must contain one of, and the term of each.

    A term's anchors are its rarest words, as many as it takes that a match without any of them falls below
    `MIN_COVERAGE`. An anchor's partners are chosen in the same way from the other words. An anchor that reaches
    `MIN_COVERAGE` alone is its own partner.
    """
    weights = idf[term_words]
    spare = (1 - MIN_COVERAGE) * weights.sum(1, keepdims=True)
    term, anchor = np.nonzero((weights.cumsum(1) - weights <= spare) & (weights > 0))
    itself = anchor[:, None] == np.arange(_WIDTH)
    others, spare = np.where(itself, 0, weights[term]), spare[term] + 1e-4
    alone = others.sum(1, keepdims=True) <= spare
    row, partner = np.nonzero(np.where(alone, itself, (others.cumsum(1) - others <= spare) & (others > 0)))
    term, anchor = term[row], anchor[row]
    pairs = term_words[term, anchor].astype(np.int64) * len(idf) + term_words[term, partner]
    order = np.argsort(pairs, kind="stable")
    return pairs[order], term[order].astype(np.int32)


def _fingerprint(system: CodeSystem, normalizer: Normalizer) -> str:
    """Return a hash of all that the index depends on, including the stemmer and the code that builds it."""
    inputs = f"{system.fingerprint}{system.is_icd10cm}{json.dumps(normalizer.data)}{stemmer_version()}"
    digest = hashlib.blake2b(inputs.encode(), digest_size=12)
    for module in ("text/normalization.py", "text/languages.py", "terms/terms.py", "terms/index.py"):
        digest.update((files("crossward.coding") / module).read_bytes())
    return digest.hexdigest()
