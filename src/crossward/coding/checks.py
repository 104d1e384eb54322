"""What a coder would want to know before accepting a note's codes."""

from collections.abc import Collection, Iterator, Sequence

from crossward.coding.results import Check
from crossward.icd.system import CodeSystem, Status


def checks_of(codes: Sequence[str], assigned: Collection[str], system: CodeSystem) -> dict[str, list[Check]]:
    """Of each code itself, and of it beside the `assigned` ones."""
    checks = {code: list(_of_itself(code, system)) for code in codes}
    exclusions = system.exclusions([*codes, *assigned])
    for (code, other), note in (
        {(other, code): note for (code, other), note in exclusions.items()} | exclusions
    ).items():
        if code in checks and other in assigned:
            checks[code].append(Check("excludes1", f"Excludes1 with {other}: {note}."))
    return checks


def _of_itself(code: str, system: CodeSystem) -> Iterator[Check]:
    status = system.status(code)
    if status == Status.UNKNOWN:
        yield Check("unknown", f"{code} is not in {system.name}.")
    elif status == Status.INCOMPLETE and system.completions(code):
        yield Check("incomplete", f"{code} is incomplete: it needs a seventh character.")
    elif status == Status.INCOMPLETE:
        yield Check("incomplete", f"{code} is incomplete: it is not billable without more characters.")
