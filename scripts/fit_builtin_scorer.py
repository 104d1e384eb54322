"""Fit the built-in coder's few weights and its threshold on the training split of English CodiEsp.

python scripts/fit_builtin_scorer.py ../shared/data/codiesp-en/train.csv
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from crossward.assertion.cues.batch_lookup import denies
from crossward.assertion.cues.context import Cues
from crossward.coding.results import CareSetting
from crossward.coding.rules.coder import BuiltinCoder
from crossward.icd.system import CodeSystem
from crossward.notes.cleaning import clean

SCORER = Path(__file__).parents[1] / "src/crossward/coding/data/scorer.json"
CREDIT = (
    "Fitted by scripts/fit_builtin_scorer.py on the training split of CodiEsp (Miranda-Escalada et al., CLEF 2020; "
    "labelled by clinical coders for Barcelona Supercomputing Center; CC BY 4.0)."
)


def is_among(code: str, labels: set[str]) -> bool:
    """CodiEsp uses the 2018 release, so a code that has since been split counts as its label."""
    return any(code.startswith(label.rstrip("X.")) for label in labels)


def main(table: Path) -> None:
    notes = pd.read_csv(table, dtype=str)
    coder = BuiltinCoder.shipped(CodeSystem.builtin(), Cues.load())
    batch = coder.read([clean(text).text for text in notes.text])
    labels = [set(codes.split(";")) for codes in notes.codes]
    matches = coder.exact_matches(batch)

    rows = []
    for own, true in zip(batch.split(batch.note[matches["first"]]), labels, strict=True):
        found = matches[own]
        table_of_note = pd.DataFrame(coder.features(found)).astype(float)
        table_of_note["code"] = [coder.specificity.default(coder.index.codes[number]) for number in found["code"]]
        table_of_note["right"] = [is_among(code, true) for code in table_of_note.code]
        asserted = ~denies(batch.reasons(found["first"], found["last"]))
        best_first = table_of_note.assign(quality=found["quality"] * found["max_relative_quality"])[asserted]
        rows.append(best_first.sort_values("quality", ascending=False).drop_duplicates("code"))
    examples = pd.concat(rows)
    features = examples.drop(columns=["code", "right", "quality"])
    fitted = LogisticRegression(C=0.5, fit_intercept=False, max_iter=1000).fit(features, examples.right.astype(bool))
    coder.scorer["weights"] = dict(zip(features.columns, fitted.coef_[0].round(3).tolist(), strict=True))

    def micro_f1(threshold: float) -> float:
        coder.threshold = threshold
        right = assigned = 0
        for result, true in zip(coder.apply_guidelines(batch, matches, CareSetting.INPATIENT), labels, strict=True):
            codes = {each.code for each in result.scored_codes.values() if each.probability >= threshold}
            right, assigned = right + len(codes & true), assigned + len(codes)
        score = 2 * right / (assigned + sum(map(len, labels)))
        print(f"threshold {threshold:.2f}: micro-F1 {score:.3f} on the training split")
        return score

    threshold = max(np.arange(0.1, 0.45, 0.05).round(2).tolist(), key=micro_f1)
    scorer = {"credit": CREDIT, "threshold": threshold, "weights": coder.scorer["weights"]}
    SCORER.write_text(json.dumps(scorer, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
