"""The offline demo: coding, an audit, mentions, training, a federation and a forecast, on made-up notes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.auditing.results import AuditedClaim
from crossward.auditing.run import audit
from crossward.coding.coder import Coder
from crossward.coding.results import CodedNote
from crossward.errors import CrosswardError
from crossward.federation.simulation.evaluation import Simulation
from crossward.federation.simulation.run import simulate
from crossward.files import replacing
from crossward.models.settings import NO_ENCODER, Settings
from crossward.notes.reading import Note, NoteReader
from crossward.notes.writing import write_table
from crossward.tasks.datasets.synthetic import generated_notes
from crossward.tasks.evaluate.coding import Evaluation, evaluate
from crossward.tasks.mentions.run import MentionListing
from crossward.tasks.train.run import train
from crossward.transfer.forecast.forecasting import forecast
from crossward.transfer.forecast.results import Forecast

_MARKER_FILE = ".crossward-demo"
_OUTPUT_NAMES = ("notes.csv", "train.csv", "test.csv", "model", "federation", "report.html")
_DISCHARGE_SUMMARY = """\
DISCHARGE SUMMARY

History of present illness:
72-year-old man with three days of productive cough, fever and dyspnea. He denies chest pain. \
His father had colon cancer.

Hospital course:
Chest film showed a right lower lobe infiltrate and no pneumothorax. Treated with ceftriaxone and azithromycin. \
Creatinine rose to 2.1 from a baseline of 1.4 and came down with fluids. Pulmonary embolism was ruled out. \
Metformin was held, then restarted.

Discharge diagnoses:
1. Community-acquired pneumonia
2. Acute kidney injury
3. Type 2 diabetes with CKD stage 3a
4. Hypertension
5. Paroxysmal atrial fibrillation, on apixaban"""
_CLINIC_NOTE = """\
OFFICE VISIT

Subjective:
58-year-old woman with two months of right knee pain on stairs. No injury. History of appendicitis at 20. \
Asthma is well controlled on her inhaler.

Objective:
Small effusion and medial joint line tenderness. BP 128/78.

Assessment and plan:
1. Right knee pain, possible osteoarthritis. X-ray ordered.
2. Mild persistent asthma. Continue fluticasone.
3. Hypothyroidism. Continue levothyroxine, and check TSH.
Return if she develops fever."""
_EMERGENCY_NOTE = """\
EMERGENCY DEPARTMENT NOTE

History:
81-year-old woman who fell today. She did not hit her head, and had no syncope.

Imaging:
X-ray shows a fracture of the distal left radius.

Impression:
Closed Colles fracture of the left radius after a fall. Splinted, to see orthopedics in one week."""
_NOTES = [
    {"id": "discharge", "patient": "1", "setting": "inpatient", "text": _DISCHARGE_SUMMARY},
    {"id": "clinic", "patient": "2", "setting": "outpatient", "text": _CLINIC_NOTE},
    {"id": "emergency", "patient": "3", "setting": "outpatient", "text": _EMERGENCY_NOTE},
]
_CLAIM = _NOTES[0] | {"codes": "J18.9;I26.99;E43;E11.22;I12.9;N18.4;I48.0;Z79.01;Z80.0"}  # with errors on purpose


@dataclass(frozen=True, slots=True)
class Demo:
    """The demo's results. The first three are from its written notes, and the rest from generated ones."""

    coded: list[tuple[Note, CodedNote]]
    claim: AuditedClaim
    mentions: list[dict[str, Any]]
    example: str
    """The text of one generated note."""
    evaluations: dict[str, Evaluation]
    simulation: Simulation
    forecast: Forecast


def run_demo(out: Path) -> Demo:
    """Run the demo in the folder `out`. It refuses to overwrite files that an earlier demo did not write."""
    if not (out / _MARKER_FILE).exists() and (taken := [name for name in _OUTPUT_NAMES if (out / name).exists()]):
        raise CrosswardError(f"The demo would overwrite {out / taken[0]}. Name another folder with --out.")
    with replacing(out / _MARKER_FILE) as draft:
        draft.touch()
    columns = dict.fromkeys(("id", "patient", "site", "text", "codes"), str)
    write_table(_NOTES, out / "notes.csv", dict.fromkeys(_NOTES[0], str))
    write_table(generated_notes(150, seed=1), out / "train.csv", columns)
    write_table(generated_notes(150, seed=2), out / "test.csv", columns)

    builtin = Coder.builtin()
    model = train(out / "train.csv", out / "model", Settings(encoder=NO_ENCODER)).path
    evaluations = {
        "Built-in coder": evaluate(out / "test.csv", builtin),
        "Trained coder": evaluate(out / "test.csv", model),
    }
    simulation = simulate(out / "train.csv", out / "test.csv", "site", out / "federation", Settings(encoder=NO_ENCODER))
    return Demo(
        coded=list(builtin.stream(NoteReader(out / "notes.csv"))),
        claim=audit([_CLAIM], builtin, impact=False)[0],
        mentions=list(MentionListing(NoteReader(out / "notes.csv"), Classifier.load(), ["icd10cm"])),
        example=next(generated_notes(1, seed=2))["text"],
        evaluations=evaluations,
        simulation=simulation,
        forecast=forecast(out / "test.csv", model),
    )
