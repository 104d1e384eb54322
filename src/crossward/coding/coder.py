"""Codes for notes, each with the words that support it, from any kind of coding model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from crossward.assertion.cues.context import Cues
from crossward.coding.checks import checks_of
from crossward.coding.code_systems import load_code_system
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.results import CareSetting, Check, CodedNote, Evidence, Suggestion
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.text.document import ScoredCode
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem, Status
from crossward.models.folder import ModelFolder
from crossward.notes.cleaning import Cleaned, clean
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.reading import Note, NoteReader, chunked
from crossward.notes.tables import Source, text_or_source
from crossward.progress import counted, log


class CodingModel(Protocol):
    @property
    def system(self) -> CodeSystem: ...

    @property
    def threshold(self) -> float: ...

    @property
    def seen(self) -> Mapping[str, int]:
        """How many training notes had each code."""

    @property
    def truncated(self) -> int:
        """How many of the notes given so far it has not read to their end."""

    def propose(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, least: float = 0
    ) -> list[list[ScoredCode]]:
        """For each cleaned text, the codes worth a look: at least `top`, where the model has so many to offer.

        Beyond the `top`, it may leave out those under the `least` probability.
        """


class Coder:
    """Assigns codes to notes and shows the evidence."""

    def __init__(self, model: CodingModel) -> None:
        self.model = model

    @staticmethod
    def builtin(code_system: str | Path | CodeSystem | None = None, cues: Sequence[str | Path] = ()) -> "Coder":
        """The coder that needs no training, download or torch. `cues` are languages and cue files: English if none."""
        return Coder(BuiltinCoder.shipped(load_code_system(code_system), Cues.load(*cues)))

    @staticmethod
    def load(path: str | Path | None = None, device: str | None = None) -> "Coder":
        """The model that `train` wrote at `path`, or without one the built-in coder. Nothing is downloaded."""
        if path is None:
            return Coder.builtin()
        folder = ModelFolder.open(Path(path))
        if folder.manifest["kind"] == TrainedCoder.kind:
            return Coder(TrainedCoder.load(folder, device))
        if folder.manifest["kind"] == "codes/paper":
            from crossward.coding.paper.coder import PaperCoder

            return Coder(PaperCoder.load(folder, device))
        raise CrosswardError(f"{path} is an assertion model, not a coder. Use it with `classify` or `mentions`.")

    @property
    def system(self) -> CodeSystem:
        return self.model.system

    def code(
        self,
        notes: Source,
        *,
        top: int | None = None,
        threshold: float | None = None,
        setting: CareSetting | str = CareSetting.INPATIENT,
        layout: Layout | None = None,
    ) -> list[CodedNote]:
        """A result for each note of a text, a list of texts, a DataFrame or a file, in order.

        Each has the assigned codes or, with `top`, that many of the best, assigned or not.
        """
        reader = NoteReader(text_or_source(notes), layout)
        return [coded for _, coded in self.stream(reader, top=top, threshold=threshold, setting=setting)]

    def stream(
        self,
        notes: Iterable[Note],
        *,
        top: int | None = None,
        threshold: float | None = None,
        setting: CareSetting | str = CareSetting.INPATIENT,
    ) -> Iterator[tuple[Note, CodedNote]]:
        """Each note with its result, a few at a time, so that memory does not grow with their number."""
        threshold = self.model.threshold if threshold is None else threshold
        if setting not in list(CareSetting) or not 0 <= threshold <= 1 or (top is not None and top < 1):
            raise CrosswardError(
                "The setting is inpatient or outpatient, the threshold from 0 to 1, and top 1 or more."
            )
        for note, cleaned, proposals in self.proposals(notes, CareSetting(setting), top or 0, threshold):
            assigned = dict.fromkeys(each.code for each in proposals if each.probability >= threshold)
            listed = proposals[:top] if top else proposals[: len(assigned)]
            checks = checks_of([each.code for each in listed], assigned, self.system)
            suggestions = tuple(
                self._suggestion(each, each.code in assigned, checks[each.code], note, cleaned) for each in listed
            )
            yield note, CodedNote(note.id, suggestions, self.system.name)

    def proposals(
        self, notes: Iterable[Note], setting: CareSetting, top: int = 0, least: float = 0
    ) -> Iterator[tuple[Note, Cleaned, list[ScoredCode]]]:
        """Each note with all that the model proposes for it, likeliest first."""
        dates = DateWatch(self.system.name, self.system.in_force)
        truncated = self.model.truncated
        for chunk in chunked(notes):
            cleaned = [clean(note.text) for note in chunk]
            proposed = self.model.propose([each.text for each in cleaned], setting, top, least)
            for note, text, proposals in zip(chunk, cleaned, proposed, strict=True):
                dates.see(note.date)
                yield note, text, sorted(proposals, key=lambda each: (-each.probability, each.code))
        dates.warn()
        if truncated := self.model.truncated - truncated:
            log.warning("%s truncated: the paper's model reads only the first 512 tokens.", counted(truncated, "note"))

    def _suggestion(
        self, proposal: ScoredCode, assigned: bool, checks: list[Check], note: Note, cleaned: Cleaned
    ) -> Suggestion:
        strongest = max((stretch.weight for stretch in proposal.evidence), default=0) or 1
        evidence = []
        for stretch in sorted(proposal.evidence, key=lambda each: -each.weight):
            part, span = note.part(cleaned.span(stretch.start, stretch.end))
            evidence.append(Evidence(span.start, span.end, span.text, round(stretch.weight / strongest, 2), part))
        return Suggestion(
            code=proposal.code,
            description=self.system.describe(proposal.code),
            probability=round(proposal.probability, 4),
            assigned=assigned,
            billable=self.system.status(proposal.code) == Status.BILLABLE,
            assertion=proposal.reason.value,
            checks=(*proposal.checks, *checks),
            evidence=tuple(evidence),
        )
