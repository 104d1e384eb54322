"""The public `Coder`, which assigns codes to notes with any kind of coding model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from crossward.assertion.cues.context import Cues
from crossward.coding.checks import checks_of
from crossward.coding.code_systems import load_code_system
from crossward.coding.ranking.coder import TrainedCoder
from crossward.coding.results import CareSetting, Check, CodedNote, CodedNotes, Evidence, Suggestion
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.text.document import ScoredCode
from crossward.errors import CrosswardError
from crossward.icd.system import CodeStatus, CodeSystem
from crossward.models.folder import ModelFolder
from crossward.notes.cleaning import Cleaned, clean
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.reading import Note, NoteReader, chunked
from crossward.notes.tables import Source
from crossward.progress import counted, log


class CodingModel(Protocol):
    """What `Coder` needs from a model: the built-in coder, a trained coder or the federated ICD-10 paper's."""

    @property
    def system(self) -> CodeSystem:
        """The code system that the model's codes belong to."""

    @property
    def threshold(self) -> float:
        """The probability from which a code is assigned."""

    @property
    def seen(self) -> Mapping[str, int]:
        """The number of training notes that had each code."""

    @property
    def truncated(self) -> int:
        """The number of notes so far that were too long for the model to read in full."""

    def predict(
        self, texts: Sequence[str], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> list[list[ScoredCode]]:
        """Return the scored codes of each cleaned text, in any order.

        Args:
            texts: Notes, as `clean` returns them.
            setting: The care setting, which decides how an uncertain diagnosis is treated.
            top: Return at least this many codes for each text, if the model has that many candidates.
            min_probability: Beyond the `top` codes, those below this probability may be left out.
        """


class Coder:
    """Assigns codes to notes, and shows the evidence for each code.

    Get one from `Coder.load` or `Coder.builtin`. It can be pickled, to send it to a worker process.
    """

    def __init__(self, model: CodingModel) -> None:
        self.model = model

    @staticmethod
    def builtin(code_system: str | Path | CodeSystem | None = None, cues: Sequence[str | Path] = ()) -> "Coder":
        """Return the built-in coder, which needs no training, no download and no torch.

        Args:
            code_system: A `CodeSystem`, or the path of a CDC tabular list or of a table of codes and descriptions.
                The default is the packaged ICD-10-CM.
            cues: Languages and cue files, for negation and uncertainty. The default is English.
        """
        return Coder(BuiltinCoder.shipped(load_code_system(code_system), Cues.load(*cues)))

    @staticmethod
    def load(path: str | Path | None = None, device: str | None = None) -> "Coder":
        """Load a trained coder. Nothing is downloaded.

        Args:
            path: The folder that `train` wrote. With `None`, the built-in coder is returned.
            device: Where an encoder runs, such as "cpu" or "cuda". The default is the best one available.
        """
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
        """The code system that this coder's codes belong to."""
        return self.model.system

    def code(
        self,
        notes: Source,
        *,
        top: int | None = None,
        threshold: float | None = None,
        setting: CareSetting | str = CareSetting.INPATIENT,
        layout: Layout | None = None,
    ) -> CodedNotes:
        """Return a `CodedNote` for each note, in input order, as a list that also has `to_frame()`.

        Args:
            notes: One note's text as a `str`, a list of texts or dicts, a DataFrame, or a file as a `Path`. A `str`
                is never read as a file's name.
            top: List this many of the most probable codes, assigned or not. By default only assigned codes are
                listed.
            threshold: The probability from which a code is assigned. The default is the model's.
            setting: "inpatient" or "outpatient". An uncertain diagnosis is coded only for an inpatient.
            layout: Which columns and rows of a table to read.
        """
        reader = NoteReader([notes] if isinstance(notes, str) else notes, layout)
        results, positions = [], []
        for note, coded in self.stream(reader, top=top, threshold=threshold, setting=setting):
            results.append(coded)
            positions.append(note.row - 1)
        index: Any = getattr(notes, "index", None)  # a DataFrame's or a Series's; a list has a method of this name
        return CodedNotes(results, index.take(positions) if hasattr(index, "take") else None)

    def stream(
        self,
        notes: Iterable[Note],
        *,
        top: int | None = None,
        threshold: float | None = None,
        setting: CareSetting | str = CareSetting.INPATIENT,
    ) -> Iterator[tuple[Note, CodedNote]]:
        """Yield each note with its result. Notes are coded in batches, so memory does not grow with their number.

        Args:
            notes: The notes, such as a `NoteReader`.
            top: As in `code`.
            threshold: As in `code`.
            setting: As in `code`.
        """
        threshold = self.model.threshold if threshold is None else threshold
        if setting not in list(CareSetting) or not 0 <= threshold <= 1 or (top is not None and top < 1):
            raise CrosswardError(
                "The setting must be inpatient or outpatient, the threshold from 0 to 1, and top 1 or more."
            )
        for note, cleaned, scored_codes in self.predictions(notes, CareSetting(setting), top or 0, threshold):
            assigned = dict.fromkeys(scored.code for scored in scored_codes if scored.probability >= threshold)
            listed = scored_codes[:top] if top else scored_codes[: len(assigned)]
            checks = checks_of([scored.code for scored in listed], assigned, self.system)
            suggestions = tuple(
                self._suggestion(scored, scored.code in assigned, checks[scored.code], note, cleaned)
                for scored in listed
            )
            yield note, CodedNote(note.id, suggestions, self.system.name)

    def predictions(
        self, notes: Iterable[Note], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> Iterator[tuple[Note, Cleaned, list[ScoredCode]]]:
        """Yield each note with its cleaned text and the model's scored codes, most probable first.

        `setting`, `top` and `min_probability` are as in `CodingModel.predict`.
        """
        dates = DateWatch(self.system.name, self.system.in_force)
        truncated = self.model.truncated
        for chunk in chunked(notes):
            cleaned = [clean(note.text) for note in chunk]
            predictions = self.model.predict([text.text for text in cleaned], setting, top, min_probability)
            for note, text, scored_codes in zip(chunk, cleaned, predictions, strict=True):
                dates.see(note.date)
                yield note, text, sorted(scored_codes, key=lambda scored: (-scored.probability, scored.code))
        dates.warn()
        if truncated := self.model.truncated - truncated:
            log.warning("%s truncated: the paper's model reads only the first 512 tokens.", counted(truncated, "note"))

    def _suggestion(
        self, scored: ScoredCode, assigned: bool, checks: list[Check], note: Note, cleaned: Cleaned
    ) -> Suggestion:
        """Return a scored code as the user sees it, with its evidence at offsets in the original note."""
        strongest = max((span.weight for span in scored.evidence), default=0) or 1
        evidence = []
        for span in sorted(scored.evidence, key=lambda span: -span.weight):
            part, quote = note.part(cleaned.span(span.start, span.end))
            evidence.append(Evidence(quote.start, quote.end, quote.text, round(span.weight / strongest, 2), part))
        return Suggestion(
            code=scored.code,
            description=self.system.describe(scored.code),
            probability=round(scored.probability, 4),
            assigned=assigned,
            billable=self.system.status(scored.code) == CodeStatus.BILLABLE,
            assertion=scored.reason.value,
            checks=(*scored.checks, *checks),
            evidence=tuple(evidence),
        )
