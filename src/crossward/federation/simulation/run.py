"""A federation run in one process, on one table that a column splits into sites."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crossward.assertion.cues.context import Cues
from crossward.assertion.cues.language import cues_for
from crossward.assertion.training.recipe import train_classifier
from crossward.coding.code_systems import load_code_system
from crossward.errors import CrosswardError
from crossward.federation.client.model_selection import SiteReport, copy_model
from crossward.federation.client.site import Site
from crossward.federation.protocol.messages import Payload, parse_payload
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig, digest
from crossward.federation.recipes.base import Choice
from crossward.federation.recipes.rare_codes import require_patient_ids
from crossward.federation.secure_sum.sender import MIN_SITES, Membership
from crossward.federation.server.coordinator import MODEL, Coordinator
from crossward.federation.simulation.evaluation import Simulation, score_models
from crossward.files import make_private_folder
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import check_replaceable
from crossward.models.settings import Schedule, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.datasets.base import Dataset
from crossward.tasks.datasets.choice import dataset_for
from crossward.tasks.train.run import save, train_on_notes

_MIN_ROWS_PER_SITE = 5


@dataclass(frozen=True, slots=True)
class LocalSites:
    """The `Sites` of a simulation, called directly. Metadata passes through JSON, as it does over the network."""

    members: Mapping[str, Site]

    @property
    def names(self) -> Sequence[str]:
        return sorted(self.members)

    def ask(
        self, request: Payload, *, only: Sequence[str] | None = None, min_replies: int | None = None
    ) -> Iterator[tuple[str, Payload]]:
        for name in self.names if only is None else sorted(only):
            yield name, _through_json(self.members[name].answer(_through_json(request)))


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
    one_row_per_patient: bool = False,
) -> Simulation:
    """Simulate a federation, and compare it with training at each site alone and with training on the pooled data.

    If it is interrupted, call it again with the same arguments to resume.

    Args:
        data: The training table of all the sites: coded notes, or labelled mentions.
        test: The test table, in the same form.
        by: The column that names each row's site, in both tables.
        out: The folder for the models `global`, `pooled`, `local/SITE` and `sites/SITE`.
        settings: The recipe, the encoder and the other training settings.
        schedule: The number of rounds and the kind of averaging. By default, the recipe's.
        task: "codes" for a coder, or "assertion" for an assertion model.
        labels: A separate table of the notes' codes, if they are not in `data` and `test`.
        layout: Which columns to read, if they cannot be recognized by their names.
        code_system: A code system, or the file to load one from. By default, the built-in one.
        icd_version: Which ICD revision (9 or 10) of the code system's table is meant.
        one_row_per_patient: Declares that each row is another patient. Coded notes without patient ids need it.

    Returns:
        Every model's score on each site's test rows.
    """
    out, schedule = Path(out), schedule or Schedule()
    system = load_code_system(code_system, icd_version) if task == Task.CODES else None
    dataset = dataset_for(system, layout, labels)
    training_rows, test_rows = dataset.read(data), dataset.read(test, training=False)
    by_site, test_sites = split_by_site(training_rows, dataset.sites(training_rows, by)), dataset.sites(test_rows, by)
    folders = _folder_names(list(by_site))
    for model in ("global", "pooled", *(f"{kind}/{name}" for kind in ("local", "sites") for name in folders.values())):
        check_replaceable(out / model)
    settings = (settings or Settings()).with_encoder_for(Task(task))

    if system and (uncoded := [site for site, rows in by_site.items() if not any(note.codes for note in rows)]):
        raise CrosswardError(f"No note of the site {uncoded[0]} has a code. Leave it out with --where.")
    for site, rows in by_site.items() if system and not one_row_per_patient else ():
        require_patient_ids(rows, f"The site {site}")
    if len(by_site) < MIN_SITES:
        log.warning(
            "Two real sites could work out each other's counts and updates, "
            "and would need `crossward federate join --min-sites 2`."
        )
    run = [settings.fine_tune, settings.batch_tokens, list(by_site), dataset.digest(*by_site.values())]

    def work_folder(settings: Settings) -> Path:
        identity = LocalResources(settings, system, schedule.share_word_embeddings).run_identity(schedule)
        return out / "work" / digest([identity, *run])[:8]

    make_private_folder(out / "work")
    if not (work := work_folder(settings)).exists() and any((out / "work").iterdir()):
        # A run of format 1 named the notes' commonest language, and resumes with it.
        named = replace(settings, cues=tuple(cues_for([row.text for row in training_rows], settings.cues)[1]))
        if (earlier := work_folder(named)).exists():
            settings, work = named, earlier
    config, reports = federate(by_site, dataset, settings, schedule, work, folders)
    copy_model(work / "coordinator" / MODEL, out / "global")
    for site, folder in folders.items():
        copy_model(work / "sites" / folder / MODEL, out / "sites" / folder)
        if Choice.LOCAL_ONLY in reports[site].scores:
            copy_model(work / "sites" / folder / Choice.LOCAL_ONLY, out / "local" / folder)
    if not (work / "pooled").exists():
        log.info("Training one model on all the sites' data, for comparison.")
        _train_pooled(training_rows, system, config.settings(settings), work / "pooled")
    copy_model(work / "pooled", out / "pooled")

    models = {site: work / "sites" / folder for site, folder in folders.items()}
    mix = {site: dict(sorted(dataset.label_counts(rows).items())) for site, rows in by_site.items()}
    return score_models(dataset, test_rows, test_sites, out, models, reports, config, mix, settings.device)


def federate(
    by_site: Mapping[str, Sequence[Any]],
    dataset: Dataset[Any],
    settings: Settings,
    schedule: Schedule,
    work: Path,
    folders: Mapping[str, str],
) -> tuple[RunConfig, dict[str, SiteReport]]:
    """Run the same coordinator and sites as `serve` and `join`, and return the configuration and the sites' reports."""

    def load_resources() -> LocalResources:
        return LocalResources(settings, dataset.system, schedule.share_word_embeddings)

    coordinator = Coordinator(work / "coordinator", load_resources(), schedule, list(by_site))
    sites = {
        name: Site(work / "sites" / folders[name], load_resources(), rows, [], Membership(name, None, min_sites=2))
        for name, rows in by_site.items()
    }
    coordinator.run(LocalSites(sites))
    reports = {}
    for name in sorted(sites):
        site = sites.pop(name)
        log.info("Adapting the shared model to %s, and training its local-only model.", name)
        reports[name] = SiteReport.read(site.folder) or site.finalize()
    return coordinator.config, reports


