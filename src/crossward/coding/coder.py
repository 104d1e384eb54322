"""The public `Coder`, which assigns codes to notes with any kind of coding model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from crossward.assertion.cues.context import Cues
from crossward.coding.billing.columns import given_facts
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.billing.model import BillingModel
from crossward.coding.code_systems import load_code_system
from crossward.coding.results import CareSetting, CodedNote, CodedNotes, Scope
from crossward.coding.scored_codes import Options, Prediction, ScoredCode
from crossward.coding.suggestions import coded_note
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.notes.cleaning import Cleaned, clean
from crossward.notes.columns import Layout
from crossward.notes.dates import DateWatch
from crossward.notes.reading import Note, NoteReader, chunked
from crossward.notes.tables import Source
from crossward.progress import counted, log


class CodingModel(Protocol):
    """What `Coder` needs from the term-matching coder, a trained coder or the federated ICD-10 paper's."""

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

    def __init__(self, model: CodingModel | BillingModel) -> None:
        self.model = model

    @staticmethod
    def builtin(code_system: str | Path | CodeSystem | None = None, cues: Sequence[str | Path] = ()) -> "Coder":
        """Return the built-in coder, which needs no training, no download and no torch.

        Args:
            code_system: A `CodeSystem`, or the path of a CDC tabular list or of a table of codes and descriptions.
                The default is the packaged ICD-10-CM.
            cues: Languages and cue files, for negation and uncertainty. The default is English.
        """
        system = load_code_system(code_system)
        if system.is_icd10cm:
            return Coder(BillingModel(system, Cues.load(*cues)))
        from crossward.coding.rules.coder import BuiltinCoder

        return Coder(BuiltinCoder.shipped(system, Cues.load(*cues)))

    @staticmethod
    def load(path: str | Path | None = None, device: str | None = None) -> "Coder":
        """Load a trained coder. Nothing is downloaded.

        Args:
            path: The folder that `train` wrote. With `None`, the built-in coder is returned.
            device: Where an encoder runs, such as "cpu" or "cuda". The default is the best one available.
        """
        if path is None:
            return Coder.builtin()
        from crossward.coding.ranking.coder import TrainedCoder
        from crossward.models.folder import ModelFolder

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

    @property
    def scope(self) -> Scope:
        """The default scope: billed for the built-in ICD-10-CM coder. Any other model gives what it learned."""
        return Scope.BILLED if isinstance(self.model, BillingModel) else Scope.MENTIONED

    def code(
        self,
        notes: Source,
        *,
        top: int | None = None,
        threshold: float | None = None,
        setting: CareSetting | str | None = None,
        scope: Scope | str | None = None,
        layout: Layout | None = None,
    ) -> CodedNotes:
        """Return a `CodedNote` for each note, in input order, as a list that also has `to_frame()`.

        Args:
            notes: One note's text as a `str`, a list of texts or dicts, a DataFrame, or a file as a `Path`. A `str`
                is never read as a file's name.
            top: List this many codes, assigned or not. By default only assigned codes are listed.
            threshold: The probability from which a code is assigned. The default is the model's.
            setting: "inpatient" or "outpatient". An uncertain diagnosis is coded only for an inpatient. By default
                it is taken from each note's row or its headers.
            scope: "billed" for what would go on the claim, or "mentioned" for every condition that the patient has.
                The default is `Coder.scope`.
            layout: Which columns and rows of a table to read.
        """
        reader = NoteReader([notes] if isinstance(notes, str) else notes, layout)
        results, positions = [], []
        for note, coded in self.stream(reader, top=top, threshold=threshold, setting=setting, scope=scope):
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
        setting: CareSetting | str | None = None,
        scope: Scope | str | None = None,
    ) -> Iterator[tuple[Note, CodedNote]]:
        """Yield each note with its result. Notes are coded in batches, so memory does not grow with their number.

        Args:
            notes: The notes, such as a `NoteReader`.
            top: As in `code`.
            threshold: As in `code`.
            setting: As in `code`.
            scope: As in `code`.
        """
        options = self._options(setting, scope, top, threshold)
        for note, cleaned, prediction in self._predicted(notes, options):
            yield note, coded_note(note, cleaned, prediction, options)

    def predictions(
        self,
        notes: Iterable[Note],
        setting: CareSetting | str | None = None,
        top: int = 0,
        threshold: float | None = None,
        scope: Scope | str | None = None,
    ) -> Iterator[tuple[Note, Cleaned, list[ScoredCode]]]:
        """Yield each note with its cleaned text and all of the model's scored codes, in the order of `stream`.

        There are at least `top` codes for a note, if the model has that many candidates. The rest is as in `code`.
        """
        options = replace(self._options(setting, scope, top or None, threshold), min_probability=0.0)
        return ((note, cleaned, prediction.codes) for note, cleaned, prediction in self._predicted(notes, options))

    def _options(self, setting: str | None, scope: str | None, top: int | None, threshold: float | None) -> Options:
        threshold = self.model.threshold if threshold is None else threshold
        if setting not in (None, *CareSetting) or not 0 <= threshold <= 1 or (top is not None and top < 1):
            raise CrosswardError(
                "The setting must be inpatient or outpatient, the threshold from 0 to 1, and top 1 or more."
            )
        if scope not in (None, *Scope):
            raise CrosswardError("The scope must be billed or mentioned.")
        if scope == Scope.BILLED and not self.system.is_icd10cm:
            raise CrosswardError(
                f"The billed scope follows ICD-10-CM's guidelines, and the codes are of {self.system.name}."
            )
        return Options(
            CareSetting(setting) if setting else None, Scope(scope or self.scope), top or 0, threshold, threshold
        )

    def _predicted(self, notes: Iterable[Note], options: Options) -> Iterator[tuple[Note, Cleaned, Prediction]]:
        dates = DateWatch(self.system.name, self.system.in_force)
        truncated = self.model.truncated
        for chunk in chunked(notes):
            cleaned = [clean(note.text) for note in chunk]
            texts, facts = [text.text for text in cleaned], [given_facts(note, options.setting) for note in chunk]
            for note, text, prediction in zip(chunk, cleaned, self._predict(texts, facts, options), strict=True):
                dates.see(note.date)
                yield note, text, prediction
        dates.warn()
        if truncated := self.model.truncated - truncated:
            log.warning(
                "%s truncated: the coding paper's model reads only the first 512 tokens.", counted(truncated, "note")
            )

    def _predict(self, texts: Sequence[str], facts: Sequence[GivenFacts], options: Options) -> list[Prediction]:
        if isinstance(self.model, BillingModel):
            return [self.model.predict_note(text, given, options) for text, given in zip(texts, facts, strict=True)]
        settings = [given.setting or CareSetting.INPATIENT for given in facts]
        predictions: dict[int, Prediction] = {}
        for setting in set(settings):
            rows = [row for row, other in enumerate(settings) if other == setting]
            scored = self.model.predict([texts[row] for row in rows], setting, options.top, options.min_probability)
            for row, codes in zip(rows, scored, strict=True):
                codes = sorted(codes, key=lambda code: (-code.probability, code.code))
                predictions[row] = Prediction(codes, self.system, setting)
                if options.scope == Scope.BILLED:
                    predictions[row] = self._billing.predict_note(texts[row], facts[row], options, codes)
        return [predictions[row] for row in range(len(texts))]

    @cached_property
    def _billing(self) -> BillingModel:
        """The guidelines, for a trained coder's codes."""
        return BillingModel(self.system, Cues.load())
