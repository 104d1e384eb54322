"""The public `Coder`, which assigns codes to notes with any kind of coding model."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from crossward.assertion.cues.context import Cues
from crossward.coding.billing.coder import BillingCoder
from crossward.coding.billing.columns import given_facts
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.billing.model import BillingModel, prediction_of
from crossward.coding.billing.successors import moved
from crossward.coding.billing.trained import revise
from crossward.coding.code_systems import load_releases
from crossward.coding.note_releases import NoteRelease, release_for
from crossward.coding.results import CareSetting, CodedNote, CodedNotes, Scope
from crossward.coding.scored_codes import Options, Prediction, ScoredCode
from crossward.coding.suggestions import coded_note
from crossward.errors import CrosswardError
from crossward.icd.releases import Release, Releases, installed_folders
from crossward.icd.system import CodeSystem
from crossward.notes.cleaning import Cleaned, clean
from crossward.notes.columns import Layout
from crossward.notes.reading import Note, NoteReader, chunked
from crossward.notes.tables import Source
from crossward.parallel import map_chunks
from crossward.progress import counted, log

CHUNKS_BEFORE_A_POOL = 8
"""About two seconds' work. A job of no more chunks is not worth a pool."""

_Chunk = list[tuple[Note, NoteRelease]]
_Result = TypeVar("_Result")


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

    def __init__(self, model: CodingModel | BillingModel, releases: Releases | None = None) -> None:
        self.model = model
        self._given = model.releases if isinstance(model, BillingModel) else releases

    @staticmethod
    def builtin(
        code_system: str | Path | CodeSystem | None = None,
        cues: Sequence[str | Path] = (),
        icd_version: int | None = None,
    ) -> "Coder":
        """Return the built-in coder, which needs no training, no download and no torch.

        Args:
            code_system: A `CodeSystem`, a release's zip, folder, URL or tabular list, or a table of codes and
                descriptions. By default each note gets the release of ICD-10-CM in force on its date, or today's.
            cues: Languages and cue files, for negation and uncertainty. By default they follow each note's language.
            icd_version: 9 or 10, for a table that holds both or whose codes do not tell.
        """
        releases = load_releases(code_system, icd_version)
        if releases.system is None or releases.system.is_icd10cm:
            return Coder(BillingModel(releases, Cues.load(*cues)))
        from crossward.coding.rules.coder import BuiltinCoder

        return Coder(BuiltinCoder.shipped(releases.system, Cues.load(*cues), languages=()))

    @staticmethod
    def load(
        path: str | Path | None = None, device: str | None = None, code_system: str | Path | CodeSystem | None = None
    ) -> "Coder":
        """Load a trained coder. No model is downloaded.

        Args:
            path: The folder that `train` wrote. With `None`, the built-in coder is returned.
            device: Where an encoder runs, such as "cpu" or "cuda". The default is the best one available.
            code_system: A release of ICD-10-CM to code every note in. By default a dated note gets the release in force
                on its date, and any other the model's own. A retired code goes to the successor that the note supports.
        """
        if path is None:
            return Coder.builtin(code_system)
        from crossward.coding.ranking.coder import TrainedCoder
        from crossward.models.folder import ModelFolder

        folder = ModelFolder.open(Path(path))
        model: CodingModel
        if folder.manifest["kind"] == TrainedCoder.kind:
            model = TrainedCoder.load(folder, device)
        elif folder.manifest["kind"] == "codes/paper":
            from crossward.coding.paper.coder import PaperCoder

            model = PaperCoder.load(folder, device)
        else:
            raise CrosswardError(f"{path} is an assertion model, not a coder. Use it with `classify` or `mentions`.")
        coder = Coder(model, None if code_system is None else load_releases(code_system))
        if code_system is not None and not (model.system.is_icd10cm and coder.system.is_icd10cm):
            raise CrosswardError(
                "A trained coder can move only from one release of ICD-10-CM to another.\n"
                "For any other code system, give --code-system to `train`."
            )
        return coder

    @property
    def system(self) -> CodeSystem:
        """The code system of a note without a date. `release_of` gives any note's."""
        return self._given.system if self._given and self._given.system else self.model.system

    def release_of(self, date: str = "") -> Release:
        """Return the release that a note of this date is coded in, with its tabular list and POA-exempt codes.

        Args:
            date: The date as it is written, such as "2026-10-01", or an empty string for a note without one.
        """
        return self.releases[self.release_for(date).name]

    @property
    def scope(self) -> Scope:
        """The default scope: billed for the built-in ICD-10-CM coder. For a trained coder, that of its labels."""
        return Scope.BILLED if isinstance(self.model, BillingModel) else getattr(self.model, "scope", Scope.MENTIONED)

    def code(
        self,
        notes: Source,
        *,
        top: int | None = None,
        threshold: float | None = None,
        setting: CareSetting | str | None = None,
        scope: Scope | str | None = None,
        layout: Layout | None = None,
        workers: int = 1,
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
            workers: The most processes to use. With more than one, a script needs `if __name__ == "__main__":`. A model
                with an encoder uses one, since the encoder already uses every core or the GPU.
        """
        reader = NoteReader([notes] if isinstance(notes, str) else notes, layout)
        results, positions = [], []
        for note, coded in self.stream(
            reader, top=top, threshold=threshold, setting=setting, scope=scope, workers=workers
        ):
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
        workers: int = 1,
    ) -> Generator[tuple[Note, CodedNote], None, None]:
        """Yield each note with its result. Notes are coded in batches, so memory does not grow with their number.

        Args:
            notes: The notes, such as a `NoteReader`.
            top: As in `code`.
            threshold: As in `code`.
            setting: As in `code`.
            scope: As in `code`.
            workers: As in `code`.
        """
        options = self._options(setting, scope, top, threshold)
        yield from self._mapped(partial(self._code, options), notes, options, workers)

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
        predicted = self._mapped(partial(self._predict, options), notes, options)
        return ((note, cleaned, prediction.codes) for note, (cleaned, prediction) in predicted)

    def _options(self, setting: str | None, scope: str | None, top: int | None, threshold: float | None) -> Options:
        threshold = self.model.threshold if threshold is None else threshold
        if setting not in (None, *CareSetting) or not 0 <= threshold <= 1 or (top is not None and top < 1):
            raise CrosswardError(
                "The setting must be inpatient or outpatient, the threshold from 0 to 1, and top 1 or more."
            )
        if scope not in (None, *Scope):
            raise CrosswardError("The scope must be billed or mentioned.")
        if scope == Scope.BILLED and not isinstance(self.model, BillingModel) and not self.system.is_icd10cm:
            raise CrosswardError(
                f"The billed scope follows ICD-10-CM's guidelines, and the codes are of {self.system.name}."
            )
        return Options(
            CareSetting(setting) if setting else None, Scope(scope or self.scope), top or 0, threshold, threshold
        )

    def _mapped(
        self, work: Callable[[_Chunk], list[_Result]], notes: Iterable[Note], options: Options, workers: int = 1
    ) -> Iterator[tuple[Note, _Result]]:
        """Yield each note with what `work` makes of it, and warn at the end of what the notes' checks say."""
        workers = 1 if self._has_encoder else workers
        outside: Counter[str] = Counter()
        doubtful, truncated = 0, self.model.truncated
        chunks = self._chunks(notes, options, prepare=workers > 1)
        with closing(map_chunks(work, chunks, workers, CHUNKS_BEFORE_A_POOL)) as results:
            for chunk, made in results:
                for (note, release), result in zip(chunk, made, strict=True):
                    outside.update(release.name for check in release.checks if check.kind == "release")
                    doubtful += any(check.kind == "date" for check in release.checks)
                    yield note, result
        for name, count in outside.items():
            log.warning(
                "%s dated outside %s, which is in force from %s to %s. `crossward release install` adds another.",
                *(counted(count, "note"), name, *self.releases.in_force(name)),
            )
        if doubtful:
            log.warning("%s with a date that could not be read for sure. Write YYYY-MM-DD.", counted(doubtful, "note"))
        if truncated := self.model.truncated - truncated:
            log.warning(
                "%s truncated: the coding paper's model reads only the first 512 tokens.", counted(truncated, "note")
            )

    def _chunks(self, notes: Iterable[Note], options: Options, *, prepare: bool) -> Iterator[_Chunk]:
        """Yield notes with their releases. With `prepare`, a release's caches are built first, not by every worker."""
        prepared: set[str] = set()
        for notes_of_chunk in chunked(notes):
            chunk = [(note, self.release_for(note.date)) for note in notes_of_chunk]
            for name in {release.name for _, release in chunk} - prepared if prepare else ():
                self._predict(options, [(Note("", ""), NoteRelease(name))])
                prepared.add(name)
            yield chunk

    def _code(self, options: Options, chunk: _Chunk) -> list[CodedNote]:
        predicted = zip(chunk, self._predict(options, chunk), strict=True)
        return [coded_note(note, cleaned, prediction, options) for (note, _), (cleaned, prediction) in predicted]

    def _predict(self, options: Options, chunk: _Chunk) -> list[tuple[Cleaned, Prediction]]:
        cleaned = [clean(note.text) for note, _ in chunk]
        facts = [given_facts(note, options.setting) for note, _ in chunk]
        settings = [given.setting or CareSetting.INPATIENT for given in facts]
        learned = self._learned([text.text for text in cleaned], settings, facts, options)
        predictions = []
        for row, (_, release) in enumerate(chunk):
            text, codes, system = cleaned[row].text, learned.get(row), self.releases[release.name].system
            if codes is not None and system is not self.model.system:
                codes = moved(codes, text, self.model.system, system)
            if codes is not None and options.scope == self.scope == Scope.BILLED:
                claim = self._billing.coder_for(release.name).bill(self.cues.read(text), facts[row])
                revise(claim, codes, options.threshold)
                prediction = prediction_of(claim, options.threshold, Scope.BILLED)
            elif codes is None or options.scope == Scope.BILLED:
                prediction = self._billing.predict_note(text, facts[row], options, release.name, codes)
            else:
                prediction = Prediction(codes, system, settings[row])
            for scored in prediction.codes:
                scored.checks = [*scored.checks, *(check for check in release.checks if check.kind == "release")]
            predictions.append(prediction._replace(checks=(*prediction.checks, *release.checks)))
        return list(zip(cleaned, predictions, strict=True))

    def _learned(
        self, texts: list[str], settings: list[CareSetting], facts: list[GivenFacts], options: Options
    ) -> dict[int, list[ScoredCode]]:
        """Return the model's codes for each row, most probable first. The built-in ICD-10-CM coder has none yet."""
        if isinstance(self.model, BillingModel):
            return {}
        learned = {}
        for setting in set(settings):
            rows = [row for row, other in enumerate(settings) if other == setting]
            reads_facts = getattr(self.model, "kind", "") == "codes/default"
            given: dict[str, Any] = {"facts": [facts[row] for row in rows]} if reads_facts else {}
            scored = self.model.predict(
                [texts[row] for row in rows], setting, options.top, options.min_probability, **given
            )
            for row, codes in zip(rows, scored, strict=True):
                learned[row] = sorted(
                    codes,
                    key=lambda code: (
                        code.withheld and code.probability >= options.threshold,
                        -code.probability,
                        code.code,
                    ),
                )
        return learned

    @property
    def cues(self) -> Cues:
        """The cues for negation and uncertainty that the stages of billing use."""
        return self._billing.cues

    def billing_coder(self, date: str = "") -> BillingCoder | None:
        """Return the stages of billing for a note of this date, or None if the codes are not ICD-10-CM."""
        system = self.release_of(date).system
        return self._billing.coder_for(system.name) if system.is_icd10cm else None

    def release_for(self, date: str) -> NoteRelease:
        """Return the name of the release for a note of this date, with any doubt about that choice."""
        if self._given:
            return release_for(date, self._given)
        return release_for(date if self.model.system.in_force else "", self.releases, self.model.system.name)

    @cached_property
    def releases(self) -> Releases:
        """The releases that this coder chooses among."""
        if self._given:
            return self._given
        system = self.model.system
        return Releases(installed_folders(), system) if system.is_icd10cm else Releases((), system, only=True)

    @cached_property
    def _billing(self) -> BillingModel:
        """The built-in coder, whose guidelines also serve a trained coder's codes."""
        return self.model if isinstance(self.model, BillingModel) else BillingModel(self.releases, Cues.load())

    @property
    def _has_encoder(self) -> bool:
        return getattr(self.model, "kind", "") == "codes/paper" or bool(getattr(self.model, "attention", None))
