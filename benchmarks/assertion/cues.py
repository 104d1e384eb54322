"""Accuracy and speed of the built-in cues, beside medspaCy and negspacy.

The peers are installed under benchmarks/runs/peers, and their results are kept beside it. Delete those to rerun.
"""

import hashlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.assertion.corpora import LANGUAGE, read_mentions, read_notes
from benchmarks.harness import RUNS
from crossward.assertion.cues.context import Cues
from crossward.assertion.mentions.finder import MentionFinder
from crossward.notes.cleaning import clean

HERE = Path(__file__).resolve().parent
PEERS = ["medspacy==1.3.1", "negspacy==1.0.4", "spacy==3.7.5"]
SCORED = {"negex": ["No"], "e3c": ["Yes", "No", "Maybe"], "nubes": ["Yes", "No", "Maybe"]}
RESAMPLES = 2000
TIMED_NOTES = 500


def peers_python() -> Path:
    python, installed = RUNS / "peers" / "bin" / "python", RUNS / "peers" / "installed"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", RUNS / "peers"], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        installed.touch()
    return python


def ask_peers(job: str, *arguments: object):
    request = json.dumps([job, arguments]).encode()
    cache_file = RUNS / f"peers-{job}-{hashlib.sha256(request).hexdigest()[:12]}.json"
    if not cache_file.exists():
        subprocess.run([peers_python(), HERE / "peers.py", cache_file], input=request, check=True)
    return json.loads(cache_file.read_text())


def cue_labels(mentions: list[list], language: str) -> list[str]:
    cues = Cues.load(language)
    cleaned = [(clean(text), start, end) for text, start, end in mentions]
    return [cues.read(note.text).assertion(*note.locate(start, end)).label.value for note, start, end in cleaned]


def f1_with_interval(rows: pd.DataFrame, tool: str, labels: list[str]) -> str:
    """The mean F1 of the labels, with a 95% percentile interval from resampling notes."""
    true, predicted = (pd.DataFrame({label: rows[column] == label for label in labels}) for column in ("label", tool))
    hits, true, predicted = (
        table.groupby(rows["note"]).sum().to_numpy() for table in (true & predicted, true, predicted)
    )
    notes = len(hits)
    draws = np.random.default_rng(0).multinomial(notes, np.full(notes, 1 / notes), RESAMPLES)
    weights = np.vstack([np.ones(notes), draws])
    scores = (2 * (weights @ hits) / np.maximum(weights @ (true + predicted), 1)).mean(axis=1)
    low, high = np.percentile(scores[1:], [2.5, 97.5])
    return f"{scores[0]:.3f} ({low:.3f} to {high:.3f})"


def report_accuracy(data: Path, peers: list[str]) -> None:
    print("| Corpus | Half | Mentions |", " | ".join(["crossward", *peers]), "|")
    print("|---" * (4 + len(peers)) + "|")
    for corpus, labels in SCORED.items():
        rows = read_mentions(data, corpus)
        mentions = rows[["text", "start", "end"]].to_numpy().tolist()
        rows["crossward"] = cue_labels(mentions, LANGUAGE[corpus])
        for peer in peers if LANGUAGE[corpus] == "en" else []:
            rows[peer] = ask_peers(peer, mentions)
        metric = "macro-F1" if len(labels) > 1 else f"F1 on {labels[0]}"
        for half, part in [*rows.groupby("half"), ("both", rows)]:
            scores = [f1_with_interval(part, tool, labels) if tool in part else "" for tool in ("crossward", *peers)]
            print(f"| {corpus}, {metric} | {half} | {len(part):,} |", " | ".join(scores), "|")


def report_speed(notes: list[str]) -> None:
    """Process CPU time, without loading."""
    finder = MentionFinder()
    names = [name for terms in finder.terms for name in terms.names]
    began = time.process_time()
    mentions = sum(len(finder.find(note)) for note in notes)
    runs = {"crossward": {"seconds": time.process_time() - began, "mentions": mentions}}
    runs["medspaCy"] = ask_peers("speed", notes, names)
    print(f"\n{len(notes)} MTSamples notes, {len(names)} names")
    for tool, run in runs.items():
        print(f"{tool}: {len(notes) / run['seconds']:.1f} notes a second, {run['mentions']} mentions")
    print(f"{runs['medspaCy']['seconds'] / runs['crossward']['seconds']:.0f} times as fast")


def cues(data: Path) -> None:
    report_accuracy(data, ["medspaCy", "negspacy"])
    report_speed(read_notes(data, TIMED_NOTES))
