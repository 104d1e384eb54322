"""`audit`: from a table of claims to a result for each."""

from collections.abc import Iterator
from pathlib import Path

from crossward.auditing.auditor import Auditor
from crossward.auditing.results import AuditedClaim
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.icd.system import CodeSystem
from crossward.notes.columns import Layout
from crossward.notes.reading import Note
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.datasets.coded_notes import CodedNotes


def audit(
    claims: Source,
    model: Coder | str | Path | None = None,
    *,
    labels: Source | None = None,
    setting: CareSetting | str | None = None,
    threshold: float | None = None,
    impact: bool | None = None,
    layout: Layout | None = None,
    workers: int = 1,
) -> list[AuditedClaim]:
    """Compare each claim's billed codes with its note, and return the results in input order.

    Args:
        claims: A path, a DataFrame or a list of dicts, with a note and its billed codes in each row.
        model: A `Coder` or a model folder. By default, the built-in coder.
        labels: A second table with one billed code a row, if the codes are not in `claims`.
        setting: "inpatient" or "outpatient". By default it is taken from each row or its note's headers.
        threshold: The probability from which a code that is not billed is listed as missed, as for `Auditor`.
        impact: Whether to add marks, Medicare's edits and DRGs. By default, if the `impact` extra is installed.
        layout: Which columns and rows to read.
        workers: The most processes to use. With more than one, a script needs `if __name__ == "__main__":`.
    """
    coder = model if isinstance(model, Coder) else Coder.load(model)
    auditor = Auditor(coder, setting=setting, threshold=threshold, impact=impact)
    return [audited for _, audited in auditor.stream(ClaimReader(claims, labels, layout, coder.system), workers)]


class ClaimReader:
    """The claims of a table, in any layout that `train` reads. It can be read once, and then warns of rows left out."""

    def __init__(self, claims: Source, labels: Source | None, layout: Layout | None, system: CodeSystem) -> None:
        self._notes = CodedNotes(claims, labels, layout, system, join_repeats=False)
        self.header = self._notes.header

    def __iter__(self) -> Iterator[Note]:
        yield from self._notes
        for line in self._notes.summary().left_out():
            log.warning("%s", line)
