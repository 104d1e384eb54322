"""The default trained coder: several sources of evidence suggest candidates, and one calibrated scorer ranks them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.ranking.candidate_table import Features
from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.ranking.format_1 import FORMAT_1_ADAPTED_FEATURES, FORMAT_1_SOURCES
from crossward.coding.ranking.principal import principal_ranks
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.ranking.site_features import extractor_for
from crossward.coding.results import CareSetting, Scope
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.scored_codes import ScoredCode
from crossward.coding.sources.base import EvidenceSource
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_stems import save_stems, with_current_stems
from crossward.coding.sources.registry import load_sources
from crossward.coding.sources.term_matches import TermMatches
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder
from crossward.models.histogram import Calibration

if TYPE_CHECKING:
    from crossward.coding.attention.predictor import AttentionPredictor


@dataclass(frozen=True, eq=False)
class TrainedCoder:
    """The `CodingModel` that the default recipe trains. `attention` is `None` in a model without an encoder."""

    kind: ClassVar[str] = "codes/default"
    truncated: ClassVar[int] = 0

    builtin: BuiltinCoder
    sources: Sequence[EvidenceSource]
    counts: Counts
    attention: "AttentionPredictor | None"
    scorer: Scorer
    calibration: Calibration
    threshold: float
    scope: Scope = Scope.MENTIONED
    """The scope of its labels."""
    assigns_denied: bool = True
    """Whether it may assign a code whose only evidence is denied, a relative's or hypothetical."""
    follows_builtin: bool = False
    """Whether it assigns the built-in coder's codes, and uses what it learned only to rank and to suggest."""
    keeps_new_codes: bool = False
    """Whether it keeps a billed code of the built-in coder's that training never met, as a label or as a wrong code.

    A few hundred notes can lack a whole specialty, whose codes then look unlikely to the scorer.
    """

    @property
    def system(self) -> CodeSystem:
        """The code system that the model was trained with."""
        return self.builtin.system

    @property
    def seen(self) -> dict[str, int]:
        """The number of training notes that had each code."""
        return self.counts.codes

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields, without the cached feature extractor."""
        return TrainedCoder, tuple(getattr(self, field.name) for field in fields(self))

    def save(self, folder: ModelFolder) -> None:
        """Write the model's files to a folder."""
        folder.write_json("code-system", self.system.to_data())
        folder.write_json("rules", self.builtin.to_data())
        folder.write_json("counts", self.counts.to_data())
        save_stems(folder, self.counts, self.builtin)
        folder.write_json("calibration", asdict(self.calibration) | {"threshold": self.threshold})
        policy = {name: getattr(self, name) for name in ("assigns_denied", "follows_builtin", "keeps_new_codes")}
        folder.write_json("label-policy", {"scope": self.scope.value} | policy)
        folder.write_arrays("scorer", self.scorer.weights)
        sources = [source.name for source in self.sources]
        folder.write_json("scorer-inputs", {"sources": sources, "features": self.scorer.feature_names})
        for source in self.sources:
            source.save(folder)
        if self.attention:
            self.attention.save(folder)

    @staticmethod
    def load(folder: ModelFolder, device: str | None) -> "TrainedCoder":
        """Return the model that `save` wrote, with its encoder on `device`."""
        system = CodeSystem.from_data(folder.json("code-system"))
        builtin, weights = BuiltinCoder.from_data(system, folder.json("rules")), folder.arrays("scorer")
        attention = None
        if folder.has("attention"):
            from crossward.coding.attention.predictor import AttentionPredictor

            attention = AttentionPredictor.load(folder, system, device)
        inputs = {"sources": FORMAT_1_SOURCES, "features": FORMAT_1_ADAPTED_FEATURES[: len(weights["mean"])]}
        if folder.has("scorer-inputs"):
            inputs = folder.json("scorer-inputs")
        sources, scorer = load_sources(inputs["sources"], folder, builtin), Scorer(weights, tuple(inputs["features"]))
        counts = with_current_stems(Counts.from_data(folder.json("counts")), folder)
        calibration = folder.json("calibration")
        threshold = calibration.pop("threshold")
        coder = TrainedCoder(builtin, sources, counts, attention, scorer, Calibration(**calibration), threshold)
        if folder.has("label-policy"):
            policy = folder.json("label-policy")
            coder = replace(coder, **policy | {"scope": Scope(policy["scope"])})
        if unknown := set(scorer.feature_names) - set(coder.extractor.feature_names()):
            raise CrosswardError(
                f"{folder.path} was trained with a feature that this crossward lacks: {min(unknown)}.\n"
                "Upgrade crossward to use it."
            )
        return coder

    def predict(
        self,
        texts: Sequence[str],
        setting: CareSetting,
        top: int = 0,
        min_probability: float = 0,
        facts: Sequence[GivenFacts] = (),
    ) -> list[list[ScoredCode]]:
        """Return the scored codes of each cleaned text, as `CodingModel` describes. `facts` are from their rows."""
        attention = self.attention.read(texts) if self.attention else None
        table = self.extractor.extract(TermMatches(texts, self.builtin, facts), attention, top)
        names, withheld, ranks = self.scorer.feature_names, None, None
        features = table.matrix(names)
        probabilities = self.calibration(self.scorer.logits(features))
        probabilities = self.with_builtin_rulings(probabilities, table.features)
        if not self.assigns_denied:
            withheld = table.denied()
            probabilities = np.where(withheld, probabilities * self.threshold / 2, probabilities)
        if self.scope == Scope.BILLED:
            ranks = principal_ranks(self.scorer.weights["principal"], features, names)
        return table.scored_codes(probabilities, setting, top, min_probability, withheld, ranks)

    def with_builtin_rulings(self, probabilities: NDArray[np.float64], features: Features) -> NDArray[np.float64]:
        """Move the probabilities across the threshold, wherever the built-in coder's ruling stands."""
        above, below = np.maximum(probabilities, self.threshold), np.minimum(probabilities, 0.99 * self.threshold)
        if self.follows_builtin:
            return np.where(features[f"billing.{self.scope}"] > 0, above, below)
        if self.keeps_new_codes:
            is_new = (features["code.unseen"] > 0) & (features["billing.billed_precision"] >= 0.5)
            return np.where(is_new, above, probabilities)
        return probabilities

    @cached_property
    def extractor(self) -> FeatureExtractor:
        """The feature extractor for this model's counts and sources."""
        return extractor_for(self.builtin, self.counts, self.sources)
