"""The labelled lines and notes on which the built-in coder is fitted and scored."""

import hashlib
from pathlib import Path

import pandas as pd

ROUNDS = Path(__file__).parent / "rounds"
LABELLED_ON = "2026-05-01"
"""A day in the release that the labels belong to."""


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def half(data, name, *, held_out):
    """One half of a file in `billing`. A hash of each text decides its half, so that no one chose it."""
    rows = read(data / "billing" / f"{name}.csv")
    is_held_out = rows.text.map(lambda text: hashlib.sha256(text.encode()).digest()[0] % 2 == 1)
    return rows[is_held_out == held_out].assign(date=LABELLED_ON)


def round_notes(data, number):
    """A round's labels, with their texts from MTSamples."""
    texts = read(data / "mtsamples.csv.gz").set_index("note_id").transcription
    labels = read(ROUNDS / f"notes-{number}.csv")
    return labels.assign(text=labels.id.map(texts), date=LABELLED_ON)


def codes_in(cell):
    return [code.strip() for code in cell.replace("|", ";").split(";") if code.strip()]
