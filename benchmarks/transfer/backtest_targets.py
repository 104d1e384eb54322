"""The back-test's models, each with the targets that it never saw.

A target is "held out" if it is a site, journal or specialty of the training corpus, and "foreign" if it is another
corpus. The "unseen" pair of corpora is foreign too, and was first run after the method was fixed.
"""

from dataclasses import dataclass, field

import pandas as pd

from benchmarks.harness import MINILM, RUNS
from crossward import CodeSystem, Settings, train
from crossward.tasks.datasets.synthetic import generated_notes

OUT = RUNS / "backtest"
HELD_OUT, FOREIGN, UNSEEN = "held out", "foreign", "unseen"
UNSEEN_PAIR = {"transcriptions", "visits"}
MIN_NOTES, MIN_MENTIONS = 40, 100
NUBES_TRAINED, NUBES_TESTED = 2000, 1500
ENCODER_TRAINED, ENCODER_TESTED = 150, 40
FROZEN_MINILM = Settings(encoder=MINILM, fine_tune=False)
ASSERTION = {"task": "assertion"}


@dataclass
class Trial:
    """A model to train, and its targets by kind and name."""

    name: str
    training: pd.DataFrame
    targets: dict[tuple[str, str], pd.DataFrame]
    options: dict = field(default_factory=dict)
    settings: Settings = field(default_factory=lambda: Settings(encoder="none"))

    def model(self):
        if not (OUT / self.name).exists():
            train(self.training, OUT / self.name, self.settings, **self.options)
        return OUT / self.name


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def pooled(corpus):
    return pd.concat([read(corpus / f"{split}.csv") for split in ("train", "test")], ignore_index=True)


def leaving_out(corpus, rows, column, fewest, options=None):
    for name, group in rows.groupby(column):
        if len(group) >= fewest:
            yield Trial(f"{corpus}-not-{name}", rows.drop(group.index), {(HELD_OUT, name): group}, options or {})


def coded_corpora(data):
    """Each corpus's training notes and target notes. The two CodiEsps hold the same cases, so the splits are kept."""
    corpora = {
        name: (read(data / folder / "train.csv"), read(data / folder / "test.csv"))
        for name, folder in (("codiesp", "codiesp-en"), ("spanish", "codiesp-es"))
    }
    corpora["demo"] = tuple(pd.DataFrame(generated_notes(150, seed)) for seed in (1, 2))
    for name, file in (("transcriptions", "notes.csv"), ("visits", "visits.csv")):
        corpora[name] = (read(data / "billing" / file)[["id", "text", "codes"]],) * 2
    return corpora


def mention_corpora(data):
    corpora = {name: read(data / "assertion" / f"{name}.csv") for name in ("negex", "e3c", "nubes")}
    return corpora | {"nubes": corpora["nubes"].sample(NUBES_TRAINED, random_state=0)}


def sites(data):
    for column in ("site", "journal"):
        yield from leaving_out("codiesp", pooled(data / "codiesp-en"), column, MIN_NOTES)
    russian = {"code_system": data / "ruccod/code-titles.csv"}
    yield from leaving_out("ruccod", pooled(data / "ruccod"), "site", MIN_NOTES, russian)


def foreign(data):
    corpora = coded_corpora(data)
    for name, (training, _) in corpora.items():
        others = [other for other in corpora if other != name and {name, other} != UNSEEN_PAIR]
        yield Trial(name, training, {(FOREIGN, other): corpora[other][1] for other in others})


def unseen(data):
    corpora = coded_corpora(data)
    for name in sorted(UNSEEN_PAIR):
        (other,) = UNSEEN_PAIR - {name}
        yield Trial(name, corpora[name][0], {(UNSEEN, other): corpora[other][1]})


def mentions(data):
    """No sentence of a held-out specialty is trained on."""
    nubes, corpora = read(data / "assertion/nubes.csv"), mention_corpora(data)
    for name in nubes["specialty"].value_counts().index[:5]:
        group = nubes[nubes["specialty"] == name]
        training = nubes[~nubes["text"].isin(group["text"])].sample(NUBES_TRAINED, random_state=0)
        target = group.sample(NUBES_TESTED, random_state=0)
        yield Trial(f"nubes-not-{name}", training, {(HELD_OUT, name): target}, ASSERTION)
    yield from leaving_out("negex", corpora["negex"], "note_type", MIN_MENTIONS, ASSERTION)
    for name, training in corpora.items():
        yield Trial(name, training, {(FOREIGN, other): corpora[other] for other in corpora if other != name}, ASSERTION)


def encoder(data):
    """One small model for each task. The coder has only the codes of two sites, since embedding them all is slow."""
    english, corpora = pooled(data / "codiesp-en"), coded_corpora(data)
    kidney = english[english["site"] == "kidney"]
    targets = {(HELD_OUT, "kidney"): kidney, (FOREIGN, "spanish"): pooled(data / "codiesp-es").loc[kidney.index]}
    targets |= {(FOREIGN, name): corpora[name][1] for name in ("demo", "transcriptions", "visits")}
    targets = {key: notes.sample(ENCODER_TESTED, random_state=0) for key, notes in targets.items()}
    icd = CodeSystem.builtin()
    codes = sorted(
        {icd.spell(code) for cell in english.drop(kidney.index)["codes"] for code in cell.split(";") if code}
    )
    system = CodeSystem.from_rows("CodiEsp", [(code, icd.describe(code)) for code in codes if icd.describe(code)], 10)
    training = english.drop(kidney.index).sample(ENCODER_TRAINED, random_state=0)
    yield Trial(f"minilm-codiesp-{ENCODER_TRAINED}", training, targets, {"code_system": system}, FROZEN_MINILM)

    negex, e3c, nubes = mention_corpora(data).values()
    emergency = negex[negex["note_type"] == "emergency"]
    targets = {(HELD_OUT, "emergency"): emergency, (FOREIGN, "e3c"): e3c, (FOREIGN, "nubes"): nubes[:300]}
    yield Trial("minilm-negex", negex.drop(emergency.index), targets, ASSERTION, FROZEN_MINILM)
