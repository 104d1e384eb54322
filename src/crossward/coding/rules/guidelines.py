"""ICD-10-CM's conventions for what is uncertain, past, a relative's or linked. See `data/conventions.toml`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from crossward.assertion.cues.context import AnalyzedText, Assertion, Label, Reason
from crossward.coding.results import CareSetting, Check
from crossward.coding.text.document import ScoredCode, WeightedSpan
from crossward.icd.entries import holds, is_block
from crossward.icd.system import CodeSystem

_NEARBY = 200  # characters around a mention in which its sentence is searched
_DENIED = {
    Reason.NEGATED: "The note denies it.",
    Reason.HYPOTHETICAL: "The note speaks of it only as a risk or a possibility ahead.",
    Reason.FAMILY: "The note gives it to a relative.",
}
_TABLES = ("confirmed_only", "unconfirmed", "timeless", "current_only", "family", "history", "remission")
_STRONGEST_FIRST = (Reason.PRESENT, Reason.HISTORICAL, Reason.UNCERTAIN, Reason.FAMILY)


class CodeMention(NamedTuple):
    """One place where a note names a code."""

    code: str
    probability: float
    stretch: WeightedSpan
    stems: frozenset[str]
    assertion: Assertion


@dataclass(frozen=True, slots=True)
class GuidelineResult:
    proposals: dict[str, ScoredCode]
    withheld: dict[str, Check]
    """The codes that the note names but the conventions do not allow, with why."""


class Guidelines:
    """For a code system other than ICD-10-CM, only what is denied, a relative's or uncertain is ruled on."""

    def __init__(self, data: dict[str, Any], system: CodeSystem) -> None:
        self.data, self._system = data, system
        self._cues = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in data["cues"].items()}
        self._links = data["links"] if system.is_icd10cm else []
        self._causes = tuple(code for link in self._links for code in link["cause"])
        self._tables = {name: _as_mapping(data[name]) if system.is_icd10cm else {} for name in _TABLES}
        self._blocks = {name: _narrowest_first(filter(is_block, table)) for name, table in self._tables.items()}
        self._look_up = lru_cache(1 << 17)(self._in_table)

    def __reduce__(self) -> tuple[type["Guidelines"], tuple[dict[str, Any], CodeSystem]]:
        return Guidelines, (self.data, self._system)

    def rule(
        self, findings: Sequence[CodeMention], reading: AnalyzedText, setting: CareSetting, threshold: float
    ) -> GuidelineResult:
        """The codes that the findings amount to. Those below the `threshold` neither link nor displace others."""
        ruling = GuidelineResult({}, {})
        firm_denials = (f for f in findings if f.assertion.reason == Reason.NEGATED and f.probability >= threshold)
        denials = {(each.stems, self._rules_out(each)): each for each in firm_denials}  # the last of each kind
        allowed: list[CodeMention] = []
        for finding in findings:
            code, check = self._recode(finding, denials.values(), reading, setting)
            if check:
                ruling.withheld.setdefault(finding.code, check)
            if code:
                allowed.append(finding if code == finding.code else finding._replace(code=code))
        active = {f.code[:3] for f in allowed if f.probability >= threshold}
        for finding in sorted(self._most_specific(allowed, threshold), key=lambda each: -each.probability):
            if not self._is_history_of(finding.code, active):
                _add(ruling.proposals, finding, threshold)
        if any(code.startswith(self._causes) for code in ruling.proposals):
            self._link(ruling, reading, threshold)
        return GuidelineResult(
            ruling.proposals, {c: why for c, why in ruling.withheld.items() if c not in ruling.proposals}
        )

    def objection(self, code: str, reason: Reason, setting: CareSetting) -> Check | None:
        """Why a code may not be given on words that the note asserts in this way, if it may not."""
        if reason.label == Label.YES:
            return None
        if reason in _DENIED:
            fits = reason == Reason.FAMILY and self._system.describe(code).startswith("Family history")
            return None if fits else Check(reason.value, _DENIED[reason])
        if setting == CareSetting.OUTPATIENT:
            return Check(reason.value, "An outpatient's uncertain diagnosis is not coded: code the symptoms.")
        if self._look_up("confirmed_only", code):
            return Check(reason.value, "It is uncertain, and is coded only when confirmed.")
        return None

    def _recode(
        self, finding: CodeMention, denials: Iterable[CodeMention], reading: AnalyzedText, setting: CareSetting
    ) -> tuple[str | None, Check | None]:
        """The code that a finding leads to, if any, and why if that is not its own."""
        code, reason = finding.code, finding.assertion.reason
        objection = self.objection(code, reason, setting)
        if reason == Reason.FAMILY:
            return self._look_up("family", code) if objection else code, objection
        if reason.label == Label.NO:
            return None, objection
        if any(self._overturns(denial, finding) for denial in denials):
            return None, Check("ruled_out", "The note later rules it out.")
        if reason == Reason.UNCERTAIN:
            instead = self._look_up("unconfirmed", code) if setting == CareSetting.INPATIENT else None
            return instead if objection else code, objection
        if self._says("remission", finding, reading, within=60) and (remitted := self._in_remission(code)):
            return remitted, Check("remission", f"The note says that it is in remission, which is {remitted}.")
        cue = finding.assertion.cue
        if cue and finding.stretch.start - cue.end <= 1 and self._look_up("current_only", code):
            return None, Check(reason.value, "The note tells it as past.")
        history = self._look_up("history", code)
        if history and not self._look_up("timeless", code) and self._is_over(finding, reading, setting):
            return history, Check("historical", f"The note tells it as past and no longer treated: see {history}.")
        return code, None

    def _overturns(self, denial: CodeMention, finding: CodeMention) -> bool:
        """Any later denial ends a doubt. A diagnosis once stated stands until ruled out: "no fever today" is news."""
        if denial.stretch.start < finding.stretch.start or not (
            denial.code == finding.code or denial.stems <= finding.stems
        ):
            return False
        reason = finding.assertion.reason
        return reason == Reason.UNCERTAIN or (reason == Reason.PRESENT and self._rules_out(denial))

    def _rules_out(self, denial: CodeMention) -> bool:
        return bool(denial.assertion.cue and self._cues["ruled_out"].search(denial.assertion.cue.text))

    def _is_over(self, finding: CodeMention, reading: AnalyzedText, setting: CareSetting) -> bool:
        cue = finding.assertion.cue
        if finding.assertion.reason != Reason.HISTORICAL:
            over = finding.code.startswith("C") and self._says("resolved", finding, reading)
        elif setting == CareSetting.INPATIENT and cue and cue.start > finding.stretch.start:
            over = self._says("past", finding, reading) or self._says("resolved", finding, reading)  # or this stay's
        else:
            over = True
        treatments = self._cues["treated"].finditer(
            reading.text, *_around(finding.stretch, reading, _NEARBY, sentences=2)
        )
        return over and not any(_is_current(reading.assertion(*each.span())) for each in treatments)

    def _says(self, cue: str, finding: CodeMention, reading: AnalyzedText, within: int = _NEARBY) -> bool:
        start, end = _around(finding.stretch, reading, within)
        return bool(self._cues[cue].search(reading.text, finding.stretch.start if cue == "remission" else start, end))

    def _in_remission(self, code: str) -> str | None:
        entry = self._system.entry(code)
        siblings = self._system.children.get(entry.parent or "", []) if entry else []
        said = (each for each in [code, *siblings] if self._system.describe(each).endswith("in remission"))
        return self._look_up("remission", code) or next(said, None)

    def _is_history_of(self, code: str, active: set[str]) -> bool:
        """A cancer that one sentence puts in the past and another has now is not history."""
        return code.startswith("Z85") and any(self._look_up("history", each) == code for each in active)

    def _most_specific(self, findings: list[CodeMention], threshold: float) -> Iterator[CodeMention]:
        """Plain "CKD" in a note that elsewhere says "CKD 3" is more evidence for that, not a second disease."""
        firm = {(f.code, f.stems) for f in findings if f.probability >= threshold and f.assertion.label == Label.YES}
        by_stem: dict[str, list[tuple[str, frozenset[str]]]] = {}
        for code, stems in sorted(firm, key=lambda pair: (-len(pair[1]), pair[0])):
            for stem in stems:
                by_stem.setdefault(stem, []).append((code, stems))
        for finding in findings:
            fuller = (code for code, stems in by_stem.get(min(finding.stems), ()) if finding.stems < stems)
            exact = next((code for code in fuller if self._same_disease(finding.code, code)), None)
            yield finding._replace(code=exact, probability=min(finding.probability, threshold)) if exact else finding

    def _same_disease(self, vague: str, specific: str) -> bool:
        if vague.startswith("R") or not re.search("unspecified|without", self._system.describe(vague), re.IGNORECASE):
            return False
        related = vague[:3] == specific[:3] or (vague[:2] == specific[:2] and vague[0] in "DIJKN")
        return related or (vague[0] == specific[0] and (vague, specific) in self._system.exclusions([vague, specific]))

    def _link(self, ruling: GuidelineResult, reading: AnalyzedText, threshold: float) -> None:
        proposals = ruling.proposals
        for link in self._links:
            firm = [
                each for each in proposals.values() if each.probability >= threshold and each.reason != Reason.FAMILY
            ]
            parts = [
                [each for each in firm if each.code.startswith(tuple(codes))]
                for codes in (link["cause"], *link["with"])
            ]
            if not all(parts) or any(self._called_unrelated(part, link["name"], reading) for part in parts[1:]):
                continue
            linked = ScoredCode(
                link["gives"],
                min(max(each.probability for each in part) for part in parts),
                list(dict.fromkeys(stretch for part in parts for each in part for stretch in each.evidence)),
                Reason.UNCERTAIN if any(part[0].reason == Reason.UNCERTAIN for part in parts) else Reason.PRESENT,
            )
            for code in [code for code in proposals if code.startswith(tuple(link["replaces"]))]:
                del proposals[code]
                ruling.withheld[code] = Check("linked", f"ICD-10-CM presumes a link here, which {linked.code} codes.")
            proposals[linked.code] = linked

    def _called_unrelated(self, proposals: Sequence[ScoredCode], cause: str, reading: AnalyzedText) -> bool:
        denial = re.compile(f"{self.data['cues']['unrelated']}.{{0,20}}?(?:{cause})", re.IGNORECASE)
        stretches = (stretch for each in proposals for stretch in each.evidence)
        return any(
            denial.search(reading.text, stretch.end, _around(stretch, reading, _NEARBY)[1]) for stretch in stretches
        )

    def _in_table(self, name: str, code: str) -> str | None:
        """The value of the narrowest key that holds the code. A list gives the key itself."""
        values = self._tables[name]
        prefixes = (code[:length] for length in range(len(code), 0, -1))
        key = next(filter(values.__contains__, prefixes), None) or next(
            (block for block in self._blocks[name] if holds(block, code)), None
        )
        found = values[key] if key else None
        return found if found and (found == key or self._system.entry(found)) else None


