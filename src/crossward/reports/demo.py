"""The demo's report."""

from pathlib import Path

from crossward.demo import Demo
from crossward.reports.coded_notes import shaded
from crossward.reports.coding_scores import format_score
from crossward.reports.federation import simulation_grids, write_simulation
from crossward.reports.figures import ReportTable
from crossward.reports.pages import write_page


def demo_tables(demo: Demo) -> list[ReportTable]:
    """Return the tables of the demo's scores and of its simulated federation."""
    rows = [
        [name, format_score(result.codes, "micro_f1"), format_score(result.codes, "map")]
        for name, result in demo.evaluations.items()
    ]
    note = "Training learns the hospitals' own wording. Scores on synthetic notes are no evidence of accuracy."
    return [
        ReportTable("On synthetic test notes", ["", "Micro F1", "MAP"], rows, note),
        *simulation_grids(demo.simulation)[:3],
    ]


def write_demo(demo: Demo, path: Path) -> None:
    """Write the demo's HTML page, and the federation's report beside it."""
    write_simulation(demo.simulation, path.parent / "federation")
    write_page("demo.html", path, title="crossward demo", notes=shaded(demo.coded), grids=demo_tables(demo))
