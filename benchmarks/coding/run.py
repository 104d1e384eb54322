"""Train each coder on a corpus's train.csv and score it on its test.csv: python -m benchmarks.coding.run"""

import re
import statistics
from collections import defaultdict

import pandas as pd

from benchmarks.coding.baseline import tfidf_outcomes
from benchmarks.harness import BERT_BASE, MINILM, MULTILINGUAL, RUNS, arguments, crossward, kept, measured
from crossward import Coder
from crossward.coding.code_systems import load_code_system
from crossward.metrics.coding import Outcome, score
from crossward.notes.splits import group_numbers
from crossward.reports.figures import with_interval
from crossward.tasks.datasets.coded_notes import CodedNotes

OUT = RUNS / "coding"
TERMS_ONLY = ["--encoder", "none"]
CODERS = {
    "codiesp-en": {
        "TF-IDF": None,
        "terms only": TERMS_ONLY,
        "default": ["--encoder", MINILM],
    },
    "codiesp-es": {"TF-IDF": None, "terms only": TERMS_ONLY, "default": ["--encoder", MULTILINGUAL]},
    "ruccod": {"TF-IDF": None, "terms only": TERMS_ONLY, "default": ["--encoder", MULTILINGUAL]},
}


def accuracy(corpus, name, options):
    titles = corpus / "code-titles.csv"
    system = load_code_system(titles if titles.exists() else None)
    test = list(CodedNotes(corpus / "test.csv", None, None, system))
    groups = group_numbers([note.patient for note in test])
    if name == "TF-IDF":
        return score(
            tfidf_outcomes(CodedNotes(corpus / "train.csv", None, None, system).for_training(), test), groups
        ).to_data()

    model, cost = None, {}
    if options:
        model = OUT / f"{corpus.name}-{re.split('[ ,]', name)[0]}"
        command = crossward(
            "train", corpus / "train.csv", "--out", model, *options, *["--code-system", titles] * titles.exists()
        )
        cost = kept(model.with_suffix(".cost.json"), lambda: measured(command))
    results = list(Coder.load(model).stream(test, top=100))
    outcomes = [
        Outcome(frozenset(note.codes), frozenset(coded.assigned), tuple(each.code for each in coded.codes))
        for note, coded in results
    ]
    spans = corpus / "evidence.csv"
    return (
        score(outcomes, groups).to_data() | cost | (evidence_overlap(results, spans, system) if spans.exists() else {})
    )


def evidence_overlap(results, table, system):
    """The share of correctly assigned codes whose first evidence overlaps one of the coders' spans."""
    spans = defaultdict(list)
    for row in pd.read_csv(table, dtype=str).itertuples():
        spans[row.id, system.spell(row.code)] += [tuple(map(int, piece.split())) for piece in row.spans.split(";")]
    overlaps = [
        any(
            first.start < end and start < first.end
            for first in code.evidence[:1]
            for start, end in spans[note.id, code.code]
        )
        for note, coded in results
        for code in coded.codes
        if code.assigned and code.code in note.codes
    ]
    return {"evidence_overlap": statistics.mean(overlaps)}


def comparisons(data):
    """Each of the paper's experiments on a few notes. It shows that they run, and nothing about their results."""
    for split, count in (("train", 10), ("test", 5)):
        english, spanish = (pd.read_csv(data / f"codiesp-{each}/{split}.csv", dtype=str) for each in ("en", "es"))
        english.merge(spanish[["id", "text"]].rename(columns={"text": "original"})).head(count).to_csv(
            OUT / f"few-{split}.csv", index=False
        )
    for vary, options in {
        "encoder": ["--encoder", MINILM, "--encoder", BERT_BASE],
        "preprocessing": ["--encoder", MINILM],
        "attention": ["--encoder", MINILM],
        "text": ["--encoder", MINILM, "--text-column", "original", "--text-column", "text"],
    }.items():
        tables = OUT / "few-train.csv", "--test", OUT / "few-test.csv"
        measured(
            crossward(
                "--quiet", "compare", *tables, "--vary", vary, "--out", OUT / f"compare-{vary}", "--epochs", 1, *options
            )
        )


def main():
    data, parts = arguments(__doc__, [*CODERS, "compare"])
    OUT.mkdir(parents=True, exist_ok=True)
    for corpus in filter(CODERS.__contains__, parts):
        for name, options in CODERS[corpus].items():
            result = kept(OUT / f"{corpus} {name}.json", lambda: accuracy(data / corpus, name, options))  # noqa: B023
            scores = [
                f"{each} {with_interval(result[each], result['intervals'][each])}" for each in ("micro_f1", "map")
            ]
            more = [
                f"{each} {result[each]:.2f}"
                for each in ("evidence_overlap", "seconds", "cpu_seconds", "peak_gib")
                if each in result
            ]
            print(corpus, name, *scores, *more, sep=" | ", flush=True)
    if "compare" in parts:
        comparisons(data)


if __name__ == "__main__":
    main()
