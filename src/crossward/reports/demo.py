"""The demo's report."""

from pathlib import Path

from crossward.demo import Demo
from crossward.reports.coded_notes import shaded
from crossward.reports.coding_scores import shown
from crossward.reports.federation import simulation_grids, write_simulation
from crossward.reports.figures import ReportTable
from crossward.reports.pages import write_page


def demo_grids(demo: Demo) -> list[ReportTable]:
    rows = [[name, shown(each.codes, "micro_f1"), shown(each.codes, "map")] for name, each in demo.evaluations.items()]
    note = "Training learns the hospitals' own wording. Scores on synthetic notes are no evidence of accuracy."
    return [
        ReportTable("On synthetic test notes", ["", "Micro F1", "MAP"], rows, note),
        *simulation_grids(demo.simulation)[:3],
    ]


def write_demo(demo: Demo, path: Path) -> None:
    write_simulation(demo.simulation, path.parent / "federation")
    system = demo.coded[0][1].code_system
    write_page(
        "demo.html", path, title="crossward demo", code_system=system, notes=shaded(demo.coded), grids=demo_grids(demo)
    )
