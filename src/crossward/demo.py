"""The offline demo: coding, training, evaluation and a simulated federation, on synthetic notes."""

from dataclasses import dataclass
from pathlib import Path

from crossward.coding.coder import Coder
from crossward.coding.results import CodedNote
from crossward.errors import CrosswardError
from crossward.federation.simulation.evaluation import Simulation
from crossward.federation.simulation.run import simulate
from crossward.files import replacing
from crossward.models.settings import NO_ENCODER, Settings
from crossward.notes.reading import Note, NoteReader
from crossward.notes.writing import write_table
from crossward.tasks.datasets.synthetic import WRITTEN_NOTES, generated_notes
from crossward.tasks.evaluate.coding import Evaluation, evaluate
from crossward.tasks.train.run import train

_MARKER_FILE = ".crossward-demo"
_OUTPUT_NAMES = ("notes.csv", "train.csv", "test.csv", "model", "federation", "report.html")


@dataclass(frozen=True, slots=True)
class Demo:
    """The demo's results: its coded notes, each coder's evaluation, and the simulated federation."""

    coded: list[tuple[Note, CodedNote]]
    evaluations: dict[str, Evaluation]
    simulation: Simulation


def run_demo(out: Path) -> Demo:
    """Run the demo in the folder `out`. It refuses to overwrite files that an earlier demo did not write."""
    if not (out / _MARKER_FILE).exists() and (taken := [name for name in _OUTPUT_NAMES if (out / name).exists()]):
        raise CrosswardError(f"The demo would overwrite {out / taken[0]}. Name another folder with --out.")
    with replacing(out / _MARKER_FILE) as draft:
        draft.touch()
    columns = dict.fromkeys(("id", "patient", "site", "text", "codes"), str)
    write_table(
        ({"id": id, "text": text} for id, text in WRITTEN_NOTES.items()), out / "notes.csv", {"id": str, "text": str}
    )
    write_table(generated_notes(150, seed=1), out / "train.csv", columns)
    write_table(generated_notes(150, seed=2), out / "test.csv", columns)

    builtin = Coder.builtin()
    model = train(out / "train.csv", out / "model", Settings(encoder=NO_ENCODER)).path
    evaluations = {
        "Built-in coder": evaluate(out / "test.csv", builtin),
        "Trained coder": evaluate(out / "test.csv", model),
    }
    simulation = simulate(out / "train.csv", out / "test.csv", "site", out / "federation", Settings(encoder=NO_ENCODER))
    return Demo(list(builtin.stream(NoteReader(out / "notes.csv"))), evaluations, simulation)
