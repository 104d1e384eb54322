"""A federation in one process, on one table split by a column, beside training alone and training pooled."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crossward.assertion.cues.language import cues_for
from crossward.assertion.training.recipe import train_classifier
from crossward.coding.code_systems import load_code_system
from crossward.errors import CrosswardError
from crossward.federation.client.model_selection import SiteReport, copy_model
from crossward.federation.client.site import Site
from crossward.federation.examples import Examples
from crossward.federation.protocol.messages import Payload
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes.base import Choice
from crossward.federation.server.coordinator import MODEL, Coordinator
from crossward.federation.simulation.evaluation import Simulation, score_models
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import check_replaceable
from crossward.models.settings import Schedule, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.train.run import save, train_on_notes

_FEWEST = 5


@dataclass(frozen=True, slots=True)
class LocalSites:
    """`Sites` in this process. Facts pass through JSON, as they do on the wire."""

    members: Mapping[str, Site]

    @property
    def names(self) -> Sequence[str]:
        return sorted(self.members)

    def ask(
        self, request: Payload, *, only: Sequence[str] | None = None, least: int | None = None
    ) -> Iterator[tuple[str, Payload]]:
        for name in self.names if only is None else sorted(only):
            yield name, _carried(self.members[name].answer(_carried(request)))


def simulate(
    data: Source,
    test: Source,
    by: str,
    out: str | Path,
    settings: Settings | None = None,
    schedule: Schedule | None = None,
    *,
    task: Task | str = Task.CODES,
    labels: Source | None = None,
    layout: Layout | None = None,
    code_system: str | Path | CodeSystem | None = None,
    icd_version: int | None = None,
) -> Simulation:
    """Train as a federation of the values of `by`, and score every model on each site's part of `test`.

    It writes the models `global`, `pooled`, `local/SITE` and `sites/SITE` under `out`. After a kill, it resumes.
    """
    out, schedule = Path(out), schedule or Schedule()
    system = load_code_system(code_system, icd_version) if task == Task.CODES else None
    examples = Examples(system, layout, labels)
    trained_on, tested = examples.read(data), examples.read(test, training=False)
    parts, test_sites = split_by_site(trained_on, examples.sites(trained_on, by)), examples.sites(tested, by)
    folders = _folder_names(list(parts))
    for model in ("global", "pooled", *(f"{kind}/{each}" for kind in ("local", "sites") for each in folders.values())):
        check_replaceable(out / model)
    settings = (settings or Settings()).with_encoder_for(Task(task))
    settings = replace(settings, cues=tuple(cues_for([each.text for each in trained_on], settings.cues)[1]))

    if system and (uncoded := [site for site, own in parts.items() if not any(note.codes for note in own)]):
        raise CrosswardError(f"No note of the site {uncoded[0]} has a code. Leave it out with --where.")
    proposed = LocalResources(settings, system, schedule.share_word_embeddings).plan(schedule)
    run = [proposed.to_data(), settings.fine_tune, settings.batch_tokens, list(parts), examples.digest(*parts.values())]
    work = out / "work" / digest(run)[:8]
    plan, reports = federate(parts, examples, settings, schedule, work, folders)
    copy_model(work / "coordinator" / MODEL, out / "global")
    for site, folder in folders.items():
        copy_model(work / "sites" / folder / MODEL, out / "sites" / folder)
        if Choice.LOCAL_ONLY in reports[site].scores:
            copy_model(work / "sites" / folder / Choice.LOCAL_ONLY, out / "local" / folder)
    if not (work / "pooled").exists():
        log.info("Training one model on all the sites' data, for comparison.")
        _train_pooled(trained_on, system, plan.settings(settings), work / "pooled")
    copy_model(work / "pooled", out / "pooled")

    models = {site: work / "sites" / folder for site, folder in folders.items()}
    mix = {site: dict(sorted(examples.mix(own).items())) for site, own in parts.items()}
    return score_models(examples, tested, test_sites, out, models, reports, plan, mix, settings.device)


def federate(
    parts: Mapping[str, Sequence[Any]],
    examples: Examples,
    settings: Settings,
    schedule: Schedule,
    work: Path,
    folders: Mapping[str, str],
) -> tuple[RunConfig, dict[str, SiteReport]]:
    """The very coordinator and sites that `serve` and `join` run."""

    def equipment() -> LocalResources:
        return LocalResources(settings, examples.system, schedule.share_word_embeddings)

    coordinator = Coordinator(work / "coordinator", equipment(), schedule, list(parts))
    sites = {name: Site(work / "sites" / folders[name], equipment(), own, []) for name, own in parts.items()}
    coordinator.run(LocalSites(sites))
    reports = {}
    for name in sorted(sites):
        site = sites.pop(name)
        log.info("Adapting the shared model to %s, and training one there alone.", name)
        reports[name] = SiteReport.read(site.folder) or site.conclude()
    return coordinator.plan, reports


def split_by_site(examples: Sequence[Any], sites: Sequence[str]) -> dict[str, list[Any]]:
    parts: dict[str, list[Any]] = {site: [] for site in sorted(set(sites))}
    for example, site in zip(examples, sites, strict=True):
        parts[site].append(example)
    if len(parts) < 2 or min(map(len, parts.values())) < _FEWEST:
        raise CrosswardError(
            f"A federation needs two sites or more with {_FEWEST} rows each, and --by gives {len(parts):,}, "
            f"the smallest with {min(map(len, parts.values()))}.\nName another column, or pick sites with --where."
        )
    return parts


def _train_pooled(examples: Sequence[Any], system: CodeSystem | None, settings: Settings, out: Path) -> None:
    checkpoint = Checkpoint.beside(out, "pooled")
    if system:
        trained, about = train_on_notes(examples, [], system, settings, checkpoint), {"code_system": system.name}
    else:
        trained, about = train_classifier(examples, [], cues_for([], settings.cues)[0], settings, checkpoint), {}
    save(trained, out, settings, {**about, "notes": len(examples)})
    checkpoint.clear()


def _folder_names(sites: list[str]) -> dict[str, str]:
    """A site's name as far as a folder can bear it, numbered where two would be the same on any disk."""
    folders: dict[str, str] = {}
    for site in sites:
        name = re.sub(r"[^\w -]", "_", site)
        folders[site] = f"{name}-{len(folders) + 1}" if name.casefold() in map(str.casefold, folders.values()) else name
    return folders


def _carried(parcel: Payload) -> Payload:
    return Payload(**json.loads(parcel.header), arrays=parcel.arrays)
