"""The default trained coder: term evidence and definition attention under one calibrated scorer."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from crossward.assertion.cues import Label, Reason
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.candidates import Proposer
from crossward.coding.counts import Counts
from crossward.coding.documents import Attend, Proposal
from crossward.coding.features import Describer
from crossward.coding.results import Setting
from crossward.coding.scorer import Scorer
from crossward.coding.sightings import Sightings
from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder
from crossward.models.histogram import Calibration

if TYPE_CHECKING:
    from crossward.coding.attender import Attender


@dataclass(frozen=True, eq=False)
class TrainedCoder:
    kind: ClassVar[str] = "codes/default"
    truncated: ClassVar[int] = 0

    builtin: BuiltinCoder
    counts: Counts
    attender: "Attender | None"
    scorer: Scorer
    calibration: Calibration
    threshold: float

    @property
    def system(self) -> CodeSystem:
        return self.builtin.system

    @property
    def seen(self) -> dict[str, int]:
        return self.counts.codes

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
            from crossward.coding.attender import Attender

            attender = Attender.load(folder, system, device)
        calibration = folder.json("calibration")
        threshold = calibration.pop("threshold")
        builtin, counts = BuiltinCoder.from_data(system, folder.json("rules")), Counts.from_data(folder.json("counts"))
        return TrainedCoder(
            builtin, counts, attender, Scorer(folder.arrays("scorer")), Calibration(**calibration), threshold
        )

    def propose(self, texts: Sequence[str], setting: Setting, top: int = 0) -> list[list[Proposal]]:
        attends = self.attender.read(texts) if self.attender else [None] * len(texts)
        return [self._propose(text, attend, setting, top) for text, attend in zip(texts, attends, strict=True)]

    def _propose(self, text: str, attend: Attend | None, setting: Setting, top: int) -> list[Proposal]:
        """The site's labels decide the codes, so the setting changes only which conflicts are reported."""
        sightings = Sightings.of(text, self.builtin)
        if not any(map(str.isalnum, text)):
            return []
        slate = self._describer.slate(sightings, attend, top)
        probabilities = self.calibration(self.scorer.logits(slate.features)).tolist()
        reading, conventions = sightings.document.reading, self.builtin.conventions
        proposals = []
        for code, probability, evidence in zip(slate.codes, probabilities, slate.evidence, strict=True):
            reason = reading.assertion(*evidence[0][:2]).reason if evidence else Reason.PRESENT
            proposal = Proposal(code, probability, evidence, reason)
            conflict = sightings.ruling.withheld.get(code) or conventions.objection(code, reason, setting)
            if conflict and not (reason.label == Label.NO and code in sightings.ruling.proposals):
                proposal.checks.append(conflict)
            proposals.append(proposal)
        return proposals

    @cached_property
    def _describer(self) -> Describer:
        return Describer(Proposer(self.builtin, self.counts))
