"""The Official Guidelines. The codes are in billing order."""

import pytest

CASES = {
    "I.A.15 with": [
        ("Type 2 diabetes. Peripheral neuropathy.", "E11.42"),
        ("Type 1 diabetes with diabetic chronic kidney disease", "E10.22 N18.9"),
        ("DKA in a type 1 diabetic", "E10.10"),
        ("Anemia. CKD stage 4.", "N18.4 D63.1"),
        ("Cholelithiasis. Acute cholecystitis.", "K80.00"),
    ],
    "I.C.1 infections": [
        ("UTI. Sepsis.", "A41.9 N39.0"),
        ("Septic shock", "A41.9 R65.21"),
        ("Pneumonia. COVID-19.", "U07.1 J12.82"),
    ],
    "I.C.2 neoplasms": [
        ("Liver metastases", "C78.7 C80.1"),
        ("Liver metastases from a pancreatic primary", "C78.7 C25.9"),
        ("Anemia due to colon cancer", "C18.9 D63.0"),
        ("History of anal cancer", "Z85.048"),
        ("History of gallbladder cancer", "Z85.09"),
        ("Colon cancer, resected in 2015, no evidence of disease", "Z85.038"),
    ],
    "I.C.9 circulation": [
        ("CKD 3a. Hypertension. Chronic systolic heart failure.", "I13.0 N18.31 I50.22"),
        ("Coronary artery disease. Unstable angina.", "I25.110"),
        ("Myocardial infarction 2 weeks ago", "I21.9"),
        ("Myocardial infarction 3 months ago", "I25.2"),
        ("History of stroke with residual left hemiparesis", "I69.354"),
        ("Old right parietal stroke with residual left hemiparesis", "I69.354"),
        ("History of stroke", "Z86.73"),
        ("Right hemiplegia", "G81.91"),
    ],
    "I.C.15 pregnancy": [
        ("Gestational hypertension at 34 weeks", "O13.3 Z3A.34"),
        ("Asthma in pregnancy, 20 weeks", "O99.512 J45.909 Z3A.20"),
        ("Normal spontaneous vaginal delivery at 40 weeks", "O80 Z37.0 Z3A.40"),
        ("False labor at 38 weeks", "O47.1 Z3A.38"),
        ("Status post cesarean. Repeat low transverse cesarean section. Pregnant, 39 weeks.", "O34.211 Z3A.39 Z37.0"),
    ],
    "I.C.16 newborns": [
        ("Term newborn, born in hospital by SVD", "Z38.00"),
        ("Preterm infant, 30 weeks, birth weight 1,300 g", "P07.15 P07.33"),
    ],
    "I.C.19 injuries and drugs": [
        ("Open fracture of left tibial shaft", "S82.202B"),
        ("Right clavicle fracture, healing well", "S42.001D"),
        ("Nonunion of left scaphoid fracture", "S62.002K"),
        ("Concussion. Traumatic subdural hematoma.", "S06.5XAA"),
        ("Acetaminophen overdose", "T39.1X1A"),
        ("Suicide attempt by benzo overdose", "T42.4X2A"),
        ("Hyponatremia due to HCTZ", "E87.1 T50.2X5A"),
        ("Not taking lisinopril, cannot afford it", "T46.4X6A Z91.120"),
    ],
    "I.C.21 status and history": [
        ("Atrial fibrillation on warfarin", "I48.91 Z79.01"),
        ("Obesity, BMI 33.4", "E66.9 Z68.33"),
        ("Brother has opioid dependence", "Z81.3"),
        ("History of vaping-related disorder", "Z87.09"),
        ("ESRD on hemodialysis", "N18.6 Z99.2"),
    ],
}


@pytest.mark.parametrize(("text", "codes"), [case for cases in CASES.values() for case in cases])
def test_the_guidelines_give_these_codes_with_the_right_one_first(bill, text, codes):
    assigned, expected = bill(text).assigned, codes.split()
    assert (assigned[:1], set(assigned)) == (expected[:1], set(expected))


def test_an_assumed_seventh_character_has_a_check(bill):
    (assumed,), (stated,) = bill("Scalp laceration").codes, bill("Scalp laceration, initial encounter").codes
    assert (assumed.code, stated.code) == ("S01.01XA", "S01.01XA")
    assert ["assumed" in [check.kind for check in code.checks] for code in (assumed, stated)] == [True, False]
