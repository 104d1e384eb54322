"""The rule on rare codes: a shared model has no count or learned row for a code that fewer than three patients have.

Such a count shows that a rare diagnosis was seen, and rows learned from one note link that patient's codes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crossward.errors import CrosswardError
from crossward.notes.reading import Note

MIN_PATIENTS = 3


def require_patient_ids(notes: Sequence[Note], owner: str = "The table") -> None:
    """Refuse notes that have no patient ids, since the rules for what may be shared count patients."""
    if not any(note.patient for note in notes):
        raise CrosswardError(
            f"{owner} has no patient ids, so three notes of one patient would count as three patients, and that "
            "patient's words and codes could reach the shared model.\n"
            "Name the column with --patient-column. If each row really is another patient, give --one-row-per-patient."
        )


def patients_by_code(notes: Sequence[Note], *, has_ids: bool) -> Counter[str]:
    """Return how many patients have each code. At a site without patient ids, each note is another patient's.

    At one that `has_ids`, a note without an id may be any patient's, so it counts only for a code that no other has.
    """
    if not has_ids:
        return Counter(code for note in notes for code in note.codes)
    patients: dict[str, set[str]] = defaultdict(set)
    for note in notes:
        for code in note.codes:
            patients[code].add(note.patient)
    return Counter({code: max(len(ids - {""}), 1) for code, ids in patients.items()})


def shared_codes(patients: Mapping[str, int]) -> list[str]:
    """Return the codes that a shared model may learn, given the number of patients with each across all the sites."""
    if codes := frequent_codes(patients):
        return codes
    raise CrosswardError(
        f"No code has {MIN_PATIENTS} patients across the sites, so a shared model could learn nothing.\n"
        "Start again with more notes."
    )


def code_facts(sums: Mapping[str, Any]) -> dict[str, bool]:
    """Return a shared coder's manifest entry that says whether it has rare codes, as one from format 1 may."""
    return {"rare_codes": "rare_codes" in sums}


def frequent_codes(counts: Mapping[str, int], among: Iterable[str] | None = None) -> list[str]:
    """Return the codes whose count is high enough, in sorted order."""
    return sorted(code for code in (counts if among is None else among) if counts.get(code, 0) >= MIN_PATIENTS)
