"""The default trained coder: term evidence and definition attention under one calibrated scorer."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.ranking.scorer import Scorer
from crossward.coding.ranking.site_features import describer_for
from crossward.coding.results import CareSetting
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.attention_scores import one_by_one
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.document import ScoredCode
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder
from crossward.models.histogram import Calibration

if TYPE_CHECKING:
    from crossward.coding.attention.predictor import AttentionPredictor


@dataclass(frozen=True, eq=False)
class TrainedCoder:
    kind: ClassVar[str] = "codes/default"
    truncated: ClassVar[int] = 0

    builtin: BuiltinCoder
    counts: Counts
    attender: "AttentionPredictor | None"
    scorer: Scorer
    calibration: Calibration
    threshold: float

    @property
    def system(self) -> CodeSystem:
        return self.builtin.system

    @property
    def seen(self) -> dict[str, int]:
        return self.counts.codes

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields, without the cached feature extractor."""
        return TrainedCoder, tuple(getattr(self, field.name) for field in fields(self))

    def save(self, folder: ModelFolder) -> None:
        folder.write_json("code-system", self.system.to_data())
        folder.write_json("rules", self.builtin.to_data())
        folder.write_json("counts", self.counts.to_data())
        folder.write_json("calibration", asdict(self.calibration) | {"threshold": self.threshold})
        folder.write_arrays("scorer", self.scorer.weights)
        if self.attender:
            self.attender.save(folder)

    @staticmethod
    def load(folder: ModelFolder, device: str | None) -> "TrainedCoder":
        system = CodeSystem.from_data(folder.json("code-system"))
        attender = None
        if folder.has("attention"):
            from crossward.coding.attention.predictor import AttentionPredictor

            attender = AttentionPredictor.load(folder, system, device)
        calibration = folder.json("calibration")
        threshold = calibration.pop("threshold")
        builtin, counts = BuiltinCoder.from_data(system, folder.json("rules")), Counts.from_data(folder.json("counts"))
        return TrainedCoder(
            builtin, counts, attender, Scorer(folder.arrays("scorer")), Calibration(**calibration), threshold
        )

    def propose(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> list[list[ScoredCode]]:
        attend = one_by_one(self.attender.read(texts)) if self.attender else None
        table = self._describer.describe(TermMatches(texts, self.builtin), attend, top)
        return table.scored_codes(self.calibration(self.scorer.logits(table.features)), setting, top, min_probability)

    @cached_property
    def _describer(self) -> FeatureExtractor:
        return describer_for(self.builtin, self.counts)
