"""Checks of a note's codes against the code system's rules. `code` and `review` both use them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from crossward.coding.results import Check
from crossward.icd import instructions
from crossward.icd.entries import undotted
from crossward.icd.system import CodeStatus, CodeSystem

KINDS = ("unknown", "incomplete", "excludes1", "manifestation", "external_cause", "code_first", "use_additional")
"""The kinds of check that depend only on the codes, and not on the note's text."""
_CATEGORIES_WITH = re.compile(r"\bcategories [^()]* (with [a-z]+)$")
_ANY = re.compile(r"\bany\b")


def checks_of(
    codes: Sequence[str], assigned: Collection[str], system: CodeSystem, *, in_order: bool = True
) -> dict[str, list[Check]]:
    """Return the checks of each code.

    Args:
        codes: The codes to check.
        assigned: The note's assigned codes, which each code is checked against.
        system: The code system, whose Excludes1, "code first" and "use additional code" notes apply.
        in_order: Whether `assigned` is in billing order. If so, the order is checked too.
    """
    checks = {code: list(_status_checks(code, system)) for code in codes}
    excluded = exclusions([*codes, *assigned], system)
    for (code, other), note in ({(other, code): note for (code, other), note in excluded.items()} | excluded).items():
        if code in checks and other in assigned:
            checks[code].append(Check("excludes1", f"Excludes1 with {other}: {note}.", other))
    positions = {code: position for position, code in enumerate(assigned)} if in_order else {}
    by_undotted = dict(sorted((undotted(code), code) for code in assigned))
    for code, code_checks in checks.items():
        if positions.get(code) == 0:
            code_checks += _first_position_checks(code, system)
        code_checks += _instruction_checks(code, by_undotted, positions, system)
    return checks


def exclusions(codes: Iterable[str], system: CodeSystem) -> dict[tuple[str, str], str]:
    """Return the Excludes1 note for each (code, excluded code) pair that may not be reported together."""
    named = system.exclusions(codes)
    return {pair: note for pair, note in named.items() if _exclusion_applies(pair[1], note, system)}


def _exclusion_applies(other: str, note: str, system: CodeSystem) -> bool:
    """Whether an Excludes1 note covers `other`.

    A note on "categories E08-E13 with ketoacidosis" covers only the codes whose description says "with
    ketoacidosis".
    """
    narrowed = _CATEGORIES_WITH.search(note)
    return not narrowed or narrowed[1] in system.describe(other)


def _status_checks(code: str, system: CodeSystem) -> Iterator[Check]:
    status = system.status(code)
    if status == CodeStatus.UNKNOWN:
        yield Check("unknown", f"{code} is not in {system.name}.")
    elif status == CodeStatus.INCOMPLETE and system.completions(code):
        yield Check("incomplete", f"{code} is incomplete: it needs a seventh character.")
    elif status == CodeStatus.INCOMPLETE:
        yield Check("incomplete", f"{code} is incomplete: it is not billable without more characters.")


def _first_position_checks(code: str, system: CodeSystem) -> Iterator[Check]:
    """Yield a check if the code may not be listed first."""
    if instructions.is_external_cause(code, system):
        yield Check("external_cause", f"{code} is an external cause, and cannot be first: put the injury before it.")
    elif instructions.is_manifestation(code, system):
        yield Check("manifestation", f"{code} is a manifestation, and cannot be first: put its disease before it.")


def _instruction_checks(
    code: str, by_undotted: dict[str, str], positions: dict[str, int], system: CodeSystem
) -> Iterator[Check]:
    """Yield the "code first" and "use additional code" instructions that the assigned codes do not satisfy.

    An instruction is satisfied when a code that it names is assigned and, for "code first", is listed earlier. One
    such code is enough, unless the instruction asks for "any" associated condition.
    """
    keys = [key for key, other in by_undotted.items() if other != code]
    later: dict[str, None] = {}
    for note in instructions.code_first(code, system):
        if "for adverse effects" in note.lines[0] and not system.describe(code).startswith("Adverse effect"):
            continue  # T36-T50's note is also inherited by its poisonings, which go before what they cause.
        if not (named := [by_undotted[key] for key in note.referenced_codes(keys)]):
            yield Check("code_first", str(note))
        after = [other for other in named if code in positions and positions[other] > positions[code]]
        if after == named or _ANY.search(note.lines[0]):
            later |= dict.fromkeys(after)
    yield from (Check("code_first", f"Code first {other}: it belongs before {code}.", other) for other in later)
    for note in instructions.use_additional(code, system):
        if not note.referenced_codes(keys):
            yield Check("use_additional", str(note))
