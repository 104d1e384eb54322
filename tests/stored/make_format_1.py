"""Write the `format-1` fixtures. It runs only against release 0.1.0: README.md has the command."""

# ruff: noqa: I001  # These are the modules of that release, most of which have since moved.

import dataclasses
import json
import os
import re
import shutil
import string
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch
from pydantic import TypeAdapter
from transformers import BertConfig, BertModel, BertTokenizer

import crossward
import crossward.cli
from crossward import Classifier, Coder, CodeSystem, Schedule, Settings
from crossward.coding.code_systems import load_code_system
from crossward.federation import deployment
from crossward.federation.coordinator import Coordinator
from crossward.federation.equipment import Equipment
from crossward.tasks.datasets.choice import dataset_for
from crossward.federation.simulation import LocalSites
from crossward.federation.site import Site
from crossward.models.checkpoint import Checkpoint
from crossward.review.actions import Action
from crossward.review.session import open_session
from crossward.tasks.synthetic import generated_notes

CODES = {"code_system": "codes.csv"}
LABELS = {"Has {}.": "Yes", "Denies {}.": "No", "Possible {}.": "Maybe", "The {} has resolved.": "No"}


def mentions(diseases, beds):
    return pd.DataFrame(
        {"text": f"Seen in bed {bed}. {sentence.format(disease)}", "disease": disease, "label": label}
        for bed, disease, (sentence, label) in product(range(beds), diseases, LABELS.items())
    )


def write_inputs():
    notes = pd.DataFrame(generated_notes(90, seed=1))
    notes.to_csv("train.csv", index=False)
    pd.DataFrame(generated_notes(30, seed=2)).to_csv("test.csv", index=False)
    mentions(["gout", "asthma", "anemia"], 10).to_csv("train-mentions.csv", index=False)
    mentions(["pneumonia", "hypertension", "gout"], 1).to_csv("test-mentions.csv", index=False)
    codes = {code for note in generated_notes(300, 0) for code in note["codes"].split(";") if code}
    codes |= {"E83.01", "L40.9", "K35.80", "W19.XXXA", "B20"}
    rows = [{"code": code, "description": CodeSystem.builtin().describe(code)} for code in sorted(codes)]
    pd.DataFrame(rows).to_csv("codes.csv", index=False)
    Path("cues.toml").write_text('[negated]\nafter = ["has resolved"]\n')

    characters = string.ascii_lowercase + string.digits
    words = sorted(set(re.findall(r"[a-z]{2,}", " ".join([*notes.text, *LABELS]).lower())))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.punctuation, *characters, *words]
    pieces += [f"##{character}" for character in characters]
    BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}).save_pretrained("encoder")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained("encoder")


def write_models():
    crossward.train("train.csv", "models/coder", Settings(encoder="none"), **CODES)
    crossward.train("train.csv", "models/coder-encoder", Settings(encoder="encoder", epochs=2), **CODES)
    crossward.train("train.csv", "models/coder-paper", Settings("paper", "encoder", 2), **CODES)
    crossward.simulate("train.csv", "test.csv", "site", "scratch/sites", Settings(encoder="none"), **CODES)
    shutil.copytree(next(Path("scratch/sites").glob("work/*/sites/general/adapted")), "models/coder-adapted")
    for name, encoder in (("assertion", "none"), ("assertion-encoder", "encoder")):
        crossward.train("train-mentions.csv", f"models/{name}", Settings(encoder=encoder, epochs=4), task="assertion")

    scores = {}
    for model in sorted(Path("models").iterdir()):
        if model.name.startswith("coder"):
            coded = Coder.load(model).code(pd.read_csv("test.csv"), top=5)
            lines = [json.dumps(dataclasses.asdict(note)) + "\n" for note in coded]
            Path(f"expected/{model.name}.jsonl").write_text("".join(lines))
            scores[model.name] = crossward.evaluate("test.csv", model).codes["micro_f1"]
        else:
            predicted = Classifier.load(model).classify("test-mentions.csv")
            predicted.to_csv(f"expected/{model.name}.csv", index=False)
            scores[model.name] = float((predicted.predicted == predicted.label).mean())
    Path("expected/scores.json").write_text(json.dumps(scores, indent=2) + "\n")


