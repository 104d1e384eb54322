"""The coder that needs no training: official terms, shorthand, cues and conventions."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues import Cues
from crossward.coding.completion import Completer
from crossward.coding.conventions import Conventions, Finding, Ruling
from crossward.coding.documents import Document, Proposal
from crossward.coding.matching import Matches, TermIndex
from crossward.coding.results import Setting
from crossward.coding.terms import Trait
from crossward.coding.words import Wording
from crossward.icd.system import CodeSystem

_CHAPTERS = {"pregnancy_or_birth": "OP", "congenital": "Q", "external_cause": "VWXY", "status": "Z"}
_SCORED = [trait for trait in Trait if trait not in (Trait.SIDED, Trait.TAKES_SEVENTH)]
_NOT_A_PLAIN_NAME = Trait.OTHER | Trait.ELSEWHERE | Trait.ONE_OF_SEVERAL | Trait.HAS_CHILDREN
_VERBATIM = 0.4
_LEAST = 0.02


class BuiltinCoder:
    """A trained coder keeps one of these, with all its data, and takes what it says as evidence."""

    truncated = 0

    def __init__(
        self, system: CodeSystem, wording: Wording, cues: Cues, conventions: Conventions, scorer: dict[str, Any]
    ) -> None:
        self.system, self.wording, self.cues, self.conventions, self.scorer = system, wording, cues, conventions, scorer
        self.seen: dict[str, int] = {}
        self.threshold: float = scorer["threshold"]
        self.index = TermIndex.of(system, wording)
        self.completer = Completer(system, wording)
        self._initials = np.array([code[0] if system.icd_version == 10 else "" for code in self.index.codes])

    @staticmethod
    def shipped(system: CodeSystem, cues: Cues) -> "BuiltinCoder":
        folder = files("crossward.coding") / "data"
        conventions = Conventions(tomllib.loads((folder / "conventions.toml").read_text("utf-8")), system)
        return BuiltinCoder(
            system, Wording.shipped(), cues, conventions, json.loads((folder / "scorer.json").read_bytes())
        )

    def to_data(self) -> dict[str, Any]:
        rules = {"wording": self.wording.data, "cues": self.cues.to_data(), "conventions": self.conventions.data}
        return rules | {"scorer": self.scorer}

    @staticmethod
    def from_data(system: CodeSystem, data: dict[str, Any]) -> "BuiltinCoder":
        rules = Wording(data["wording"]), Cues.from_data(data["cues"]), Conventions(data["conventions"], system)
        return BuiltinCoder(system, *rules, data["scorer"])

    def propose(self, texts: Sequence[str], setting: Setting, top: int = 0) -> list[list[Proposal]]:
        documents = map(self.read, texts)
        return [list(self.rule(each, self.exact_matches(each), setting).proposals.values()) for each in documents]

    def read(self, text: str) -> Document:
        reading = self.cues.read(text)
        return Document(reading, self.wording.words(text, reading.sentences))

    def exact_matches(self, document: Document) -> Matches:
        number = self.index.lexicon.number
        readings = [((number[word.stem], 1.0),) if word.stem in number else () for word in document.words]
        return self.index.find(document.words, readings)

    def rule(self, document: Document, matches: Matches, setting: Setting) -> Ruling:
        return self.conventions.rule(list(self.findings(document, matches)), document.reading, setting, self.threshold)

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
            matches["traits"] & Trait.INDEX > 0
        )
        return np.asarray(np.maximum(1 / (1 + np.exp(-logit)), _VERBATIM * (verbatim & named)))

    def findings(self, document: Document, matches: Matches) -> Iterator[Finding]:
        """The likely matches, of which the fullest keep their words: the others stay, below the threshold."""
        probability = self.probabilities(matches)
        close = (matches["gap"] <= 2) & (matches["gap"] + matches["crossings"] < np.maximum(matches["words"], 1))
        likely = (probability >= self.threshold) & (matches["missing"] == 0) & close
        order = np.lexsort((-probability, -matches["quality"].round(3), ~likely))
        order = order[probability[order] >= _LEAST]
        owners: dict[int, tuple[int, int, bool]] = {}
        found: dict[tuple[int, str], Finding] = {}
        rows = matches[["code", "traits", "first", "last", "places"]][order].tolist()
        for (number, traits, first, last, bits), chance, firm in zip(
            rows, probability[order].tolist(), likely[order], strict=True
        ):
            places = [first + offset for offset in range(last - first + 1) if bits >> offset & 1]
            claim = first, bits, bool(traits & Trait.INDEX)  # the index may give one name two codes
            code = self.completer.complete(self.index.codes[number], document, first, last)
            if not (firm and any(place not in owners or (claim[2] and owners[place] == claim) for place in places)):
                chance *= self.threshold
            else:
                for place in places:
                    owners.setdefault(place, claim)
            if (first, code) not in found:
                stems = frozenset(document.words[place].stem for place in places)
                found[first, code] = Finding(
                    code, chance, document.stretch(first, last), stems, document.assertion(first, last)
                )
        return (found[key] for key in sorted(found))
