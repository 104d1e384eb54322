"""The `Auditor`, which compares billed codes with their notes."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from crossward.auditing.claim_checks import code_checks, principal_checks
from crossward.auditing.families import Families
from crossward.auditing.findings import Judge, Verdict
from crossward.auditing.priority import priority_of
from crossward.auditing.results import AuditedClaim, BilledCode, ClaimCheck, Finding, MissedCode
from crossward.auditing.stay import Stay, stay_of
from crossward.auditing.trained import second_opinion, verdict_by_scores
from crossward.coding.billing.claim import Claim
from crossward.coding.billing.columns import given_facts
from crossward.coding.billing.model import BillingModel, prediction_of
from crossward.coding.coder import CHUNKS_BEFORE_A_POOL, Coder
from crossward.coding.results import CareSetting, Evidence, Scope
from crossward.coding.scored_codes import ScoredCode
from crossward.errors import CrosswardError
from crossward.extras import EXTRAS
from crossward.icd.system import CodeStatus, CodeSystem
from crossward.notes.cleaning import Cleaned, clean
from crossward.notes.reading import Note, chunked
from crossward.parallel import map_chunks
from crossward.search.term_index import TermIndex

MAX_CODES = 500
"""The most codes of one claim. A real one has at most 25."""
_MAX_EVIDENCE = 5
_LOWER = 0.75
"""The share of the coder's threshold from which a code is listed as missed, since an auditor will check it."""


class Auditor:
    """Audits claims one after another, in constant memory.

    Args:
        coder: The coder that reads the notes. By default, the built-in one.
        setting: "inpatient" or "outpatient". By default it is taken from each claim's row or its note's headers.
        threshold: The probability from which a code that is not billed is listed as missed. The default is three
            quarters of the coder's.
        impact: Whether to add marks, Medicare's edits and DRGs. By default, if the `impact` extra is installed.
    """

    def __init__(
        self,
        coder: Coder | None = None,
        *,
        setting: CareSetting | str | None = None,
        threshold: float | None = None,
        impact: bool | None = None,
    ) -> None:
        self.coder = coder or Coder.builtin()
        self._threshold = _LOWER * self.coder.model.threshold if threshold is None else threshold
        if setting not in (None, *CareSetting) or not 0 <= self._threshold <= 1:
            raise CrosswardError("The setting must be inpatient or outpatient, and the threshold from 0 to 1.")
        self._setting = CareSetting(setting) if setting else None
        self.impact = all(map(find_spec, EXTRAS["impact"].packages)) if impact is None else impact
        if self.impact:
            import_module("crossward.auditing.impact")
        self._prepared: dict[str, tuple[Families, TermIndex]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}

    def stream(self, claims: Iterable[Note], workers: int = 1) -> Generator[tuple[Note, AuditedClaim], None, None]:
        """Yield each claim with its result, in input order.

        Args:
            claims: Notes whose `codes` are the billed ones, spelled as the code system spells them.
            workers: The most processes to use. A trained coder uses one.
        """
        workers = workers if isinstance(self.coder.model, BillingModel) else 1
        chunks = (self._prepare(chunk) for chunk in chunked(claims))
        with closing(map_chunks(partial(Auditor._audit_all, self), chunks, workers, CHUNKS_BEFORE_A_POOL)) as results:
            for chunk, audited in results:
                yield from zip(chunk, audited, strict=True)

    def _prepare(self, notes: list[Note]) -> list[Note]:
        """Load the terms of each note's release. They are cached first here, so that not every worker builds them."""
        for note in notes:
            if len(note.codes) > MAX_CODES:
                raise CrosswardError(f"The claim in row {note.row} has over {MAX_CODES} codes. Check its ids.")
            if (coder := self.coder.billing_coder(note.date)) and coder.release.system.name not in self._prepared:
                self._prepared[coder.release.system.name] = Families(coder.linker), TermIndex(coder.release)
        return notes

    def _audit_all(self, notes: list[Note]) -> list[AuditedClaim]:
        self._prepare(notes)
        if isinstance(self.coder.model, BillingModel):
            return [self._audit(note, clean(note.text), None) for note in notes]
        scope = Scope.BILLED if self.coder.system.is_icd10cm else Scope.MENTIONED
        predictions = self.coder.predictions(notes, self._setting, threshold=self._threshold, scope=scope)
        return [self._audit(note, cleaned, scored) for note, cleaned, scored in predictions]

    def _audit(self, note: Note, cleaned: Cleaned, learned: Sequence[ScoredCode] | None) -> AuditedClaim:
        """Audit one claim. `learned` are a trained coder's codes for its note."""
        given, first = note, next((code for code in note.codes if code in note.principal), None)
        note = replace(note, codes=tuple(sorted(note.codes, key=lambda code: code != first)))
        release, system = self.coder.release_for(note.date), self.coder.release_of(note.date).system
        checks = list(code_checks(note.codes, note.date, release, self.coder.releases))
        claim, threshold = self._claim(note, cleaned), self._threshold
        if claim is None:
            scored, assumptions = learned or [], release.checks
            setting = given_facts(note, self._setting).setting or CareSetting.INPATIENT
            verdicts = [verdict_by_scores(code, scored, note.codes, system, threshold) for code in note.codes]
        else:
            judge = Judge(claim, note.codes, *self._prepared[system.name])
            verdicts = [second_opinion(judge.verdict(code), code, learned or (), threshold) for code in note.codes]
            prediction = prediction_of(claim, threshold, Scope.BILLED)
            scored, assumptions = prediction.codes if learned is None else learned, prediction.checks + release.checks
            setting = prediction.setting
        billed = tuple(self._billed(*pair, note, cleaned, system) for pair in zip(note.codes, verdicts, strict=True))
        missed = tuple(
            MissedCode(
                each.code,
                system.describe(each.code),
                round(each.probability, 4),
                _evidence([span[:2] for span in each.evidence], note, cleaned),
            )
            for each in sorted(scored, key=lambda each: -each.probability)
            if each.is_assigned(threshold) and not _is_on_claim(each.code, billed, system)
        )
        checks += principal_checks(billed, claim) if claim else ()
        checks += (ClaimCheck(check.kind, check.message) for check in assumptions)
        audited = AuditedClaim(note.id, billed, missed, tuple(checks), system.name, setting.value)
        if self.impact and claim:
            audited = _with_impact(audited, note.codes, stay_of(given), claim, self.coder.model.threshold)
        in_given_order = tuple(sorted(audited.billed, key=lambda billed: given.codes.index(billed.code)))
        return replace(
            audited, billed=in_given_order, priority=priority_of(audited), extracted_from=note.extracted_from or None
        )

    def _claim(self, note: Note, cleaned: Cleaned) -> Claim | None:
        """All that the built-in coder finds in a note, or None if the codes are not ICD-10-CM."""
        if not (coder := self.coder.billing_coder(note.date)):
            return None
        is_builtin = isinstance(self.coder.model, BillingModel)
        analyzed, given = self.coder.cues.read(cleaned.text), given_facts(note, self._setting)
        return coder.bill(analyzed, given, self._threshold if is_builtin else None, everything=True)

    def _billed(self, code: str, verdict: Verdict, note: Note, cleaned: Cleaned, system: CodeSystem) -> BilledCode:
        releases = self.coder.releases
        titles = (releases[other.name].system.describe(code) for other in releases.describe())
        description = system.describe(code) or next(filter(None, titles), "")
        evidence = _evidence(verdict.spans, note, cleaned)
        return BilledCode(code, description, verdict.finding, verdict.reason, evidence, verdict.documented)


