"""The built-in coder for ICD-10-CM as a source of evidence: what it would bill, and what it finds mentioned."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import log, log1p
from typing import Any, Self

import numpy as np

from crossward.assertion.labels import Reason
from crossward.coding.billing.claim import Diagnosis
from crossward.coding.billing.coder import BillingCoder
from crossward.coding.billing.features import kind_of
from crossward.coding.billing.narrative import add_loose_matches
from crossward.coding.billing.reporting import scorer
from crossward.coding.billing.statements import Role
from crossward.coding.linking.names import Source
from crossward.coding.results import Scope
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.scored_codes import WeightedSpan
from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.spans import SpanArray
from crossward.icd.releases import Release, Releases, installed_folders
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder
from crossward.progress import log as logger

LOGIT_SHIFT = 6.0
"""What is added to the built-in coder's logits, so that 0 stands for a code that it does not suggest."""

_MAX_SPANS = 6
_RANK_SHIFT = 12.0
_SECTIONS = {
    "final": {Role.FINAL},
    "assessment": {Role.ASSESSMENT},
    "reason_for_care": {Role.ADMITTING, Role.COMPLAINT},
    "course": {Role.COURSE, Role.PLAN},
    "history": {Role.HISTORY},
    "past": {Role.PAST, Role.SOCIAL, Role.FAMILY, Role.MEDICATIONS, Role.ALLERGIES},
    "findings": {Role.EXAMINATION, Role.RESULTS, Role.TECHNIQUE},
}
_FEATURES = (
    *(f"{scope}{suffix}" for scope in Scope for suffix in ("", "_logit", "_precision", "_in_category")),
    *(f"in_{section}" for section in _SECTIONS),
    *("affirmed", "uncertain", "historical", "ruled_out_by_guideline", "symptom", "in_vocabulary", "log_mentions"),
    *("variant", "rank", "first", "principal_log_odds"),
)
_COLUMN = {name: column for column, name in enumerate(_FEATURES)}


@dataclass(slots=True)
class Ruling:
    """What the built-in coder makes of one code in one note. A feature that is absent is 0."""

    spans: list[WeightedSpan] = field(default_factory=list)
    features: dict[str, float] = field(default_factory=dict)


