"""The operations behind `federate init`, `federate serve` and `federate join`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from crossward.coding.code_systems import load_code_system
from crossward.errors import CrosswardError
from crossward.federation.client.declaration import declaration
from crossward.federation.client.model_selection import SiteReport
from crossward.federation.client.site import MESSAGES, Site
from crossward.federation.deployment import credentials
from crossward.federation.deployment.roster import fingerprints, read_roster, write_roster
from crossward.federation.protocol.resources import LocalResources
from crossward.federation.recipes.rare_codes import require_patient_ids
from crossward.federation.secure_sum.fixed_point import MAX_SITES
from crossward.federation.secure_sum.sender import MIN_SITES, Membership
from crossward.federation.server.coordinator import Coordinator
from crossward.federation.server.history import History
from crossward.files import replacing, write_json
from crossward.icd.system import CodeSystem
from crossward.models.folder import check_replaceable
from crossward.models.settings import Schedule, Settings, Task
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.progress import ALWAYS, counted, log
from crossward.tasks.datasets.choice import dataset_for

FORMAT_VERSION = 2
CONFIGURATION = "federation.json"


@dataclass(frozen=True, slots=True)
class Federation:
    """A coordinator's folder, as `init` wrote it. Each site's public key is `sites/NAME.pub` in it."""

    folder: Path
    hosts: list[str]
    port: int
    settings: Settings
    schedule: Schedule

    @staticmethod
    def open(folder: Path) -> "Federation":
        """The federation that is stored in `folder`."""
        try:
            data = json.loads((folder / CONFIGURATION).read_bytes())
            if data["format_version"] > FORMAT_VERSION:
                raise CrosswardError(f"{folder} is from a newer crossward. Upgrade to use it.")
            settings = Settings(**data["settings"] | {"cues": tuple(data["settings"]["cues"])})
            return Federation(folder, data["hosts"], data["port"], settings, Schedule(**data["schedule"]))
        except (FileNotFoundError, NotADirectoryError):
            raise CrosswardError(
                f"{folder} is not a coordinator's folder. Make one with `crossward federate init`."
            ) from None
        except (ValueError, KeyError, TypeError):
            raise CrosswardError(
                f"{folder / CONFIGURATION} is damaged. Make a new folder with `federate init`."
            ) from None

    def write(self, folder: Path) -> None:
        """Write the configuration in `folder`, in the current format."""
        training = {"settings": asdict(self.settings), "schedule": asdict(self.schedule)}
        data = {"format_version": FORMAT_VERSION, "hosts": self.hosts, "port": self.port, **training}
        write_json(data, folder / CONFIGURATION)

    def site_keys(self) -> dict[str, str]:
        """Each site's public key, by site name."""
        return {
            credentials.site_name(path.stem): credentials.read_site_key(path)
            for path in sorted(self.folder.glob("sites/*.pub"))
        }

    def system(self) -> CodeSystem | None:
        """The stored code system, or None for an assertion model."""
        path = self.folder / "code-system.json"
        return CodeSystem.from_data(json.loads(path.read_bytes())) if path.exists() else None


