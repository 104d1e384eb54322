import json
import logging
import os
import pkgutil
import string
from dataclasses import dataclass
from datetime import date

import pytest
from filelock import FileLock
from hypothesis import settings

from crossward.cli import main
from crossward.files import cache_folder
from crossward.progress import log

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # tiny models run slower on more
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

SLOW_INDEXES = [
    "crossward.coding.linking.name_index.cached_table",
    "crossward.coding.terms.index.TermIndex.of",
    "crossward.search.term_index.cached_table",
]


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keep the tests out of the user's folders. All workers and subprocesses share one cache, since it is slow to fill.

    Set CROSSWARD_TEST_CACHE to a folder to keep the cache from one run of the tests to the next.
    """
    base = tmp_path_factory.getbasetemp()
    of_all_workers = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["CROSSWARD_CACHE"] = os.environ.get("CROSSWARD_TEST_CACHE") or str(of_all_workers / "cache")
    os.environ["CROSSWARD_RELEASES"] = str(tmp_path_factory.mktemp("releases"))
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session", autouse=True)
def indexes_built_once(private_folders):
    """A worker waits for an index that another is building, and then reads it from the cache."""

    def one_at_a_time(function, name):
        lock = cache_folder() / f"{name}.lock"

        def locked(*arguments):
            with FileLock(lock):
                return function(*arguments)

        return locked

    with pytest.MonkeyPatch.context() as patch:
        if "PYTEST_XDIST_WORKER" in os.environ:
            for name in SLOW_INDEXES:
                patch.setattr(name, one_at_a_time(pkgutil.resolve_name(name), name))
        yield


@pytest.fixture(scope="session", autouse=True)
def fixed_today():
    """A day in FY2027, so that a note without a date gets the same release whenever the tests are run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crossward.notes.dates.today", lambda: date(2026, 12, 1))
        yield


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of an untrained one-layer BERT that knows the demo's words, and spells any other out."""
    import re

    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    from crossward.tasks.datasets.synthetic import generated_notes

    characters = string.ascii_lowercase + string.digits
    words = sorted(
        {word for note in generated_notes(300, 0) for word in re.findall(r"[a-z]{2,}", note["text"].lower())}
    )
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *characters, *words]
    pieces += [f"##{character}" for character in characters]
    folder = tmp_path_factory.mktemp("encoders") / "tiny"
    BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture
def briefly_fitted(monkeypatch):
    """Fit each scorer in a fifteenth of the usual steps, for a test that trains many coders and judges none."""
    monkeypatch.setattr("crossward.coding.ranking.scorer._MIN_STEPS", 40)


@dataclass
class CommandResult:
    """A command's exit status, standard output and standard error."""

    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run(capfd):
    """Run the command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return CommandResult(stopped.value.code or 0, *capfd.readouterr())

    yield run
    log.handlers = []
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def small_system():
    """The demo's codes and a few more, since embedding all of ICD-10-CM would take most of the tests' time."""
    from crossward import CodeSystem
    from crossward.tasks.datasets.synthetic import generated_notes

    codes = {code for note in generated_notes(300, 0) for code in note["codes"].split(";") if code}
    codes |= {"E83.01", "L40.9", "K35.80", "W19.XXXA", "B20"}
    return CodeSystem.from_rows("small", [(code, CodeSystem.builtin().describe(code)) for code in sorted(codes)])
