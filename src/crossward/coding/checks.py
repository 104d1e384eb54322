"""What a coder would want to know before accepting a note's codes. `code` and `review` share these."""

from collections.abc import Collection, Iterator, Sequence

from crossward.coding.results import Check
from crossward.icd import instructions
from crossward.icd.entries import undotted
from crossward.icd.system import CodeSystem, Status

KINDS = ("unknown", "incomplete", "excludes1", "manifestation", "external_cause", "code_first", "use_additional")
"""Those that follow from the codes alone, whatever the note says."""


def checks_of(
    codes: Sequence[str], assigned: Collection[str], system: CodeSystem, *, in_order: bool = True
) -> dict[str, list[Check]]:
    """Of each code itself, beside the `assigned` ones and, if those are `in_order`, at its place among them."""
    checks = {code: list(_of_itself(code, system)) for code in codes}
    exclusions = system.exclusions([*codes, *assigned])
    for (code, other), note in (
        {(other, code): note for (code, other), note in exclusions.items()} | exclusions
    ).items():
        if code in checks and other in assigned:
            checks[code].append(Check("excludes1", f"Excludes1 with {other}: {note}.", other))
    places = {code: place for place, code in enumerate(assigned)} if in_order else {}
    by_key = dict(sorted((undotted(code), code) for code in assigned))
    for code, found in checks.items():
        if places.get(code) == 0:
            found += _as_the_first(code, system)
        found += _of_instructions(code, by_key, places, system)
    return checks


def _of_itself(code: str, system: CodeSystem) -> Iterator[Check]:
    status = system.status(code)
    if status == Status.UNKNOWN:
        yield Check("unknown", f"{code} is not in {system.name}.")
    elif status == Status.INCOMPLETE and system.completions(code):
        yield Check("incomplete", f"{code} is incomplete: it needs a seventh character.")
    elif status == Status.INCOMPLETE:
        yield Check("incomplete", f"{code} is incomplete: it is not billable without more characters.")


def _as_the_first(code: str, system: CodeSystem) -> Iterator[Check]:
    if instructions.is_external_cause(code, system):
        yield Check("external_cause", f"{code} is an external cause, and cannot be first: put the injury before it.")
    elif instructions.is_manifestation(code, system):
        yield Check("manifestation", f"{code} is a manifestation, and cannot be first: put its disease before it.")


def _of_instructions(code: str, by_key: dict[str, str], places: dict[str, int], system: CodeSystem) -> Iterator[Check]:
    """A note is given until a code that it names is assigned and, for "code first", stands earlier."""
    keys = [key for key, other in by_key.items() if other != code]
    later: dict[str, None] = {}
    for note in instructions.code_first(code, system):
        if not (named := [by_key[key] for key in note.names(keys)]):
            yield Check("code_first", str(note))
        later |= {other: None for other in named if code in places and places[other] > places[code]}
    yield from (Check("code_first", f"Code first {other}: it belongs before {code}.", other) for other in later)
    for note in instructions.use_additional(code, system):
        if not note.names(keys):
            yield Check("use_additional", str(note))