def _is_on_claim(code: str, billed: Sequence[BilledCode], system: CodeSystem) -> bool:
    """Whether a code is billed, if only with another seventh character or incomplete, or is named by a finding."""
    entry = system.nearest(code)
    return any(
        code in (other.code, other.documented)
        or (entry is not None and system.nearest(other.code) == entry)
        or (system.status(other.code) != CodeStatus.BILLABLE and code.startswith(other.code))
        for other in billed
    )


def _evidence(spans: Iterable[tuple[int, int]], note: Note, cleaned: Cleaned) -> tuple[Evidence, ...]:
    """The first few spans that do not overlap, in the note as it was given."""
    kept: list[tuple[int, int]] = []
    for start, end in spans:
        if len(kept) < _MAX_EVIDENCE and not any(start < last and first < end for first, last in kept):
            kept.append((start, end))
    parts = (note.part(cleaned.span(*span)) for span in kept)
    return tuple(Evidence(quote.start, quote.end, quote.text, note=part) for part, quote in parts)


def _with_impact(
    audited: AuditedClaim, codes: Sequence[str], stay: Stay, claim: Claim, threshold: float
) -> AuditedClaim:
    from crossward.auditing import impact

    is_inpatient = claim.encounter.is_inpatient
    marks_of = partial(impact.marks_of, stay=stay, is_inpatient=is_inpatient)
    billed = tuple(replace(code, marks=marks_of(code.code)) for code in audited.billed)
    missed = tuple(replace(code, marks=marks_of(code.code)) for code in audited.missed)
    if not is_inpatient:
        return replace(audited, billed=billed, missed=missed)
    poa_of = {code.documented: stay.poa[code.code] for code in billed if code.documented and code.code in stay.poa}
    drg = impact.drg_impact(codes, _documented_codes(audited, threshold), stay, poa_of | stay.poa)
    checks = (*audited.checks, *impact.medicare_edits(codes, stay))
    return replace(audited, billed=billed, missed=missed, checks=checks, drg=drg)


def _documented_codes(claim: AuditedClaim, threshold: float) -> list[str]:
    """Return a claim's codes as they would be if every finding were confirmed, the principal diagnosis first.

    Only the missed codes that the coder would assign count. The list is empty if the billed principal diagnosis falls
    and the note points to no other.
    """
    kept = [
        code.documented or code.code for code in claim.billed if code.finding in (Finding.SUPPORTED, Finding.DIFFERS)
    ]
    likely = [code.code for code in claim.missed if code.probability >= threshold]
    doubt = next((check for check in claim.checks if check.kind == "principal"), None)
    if doubt and not doubt.other:
        return []
    return list(dict.fromkeys([*([doubt.other] if doubt and doubt.other else []), *kept, *likely]))
