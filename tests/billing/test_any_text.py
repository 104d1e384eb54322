"""Whatever the text, the claim is well formed."""

from hypothesis import example, given
from hypothesis import strategies as st

TEXT = """
ASSESSMENT: HPI: FAMILY HISTORY: 1. , , . . : - ( ) / left right bilateral both acute chronic with without and or no
due to history of s/p possible metastatic cancer liver breast fracture open femur stroke residual hemiparesis diabetes
type 1 CKD 3 HTN CHF pain knee ulcer stage 4 pregnant 32 weeks delivered newborn overdose warfarin on BMI 41 NIHSS 7
fall sepsis shock patientss hypertenshun E11.9 Z99 é 患者
"""
WORDS = [*TEXT.split(), "\n", "\n\n"]


@given(st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join), st.sampled_from(["inpatient", "outpatient"]))
def test_a_claim_has_billable_codes_once_each_with_true_evidence(bill, text, setting):
    note = bill(text, top=50, setting=setting)
    codes = [code.code for code in note.codes]
    assert len(codes) == len(set(codes))
    assert [code.principal for code in note.codes] == [bool(note.assigned) and code == codes[0] for code in codes]
    assert all(code.billable for code in note.codes if code.assigned)
    assert all(text[span.start : span.end] == span.text for code in note.codes for span in code.evidence)


@given(st.lists(st.sampled_from(WORDS), max_size=40).map(" ".join))
@example("Body mass index 23.0-23.9, adult. Weight loss. Assessment: pneumocystis pneumonia")
def test_the_mentioned_scope_has_each_code_once_with_true_evidence(bill, text):
    note = bill(text, top=50, scope="mentioned")
    assert len({code.code for code in note.codes}) == len(note.codes)
    assert all(text[span.start : span.end] == span.text for code in note.codes for span in code.evidence)
