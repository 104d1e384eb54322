"""What a shared model holds of one patient: nothing."""

import json
from pathlib import Path

import pandas as pd
import pytest
from safetensors.numpy import load_file

from crossward import Coder, CrosswardError, Settings
from crossward.federation.recipes.coder import LocalCoder
from crossward.federation.recipes.rare_codes import patients_by_code
from crossward.federation.simulation.run import simulate
from crossward.models.settings import Schedule
from crossward.notes.reading import Note
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

ONE_PATIENT, ONE_AT_EACH_SITE = "B20", "L40.9"


def notes():
    """One patient has six notes with a rare code, and each site has one patient with another."""
    text = "Mr Wilson has human immunodeficiency virus disease, visit {}."
    often = [
        {"patient": "w", "site": "general", "text": text.format(visit), "codes": ONE_PATIENT} for visit in range(6)
    ]
    spread = [
        {"patient": site, "site": site, "text": f"Psoriasis, seen at {site}.", "codes": ONE_AT_EACH_SITE}
        for site in HOSPITALS
    ]
    return [*generated_notes(45, seed=1), *often, *spread]


def biases(model):
    codes = json.loads((model / "attention.json").read_text())["codes"]
    return dict(zip(codes, load_file(model / "attention.safetensors")["biases"], strict=True))


@pytest.fixture(scope="module")
def simulation(tmp_path_factory, small_system, tiny_encoder, brief_scorer):
    out, settings = tmp_path_factory.mktemp("rare"), Settings(encoder=str(tiny_encoder), epochs=1)
    simulate(notes(), generated_notes(6, seed=2), "site", out, settings, Schedule(1), code_system=small_system)
    return out


def test_a_code_of_fewer_than_three_patients_has_no_count_or_row_however_many_notes_have_it(simulation):
    shared = simulation / "global"
    counts, rows = (json.loads((shared / f"{name}.json").read_text()) for name in ("counts", "attention"))
    assert counts["codes"][ONE_AT_EACH_SITE] == 3
    assert min(counts["codes"].values()) == 3
    assert ONE_PATIENT not in json.dumps(counts)
    assert "wilson" not in json.dumps(counts)
    assert rows["codes"] == sorted(counts["codes"])
    assert len(load_file(shared / "attention.safetensors")["offsets"]) == len(counts["codes"])
    assert "infectious" not in (shared / "profile.json").read_text().lower()
    assert "no count or learned row for a code that fewer than three patients" in (shared / "README.md").read_text()


def test_the_coordinator_stores_no_rare_code(simulation):
    (checkpoint,) = simulation.glob("work/*/coordinator/checkpoint.safetensors")
    assert ONE_AT_EACH_SITE.encode() in checkpoint.read_bytes()
    assert f'"{ONE_PATIENT}\\"'.encode() not in checkpoint.read_bytes()


def test_a_rare_code_is_still_suggested_from_its_terms_and_the_sites_own_model_keeps_it(simulation):
    suggested = Coder.load(simulation / "global").code("Human immunodeficiency virus disease.", top=3)[0].codes
    assert ONE_PATIENT in [code.code for code in suggested]
    (adapted,) = simulation.glob("work/*/sites/general/adapted")
    assert json.loads((adapted / "counts.json").read_text())["codes"][ONE_PATIENT] == 6
    assert ONE_PATIENT in json.loads((adapted / "attention.json").read_text())["codes"]


def test_adapting_averages_the_shared_codes_rows_and_keeps_those_of_the_sites_rare_codes(
    tmp_path, small_system, tiny_encoder, brief_scorer, monkeypatch
):
    def adapt(recipe, learner, epochs):
        learner.load_weights({name: array + name.endswith("biases") for name, array in learner.weights().items()})

    monkeypatch.setattr(LocalCoder, "adapt", adapt)
    settings, test = Settings(encoder=str(tiny_encoder), epochs=1), generated_notes(6, seed=2)
    simulate(notes(), test, "site", tmp_path, settings, Schedule(1), code_system=small_system)
    (site,) = tmp_path.glob("work/*/sites/general")
    shared, adapted = biases(site / "shared"), biases(site / "adapted")
    assert adapted[ONE_PATIENT] == 1
    assert adapted[ONE_AT_EACH_SITE] == pytest.approx(shared[ONE_AT_EACH_SITE] + 0.5)


def test_notes_without_a_patient_id_add_no_patient_to_a_code():
    rows = [("a", "X"), ("a", "X"), ("b", "X"), ("", "X"), ("", "Y"), ("", "Y")]
    notes = [Note("", "", patient, codes=(code,)) for patient, code in rows]
    assert patients_by_code(notes, has_ids=True) == {"X": 2, "Y": 1}
    assert patients_by_code(notes[3:], has_ids=True) == {"X": 1, "Y": 1}
    assert patients_by_code(notes[3:], has_ids=False) == {"X": 1, "Y": 2}


def test_a_site_without_patient_ids_is_refused(tmp_path):
    table = pd.read_csv(Path(__file__).parents[1] / "data/wilson.csv").drop(columns="PAT_MRN_ID")
    table["site"] = (["a", "b", "c"] * len(table))[: len(table)]
    with pytest.raises(CrosswardError, match="The site a has no patient ids"):
        simulate(table, table, "site", tmp_path, Settings(encoder="none"))
