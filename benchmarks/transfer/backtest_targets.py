"""The sites, journals and specialties that the back-test leaves out, each with a model that never saw it."""

from dataclasses import dataclass, field

import pandas as pd

from benchmarks.harness import MINILM, MULTILINGUAL, RUNS
from crossward import Settings, train

OUT = RUNS / "backtest"
MIN_NOTES = 40
NUBES_TRAINED, NUBES_TESTED = 2000, 1500


@dataclass
class Target:
    name: str
    rows: pd.DataFrame
    others: pd.DataFrame
    settings: Settings
    options: dict = field(default_factory=dict)

    def model(self):
        if not (OUT / self.name).exists():
            train(self.others, OUT / self.name, self.settings, **self.options)
        return OUT / self.name


def pooled(corpus):
    parts = [pd.read_csv(corpus / f"{split}.csv", dtype=str, keep_default_na=False) for split in ("train", "test")]
    return pd.concat(parts, ignore_index=True)


def codiesp(data):
    notes = pooled(data / "codiesp-en")
    for column in ("site", "journal"):
        for name, held_out in notes.groupby(column):
            if len(held_out) >= MIN_NOTES:
                yield Target(f"codiesp {name}", held_out, notes.drop(held_out.index), Settings(encoder=MINILM))


def ruccod(data):
    notes, options = pooled(data / "ruccod"), {"code_system": data / "ruccod/code-titles.csv"}
    for name, held_out in notes.groupby("site"):
        yield Target(f"ruccod {name}", held_out, notes.drop(held_out.index), Settings(encoder="none"), options)


def nubes(data):
    """Samples of the mentions, to keep five fine-tunings short. No sentence of the target is trained on."""
    mentions = pd.read_csv(data / "assertion/nubes.csv", keep_default_na=False)
    for name in mentions["specialty"].value_counts().index[:5]:
        held_out = mentions[mentions["specialty"] == name]
        others = mentions[~mentions["text"].isin(held_out["text"])].sample(NUBES_TRAINED, random_state=0)
        settings = Settings(encoder=MULTILINGUAL, epochs=2, cues=("es",))
        yield Target(
            f"nubes {name}", held_out.sample(NUBES_TESTED, random_state=0), others, settings, {"task": "assertion"}
        )
