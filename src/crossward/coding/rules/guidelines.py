"""ICD-10-CM's guidelines for uncertain, past, family and linked conditions. The data is in `data/conventions.toml`."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from crossward.assertion.cues.context import AnalyzedText, Assertion, Label, Reason
from crossward.coding.results import CareSetting, Check
from crossward.coding.scored_codes import ScoredCode, WeightedSpan
from crossward.icd.entries import block_contains, is_block
from crossward.icd.system import CodeSystem

_CONTEXT_CHARACTERS = 200  # characters around a mention in which its sentence is searched
_DENIAL_MESSAGES = {
    Reason.NEGATED: "The note denies it.",
    Reason.HYPOTHETICAL: "The note speaks of it only as a risk or a possibility ahead.",
    Reason.FAMILY: "The note gives it to a relative.",
}
_TABLES = ("confirmed_only", "unconfirmed", "timeless", "current_only", "family", "history", "remission")
_STRONGEST_FIRST = (Reason.PRESENT, Reason.HISTORICAL, Reason.UNCERTAIN, Reason.FAMILY)


class CodeMention(NamedTuple):
    """One mention of a code in a note, with the stems that matched and how the note asserts it."""

    code: str
    probability: float
    span: WeightedSpan
    stems: frozenset[str]
    assertion: Assertion


@dataclass(frozen=True, slots=True)
class GuidelineResult:
    """A note's codes after the guidelines were applied."""

    scored_codes: dict[str, ScoredCode]
    withheld: dict[str, Check]
    """The codes that the note mentions but the guidelines do not allow, each with the reason."""


