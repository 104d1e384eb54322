"""Fit the built-in ICD-10-CM coder's weights: python -m scripts.fit_billing_scorer ../shared/data

What is reported, and what comes first, are fitted on model-labelled MTSamples notes: the rounds in benchmarks/billing
and the development half of billing/notes.csv. What counts as a mention is fitted on CodiEsp's training split.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.billing.corpora import ROUNDS, codes_in, half, read, round_notes
from crossward.assertion.cues.context import Cues
from crossward.coding.billing.coder import BillingCoder
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.billing.features import naming_features, note_features
from crossward.coding.billing.reporting import WEIGHTS_FILE
from crossward.coding.billing.symptoms import is_integral
from crossward.coding.results import CareSetting, Scope
from crossward.icd.releases import Release
from crossward.icd.system import CodeSystem
from crossward.notes.cleaning import clean

CREDIT = (
    "Fitted by scripts/fit_billing_scorer.py: `reported` and `principal` on model-labelled MTSamples notes, and "
    "`mentioned` on the training split of CodiEsp (Miranda-Escalada et al., CLEF 2020; labelled by clinical coders for "
    "Barcelona Supercomputing Center; CC BY 4.0)."
)
THRESHOLD = 0.4
# The categories that the guidelines put in a condition's place, so that a label there counts for the condition.
BILLED_AS = {"I10": ("I11", "I12", "I13", "O10"), "I20": ("I25",), "K81": ("K80",), "F03": ("F02",), "D64": ("D63",)}


def is_among(code, labels, exact):
    """Whether a label stands for this candidate. A label that another candidate has exactly is not shared."""
    categories = (code[:3], *BILLED_AS.get(code[:3], ()))
    return any(label.startswith(code) or (label.startswith(categories) and label not in exact) for label in labels)


def billing_examples(coder, cues, notes):
    """(features, label) pairs for being reported, and for being the principal diagnosis."""
    reported, principal = [], []
    for note in notes.itertuples():
        claim = coder.gathered(cues.read(clean(note.text).text), GivenFacts(CareSetting(note.setting)))
        labels, optional, first = map(codes_in, (note.codes, note.optional, note.principal))
        features = note_features(claim)
        exact = {label for label in (*labels, *optional) if any(label.startswith(found.code) for found in features)}
        for diagnosis, row in features.items():
            code = diagnosis.code
            if is_among(code, labels, exact):
                reported.append((row, True))
                principal.append((row, is_among(code, first, exact)))
            elif not is_among(code, optional, exact) and not any(is_integral(code, label) for label in labels):
                reported.append((row, False))
                principal.append((row, False))
    return reported, principal


def mention_examples(coder, cues, notes):
    """CodiEsp uses the 2018 release, so a code that has since been split counts as its label."""
    for note in notes.itertuples():
        labels = tuple(coder.release.system.spell(code).rstrip("X.") for code in codes_in(note.codes))
        claim = coder.gathered(cues.read(clean(note.text).text), GivenFacts(CareSetting.INPATIENT), Scope.MENTIONED)
        yield from ((naming_features(found), found.code.startswith(labels)) for found in claim.reported())


def fitted(examples, strength):
    rows, labels = zip(*examples, strict=True)
    vectorizer = DictVectorizer(sparse=False)
    model = LogisticRegression(C=strength, fit_intercept=False, max_iter=1000).fit(
        vectorizer.fit_transform(rows), labels
    )
    return dict(zip(vectorizer.feature_names_, model.coef_[0].round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="fit on this many rounds")
    parser.add_argument("--billing-only", action="store_true", help="keep the weights for mentions")
    arguments = parser.parse_args()
    data, coder, cues = arguments.data, BillingCoder(Release(CodeSystem.builtin())), Cues.load()
    rounds = [round_notes(data, number + 1) for number in range(arguments.rounds)]
    rounds += [read(path) for path in sorted(ROUNDS.glob("synthetic-*.csv"))[: arguments.rounds - 1]]
    reported, principal = billing_examples(coder, cues, pd.concat([half(data, "notes", held_out=False), *rounds]))
    weights = json.loads(WEIGHTS_FILE.read_bytes()) | {"credit": CREDIT, "threshold": THRESHOLD}
    weights |= {"reported": fitted(reported, 0.3), "principal": fitted(principal, 0.15)}
    if not arguments.billing_only:
        weights["mentioned"] = fitted(mention_examples(coder, cues, read(data / "codiesp-en/train.csv")), 1.0)
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=1, sort_keys=True) + "\n", "utf-8")


if __name__ == "__main__":
    main()
