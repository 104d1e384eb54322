"""Moving a code into the note's release. Where that has several successors for it, the note's words choose."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from crossward.coding.billing.claim import Claim
from crossward.coding.linking.lexicon import DENIED, Lexicon
from crossward.coding.linking.titles import read_title
from crossward.coding.results import Check
from crossward.coding.scored_codes import ScoredCode
from crossward.icd.entries import undotted
from crossward.icd.successors import is_retired, successors
from crossward.icd.system import CodeSystem

_BMI = re.compile(r"\b(?:BMI|body mass index)\b\D{0,20}(1\d(?:\.\d+)?)(?!\d)", re.IGNORECASE)
_NARROWED = {"Z86.19": ("Z86.17", r"diff|\bCDI\b")}
"""The tables' codes that stay, but from which FY2027 takes the conditions with these words."""
_CLAUSE_END = re.compile(r"[.;](?!\d)|\n")
_REACH = 200
"""The most characters on each side of the evidence that are read with it."""


def apply_release(claim: Claim) -> None:
    """Move any code that the guidelines' tables gave, and that this release lacks. The tables are of April 2026."""
    system = claim.release.system
    for diagnosis in list(claim.diagnoses):
        code = diagnosis.code
        if system.entry(code) and code not in system.children:
            newer, pattern = _NARROWED.get(code, ("", ""))
            named = (claim.text[slice(*mention.span)] for mention in diagnosis.mentions)
            if (
                newer in system.entries
                and diagnosis.mentions
                and all(re.search(pattern, words, re.IGNORECASE) for words in named)
            ):
                claim.recode(diagnosis, newer, f"In {system.name}, it has a code of its own.")
            continue
        if not is_retired(code, earlier := CodeSystem.builtin(), system):
            continue
        words = " ; ".join(claim.text_of(mention.statement) for mention in diagnosis.mentions)
        if found := successor(code, earlier, system, words):
            claim.recode(diagnosis, found[0], f"In {system.name}, {code} gives way to {found[0]}.")
        else:
            claim.withhold(diagnosis, "release", f"{system.name} has no code for it that the note supports.")


def moved(codes: Sequence[ScoredCode], text: str, earlier: CodeSystem, system: CodeSystem) -> list[ScoredCode]:
    """Return a trained coder's codes in another release. Of two that become one, the first is kept."""
    by_code: dict[str, ScoredCode] = {}
    for scored in codes:
        now = [scored]
        if is_retired(scored.code, earlier, system):
            words = " ; ".join(_clause(text, span.start, span.end) for span in scored.evidence)
            message = f"The model learned {scored.code}, which is not billable in {system.name}."
            checks = [*scored.checks, Check("successor", message)]
            found = successor(scored.code, earlier, system, text if scored.code.startswith("Z68") else words)
            now = [replace(scored, code=code, checks=checks) for code in found or [scored.code]]
        for each in now:
            by_code.setdefault(each.code, each)
    return list(by_code.values())


def successor(code: str, earlier: CodeSystem, system: CodeSystem, words: str) -> list[str]:
    """Return the successor that some words support: one code, one for each side, or none if they cannot tell.

    Args:
        code: A code of `earlier`. Its seventh character, if it has one, is kept.
        earlier: The release that the code is of.
        system: The release that the result is of.
        words: What the note says of the condition.
    """
    options = successors(code, system)
    if code == "Z68.1" and {"Z68.18", "Z68.19"} <= set(options):
        return [("Z68.18" if float(found[1]) < 18.5 else "Z68.19") for found in _BMI.finditer(words)][:1]
    lexicon, entry = Lexicon.shipped(), earlier.entry(code)
    known = read_title(entry.description if entry else "", lexicon).concepts
    said = _concepts(words, lexicon)
    sides = [{side} for side in lexicon.words("right left")] if said >= set(lexicon.words("bilateral")) else [set()]
    chosen = dict.fromkeys(filter(None, (_best(options, known, said | side, system, lexicon) for side in sides)))
    seventh = undotted(code)[6:] if entry and entry.seventh_characters else ""
    return [next((full for full in system.completions(best) if full[-1] == seventh), best) for best in chosen]


def _best(
    options: Iterable[str], known: frozenset[str], said: set[str], system: CodeSystem, lexicon: Lexicon
) -> str | None:
    """The code whose title says the least that neither the old title nor the note does, and the most that they do."""
    titles = {code: read_title(system.describe(code), lexicon) for code in options}

    def rank(code: str) -> tuple[int, int, int, int, bool]:
        title = titles[code]
        unsupported = sum(known.isdisjoint(slot) and said.isdisjoint(slot) for slot in title.slots)
        contradicted = len(title.absent & (known | said))
        used = sum(not said.isdisjoint(slot) for slot in title.slots)
        return -unsupported - contradicted, used, len(title.concepts & known), title.unspecified, title.residual

    return max(titles, key=rank, default=None)


def _concepts(words: str, lexicon: Lexicon) -> set[str]:
    tokens = lexicon.tokens(words)
    stated = {concept for concept, _ in lexicon.concepts(tokens)} | {token.word for token in tokens}
    stated = {concept for concept in stated if not concept.startswith(DENIED)}
    return stated | {broader for concept in stated for broader, _ in lexicon.implied(concept)}


def _clause(text: str, start: int, end: int) -> str:
    before = _CLAUSE_END.split(text[max(start - _REACH, 0) : start])[-1]
    return before + text[start:end] + _CLAUSE_END.split(text[end : end + _REACH])[0]
