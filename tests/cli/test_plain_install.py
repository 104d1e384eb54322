"""Commands that need no optional package import none."""

import subprocess
import sys

import pandas as pd

from crossward.tasks.datasets.synthetic import generated_notes

SCRIPT = """
import sys

from crossward.cli import main

for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as stop:
        assert not stop.code, command

import crossward.reports.distances, crossward.reports.forecasts
import crossward.review.exporting, crossward.review.web.serving

imported = {"torch", "transformers", "flwr", "spacy", "statsmodels", "plotly"} & set(sys.modules)
assert not imported, imported
"""


def test_coding_scoring_reviewing_and_exporting_import_no_optional_package(tmp_path):
    pd.DataFrame(generated_notes(6, seed=1)).to_csv(tmp_path / "notes.csv", index=False)
    (tmp_path / "mentions.csv").write_text("text,disease,label\nNo gout.,gout,No\nHas gout.,gout,Yes\n")
    commands = [
        "code notes.csv --out codes.html",
        "code notes.csv --export fhir --out conditions.ndjson",
        "evaluate notes.csv --out codes-scores.html",
        "mentions notes.csv --export omop --out note_nlp.csv",
        "classify mentions.csv",
        "evaluate mentions.csv --out mention-scores.html",
        "pick mentions.csv --count 1 --out picked.csv",
    ]
    result = subprocess.run([sys.executable, "-c", SCRIPT, *commands], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
