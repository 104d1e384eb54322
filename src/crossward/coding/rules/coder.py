"""The built-in coder, which matches a code system's terms in notes and applies the coding guidelines."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import Assertion, Cues
from crossward.coding.results import CareSetting
from crossward.coding.rules.guidelines import CodeMention, GuidelineResult, Guidelines
from crossward.coding.rules.specificity import SpecificityResolver
from crossward.coding.scored_codes import ScoredCode, WeightedSpan
from crossward.coding.terms.index import TermIndex
from crossward.coding.terms.matcher import Matches, find_terms
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.batch import Batch
from crossward.coding.text.document import Document
from crossward.coding.text.languages import wording_for
from crossward.coding.text.normalization import Normalizer
from crossward.icd.system import CodeSystem

_CHAPTERS = {"pregnancy_or_birth": "OP", "congenital": "Q", "external_cause": "VWXY", "status": "Z"}
_SCORED_FLAGS = [flag for flag in TermFlag if flag not in (TermFlag.SIDED, TermFlag.TAKES_SEVENTH)]
_NOT_A_PLAIN_NAME = TermFlag.OTHER | TermFlag.ELSEWHERE | TermFlag.ONE_OF_SEVERAL | TermFlag.HAS_CHILDREN
_VERBATIM_PROBABILITY = 0.4
_MIN_PROBABILITY = 0.02

_RankedMatch = tuple[int, int, int, int, bool, float, bool]
"""(code number, first word, last word, word mask, is from synonyms.txt, probability, is likely)."""


class BuiltinCoder:
    """A coder that needs no training: it matches terms, scores each match and applies the guidelines.

    A trained coder stores one of these with all its data, and uses its codes as a source of evidence.

    Args:
        system: The code system whose terms are matched.
        normalizer: Turns notes and terms into comparable words.
        cues: The cues for negation, uncertainty, history and family.
        guidelines: The coding conventions.
        scorer: The `threshold`, and the `weights` of a logistic regression by feature name.
    """

    truncated = 0

    def __init__(
        self, system: CodeSystem, normalizer: Normalizer, cues: Cues, guidelines: Guidelines, scorer: dict[str, Any]
    ) -> None:
        self.system, self.cues, self.scorer = system, cues, scorer
        self.normalizer, self.guidelines = normalizer, guidelines
        self.seen: dict[str, int] = {}
        self.threshold: float = scorer["threshold"]
        self.index = TermIndex.of(system, normalizer)
        self.specificity = SpecificityResolver(system, normalizer, self.index)
        self._initials = np.array([code[0] if system.icd_version == 10 else "" for code in self.index.codes])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the data, and rebuild the index and the caches from it."""
        return BuiltinCoder.from_data, (self.system, self.to_data()), {"threshold": self.threshold}

    @staticmethod
    def shipped(system: CodeSystem, cues: Cues, languages: Sequence[str] | None = None) -> "BuiltinCoder":
        """Return the coder with the rules and weights that come with the package.

        It gets the names and words for notes in `languages`, and for the language of the code system's titles. With
        None, it gets neither.
        """
        folder = files("crossward.coding") / "data"
        guidelines = Guidelines.shipped(system)
        normalizer = Normalizer.shipped(None if languages is None else wording_for(system, languages))
        return BuiltinCoder(system, normalizer, cues, guidelines, json.loads((folder / "scorer.json").read_bytes()))

    def to_data(self) -> dict[str, Any]:
        """Return the rules and weights as plain data, for a model folder."""
        rules = {"wording": self.normalizer.data, "cues": self.cues.to_data(), "conventions": self.guidelines.data}
        return rules | {"scorer": self.scorer}

    @staticmethod
    def from_data(system: CodeSystem, data: dict[str, Any]) -> "BuiltinCoder":
        """Return the coder that `to_data` described."""
        rules = Normalizer(data["wording"]), Cues.from_data(data["cues"]), Guidelines(data["conventions"], system)
        return BuiltinCoder(system, *rules, data["scorer"])

    def predict(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> list[list[ScoredCode]]:
        """Return all the scored codes of each cleaned text. They are few, so none is left out."""
        batch = self.read(texts)
        return [
            list(result.scored_codes.values())
            for result in self.apply_guidelines(batch, self.exact_matches(batch), setting)
        ]

    def read(self, texts: Sequence[str]) -> Batch:
        """Return cleaned texts as a batch, with their sentences, cues and normalized words."""
        analyzed_texts = map(self.cues.read, texts)
        return Batch(
            [
                Document(analyzed, self.normalizer.words(analyzed.text, analyzed.sentences))
                for analyzed in analyzed_texts
            ]
        )

    def exact_matches(self, batch: Batch) -> Matches:
        """Return the term matches that need no fuzzy spelling."""
        return find_terms(self.index, batch, self.index.vocabulary.exact_lookup(batch.words))

    def apply_guidelines(self, batch: Batch, matches: Matches, setting: CareSetting) -> list[GuidelineResult]:
        """Return, for each note, the codes that its matches lead to under the guidelines."""
        return [
            self.guidelines.apply(self._mentions(document, ranked), document.analyzed, setting, self.threshold)
            for document, ranked in zip(batch.documents, self._ranked(batch, matches), strict=True)
        ]

    def features(self, matches: Matches) -> dict[str, NDArray[Any]]:
        """Return the features of each match, by name. Stored models use these names, so they cannot change."""
        initials = self._initials[matches["code"]]
        return {
            "bias": np.ones(len(matches)),
            "coverage": matches["coverage"],
            "unexplained": matches["max_relative_quality"],
            "uncontested": matches["min_relative_quality"],
            "rarity": np.log1p(matches["weight"] / self.index.idf.max()),
            "one_word": matches["words"] == 1,
            "partial": matches["missing"] > 0,
            "gap": np.log1p(matches["gap"]),
            "crosses_a_clause": matches["crossings"] > 0,
            **{str(flag.name).lower(): matches["flags"] & flag > 0 for flag in _SCORED_FLAGS},
            **{name: np.isin(initials, list(letters)) for name, letters in _CHAPTERS.items()},
        }

    def probabilities(self, matches: Matches) -> NDArray[np.float64]:
        """Return the probability that each match names a code of its note.

        Only the features that the scorer has a weight for are used, so a stored model ignores any added later.
        """
        features = self.features(matches)
        logit = sum(weight * features[name] for name, weight in self.scorer["weights"].items())
        # The weights were fitted on a corpus whose coders skipped whole chapters. So that those are still coded, a
        # verbatim match of a code's name has a minimum probability.
        verbatim = (matches["missing"] + matches["gap"] + matches["crossings"] == 0) & (
            matches["max_relative_quality"] > 0.99
        )
        is_plain_name = (matches["words"] > 1) & (matches["flags"] & _NOT_A_PLAIN_NAME == 0) | (
            matches["flags"] & TermFlag.INDEX > 0
        )
        return np.asarray(np.maximum(1 / (1 + np.exp(-logit)), _VERBATIM_PROBABILITY * (verbatim & is_plain_name)))

    def _ranked(self, batch: Batch, matches: Matches) -> list[list[_RankedMatch]]:
        """Return each note's matches, without the very improbable: likely ones first, then by quality."""
        probability, note = self.probabilities(matches), batch.note[matches["first"]]
        close = (matches["gap"] <= 2) & (matches["gap"] + matches["crossings"] < np.maximum(matches["words"], 1))
        likely = (probability >= self.threshold) & (matches["missing"] == 0) & close
        order = np.lexsort((-probability, -matches["quality"].round(3), ~likely, note))
        order = order[probability[order] >= _MIN_PROBABILITY]
        first, last = (matches[end] - np.searchsorted(batch.note, note) for end in ("first", "last"))
        is_synonym = matches["flags"] & TermFlag.INDEX > 0
        columns = matches["code"], first, last, matches["word_mask"], is_synonym, probability, likely
        rows = list(zip(*(column[order].tolist() for column in columns), strict=True))
        return [rows[note_rows] for note_rows in batch.split(note[order])]

    def _mentions(self, document: Document, ranked: Sequence[_RankedMatch]) -> list[CodeMention]:
        """Return a note's mentions of codes, in text order.

        Likely matches claim their words, best first. A match that is not likely, or whose words are all claimed, is
        kept with its probability scaled to below the threshold.
        """
        claimed_by: dict[int, tuple[int, int, bool]] = {}
        found: dict[tuple[int, str], CodeMention] = {}
        context: dict[tuple[int, int], tuple[WeightedSpan, frozenset[str], Assertion]] = {}
        for number, first, last, word_mask, is_synonym, probability, likely in ranked:
            claimant = first, word_mask, is_synonym  # synonyms.txt may give one name two codes
            if likely and any(
                index not in claimed_by or (is_synonym and claimed_by[index] == claimant)
                for index in _word_indices(first, word_mask)
            ):
                for index in _word_indices(first, word_mask):
                    claimed_by.setdefault(index, claimant)
            else:
                probability *= self.threshold
            if (first, word_mask) not in context:
                stems = frozenset(document.words[index].stem for index in _word_indices(first, word_mask))
                context[first, word_mask] = document.stretch(first, last), stems, document.assertion(first, last)
            code = self.specificity.complete(self.index.codes[number], document, first, last)
            if (first, code) not in found:
                found[first, code] = CodeMention(code, probability, *context[first, word_mask])
        return [found[key] for key in sorted(found)]


def _word_indices(first: int, word_mask: int) -> list[int]:
    """Return the indices of the words that a match's mask selects."""
    return [first + offset for offset in range(word_mask.bit_length()) if word_mask >> offset & 1]