class Guidelines:
    """The coding guidelines, which decide which mentions become codes.

    For a code system other than ICD-10-CM, only the rules on negation, family and uncertainty apply.
    """

    def __init__(self, data: dict[str, Any], system: CodeSystem) -> None:
        self.data, self._system = data, system
        self._cues = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in data["cues"].items()}
        self._links = data["links"] if system.is_icd10cm else []
        self._causes = tuple(code for link in self._links for code in link["cause"])
        self._tables = {name: _as_mapping(data[name]) if system.is_icd10cm else {} for name in _TABLES}
        self._blocks = {name: _narrowest_first(filter(is_block, table)) for name, table in self._tables.items()}
        self._look_up = lru_cache(1 << 17)(self._in_table)

    @staticmethod
    def shipped(system: CodeSystem) -> "Guidelines":
        """Return the guidelines that come with the package. The history tables are the billing coder's."""
        folder = files("crossward.coding") / "data"
        data = tomllib.loads((folder / "conventions.toml").read_text("utf-8"))
        tables = tomllib.loads((folder / "guidelines/history.toml").read_text("utf-8"))
        for name, table in (("family", tables["family"]), ("history", tables["personal"])):
            data[name] = {key: code for keys, code in table.items() for key in keys.split()}
        return Guidelines(data, system)

    def apply(
        self, mentions: Sequence[CodeMention], analyzed: AnalyzedText, setting: CareSetting, threshold: float
    ) -> GuidelineResult:
        """Return the codes that one note's mentions lead to.

        Args:
            mentions: The note's mentions, in text order.
            analyzed: The note's text, sentences and cues.
            setting: The care setting.
            threshold: Mentions below this probability neither form combination codes nor replace other mentions.
        """
        result = GuidelineResult({}, {})
        confident_denials = (
            mention
            for mention in mentions
            if mention.assertion.reason == Reason.NEGATED and mention.probability >= threshold
        )
        denials = {
            (denial.stems, self._rules_out(denial)): denial for denial in confident_denials
        }  # the last of each kind
        allowed: list[CodeMention] = []
        for mention in mentions:
            code, check = self._recode(mention, denials.values(), analyzed, setting)
            if check:
                result.withheld.setdefault(mention.code, check)
            if code:
                allowed.append(mention if code == mention.code else mention._replace(code=code))
        active = {mention.code[:3] for mention in allowed if mention.probability >= threshold}
        for mention in sorted(self._most_specific(allowed, threshold), key=lambda mention: -mention.probability):
            if not self._is_history_of(mention.code, active):
                _add(result.scored_codes, mention, threshold)
        if any(code.startswith(self._causes) for code in result.scored_codes):
            self._link(result, analyzed, threshold)
        return GuidelineResult(
            result.scored_codes,
            {code: check for code, check in result.withheld.items() if code not in result.scored_codes},
        )

    def violation(self, code: str, reason: Reason, setting: CareSetting) -> Check | None:
        """Return the guideline that forbids a code whose mention is asserted with this `reason`, or `None`."""
        if reason.label == Label.YES:
            return None
        if reason in _DENIAL_MESSAGES:
            fits = reason == Reason.FAMILY and self._system.describe(code).startswith("Family history")
            return None if fits else Check(reason.value, _DENIAL_MESSAGES[reason])
        if setting == CareSetting.OUTPATIENT:
            return Check(reason.value, "An outpatient's uncertain diagnosis is not coded: code the symptoms.")
        if self._look_up("confirmed_only", code):
            return Check(reason.value, "It is uncertain, and is coded only when confirmed.")
        return None

    def _recode(
        self, mention: CodeMention, denials: Iterable[CodeMention], analyzed: AnalyzedText, setting: CareSetting
    ) -> tuple[str | None, Check | None]:
        """Return the code that a mention leads to (or `None`), and the reason if it is not the mention's code."""
        code, reason = mention.code, mention.assertion.reason
        violation = self.violation(code, reason, setting)
        if reason == Reason.FAMILY:
            return self._look_up("family", code) if violation else code, violation
        if reason.label == Label.NO:
            return None, violation
        if any(self._overturns(denial, mention) for denial in denials):
            return None, Check("ruled_out", "The note later rules it out.")
        if reason == Reason.UNCERTAIN:
            instead = self._look_up("unconfirmed", code) if setting == CareSetting.INPATIENT else None
            return instead if violation else code, violation
        if self._has_cue("remission", mention, analyzed, within=60) and (remitted := self._in_remission(code)):
            return remitted, Check("remission", f"The note says that it is in remission, which is {remitted}.")
        cue = mention.assertion.cue
        if cue and mention.span.start - cue.end <= 1 and self._look_up("current_only", code):
            return None, Check(reason.value, "The note tells it as past.")
        history = self._look_up("history", code)
        if history and not self._look_up("timeless", code) and self._is_past(mention, analyzed, setting):
            return history, Check("historical", f"The note tells it as past and no longer treated: see {history}.")
        return code, None

    def _overturns(self, denial: CodeMention, mention: CodeMention) -> bool:
        """Whether a later denial cancels a mention.

        Any denial cancels an uncertain mention. A stated diagnosis is cancelled only by a cue such as "ruled out",
        since "no fever today" does not mean that there never was one.
        """
        if denial.span.start < mention.span.start or not (denial.code == mention.code or denial.stems <= mention.stems):
            return False
        reason = mention.assertion.reason
        return reason == Reason.UNCERTAIN or (reason == Reason.PRESENT and self._rules_out(denial))

    def _rules_out(self, denial: CodeMention) -> bool:
        return bool(denial.assertion.cue and self._cues["ruled_out"].search(denial.assertion.cue.text))

    def _is_past(self, mention: CodeMention, analyzed: AnalyzedText, setting: CareSetting) -> bool:
        """Whether the note describes the condition as past, with no current treatment nearby."""
        cue = mention.assertion.cue
        if mention.assertion.reason != Reason.HISTORICAL:
            past = mention.code.startswith("C") and self._has_cue("resolved", mention, analyzed)
        elif setting == CareSetting.INPATIENT and cue and cue.start > mention.span.start:
            past = self._has_cue("past", mention, analyzed) or self._has_cue(
                "resolved", mention, analyzed
            )  # may be this stay's
        else:
            past = True
        treatments = self._cues["treated"].finditer(
            analyzed.text, *_context(mention.span, analyzed, _CONTEXT_CHARACTERS, sentences=2)
        )
        return past and not any(_is_current(analyzed.assertion(*treatment.span())) for treatment in treatments)

    def _has_cue(
        self, cue: str, mention: CodeMention, analyzed: AnalyzedText, within: int = _CONTEXT_CHARACTERS
    ) -> bool:
        start, end = _context(mention.span, analyzed, within)
        return bool(self._cues[cue].search(analyzed.text, mention.span.start if cue == "remission" else start, end))

    def _in_remission(self, code: str) -> str | None:
        entry = self._system.entry(code)
        siblings = self._system.children.get(entry.parent or "", []) if entry else []
        in_remission = (
            sibling for sibling in [code, *siblings] if self._system.describe(sibling).endswith("in remission")
        )
        return self._look_up("remission", code) or next(in_remission, None)

    def _is_history_of(self, code: str, active: set[str]) -> bool:
        """Whether this is the personal-history code of a cancer that the note elsewhere states as active."""
        return code.startswith("Z85") and any(self._look_up("history", current) == code for current in active)

    def _most_specific(self, mentions: list[CodeMention], threshold: float) -> Iterator[CodeMention]:
        """Yield the mentions, with a vague one moved to a more specific code of the same disease in the note.

        Plain "CKD" in a note that elsewhere says "CKD 3" is more evidence for stage 3, and not a second disease.
        """
        confident = {
            (mention.code, mention.stems)
            for mention in mentions
            if mention.probability >= threshold and mention.assertion.label == Label.YES
        }
        by_stem: dict[str, list[tuple[str, frozenset[str]]]] = {}
        for code, stems in sorted(confident, key=lambda pair: (-len(pair[1]), pair[0])):
            for stem in stems:
                by_stem.setdefault(stem, []).append((code, stems))
        for mention in mentions:
            more_specific = (code for code, stems in by_stem.get(min(mention.stems), ()) if mention.stems < stems)
            exact = next((code for code in more_specific if self._same_disease(mention.code, code)), None)
            yield mention._replace(code=exact, probability=min(mention.probability, threshold)) if exact else mention

    def _same_disease(self, vague: str, specific: str) -> bool:
        if vague.startswith("R") or not re.search("unspecified|without", self._system.describe(vague), re.IGNORECASE):
            return False
        related = vague[:3] == specific[:3] or (vague[:2] == specific[:2] and vague[0] in "DIJKN")
        return related or (vague[0] == specific[0] and (vague, specific) in self._system.exclusions([vague, specific]))

    def _link(self, result: GuidelineResult, analyzed: AnalyzedText, threshold: float) -> None:
        """Add the combination codes that ICD-10-CM presumes, as for hypertension with CKD, in place of their parts."""
        scored_codes = result.scored_codes
        for link in self._links:
            confident = [
                scored
                for scored in scored_codes.values()
                if scored.probability >= threshold and scored.reason != Reason.FAMILY
            ]
            parts = [
                [scored for scored in confident if scored.code.startswith(tuple(codes))]
                for codes in (link["cause"], *link["with"])
            ]
            if not all(parts) or any(self._called_unrelated(part, link["name"], analyzed) for part in parts[1:]):
                continue
            linked = ScoredCode(
                link["gives"],
                min(max(scored.probability for scored in part) for part in parts),
                list(dict.fromkeys(span for part in parts for scored in part for span in scored.evidence)),
                Reason.UNCERTAIN if any(part[0].reason == Reason.UNCERTAIN for part in parts) else Reason.PRESENT,
            )
            for code in [code for code in scored_codes if code.startswith(tuple(link["replaces"]))]:
                del scored_codes[code]
                result.withheld[code] = Check("linked", f"ICD-10-CM presumes a link here, which {linked.code} codes.")
            scored_codes[linked.code] = linked

    def _called_unrelated(self, scored_codes: Sequence[ScoredCode], cause: str, analyzed: AnalyzedText) -> bool:
        denial = re.compile(f"{self.data['cues']['unrelated']}.{{0,20}}?(?:{cause})", re.IGNORECASE)
        spans = (span for scored in scored_codes for span in scored.evidence)
        return any(
            denial.search(analyzed.text, span.end, _context(span, analyzed, _CONTEXT_CHARACTERS)[1]) for span in spans
        )

    def _in_table(self, name: str, code: str) -> str | None:
        """Return the value of the narrowest key that covers the code. For a table that is a list, return the key."""
        values = self._tables[name]
        prefixes = (code[:length] for length in range(len(code), 0, -1))
        key = next(filter(values.__contains__, prefixes), None) or next(
            (block for block in self._blocks[name] if block_contains(block, code)), None
        )
        found = values[key] if key else None
        return found if found and (found == key or self._system.entry(found)) else None


