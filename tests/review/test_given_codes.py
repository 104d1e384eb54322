import pytest

from crossward import CodeSystem, Layout
from crossward.notes.reading import NoteReader
from crossward.review.items import note_items


def admission(*rows):
    notes = [{"id": "1", "hadm_id": "7", "text": "Pneumonia."} | row for row in rows]
    (item,) = note_items(NoteReader(notes, Layout(group_by="hadm_id")), CodeSystem.builtin())
    return item


def test_rows_of_another_icd_version_do_not_repeat_the_note():
    item = admission({"code": "486", "icd_version": "9"}, {"code": "V58.61", "icd_version": "9"})
    assert (item.text, item.given) == ("Pneumonia.", ())


def test_a_no_in_one_notes_row_does_not_hide_the_admissions_principal_diagnosis():
    later = {"id": "2", "text": "Better.", "code": "J18.9", "primary_dx_yn": "Y"}
    assert admission({"code": "E43", "primary_dx_yn": "N"}, later).given == ("J18.9", "E43")


@pytest.mark.parametrize("row", [{"code": "J18.9", "icd_version": "2024"}, {"icd9_code": "486", "icd10": "J18.9"}])
def test_the_codes_are_found_beside_an_odd_version_or_a_column_of_the_other_version(row):
    assert admission(row).given == ("J18.9",)