def init(
    folder: Path,
    hosts: Sequence[str],
    port: int,
    site_keys: Mapping[str, Path],
    settings: Settings,
    schedule: Schedule,
    *,
    task: Task = Task.CODES,
    code_system: str | Path | None = None,
    icd_version: int | None = None,
    certificates: tuple[Path, Path, Path] | None = None,
) -> Federation:
    """Create a coordinator's folder, and return it.

    Args:
        folder: A new or empty folder.
        hosts: The DNS names or IP addresses that the sites will connect to.
        port: The port that the sites will connect to.
        site_keys: Each site's public key file, by site name.
        settings: The recipe, the encoder and the other training settings.
        schedule: The number of rounds and the kind of averaging.
        task: Whether to train a coder or an assertion model.
        code_system: The file of a code system. By default, the built-in one.
        icd_version: Which ICD revision (9 or 10) of the code system's table is meant.
        certificates: The hospital's own CA, certificate and key files. By default, new ones are made.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CrosswardError(f"{folder} is not empty. Name a new or empty folder.")
    keys = {credentials.site_name(name): credentials.read_site_key(path) for name, path in site_keys.items()}
    system = load_code_system(code_system, icd_version) if task == Task.CODES else None
    settings = settings.with_encoder_for(task)
    settings = replace(settings, encoder=_absolute(str(settings.encoder)), cues=tuple(map(_absolute, settings.cues)))
    LocalResources(settings, system, schedule.share_word_embeddings).run_config(schedule)  # Raises if invalid.
    with replacing(folder) as draft:
        draft.mkdir(mode=0o700)
        if certificates:
            credentials.adopt_certificates(draft, hosts, *certificates)
        else:
            credentials.make_certificates(draft, hosts)
        (draft / "sites").mkdir()
        for name, key in keys.items():
            (draft / "sites" / f"{name}.pub").write_text(key + "\n")
        if system:
            (draft / "code-system.json").write_text(json.dumps(system.to_data()))
        write_roster(draft / credentials.CA, keys)
        Federation(folder, list(hosts), port, settings, schedule).write(draft)
    return Federation.open(folder)


def serve(folder: Path, *, listen: str = "0.0.0.0", quorum: int | None = None, timeout: float = 600) -> History:
    """Run or resume the coordinator, write the shared model as `model` in its folder, and return the history.

    Args:
        folder: The folder that `init` made.
        listen: The IP address to listen on.
        quorum: How many sites are enough to begin. With None, every site is needed.
        timeout: How many seconds to wait for the other sites before beginning with a quorum.
    """
    from crossward.federation.deployment.flower import coordinator as flower

    federation = Federation.open(folder)
    keys = federation.site_keys()
    if len(keys) > MAX_SITES:
        raise CrosswardError(f"{folder / 'sites'} has {len(keys)} keys. A federation has at most {MAX_SITES} sites.")
    if quorum is not None and keys and not 1 <= quorum <= len(keys):
        raise CrosswardError(f"The quorum is {quorum}. Give one from 1 to the number of sites, {len(keys)}.")
    resources = LocalResources(federation.settings, federation.system(), federation.schedule.share_word_embeddings)
    coordinator = Coordinator(folder, resources, federation.schedule, list(keys))
    federation.write(folder)
    if write_roster(folder / credentials.CA, keys):
        log.warning("The roster in %s has changed. Send that file to every site again.", folder / credentials.CA)
    address = listen, federation.port
    with flower.serve(folder, keys, listen=address, timeout=timeout, on_waiting=coordinator.waiting_for) as sites:
        log.info("Listening on %s, port %d, for %s.", *address, ", ".join(keys))
        coordinator.run(sites, quorum)
    return coordinator.history


def join(
    data: Source,
    out: Path,
    coordinator: str,
    ca: Path,
    key: Path,
    resources: LocalResources,
    *,
    labels: Source | None = None,
    validation: Source | None = None,
    layout: Layout | None = None,
    min_sites: int = MIN_SITES,
    one_row_per_patient: bool = False,
) -> SiteReport:
    """Take part in a federation as a site, then personalize the shared model, and return the selection report.

    Args:
        data: The site's coded notes or labelled mentions.
        out: The site's folder. The selected model is written as `model` in it.
        coordinator: The coordinator's address, as HOST:PORT.
        ca: The coordinator's `ca.crt`, which has its CA certificate and the roster of the sites' keys.
        key: The site's private key.
        resources: The site's encoder, code system and cues.
        labels: A separate table of the notes' codes, if they are not in `data`.
        validation: Rows to validate on. By default, they are held out from `data`.
        layout: Which columns to read, if they cannot be recognized by their names.
        min_sites: The fewest sites, this one included, that a sum may be over. Below three, it hides nothing.
        one_row_per_patient: Declares that each row is another patient. Coded notes without patient ids need it.
    """
    from crossward.federation.deployment.flower import site as flower

    for name in ("model", "shared", "adapted", "local-only"):
        check_replaceable(out / name)
    dataset = dataset_for(resources.system, layout, labels)
    validation_rows = [] if validation is None else dataset.read(validation)
    training_rows = dataset.read(data, validation_rows)
    if resources.system and not one_row_per_patient:
        require_patient_ids(training_rows)
    credentials.client_tls_context(ca)
    federation = credentials.fingerprint(ca.read_text("utf-8"))
    site = Site(out, resources, training_rows, validation_rows, _membership(ca, key, min_sites, federation))
    if not site.finished:
        banner = declaration(
            fingerprints(ca),
            min_sites,
            coder=bool(resources.system),
            word_embeddings=resources.share_word_embeddings,
            rows_as_patients=bool(resources.system) and not any(note.patient for note in training_rows),
        )
        log.log(ALWAYS, "%s\nEach message's kind, size and hash goes in %s.", banner, out / MESSAGES)
        flower.join(
            coordinator, ca, key, site.answer, work=out, until=lambda: site.finished or site.refusal is not None
        )
    if site.refusal:
        raise site.refusal
    log.info("Received the shared model. Nothing more is sent. Adapting it, and training a local-only one to compare.")
    return site.finalize()


def _membership(ca: Path, key: Path, min_sites: int, federation: str) -> Membership:
    roster = read_roster(ca, key)
    if len(roster.public_keys) < min_sites:
        raise CrosswardError(
            f"The roster in {ca} has {counted(len(roster.public_keys), 'site')}, and this site needs {min_sites}. With "
            "two sites, each can subtract its own part from a sum and get the other's counts and updates.\n"
            f"If every site accepts that, each joins with --min-sites {len(roster.public_keys)}."
        )
    return Membership(roster.name, roster, min_sites, federation)


def _absolute(source: str) -> str:
    return str(Path(source).resolve()) if source != "none" and Path(source).exists() else source
