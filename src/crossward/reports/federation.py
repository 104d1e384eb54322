"""A federation's status, and a simulation's report."""

from pathlib import Path

from crossward.federation.client.model_selection import SiteReport
from crossward.federation.deployment.status import RunStatus
from crossward.federation.recipes.base import Choice
from crossward.federation.server.history import History
from crossward.federation.simulation.evaluation import ModelScore, Simulation
from crossward.files import write_json
from crossward.metrics.confusion import Estimate
from crossward.reports.figures import ReportTable, figure, with_interval
from crossward.reports.pages import write_page


def status_grids(status: RunStatus) -> list[ReportTable]:
    if status.record:
        return [
            ReportTable("Keys", ["Site", "Fingerprint"], list(status.fingerprints.items())),
            *record_grids(status.record),
        ]
    sent = [[each["kind"], each["time"], f"{each['bytes']:,}", each["sha256"][:16]] for each in status.sent]
    return [
        ReportTable("Sent from this site", ["Message", "Time", "Bytes", "SHA-256"], sent),
        *map(site_grid, filter(None, [status.report])),
    ]


def record_grids(record: History) -> list[ReportTable]:
    steps = [
        [
            step["name"],
            ", ".join(step["missing"]),
            f"{step['validation_loss']:.4f}" if "validation_loss" in step else "",
            f"{(step['bytes_sent'] + step['bytes_received']) / 1e6:,.1f}",
            f"{step['seconds']:,.1f}",
        ]
        for step in record.steps
    ]
    sites = [
        [
            name,
            f"{record.notes[name]:,}" if name in record.notes else "",
            figure(record.scores[name]) if name in record.scores else "",
        ]
        for name in record.sites
    ]
    waiting = f", waiting for {', '.join(record.waiting_for)}" if record.waiting_for else ""
    return [
        ReportTable(
            f"Last recorded: {record.state}{waiting}", ["Step", "Missing", "Loss before it", "MB", "Seconds"], steps
        ),
        ReportTable("Sites", ["", "Training rows", "Shared model's validation F1"], sites),
    ]


def site_grid(report: SiteReport) -> ReportTable:
    rows = [
        [name, _shown(score), _gain(report.over_adapted.get(name)), "kept" if name == report.kept else ""]
        for name, score in report.scores.items()
    ]
    note = (
        "The adapted model is kept unless another beats it by more than a standard error. In brackets: 95% intervals."
    )
    return ReportTable(
        f"On this site's {report.validated:,} validation rows", ["Model", "F1", "Against adapted", ""], rows, note
    )


def simulation_grids(simulation: Simulation) -> list[ReportTable]:
    columns = ["", *(f"{site} ({count:,})" for site, count in simulation.tested.items()), "Weighted mean"]

    def cells(name: str, row: ModelScore) -> list[str]:
        return [name, *(figure(each.value) for each in row.by_site.values()), figure(row.weighted_average)]

    together = {"Shared": simulation.shared, "Adapted at each site": simulation.adapted, "Pooled": simulation.pooled}
    gains = [
        [site, report.kept, _shown(simulation.used.by_site[site]), _gain(simulation.gains.get(site))]
        for site, report in simulation.sites.items()
        if site in simulation.tested
    ]
    validation = [
        [site, *(figure(report.scores[each].value) if each in report.scores else "" for each in Choice)]
        for site, report in simulation.sites.items()
    ]
    metric = simulation.metric
    return [
        ReportTable(
            f"Each site's own model on every site: test {metric}",
            columns,
            [cells(*each) for each in simulation.local.items()],
            "In brackets: test rows, by which the mean is weighted.",
        ),
        ReportTable(
            f"Models trained together: test {metric}",
            columns,
            [cells(*each) for each in together.items()],
            "Pooled is what moving all the notes to one place would give.",
        ),
        ReportTable(
            "What each site gains by joining",
            ["", "Model kept", f"Test {metric}", "Gain over its own model"],
            gains,
            "In brackets: 95% intervals from resampling patients, paired for the gain.",
        ),
        ReportTable(f"On each site's own validation rows: {metric}", ["", *map(str.capitalize, Choice)], validation),
    ]


def write_simulation(simulation: Simulation, folder: Path) -> None:
    write_json(simulation.to_data(), folder / "report.json")
    mix = simulation.mix
    shares = {
        name: [(each.get(name, 0), each.get(name, 0) / max(sum(each.values()), 1)) for each in mix.values()]
        for name in sorted({name for each in mix.values() for name in each})
    }
    largest = max(share for row in shares.values() for _, share in row)
    values = {"plan": simulation.plan, "sites": list(mix), "shares": shares, "largest": largest}
    write_page(
        "simulation.html",
        folder / "report.html",
        title="A simulated federation",
        grids=simulation_grids(simulation),
        **values,
    )


def _shown(estimate: Estimate) -> str:
    return with_interval(estimate.value, estimate.interval)


def _gain(gain: Estimate | None) -> str:
    if gain is None:
        return ""
    return f"{gain.value:+.3f}" + (" ({:+.3f} to {:+.3f})".format(*gain.interval) if gain.interval else "")