class BillingSource(EvidenceSource):
    """Suggests every code that the vocabulary, the Index or a guideline leads to, with its ruling in both scopes.

    The vocabulary and the guidelines are the installed crossward's, and are not stored with the model.
    """

    name = "billing"

    def __reduce__(self) -> tuple[Any, ...]:
        return BillingSource, (self.builtin,)

    @classmethod
    def applies_to(cls, system: CodeSystem) -> bool:
        return system.is_icd10cm

    def find(self, given: SourceInput) -> SourceMatches:
        """Return a row for each code with a ruling, for the site's variants of it, and for each earlier candidate."""
        notes, codes, spans, rows = [], [], [], []
        for note, (rulings, earlier) in enumerate(zip(self.rulings(given.terms), given.candidates, strict=True)):
            found, ruled = dict(rulings), list(rulings)
            for row, label in zip(*given.variants.expand(ruled), strict=True):
                if label not in found and given.counts.codes[label]:
                    found[label] = _variant(rulings[ruled[row]])
            in_category = _best_by_category(rulings)
            for code in dict.fromkeys([*found, *earlier]):
                ruling = found.get(code) or Ruling()
                notes.append(note)
                codes.append(code)
                spans.append(ruling.spans)
                rows.append(ruling.features | in_category.get(code[:3], {}) | self._learned(code, ruling, given.counts))
        matrix = np.zeros((len(rows), len(_FEATURES)), np.float32)
        for values, features in zip(matrix, rows, strict=True):
            for name, value in features.items():
                values[_COLUMN[name]] = value
        columns = dict(zip(_FEATURES, matrix.T, strict=True))
        strength = (columns["billed_logit"] + columns["mentioned_logit"]) / (2 * LOGIT_SHIFT)
        return SourceMatches(np.array(notes, np.intp), codes, SpanArray.of(spans), strength, columns)

    def count(self, terms: TermMatches, labels: Sequence[Sequence[str]]) -> Iterable[tuple[int, str, str]]:
        """Count, for each scope, the notes in which the built-in coder assigns a code, and those where it is right."""
        for note, (rulings, true) in enumerate(zip(self.rulings(terms), labels, strict=True)):
            for code, ruling in rulings.items():
                for scope in filter(ruling.features.get, Scope):
                    yield note, scope.value, self._entry(code)
                    if code in true:
                        yield note, f"{scope}_true", self._entry(code)

    def count_principal(self, labels: Sequence[str], principal: Sequence[str]) -> Iterable[tuple[str, str]]:
        """Count the notes in which a code is the principal diagnosis, and those in which it is a secondary one."""
        return (("principal" if code in principal else "secondary", code) for code in labels)

    def rulings(self, terms: TermMatches) -> list[dict[str, Ruling]]:
        """Return each note's rulings by code. A note whose memo has them is not linked again.

        Linking is slow, so a training note that is never scored, and has no memo, gets no rulings.
        """
        for note, memo in enumerate(terms.memos):
            if memo is not None and self.name not in memo:
                memo[self.name] = self._rule_on(terms, note)
        return [{} if memo is None else memo[self.name] for memo in terms.memos]

    def save(self, folder: ModelFolder) -> None:
        folder.write_json(self.name, {"index": self._release.index is not None})

    @classmethod
    def load(cls, folder: ModelFolder, builtin: BuiltinCoder) -> Self:
        source = cls(builtin)
        if folder.json(cls.name)["index"] and source._release.index is None:
            logger.warning(
                "%s was trained with the Alphabetic Index, and none is installed here, so it will miss some codes. "
                "`crossward release install` adds one.",
                folder.path,
            )
        return source

    @cached_property
    def _release(self) -> Release:
        system = self.builtin.system
        return Releases(installed_folders(), system, only=True)[system.name]

    @cached_property
    def _coder(self) -> BillingCoder:
        return BillingCoder(self._release)

    def _entry(self, code: str) -> str:
        return entry.code if (entry := self.builtin.system.nearest(code)) else code

    def _rule_on(self, terms: TermMatches, note: int) -> dict[str, Ruling]:
        analyzed, given, threshold = terms.batch.documents[note].analyzed, terms.facts[note], scorer()["threshold"]
        mentioned = self._coder.mentioned(analyzed, given, threshold)
        matches = terms.guideline_results[note].scored_codes.values()
        add_loose_matches(mentioned, (scored for scored in matches if scored.probability >= self.builtin.threshold))
        rulings: dict[str, Ruling] = {}
        for claim in (mentioned, self._coder.bill(analyzed, given)):
            for position, diagnosis in enumerate(claim.diagnoses):
                if not self.builtin.system.nearest(diagnosis.code):
                    continue
                ruling = rulings.setdefault(diagnosis.code, Ruling())
                is_reported, probability = diagnosis.objection is None, _probability(diagnosis, threshold)
                features = _described(diagnosis) | {
                    claim.scope.value: is_reported,
                    f"{claim.scope}_logit": max(log(probability / (1 - probability)) + LOGIT_SHIFT, 0),
                }
                if claim.scope == Scope.BILLED and diagnosis.probability:
                    features |= {"rank": max(diagnosis.rank + _RANK_SHIFT, 0), "first": is_reported and position == 0}
                for name, value in features.items():
                    if value > ruling.features.get(name, 0):
                        ruling.features[name] = value
                if is_reported or not ruling.spans:
                    spans = dict.fromkeys(mention.span for mention in diagnosis.mentions)
                    weight = max(probability, 0.2)
                    ruling.spans = [WeightedSpan(start, end, weight) for start, end in spans if start < end][
                        :_MAX_SPANS
                    ]
        return rulings

    def _learned(self, code: str, ruling: Ruling, counts: Counts) -> dict[str, float]:
        """Return how often the site agreed with this ruling on this code, and how often the code was the principal."""
        features = {}
        for scope in filter(ruling.features.get, Scope):
            right, assigned = (self.counted(counts, name, self._entry(code)) for name in (f"{scope}_true", scope))
            features[f"{scope}_precision"] = (right + 1) / (assigned + 2)
        if code in counts.codes:
            principal, secondary = (self.counted(counts, name, code) for name in ("principal", "secondary"))
            features["principal_log_odds"] = log1p(3 * principal) - log1p(secondary)
        return features


def _probability(diagnosis: Diagnosis, threshold: float) -> float:
    """The probability of being reported, which a guideline's ruling moves to its side of the threshold."""
    probability = min(max(diagnosis.probability, 0.005), 0.995)
    if diagnosis.objection is None:
        return max(probability, threshold)
    return probability * threshold / 4 if probability >= threshold else probability


def _described(diagnosis: Diagnosis) -> dict[str, float]:
    """The features of where and how the note states a diagnosis."""
    mentions, roles, objection = diagnosis.mentions, diagnosis.roles, diagnosis.objection
    return {f"in_{name}": not roles.isdisjoint(sections) for name, sections in _SECTIONS.items()} | {
        "affirmed": objection is None or any(mention.objection is None for mention in mentions),
        "uncertain": diagnosis.reason == Reason.UNCERTAIN,
        "historical": diagnosis.reason == Reason.HISTORICAL,
        "ruled_out_by_guideline": objection is not None and objection.kind != "not_reported",
        "symptom": kind_of(diagnosis.code) == "symptom",
        "in_vocabulary": any(mention.link and mention.link.name.source == Source.VOCABULARY for mention in mentions),
        "log_mentions": log1p(len(mentions)),
    }


def _variant(ruling: Ruling) -> Ruling:
    """The ruling for another way of writing a code, which the built-in coder itself does not assign."""
    kept = {name: value for name, value in ruling.features.items() if not name.startswith(tuple(Scope))}
    return Ruling(ruling.spans, kept | {"variant": 1})


def _best_by_category(rulings: dict[str, Ruling]) -> dict[str, dict[str, float]]:
    best: dict[str, dict[str, float]] = {}
    for code, ruling in rulings.items():
        features = best.setdefault(code[:3], {})
        for scope in Scope:
            name = f"{scope}_in_category"
            features[name] = max(features.get(name, 0), ruling.features.get(f"{scope}_logit", 0))
    return best
