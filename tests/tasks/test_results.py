"""What the Python functions return, and what they import."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import crossward
from crossward import Coder, Layout, Settings
from crossward.tasks.datasets.synthetic import generated_notes

NOTES = pd.DataFrame(generated_notes(60, 0)).rename(index=lambda row: f"row-{row}")
LUNG = Layout(where={"site": "lung-clinic"})


@pytest.fixture(scope="module")
def trained(tmp_path_factory, small_system):
    return crossward.train(
        NOTES, tmp_path_factory.mktemp("coder") / "model", Settings(encoder="none"), code_system=small_system
    )


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_coder_that_train_returns_codes_as_its_folder_does(tmp_path, small_system, tiny_encoder, recipe):
    settings = Settings(recipe, encoder=str(tiny_encoder), epochs=1, fine_tune=True)
    result = crossward.train(NOTES, tmp_path / "model", settings, code_system=small_system)
    assert result.model.code(NOTES.head(5), top=3) == Coder.load(result.path).code(NOTES.head(5), top=3)


def test_so_does_a_coder_without_an_encoder(trained):
    assert trained.model.code(NOTES, top=3) == Coder.load(trained.path).code(NOTES, top=3)


def test_each_mention_has_the_index_of_its_note():
    notes = pd.DataFrame({"text": ["Pneumonia and asthma.", "Slept well.", "No heart failure."]}, index=[30, 20, 10])
    found = crossward.mentions(notes)
    assert list(found["disease"].items()) == [(30, "Pneumonia"), (30, "asthma"), (10, "heart failure")]
    assert crossward.Classifier.builtin().classify(found).index.tolist() == [30, 30, 10]
    assert crossward.mentions(notes.loc[[20]]).empty


@pytest.mark.parametrize("purpose", ["training", "forecast", "diversity"])
def test_picked_rows_keep_their_index_when_other_rows_are_filtered_out(purpose, trained, tiny_encoder):
    options = {"forecast": {"model": trained.path}, "diversity": {"encoder": str(tiny_encoder)}}.get(purpose, {})
    pool = NOTES.assign(disease="year")
    picked = crossward.pick(pool, count=4, purpose=purpose, layout=LUNG, **options)
    assert len(picked) == 4
    assert picked["id"].tolist() == pool.loc[picked.index, "id"].tolist()


def test_work_without_an_encoder_imports_no_optional_library(tmp_path):
    script = """
import sys
import crossward
from crossward.tasks.datasets.synthetic import generated_notes

notes, settings = list(generated_notes(40, 0)), crossward.Settings(encoder="none")
codes = sorted({code for note in notes for code in note["codes"].split(";")})
open("codes.csv", "w").write("code,description\\n" + "".join(f"{code},disease {code}\\n" for code in codes))
mentions = crossward.mentions(notes).assign(label=lambda rows: rows["predicted"])
for rows, options in ((notes, {"code_system": "codes.csv"}), (mentions, {"task": "assertion"})):
    model = crossward.train(rows, "model", settings, **options).path
    crossward.evaluate(rows, model), crossward.forecast(rows, model), crossward.pick(rows, model, count=3)
print(sorted({"torch", "transformers", "flwr", "spacy", "statsmodels", "plotly"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.stdout == "[]\n", run.stderr


def test_a_table_is_opened_once_to_find_its_task_and_to_score_it(tmp_path, monkeypatch, caplog):
    path, opened, open_path = tmp_path / "mentions.csv", [], Path.open
    path.write_text("Ward export\ntext,disease,label\nNo asthma.,asthma,No\nHas gout.,gout,Yes\n")
    monkeypatch.setattr(
        Path, "open", lambda self, *args, **kwargs: opened.append(self) or open_path(self, *args, **kwargs)
    )
    assert crossward.evaluate(path).to_data()["task"] == "assertion"
    assert opened.count(path) == 1
    assert caplog.text.count("above the column names") == 1
