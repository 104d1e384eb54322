"""A hospital's billed codes, which need not be joined to notes, and how they correct a coder's expected counts."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.notes import columns
from crossward.notes.columns import Header, Layout
from crossward.notes.reading import key_of
from crossward.notes.tables import Source, Table, open_table
from crossward.progress import counted, log
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.transfer.forecast.estimates import ExpectedCounts
from crossward.transfer.forecast.predictor import OVERDISPERSION
from crossward.transfer.forecast.target import Target

_COUNT = ("count", "counts", "n", "frequency", "freq", "records", "claims", "encounters", "visits", "stays", "cases")
_RECORD = (*columns.ADMISSION, "claim_id", "claim", "record_id", *columns.NOTE_ID)
_WHOLE_NUMBER = re.compile(r"[0-9]{1,12}|[0-9]{1,3}([,.\s'][0-9]{3}){1,3}")
_ROW_NUMBER = "billed row"
_FAMILIAR_SHRINKAGE = 4


@dataclass(frozen=True, slots=True)
class BilledCodes:
    """The number of billed records, such as admissions or visits, and how many of them had each code."""

    records: int
    counts: Counter[str]


def read_billed(source: Source, records: int | None, system: CodeSystem, layout: Layout) -> BilledCodes:
    """Read a table with a row for each record, for each code of a record, or for each code with its count.

    Args:
        source: The table.
        records: The number of records that it covers. It is needed if the table does not show it.
        system: The code system of the model.
        layout: Its `codes` names the column of codes, if that has an unusual name.
    """
    table = open_table(source, [layout.codes] if layout.codes else columns.CODES, Layout(encoding=layout.encoding))
    name, record_column = table.header.source, table.header.find([*_RECORD, "id"])
    count_column = None if table.header.find(_RECORD) else table.header.find(_COUNT)
    # The reader of coded notes knows every way of writing codes. It needs a text, and gets the row's number.
    rows = ((number, row | {_ROW_NUMBER: str(number)}) for number, row in table.rows)
    as_notes = Table(Header(name, (*table.header.columns, _ROW_NUMBER)), rows)
    coded = CodedNotes(as_notes, None, Layout(text=[_ROW_NUMBER], codes=layout.codes), system)
    counts = Counter[str]()
    by_record: dict[str | int, set[str]] = {}
    for row in coded:
        if count_column:
            counts.update(dict.fromkeys(row.codes, _count(row.fields[count_column], f"{name}, row {row.row},")))
        else:
            record = (record_column and key_of(row.fields[record_column])) or row.row
            by_record.setdefault(record, set()).update(row.codes)
    for line in coded.summary().left_out():
        log.warning("%s: %s", name, line.replace(" note", " row"))
    counts.update(code for codes in by_record.values() for code in codes)
    if not (counts := +counts):
        raise CrosswardError(f"Every count in {name} is 0. Check its column {count_column}.")
    has_one_code_a_row = all(len(codes) < 2 for codes in by_record.values())
    if has_one_code_a_row and not count_column and max(counts.values()) == 1:
        raise CrosswardError(f"{name} lists each code once. Add how often it was billed, in a column called count.")
    if has_one_code_a_row and records is None:
        raise CrosswardError(
            f"{name} does not show how many admissions or visits its codes are from.\n"
            "Give that number with --billed-records, or add a column encounter_id that says which rows belong together."
        )
    records = len(by_record) if records is None else records
    if records < max(counts.values()):
        raise CrosswardError(
            f"{name} has one code {max(counts.values()):,} times, which is more than --billed-records.\n"
            "Give the number of admissions or visits that the whole table covers."
        )
    log.info("%s has %s on %s.", name, counted(counts.total(), "code"), counted(records, "record"))
    return BilledCodes(records, counts)


def _count(cell: str, place: str) -> int:
    if not _WHOLE_NUMBER.fullmatch(typed := key_of(cell)):
        raise CrosswardError(f"{place} has a count that is not a whole number. Put in your best guess, such as 5.")
    return int(re.sub(r"\D", "", typed))


def corrected_counts(target: Target, billed: BilledCodes, *, familiar: bool) -> ExpectedCounts:
    """Return the counts to expect if the notes have the billed records' number and mix of codes.

    Each assigned code's probability is scaled by how often it was billed over how often the model expects it. For a
    rare code, that factor is shrunk towards the one for all codes, the more so for notes `familiar` to the model.
    """
    size = billed.records / target.rows
    true = billed.counts.total() / size
    codes = [(billed.counts[code], totals) for code, totals in target.codes.items() if totals.right]
    times_billed = np.array([count for count, _ in codes], float)
    assigned, right = np.array([[totals.assigned, totals.right] for _, totals in codes]).reshape(-1, 2).T
    # The note that got a code is left out of that code's expected count, or every rare code would seem too common.
    in_other_notes = np.array([totals.expected - totals.squares / totals.expected for _, totals in codes])
    overall, shrinkage = (
        true / max(target.total.outcome.sum(), 1e-9),
        (1 + size) * (_FAMILIAR_SHRINKAGE if familiar else 1),
    )
    factor = (times_billed + shrinkage * overall) / (size * in_other_notes + shrinkage)
    # A factor above 1 scales the odds, so that no probability passes 1.
    factor = factor / np.maximum(1 + right / assigned * (factor - 1), 1)
    by_code = factor * right * target.total.outcome[0] / max(right.sum(), 1e-9)
    # Good and Turing's estimate: new records have about as many never-billed codes as there are codes billed once.
    never_billed = (sum(count == 1 for count in billed.counts.values()) + 1) / size
    true_positives = by_code[times_billed > 0].sum() + min(by_code[times_billed == 0].sum(), never_billed)
    predicted = target.total.predicted
    true_positives = min(true_positives, true, predicted[0])
    variances = true_positives * (1 - true_positives / max(predicted[0], 1)), OVERDISPERSION * (true - true_positives)
    return ExpectedCounts(predicted, np.array([true_positives, true - true_positives]), np.diag(variances))
