"""The tables that the `federate` commands print, and a simulation's report files."""

from pathlib import Path
from typing import TYPE_CHECKING

from crossward.federation.client.model_selection import SiteReport
from crossward.federation.recipes.base import Choice
from crossward.federation.server.history import History
from crossward.federation.simulation.evaluation import ModelScore, Simulation
from crossward.files import write_json
from crossward.metrics.confusion import Estimate
from crossward.progress import counted
from crossward.reports.figures import Finding, ReportTable, figure, with_interval
from crossward.reports.pages import write_page

if TYPE_CHECKING:  # A simulation's report must not need the packages that only a deployment needs.
    from crossward.federation.deployment.status import RunStatus


def status_tables(status: "RunStatus") -> list[ReportTable]:
    """The tables of `federate status`, for a coordinator or for a site."""
    if status.record or status.fingerprints:
        keys = ReportTable("Keys", ["Site", "Fingerprint"], list(status.fingerprints.items()))
        return [keys, *(history_tables(status.record) if status.record else [])]
    sent = [[entry["kind"], entry["time"], f"{entry['bytes']:,}", entry["sha256"][:16]] for entry in status.sent]
    return [
        ReportTable("Sent from this site", ["Message", "Time", "Bytes", "SHA-256"], sent),
        *map(site_table, filter(None, [status.report])),
    ]


def history_tables(history: History) -> list[ReportTable]:
    """The tables of a run's steps and of its sites."""
    steps = [
        [
            step["name"],
            ", ".join(step["missing"]),
            f"{step['validation_loss']:.4f}" if "validation_loss" in step else "",
            f"{(step['bytes_sent'] + step['bytes_received']) / 1e6:,.1f}",
            f"{step['seconds']:,.1f}",
        ]
        for step in history.steps
    ]
    totals = [f"{history.rows:,}" if history.rows else "", "" if history.score is None else figure(history.score)]
    sites = [[", ".join(history.sites), *totals]]
    waiting = f", waiting for {', '.join(history.waiting_for)}" if history.waiting_for else ""
    return [
        ReportTable(
            f"Last recorded: {history.state}{waiting}", ["Step", "Missing", "Loss before it", "MB", "Seconds"], steps
        ),
        ReportTable("All the sites together", ["", "Training rows", "Shared model's validation F1"], sites),
    ]


def site_table(report: SiteReport) -> ReportTable:
    """The table of a site's three models, with their validation F1 and which one was kept."""
    rows = [
        [
            name,
            _format_estimate(score),
            _format_gain(report.over_adapted.get(name)),
            "kept" if name == report.kept else "",
        ]
        for name, score in report.scores.items()
    ]
    note = (
        "The adapted model is kept unless another beats it by more than a standard error. In brackets: 95% intervals."
    )
    return ReportTable(
        f"On this site's {report.validated:,} validation rows", ["Model", "F1", "Against adapted", ""], rows, note
    )


def site_answers(simulation: Simulation) -> list[Finding]:
    """Whether each site gains by joining, for every site that is in the training table or in the test table."""
    return [_answer(simulation, site) for site in sorted({*simulation.sites, *simulation.tested})]


def _answer(simulation: Simulation, site: str) -> Finding:
    if site not in simulation.tested:
        return Finding(f"{site}: not tested.", "No row of the test table names this site. Check its spelling there.")
    rows = counted(simulation.tested[site], "test row")
    score = f"{simulation.metric} of {figure(simulation.used.by_site[site].value)} on its {rows}"
    if site not in simulation.sites:
        grounds = f"No row of the training table names this site. The shared model has a {score}."
        return Finding(f"{site}: did not take part.", grounds)
    kept, gain = simulation.sites[site].kept, simulation.gains.get(site)
    if gain is None:
        return Finding(f"{site}: could not train alone.", f"It kept the {kept} model, which has a {score}.")
    if kept == Choice.LOCAL_ONLY:
        return Finding(f"{site}: no gain.", f"It kept its local-only model, which has a {score}.")
    low, high = gain.interval or (0, 0)
    verdict = "gains by joining" if low > 0 else "loses by joining" if high < 0 else "no clear gain"
    alone = figure(simulation.local[site].by_site[site].value)
    return Finding(
        f"{site}: {verdict}.",
        f"It kept the {kept} model, which has a {score}, against {alone} when it trains alone. "
        f"The difference is {_format_gain(gain)}.",
    )


def simulation_grids(simulation: Simulation) -> list[ReportTable]:
    """The tables of a simulation: local-only models, jointly trained models, gains, and validation scores."""
    columns = ["Model", *(f"{site} ({count:,})" for site, count in simulation.tested.items()), "Weighted mean"]

    def cells(name: str, row: ModelScore) -> list[str]:
        return [name, *(figure(score.value) for score in row.by_site.values()), figure(row.weighted_average)]

    together = {"Shared": simulation.shared, "Adapted at each site": simulation.adapted, "Pooled": simulation.pooled}
    gains = [
        [site, report.kept, _format_estimate(simulation.used.by_site[site]), _format_gain(simulation.gains.get(site))]
        for site, report in simulation.sites.items()
        if site in simulation.tested
    ]
    validation = [
        [site, *(figure(report.scores[name].value) if name in report.scores else "" for name in Choice)]
        for site, report in simulation.sites.items()
    ]
    metric = simulation.metric
    return [
        ReportTable(
            f"Each site's local-only model on every site: test {metric}",
            columns,
            [cells(f"Trained at {name}", score) for name, score in simulation.local.items()],
            "Each row is a model, and each column the site that it was tested on. In brackets: that site's test rows, "
            "by which the mean is weighted.",
        ),
        ReportTable(
            f"Models trained together: test {metric}",
            columns,
            [cells(name, score) for name, score in together.items()],
            "Each column is the site that was tested on. The pooled model is trained on all the data in one place.",
        ),
        ReportTable(
            "What each site gains by joining",
            ["Site", "Model kept", f"Test {metric}", "Gain over training alone"],
            gains,
            "In brackets: 95% intervals from resampling patients, paired for the gain.",
        ),
        ReportTable(
            f"On each site's own validation rows: {metric}",
            ["Site", *map(str.capitalize, Choice)],
            validation,
            "Each site chooses which model to keep by these scores, never by the test's.",
        ),
    ]


def write_simulation(simulation: Simulation, folder: Path, origin: str = "") -> None:
    """Write a simulation's `report.json` and `report.html` in `folder`."""
    write_json(simulation.to_data(), folder / "report.json")
    mix = simulation.mix
    shares = {
        name: [(counts.get(name, 0), counts.get(name, 0) / max(sum(counts.values()), 1)) for counts in mix.values()]
        for name in sorted({name for counts in mix.values() for name in counts})
    }
    largest = max(share for row in shares.values() for _, share in row)
    values = {"plan": simulation.plan, "sites": list(mix), "shares": shares, "largest": largest}
    tables = simulation_grids(simulation)
    write_page(
        "simulation.html",
        folder / "report.html",
        origin,
        title="A simulated federation",
        answers=site_answers(simulation),
        metric=simulation.metric,
        grids=tables,
        **values,
    )


def _format_estimate(estimate: Estimate) -> str:
    return with_interval(estimate.value, estimate.interval)


def _format_gain(gain: Estimate | None) -> str:
    if gain is None:
        return ""
    low, high = gain.interval or (0, 0)
    return f"{gain.value:+.3f}" + (f" ({low:+.3f} to {high:+.3f})" if low < high else "")
