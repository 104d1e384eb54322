"""The coder that needs no training: official terms, shorthand, cues and conventions."""

import json
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import Assertion, Cues
from crossward.coding.results import CareSetting
from crossward.coding.rules.guidelines import CodeMention, GuidelineResult, Guidelines
from crossward.coding.rules.specificity import SpecificityResolver
from crossward.coding.terms.index import TermIndex
from crossward.coding.terms.matcher import Matches, find_terms
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.batch import Batch, collector_paused
from crossward.coding.text.document import Document, ScoredCode, WeightedSpan
from crossward.coding.text.normalization import Normalizer
from crossward.icd.system import CodeSystem

_CHAPTERS = {"pregnancy_or_birth": "OP", "congenital": "Q", "external_cause": "VWXY", "status": "Z"}
_SCORED = [trait for trait in TermFlag if trait not in (TermFlag.SIDED, TermFlag.TAKES_SEVENTH)]
_NOT_A_PLAIN_NAME = TermFlag.OTHER | TermFlag.ELSEWHERE | TermFlag.ONE_OF_SEVERAL | TermFlag.HAS_CHILDREN
_VERBATIM = 0.4
_LEAST = 0.02

_Ranked = tuple[int, int, int, int, bool, float, bool]
"""A match's code, first and last word in its note, places, whether it is of the index, probability, and if likely."""


class BuiltinCoder:
    """A trained coder keeps one of these, with all its data, and takes what it says as evidence."""

    truncated = 0

    def __init__(
        self, system: CodeSystem, wording: Normalizer, cues: Cues, conventions: Guidelines, scorer: dict[str, Any]
    ) -> None:
        self.system, self.wording, self.cues, self.conventions, self.scorer = system, wording, cues, conventions, scorer
        self.seen: dict[str, int] = {}
        self.threshold: float = scorer["threshold"]
        self.index = TermIndex.of(system, wording)
        self.completer = SpecificityResolver(system, wording, self.index)
        self._initials = np.array([code[0] if system.icd_version == 10 else "" for code in self.index.codes])

    @staticmethod
    def shipped(system: CodeSystem, cues: Cues) -> "BuiltinCoder":
        folder = files("crossward.coding") / "data"
        conventions = Guidelines(tomllib.loads((folder / "conventions.toml").read_text("utf-8")), system)
        return BuiltinCoder(
            system, Normalizer.shipped(), cues, conventions, json.loads((folder / "scorer.json").read_bytes())
        )

    def to_data(self) -> dict[str, Any]:
        rules = {"wording": self.wording.data, "cues": self.cues.to_data(), "conventions": self.conventions.data}
        return rules | {"scorer": self.scorer}

    @staticmethod
    def from_data(system: CodeSystem, data: dict[str, Any]) -> "BuiltinCoder":
        rules = Normalizer(data["wording"]), Cues.from_data(data["cues"]), Guidelines(data["conventions"], system)
        return BuiltinCoder(system, *rules, data["scorer"])

    @collector_paused()
    def propose(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, least: float = 0
    ) -> list[list[ScoredCode]]:
        batch = self.read(texts)
        return [list(ruling.proposals.values()) for ruling in self.rule(batch, self.exact_matches(batch), setting)]

    def read(self, texts: Sequence[str]) -> Batch:
        readings = map(self.cues.read, texts)
        return Batch([Document(each, self.wording.words(each.text, each.sentences)) for each in readings])

    def exact_matches(self, batch: Batch) -> Matches:
        return find_terms(self.index, batch, self.index.lexicon.exactly(batch.words))

    def rule(self, batch: Batch, matches: Matches, setting: CareSetting) -> list[GuidelineResult]:
        """For each note."""
        return [
            self.conventions.rule(self._findings(document, ranked), document.reading, setting, self.threshold)
            for document, ranked in zip(batch.documents, self._ranked(batch, matches), strict=True)
        ]

    def features(self, matches: Matches) -> dict[str, NDArray[Any]]:
        """What the scorer's weights are of."""
        initials = self._initials[matches["code"]]
        return {
            "bias": np.ones(len(matches)),
            **{name: matches[name] for name in ("coverage", "unexplained", "uncontested")},
            "rarity": np.log1p(matches["weight"] / self.index.rarity.max()),
            "one_word": matches["words"] == 1,
            "partial": matches["missing"] > 0,
            "gap": np.log1p(matches["gap"]),
            "crosses_a_clause": matches["crossings"] > 0,
            **{str(trait.name).lower(): matches["traits"] & trait > 0 for trait in _SCORED},
            **{name: np.isin(initials, list(letters)) for name, letters in _CHAPTERS.items()},
        }

    def probabilities(self, matches: Matches) -> NDArray[np.float64]:
        logit = sum(self.scorer["weights"][name] * value for name, value in self.features(matches).items())
        # The weights follow one corpus's coders, who passed over whole chapters. A code's very name always counts.
        verbatim = (matches["missing"] + matches["gap"] + matches["crossings"] == 0) & (matches["unexplained"] > 0.99)
        named = (matches["words"] > 1) & (matches["traits"] & _NOT_A_PLAIN_NAME == 0) | (
            matches["traits"] & TermFlag.INDEX > 0
        )
        return np.asarray(np.maximum(1 / (1 + np.exp(-logit)), _VERBATIM * (verbatim & named)))

    def _ranked(self, batch: Batch, matches: Matches) -> list[list[_Ranked]]:
        """Each note's matches that are not hopeless: the likely ones first, and of those the fullest."""
        probability, note = self.probabilities(matches), batch.note[matches["first"]]
        close = (matches["gap"] <= 2) & (matches["gap"] + matches["crossings"] < np.maximum(matches["words"], 1))
        likely = (probability >= self.threshold) & (matches["missing"] == 0) & close
        order = np.lexsort((-probability, -matches["quality"].round(3), ~likely, note))
        order = order[probability[order] >= _LEAST]
        first, last = (matches[end] - np.searchsorted(batch.note, note) for end in ("first", "last"))
        indexed = matches["traits"] & TermFlag.INDEX > 0
        columns = matches["code"], first, last, matches["places"], indexed, probability, likely
        rows = list(zip(*(column[order].tolist() for column in columns), strict=True))
        return [rows[own] for own in batch.split(note[order])]

    def _findings(self, document: Document, ranked: Sequence[_Ranked]) -> list[CodeMention]:
        """The fullest of the likely matches keep their words: the others stay, below the threshold."""
        owners: dict[int, tuple[int, int, bool]] = {}
        found: dict[tuple[int, str], CodeMention] = {}
        said: dict[tuple[int, int], tuple[WeightedSpan, frozenset[str], Assertion]] = {}
        for number, first, last, bits, indexed, chance, likely in ranked:
            claim = first, bits, indexed  # the index may give one name two codes
            if likely and any(at not in owners or (indexed and owners[at] == claim) for at in _places(first, bits)):
                for place in _places(first, bits):
                    owners.setdefault(place, claim)
            else:
                chance *= self.threshold
            if (first, bits) not in said:
                stems = frozenset(document.words[place].stem for place in _places(first, bits))
                said[first, bits] = document.stretch(first, last), stems, document.assertion(first, last)
            code = self.completer.complete(self.index.codes[number], document, first, last)
            if (first, code) not in found:
                found[first, code] = CodeMention(code, chance, *said[first, bits])
        return [found[key] for key in sorted(found)]


def _places(first: int, bits: int) -> list[int]:
    return [first + offset for offset in range(bits.bit_length()) if bits >> offset & 1]