@contextmanager
def interrupted_after(is_last):
    """Interrupt the block as soon as it has saved a checkpoint whose metadata `is_last` accepts."""
    save = Checkpoint.save

    def save_and_stop(self, metadata, **arrays):
        save(self, metadata, **arrays)
        if is_last(metadata):
            raise KeyboardInterrupt

    with patch.object(Checkpoint, "save", save_and_stop), suppress(KeyboardInterrupt):
        yield


def write_checkpoints():
    runs = {
        "coder": ("train.csv", Settings(encoder="encoder", epochs=2), CODES),
        "assertion": ("train-mentions.csv", Settings(encoder="encoder", epochs=4), {"task": "assertion"}),
        "own-cues": (
            "train-mentions.csv",
            Settings(encoder="encoder", epochs=4, cues=("en", "es", "cues.toml")),
            {"task": "assertion"},
        ),
    }
    for name, (data, settings, options) in runs.items():
        with interrupted_after(lambda metadata: True):
            crossward.train(data, f"checkpoints/{name}", settings, **options)


def write_federations():
    settings, schedule = Settings(encoder="encoder"), Schedule(2)
    with interrupted_after(lambda metadata: metadata.get("round") == 1):
        crossward.simulate("train.csv", "test.csv", "site", "simulation", settings, schedule, **CODES)

    crossward.cli.app(["federate", "keygen", "scratch/general"], standalone_mode=False)
    folder, keys = Path("coordinator"), {"general": Path("scratch/general.pub")}
    deployment.init(folder, ["127.0.0.1"], 9092, keys, settings, schedule, code_system=Path("codes.csv"))
    system = load_code_system("codes.csv")
    site = Site(Path("scratch/site"), Equipment(settings, system), dataset_for(system).read("test.csv"), [])
    with interrupted_after(lambda metadata: metadata.get("round") == 1):
        Coordinator(folder, Equipment(settings, system), schedule, ["general"]).run(LocalSites({"general": site}))

    # No key or certificate is committed, and `init` stored the encoder's absolute path.
    shutil.rmtree(folder / "sites")
    for file in (*folder.glob("*.key"), *folder.glob("*.crt")):
        file.unlink()
    configuration = folder / "federation.json"
    configuration.write_text(configuration.read_text().replace(str(Path("encoder").resolve()), "encoder"))


def write_reviews():
    def act(session, item, do, **fields):
        session.decide(item, session.view(item)["version"], TypeAdapter(Action).validate_python({"do": do, **fields}))

    coder = Coder.load("models/coder")
    with open_session("test.csv", Path("reviews/notes.db"), coder, "coder", reviewer="coder-1") as session:
        session.intake.done.wait()
        for item in (1, 2, 3):
            act(session, item, "accept_rest")
        act(session, 2, "add", code="L40.9", evidence=(0, 11))
        act(session, 2, "principal", code="L40.9")
        act(session, 2, "present_on_admission", code="L40.9", value="Y")
        act(session, 3, "add", code="B20")
        act(session, 3, "undo")
        act(session, 4, "reject_rest")
        act(session, 5, "query", text="Acute or chronic?")
        for item in (1, 2, 3, 4):
            act(session, item, "finish")
    database = Path("reviews/mentions.db")
    with open_session("test-mentions.csv", database, Classifier.load(), "built-in", reviewer="coder-1") as session:
        session.intake.done.wait()
        for item, label in enumerate(("Yes", "No", "Maybe", "No"), 1):
            act(session, item, "label", label=label)
    for name in ("notes", "mentions"):
        crossward.export_review(f"reviews/{name}.db", f"expected/review-{name}.csv")


if __name__ == "__main__":
    root = Path(__file__).resolve().parent / "format-1"
    for name in ("expected", "scratch"):
        (root / name).mkdir(parents=True)
    os.chdir(root)
    for write in (write_inputs, write_models, write_checkpoints, write_federations, write_reviews):
        write()
    shutil.rmtree("scratch")
