"""Synthetic notes for the demo and the tests. Scores on them are no evidence of accuracy."""

import random
from collections.abc import Iterator

WRITTEN_NOTES = {
    "ward-1": (
        "72-year-old man with HTN, T2DM and CKD 3, admitted with two days of dyspnea.\n"
        "Chest film shows a right pleural effusion but no pneumothorax. Probable pneumonia, started on ceftriaxone.\n"
        "Denies chest pain. His mother had breast cancer."
    ),
    "ward-2": (
        "Discharge diagnoses:\n1. COPD exacerbation\n2. Afib, on apixaban\n3. AKI, improving with fluids\n"
        "4. Hyperlipidemia\nPulmonary embolism was ruled out. Former smoker."
    ),
    "clinic-1": (
        "Seen after a fall at home with left knee pain and a laceration of the scalp.\n"
        "History of colon cancer, resected in 2015, no recurrence. History of asthma, well controlled."
    ),
}

# A code, then how each hospital's doctors write it. The second and third have shorthand of their own.
_DIAGNOSES = {
    "I10": ("hypertension", "HTN", "pressures running high"),
    "I48.91": ("atrial fibrillation", "afib", "irregularly irregular rhythm"),
    "I25.10": ("coronary artery disease", "CAD", "three vessel disease"),
    "I21.4": ("non-ST elevation myocardial infarction", "NSTEMI", "troponin leak"),
    "E78.5": ("hyperlipidemia", "HLD", "lipids above target"),
    "I35.0": ("aortic stenosis", "tight aortic valve", "calcified aortic valve"),
    "J18.9": ("pneumonia", "PNA", "lobar consolidation"),
    "J44.9": ("chronic obstructive pulmonary disease", "COPD", "fixed airflow limitation"),
    "J45.909": ("asthma", "reactive airways", "variable wheeze"),
    "J90": ("pleural effusion", "fluid in the pleural space", "blunted costophrenic angle"),
    "I26.99": ("pulmonary embolism", "clot in the lung", "filling defect on angiography"),
    "G47.33": ("obstructive sleep apnea", "OSA", "nightly airway collapse"),
    "E11.9": ("type 2 diabetes", "T2DM", "sugars on metformin"),
    "N17.9": ("acute kidney injury", "AKI", "creatinine bump"),
    "N39.0": ("urinary tract infection", "UTI", "dirty urine"),
    "K21.9": ("gastro-esophageal reflux disease", "GERD", "acid coming up"),
    "D64.9": ("anemia", "low hemoglobin", "low blood count"),
    "M10.9": ("gout", "podagra", "urate crystals"),
}
HOSPITALS = {"heart-centre": 0, "lung-clinic": 1, "general": 2}
_STATED = ("Known {}.", "Treated for {}.", "Assessment: {}.", "Found to have {}.", "Follow-up of {}.")
_DENIED = ("No {}.", "There is no evidence of {}.", "Denies {}.")
_FILLER = (
    "Seen on the morning round.",
    "Slept well and is eating.",
    "Walks with a frame.",
    "Medicines were reviewed.",
    "Lives with a partner.",
    "Will come back in six weeks.",
)


def generated_notes(count: int, seed: int) -> Iterator[dict[str, str]]:
    """Yield coded notes from three hospitals, which differ in case mix and in how they word diagnoses."""
    rng = random.Random(seed)
    for number in range(count):
        site, hospital = list(HOSPITALS.items())[number % len(HOSPITALS)]
        weights = [12 if index // 6 == hospital else 1 for index in range(len(_DIAGNOSES))]
        denied, *codes = dict.fromkeys(rng.choices(list(_DIAGNOSES), weights, k=rng.randint(3, 5)))
        names = {
            code: _DIAGNOSES[code][hospital if rng.random() < 0.6 else rng.randrange(3)] for code in (denied, *codes)
        }
        sentences = [rng.choice(_STATED).format(names[code]) for code in codes]
        sentences += [rng.choice(_DENIED).format(names[denied]), *rng.sample(_FILLER, 2)]
        rng.shuffle(sentences)
        text = " ".join([f"{rng.randint(25, 95)}-year-old {rng.choice(('man', 'woman'))}.", *sentences])
        yield {
            "id": f"{seed}-{number}",
            "patient": f"p{seed}-{number}",
            "site": site,
            "text": text,
            "codes": ";".join(codes),
        }