def _as_mapping(table: Mapping[str, str] | Sequence[str]) -> Mapping[str, str]:
    return table if isinstance(table, Mapping) else {key: key for key in table}


def _narrowest_first(blocks: Iterable[str]) -> list[str]:
    return sorted(sorted(blocks, key=lambda block: block[4:]), key=lambda block: block[:3], reverse=True)


def _context(span: WeightedSpan, analyzed: AnalyzedText, within: int, sentences: int = 1) -> tuple[int, int]:
    """Return the offsets of the text within `within` characters of a span, limited to so many sentences."""
    first = analyzed.sentence_at(span.start)
    start, end = analyzed.sentences[first][0], analyzed.sentences[first : first + sentences][-1][1]
    return max(start, span.start - within), min(end, span.end + within)


def _is_current(assertion: Assertion) -> bool:
    return assertion.label != Label.NO


def _add(scored_codes: dict[str, ScoredCode], mention: CodeMention, threshold: float) -> None:
    """Add a mention to its code's evidence. Mentions must come most probable first.

    A mention below the threshold is ignored if its code already has one above it.
    """
    reason = mention.assertion.reason
    span = WeightedSpan(mention.span.start, mention.span.end, mention.probability)
    if not (scored := scored_codes.get(mention.code)):
        scored_codes[mention.code] = ScoredCode(mention.code, mention.probability, [span], reason)
    elif mention.probability >= threshold or scored.probability < threshold:
        scored.reason = min(scored.reason, reason, key=_STRONGEST_FIRST.index)
        scored.evidence.append(span)