def split_by_site(examples: Sequence[Any], sites: Sequence[str]) -> dict[str, list[Any]]:
    """The examples grouped by site, where `sites` has the site of each example."""
    by_site: dict[str, list[Any]] = {site: [] for site in sorted(set(sites))}
    for example, site in zip(examples, sites, strict=True):
        by_site[site].append(example)
    smallest = min(map(len, by_site.values()), default=0)
    if len(by_site) < 2 or smallest < _MIN_ROWS_PER_SITE:
        raise CrosswardError(
            f"A federation needs two sites or more, with at least {_MIN_ROWS_PER_SITE} rows each. "
            f"--by gives {len(by_site):,}, and the smallest has {smallest}.\n"
            "Name another column, or pick sites with --where."
        )
    return by_site


def _train_pooled(examples: Sequence[Any], system: CodeSystem | None, settings: Settings, out: Path) -> None:
    checkpoint = Checkpoint.beside(out, "pooled")
    if system:
        trained, metadata = train_on_notes(examples, [], system, settings, checkpoint), {"code_system": system.name}
    else:
        trained, metadata = train_classifier(examples, [], Cues.load(*settings.cues), settings, checkpoint), {}
    save(trained, out, settings, {**metadata, "notes": len(examples)})
    checkpoint.clear()


def _folder_names(sites: list[str]) -> dict[str, str]:
    """A safe folder name for each site. Names that would collide on a case-insensitive disk get a number."""
    folders: dict[str, str] = {}
    for site in sites:
        name = re.sub(r"[^\w -]", "_", site)
        folders[site] = f"{name}-{len(folders) + 1}" if name.casefold() in map(str.casefold, folders.values()) else name
    return folders


def _through_json(payload: Payload) -> Payload:
    return parse_payload(payload.header, payload.arrays)
