"""What a coder would want to know before accepting a note's codes."""

from collections.abc import Iterator, Sequence

from crossward.coding.results import Check
from crossward.icd.system import CodeSystem, Status


def checks_of(code: str, assigned: Sequence[str], system: CodeSystem) -> Iterator[Check]:
    """Of the code itself, and of the code beside the `assigned` ones."""
    status = system.status(code)
    if status == Status.UNKNOWN:
        yield Check("unknown", f"{code} is not in {system.name}.")
    elif status == Status.INCOMPLETE and system.completions(code):
        yield Check("incomplete", f"{code} is incomplete: it needs a seventh character.")
    elif status == Status.INCOMPLETE:
        yield Check("incomplete", f"{code} is incomplete: it is not billable without more characters.")
    for other in assigned:
        if other != code and (note := system.exclusion(code, other) or system.exclusion(other, code)):
            yield Check("excludes1", f"Excludes1 with {other}: {note}.")
