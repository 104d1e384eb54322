"""The `crossward federate` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json
from crossward.errors import CrosswardError
from crossward.models.settings import Averaging, Recipe, Schedule, Settings, Task
from crossward.notes.columns import Layout
from crossward.progress import log

app = Typer(no_args_is_help=True, rich_markup_mode=None, help="Train one model across hospitals without moving a note.")

Folder = Annotated[Path, Argument(metavar="DIR", help="The coordinator's folder.")]
TaskOption = Annotated[Task, Option(help="A coder, or an assertion model.")]
RecipeOption = Annotated[Recipe, Option(help="crossward's own, or the published one with FedAvg.")]
ShareWordEmbeddings = Annotated[
    bool,
    Option("--share-word-embeddings", help="With --recipe paper: send word embeddings, which show a site's words."),
]
OneRowPerPatient = Annotated[
    bool, Option("--one-row-per-patient", help="Without patient ids: declare that each row is another patient.")
]


def schedule_options(
    rounds: Annotated[int | None, Option(min=1, metavar="N", help="Number of rounds, of --epochs each.")] = None,
    averaging: Annotated[Averaging | None, Option(help="Weight sites per code, or by their number of notes.")] = None,
    share_word_embeddings: ShareWordEmbeddings = False,
) -> Schedule:
    """The `Schedule` that the options of `init` and `simulate` describe."""
    return Schedule(rounds, averaging, share_word_embeddings)


@app.command()
def keygen(key: Annotated[Path, Argument(metavar="KEY", help="Where to write the private key.")]) -> None:
    """At a site: make its key. Send KEY.pub to the coordinator, and keep KEY."""
    from crossward.federation.deployment import credentials

    credentials.make_site_key(key)
    public = key.with_name(f"{key.name}.pub")
    fingerprint = credentials.fingerprint(credentials.read_site_key(public))
    print(f"Send {public} to the coordinator. Its fingerprint is {fingerprint}.")


@app.command()
@options.expanding(schedule=schedule_options, settings=options.training_options)
def init(
    folder: Folder,
    *,
    host: Annotated[list[str], Option(metavar="NAME|IP", help="How the sites reach this machine. Repeat for several.")],
    port: Annotated[int, Option(min=1, max=65535, help="The port that the sites connect to.")] = 9092,
    site: Annotated[
        list[str] | None, Option(metavar="NAME=KEY.pub", help="A site and its public key. Repeat for each.")
    ] = None,
    ca: Annotated[Path | None, Option(metavar="FILE", help="Your own CA, with --certificate and --key.")] = None,
    certificate: Annotated[Path | None, Option(metavar="FILE", help="Your own server certificate.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="That certificate's private key.")] = None,
    task: TaskOption = Task.CODES,
    recipe: RecipeOption = Recipe.DEFAULT,
    encoder: options.Encoder = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    schedule: Schedule,
    settings: Callable[[Recipe, str | None], Settings],
) -> None:
    """At the coordinator: make its folder and certificates, and say what is to be trained."""
    from crossward.federation.deployment import run

    pairs = [pair.partition("=") for pair in site or ()]
    keys = {name: Path(path) for name, _, path in pairs if path}
    if len(keys) < len(pairs):
        raise CrosswardError("--site takes NAME=KEY.pub, with a different name for each site.")
    certificates = (ca, certificate, key) if ca and certificate and key else None
    if not certificates and (ca or certificate or key):
        raise CrosswardError("Give --ca, --certificate and --key together, or none of them.")
    federation = run.init(
        folder, host, port, keys, settings(recipe, encoder), schedule,
        task=task, code_system=code_system, icd_version=icd_version, certificates=certificates,
    )  # fmt: skip
    encoder = federation.settings.encoder
    print(f"Give each site {folder / 'ca.crt'}, the address {host[0]}:{port} and the encoder, {encoder}.")
    print(f"ca.crt lists the keys in {folder / 'sites'}. If you add one there, `serve` rewrites it: send it then.")
    print(f"To start, run: crossward federate serve {folder}")


@app.command()
def serve(
    folder: Folder,
    listen: Annotated[str, Option(metavar="IP", help="The address to listen on.")] = "0.0.0.0",
    quorum: Annotated[
        int | None, Option(min=1, metavar="N", help="Begin with this many sites. Without it, every site is needed.")
    ] = None,
    patience: Annotated[float, Option(min=0, metavar="SECONDS", help="How long a quorum waits for the rest.")] = 600,
) -> None:
    """At the coordinator: run the training. If interrupted, run it again to resume."""
    from crossward.federation.deployment import run
    from crossward.reports.federation import history_tables

    print_grids(history_tables(run.serve(folder, listen=listen, quorum=quorum, timeout=patience)))
    log.info("The shared model is %s.", folder / "model")


@app.command()
@options.expanding(layout=options.layout_options)
def join(
    data: Annotated[Path, Argument(metavar="DATA", help="This site's coded notes, or labelled mentions.")],
    *,
    coordinator: Annotated[str, Option(metavar="HOST:PORT", help="The coordinator's address.")],
    ca: Annotated[Path, Option(metavar="FILE", help="The coordinator's ca.crt, with the roster of sites.")],
    key: Annotated[Path, Option(metavar="FILE", help="This site's private key.")],
    encoder: Annotated[str, Option(metavar="NAME|FOLDER|none", help="The only encoder that this site accepts.")],
    out: Annotated[Path, Option(metavar="DIR", help="A folder for this site's models, report and log of messages.")],
    task: TaskOption = Task.CODES,
    labels: options.Labels = None,
    validation: Annotated[Path | None, Option(metavar="FILE", help="Rows to validate on, and not to train on.")] = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    batch_tokens: options.BatchTokens = 4096,
    share_word_embeddings: ShareWordEmbeddings = False,
    min_sites: Annotated[
        int,
        Option(min=1, metavar="N", help="The fewest sites in a sum. Below 3, it does not hide this site's part."),
    ] = 3,
    one_row_per_patient: OneRowPerPatient = False,
    layout: Layout,
) -> None:
    """At a site: join the training with its own data. If interrupted, run it again to resume."""
    from crossward.coding.code_systems import load_code_system
    from crossward.federation.deployment import run
    from crossward.federation.protocol.resources import LocalResources
    from crossward.reports.federation import site_table

    settings = Settings(encoder=encoder, device=device, batch_tokens=batch_tokens, cues=tuple(cues or ()))
    system = load_code_system(code_system, icd_version) if task == Task.CODES else None
    resources = LocalResources(settings, system, share_word_embeddings)
    report = run.join(
        data, out, coordinator, ca, key, resources, labels=labels, validation=validation, layout=layout,
        min_sites=min_sites, one_row_per_patient=one_row_per_patient,
    )  # fmt: skip
    print_grids([site_table(report)])
    log.info("The model to use is %s.", out / "model")


@app.command()
def status(
    folder: Annotated[Path, Argument(metavar="DIR", help="The coordinator's folder, a site's, or a ca.crt.")],
    as_json: options.AsJson = False,
) -> None:
    """Show the sites, the rounds and the score, or the fingerprints on a roster."""
    from crossward.federation.deployment.status import read_status
    from crossward.reports.federation import status_tables

    run_status = read_status(folder)
    if as_json:
        print_json(run_status.to_data())
    else:
        print_grids(status_tables(run_status))


@app.command()
@options.expanding(schedule=schedule_options, settings=options.training_options, layout=options.layout_options)
def simulate(
    data: Annotated[Path, Argument(metavar="TRAIN", help="Coded notes, or labelled mentions, of all the sites.")],
    *,
    by: Annotated[str, Option(metavar="COLUMN", help="The column that names each row's site.")],
    test: Annotated[Path, Option(metavar="FILE", help="Rows to score on, with the same column.")],
    out: Annotated[Path, Option(metavar="DIR", help="A folder for the models and the report.")],
    task: TaskOption = Task.CODES,
    recipe: RecipeOption = Recipe.DEFAULT,
    encoder: options.Encoder = None,
    labels: options.Labels = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    one_row_per_patient: OneRowPerPatient = False,
    schedule: Schedule,
    settings: Callable[[Recipe, str | None], Settings],
    layout: Layout,
) -> None:
    """Run a federation in one process, and compare it with local-only and pooled training."""
    from crossward.federation.simulation import run
    from crossward.reports.federation import simulation_grids, site_answers, write_simulation
    from crossward.reports.figures import ReportTable
    from crossward.reports.pages import made_from

    result = run.simulate(
        data, test, by, out, settings(recipe, encoder), schedule,
        task=task, labels=labels, layout=layout, code_system=code_system, icd_version=icd_version,
        one_row_per_patient=one_row_per_patient,
    )  # fmt: skip
    write_simulation(result, out, made_from(data, test, labels))
    print_grids(simulation_grids(result))
    print_grids(ReportTable(answer, [], [], grounds) for answer, grounds in site_answers(result))
    log.info("Wrote the models, report.html and report.json in %s.", out)
