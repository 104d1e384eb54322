"""The labelled mentions, each file split in two by a stable hash, and the notes that speed is measured on."""

import hashlib
from pathlib import Path

import pandas as pd

LANGUAGE = {"negex": "en", "e3c": "en", "nubes": "es"}


def read_mentions(data: Path, corpus: str) -> pd.DataFrame:
    """`note` is a row's note, or its sentence where notes are not named. Cues are written on the development half."""
    rows = pd.read_csv(data / "assertion" / f"{corpus}.csv", keep_default_na=False)
    rows["note"] = rows["note_id" if "note_id" in rows else "text"].astype(str)
    held_out = rows["note"].map(lambda note: hashlib.sha256(note.encode()).digest()[0] % 2 == 1)
    rows["half"] = held_out.map({False: "development", True: "held out"})
    return rows


def read_notes(data: Path, count: int) -> list[str]:
    """A seeded sample of MTSamples' distinct texts."""
    texts = pd.read_csv(data / "mtsamples.csv.gz")["transcription"].dropna().drop_duplicates()
    return texts.sample(min(count, len(texts)), random_state=0).tolist()