def _as_mapping(table: Mapping[str, str] | Sequence[str]) -> Mapping[str, str]:
    return table if isinstance(table, Mapping) else {key: key for key in table}


def _narrowest_first(blocks: Iterable[str]) -> list[str]:
    return sorted(sorted(blocks, key=lambda block: block[4:]), key=lambda block: block[:3], reverse=True)


def _around(stretch: WeightedSpan, reading: AnalyzedText, within: int, sentences: int = 1) -> tuple[int, int]:
    first = reading.sentence_at(stretch.start)
    start, end = reading.sentences[first][0], reading.sentences[first : first + sentences][-1][1]
    return max(start, stretch.start - within), min(end, stretch.end + within)


def _is_current(assertion: Assertion) -> bool:
    return assertion.label != Label.NO


def _add(proposals: dict[str, ScoredCode], finding: CodeMention, threshold: float) -> None:
    """Findings come likeliest first. An unlikely one adds nothing to a code that has a likely one."""
    reason = finding.assertion.reason
    stretch = WeightedSpan(finding.stretch.start, finding.stretch.end, finding.probability)
    if not (proposal := proposals.get(finding.code)):
        proposals[finding.code] = ScoredCode(finding.code, finding.probability, [stretch], reason)
    elif finding.probability >= threshold or proposal.probability < threshold:
        proposal.reason = min(proposal.reason, reason, key=_STRONGEST_FIRST.index)
        proposal.evidence.append(stretch)
