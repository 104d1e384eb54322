import json
import re
import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import crossward
from crossward import Classifier, CrosswardError, Layout, Settings
from crossward.reports.study.page import write_study
from crossward.tasks.datasets.coded_notes import NoteDataset
from crossward.tasks.datasets.labelled_mentions import MentionDataset
from crossward.tasks.datasets.synthetic import generated_notes
from crossward.transfer.distance.run import distance
from crossward.transfer.study import steps
from crossward.transfer.study.design import StudyDesign
from crossward.transfer.study.grouping import read_cases
from crossward.transfer.study.running import study, study_from_pairs
from crossward.transfer.study.scoring import class_result, code_result

WORDINGS = {"Has {}.": "Yes", "Denies {}.": "No", "Possible {}.": "Maybe", "The {} has resolved.": "No"}
DISEASES = {"heart": "angina", "lung": "asthma", "joint": "gout"}
CUES = Settings(encoder="none")


def labelled(wards=DISEASES):
    """No one in the joint ward is in doubt."""
    return pd.DataFrame(
        {"text": f"Zyxwell in bed {bed}. {wording.format(name)}", "disease": name, "label": label}
        | {"ward": ward, "patient": f"{ward}{bed}"}
        for (ward, name), bed, (wording, label) in product(wards.items(), range(10), WORDINGS.items())
        if (ward, label) != ("joint", "Maybe")
    )


def rows_of(design, cohort, split):
    return [design.cases[row].row for row in design.cohort_rows(cohort, split)]


def titles(folder):
    return re.findall(r"<h2>((?:Figure|Table) \w+)\.", (folder / "report.html").read_text("utf-8"))


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("study")


@pytest.fixture(scope="module")
def finished(out, tiny_encoder):
    found = study(labelled(), "ward", out, CUES, distance_encoder=str(tiny_encoder))
    write_study(found, out)
    return found


def test_a_pair_has_the_auc_of_its_model_and_the_distance_of_its_sets(finished, out, tiny_encoder):
    design = StudyDesign.of(read_cases(MentionDataset(), labelled(), Layout(), "ward", ()), 0)
    train, test = rows_of(design, "heart", "train"), rows_of(design, "joint+lung", "test")
    answers = Classifier.load(out / "models/model-1").classify(test)
    pair = finished.pairs.set_index(["train", "test"]).loc["heart", "joint+lung"]
    assert (len(finished.pairs), pair["relation"]) == (49, "external")
    assert pair["auc_no"] == pytest.approx(roc_auc_score(answers["label"] == "No", answers["p_no"]))
    assert pair["mcd"] == pytest.approx(distance(train, test, encoder=str(tiny_encoder)).mcd, abs=1e-3)


def test_a_class_that_a_test_or_training_set_lacks_is_undefined(finished, out):
    pairs = pd.read_csv(out / "pairs.csv")
    lacking = (pairs["train"] == "joint") | (pairs["test"] == "joint")
    assert pairs["auc_maybe"].isna().equals(lacking)
    assert pairs["ppv_maybe"].isna().equals(lacking)
    assert "Scores are undefined in 13 of 49 pairs" in (out / "report.html").read_text("utf-8")


def test_the_report_has_the_papers_figures_and_tables(finished, out):
    figures = ["2A", "2B", "3", "S1", "S2", "S3", "S4", "S5", "S6A", "S6B", "S7"]
    tables = ["1", "2", "S1", "S2", "S3", "S4", "S5", "S6"]
    assert sorted(titles(out)) == [f"Figure {each}" for each in figures] + [f"Table {each}" for each in tables]


def test_nothing_that_a_study_writes_quotes_a_note(finished, out):
    assert not [file for file in out.rglob("*") if file.is_file() and b"zyxwell" in file.read_bytes().lower()]


def test_a_studys_own_tables_give_its_statistics_again(finished, out):
    assert study_from_pairs(out / "pairs.csv", intra=out / "intra.csv").statistics == finished.statistics


def test_a_stopped_study_trains_no_model_twice_and_new_settings_train_anew(tmp_path, monkeypatch):
    data, trained, score = labelled({"heart": "angina", "lung": "asthma"}), [], steps.score_classifier

    def train(rows, model, *settings, **options):
        trained.append(model.name)
        crossward.train(rows, model, *settings, **options)

    def stopping(model, *rest):
        if model.name == "model-2":
            raise KeyboardInterrupt
        return score(model, *rest)

    whole = study(data, "ward", tmp_path / "whole", CUES)
    monkeypatch.setattr(steps, "train", train)
    monkeypatch.setattr(steps, "score_classifier", stopping)
    with pytest.raises(KeyboardInterrupt):
        study(data, "ward", tmp_path, CUES)
    assert not (tmp_path / "pairs.csv").exists()
    monkeypatch.setattr(steps, "score_classifier", score)
    resumed = study(data, "ward", tmp_path, CUES)
    assert trained == ["model-1", "model-2", "model-3"]
    assert (resumed.pairs.equals(whole.pairs), resumed.curves) == (True, whole.curves)
    study(data, "ward", tmp_path, Settings(encoder="none", cues=("es",)))
    assert len(trained) == 6


def test_a_study_run_again_after_its_cue_file_is_edited_gives_the_new_cues_scores(tmp_path):
    data, cues = labelled({"heart": "angina", "lung": "asthma"}), tmp_path / "site.toml"
    data["text"] = data["text"].str.replace("Denies", "Nix")
    settings = Settings(encoder="none", cues=("en", str(cues)))
    cues.write_text('[negated]\nbefore = ["nada"]')
    before = study(data, "ward", tmp_path / "out", settings).pairs
    cues.write_text('[negated]\nbefore = ["nix"]')
    after = study(data, "ward", tmp_path / "out", settings).pairs
    assert before["auc_no"].max() < after["auc_no"].min()


def test_distances_are_measured_again_when_the_encoders_folder_changes(tmp_path, tiny_encoder):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    design = StudyDesign.of(read_cases(MentionDataset(), labelled(), Layout(), "ward", ["heart", "lung"]), 0)
    before = steps.StudyRunner(design, CUES, None, tmp_path).distances(str(folder))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 1.0}))
    assert steps.StudyRunner(design, CUES, None, tmp_path).distances(str(folder)).between != before.between


def test_a_file_as_the_folder_is_refused_before_an_encoder_loads(tmp_path):
    (tmp_path / "report.html").touch()
    with pytest.raises(CrosswardError, match="is a file"):
        study(labelled(), "ward", tmp_path / "report.html")


def test_a_mix_whose_share_is_one_patients_notes_gets_no_coder_and_the_rest_go_on(tmp_path, small_system, caplog):
    notes = [
        {"text": f"Gout, {kind} {visit} of bed {bed}.", "codes": "M10.9", "patient": f"p{bed}", "kind": kind}
        for bed, kind, visit in product(range(3), ("letter", "summary"), range(4))
    ]
    pairs = study(notes, "kind", tmp_path, CUES, code_system=small_system).pairs
    assert pairs["micro_f1"].isna().equals(pairs["train"] == "letter+summary")
    assert "letter+summary has one patient only" in caplog.text


def test_labels_by_admission_that_join_notes_of_several_groups_bring_a_warning(small_system, caplog):
    notes = [
        {"text": f"Gout, {kind} {stay}.", "hadm_id": stay, "kind": kind}
        for stay in range(20)
        for kind in ("letter", "summary")[:: 1 if stay % 2 else -1]
    ]
    labels = [{"hadm_id": stay, "code": "M10.9"} for stay in range(20)]
    read_cases(NoteDataset(small_system, label_table=labels), notes, Layout(), "kind", ())
    assert "In 20 records, several notes are read as one, under the first one's kind" in caplog.text


def test_a_group_of_one_class_gets_no_model_and_the_rest_go_on(run, tmp_path):
    data = labelled().drop(columns="patient").query("ward != 'joint' or label == 'Yes'")
    data.to_csv(tmp_path / "mentions.csv", index=False)
    result = run("study", tmp_path / "mentions.csv", "--by", "ward", "--encoder", "none", "--out", tmp_path)
    pairs = pd.read_csv(tmp_path / "pairs.csv")
    assert pairs["auc_yes"].isna().equals((pairs["train"] == "joint") | (pairs["test"] == "joint"))
    assert "The training set of joint has one class only" in result.err
    assert "kept apart by sentence. The table names no patients or notes" in (tmp_path / "report.html").read_text(
        "utf-8"
    )


def test_many_groups_get_a_design_that_the_report_states_and_their_names_stay_text(tmp_path):
    wards = {f"<a href='x'>{name}</script>": name for name in ("gout", "angina", "asthma", "anemia", "sepsis")}
    write_study(study(labelled(wards), "ward", tmp_path, CUES), tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8").partition("plotly.js v")[0]
    assert "All 31 combinations would be too many, so this is a smaller design of 11" in page
    plots = [json.loads(each) for each in re.findall(r'<script type="application/json">(.*?)</script>', page)]
    assert "<a href" not in page + json.dumps(plots)
    assert "&lt;a href='x'&gt;gout" in json.dumps(plots)


def test_a_disease_that_few_patients_have_is_not_named(tmp_path):
    data = labelled({"heart": "angina", "lung": "asthma"})
    data.loc[data["patient"] == "heart0", "disease"] = "Zyxwell"
    assert study(data, "ward", tmp_path, CUES).description.groups["heart"].commonest == [("angina", 36)]


def test_coders_are_scored_by_micro_f1_as_evaluate_scores_them(tmp_path, small_system):
    notes, groups = list(generated_notes(90, 0)), ["general", "lung-clinic"]
    found = study(notes, "site", tmp_path, CUES, groups=groups, code_system=small_system)
    write_study(found, tmp_path)
    design = StudyDesign.of(read_cases(NoteDataset(small_system), notes, Layout(), "site", groups), 0)
    scores = crossward.evaluate(rows_of(design, "lung-clinic", "test"), tmp_path / "models/model-1").codes
    pairs = pd.read_csv(tmp_path / "pairs.csv", index_col=["train", "test"])
    assert list(pairs) == ["mcd", "micro_f1"]
    assert pairs.loc[("general", "lung-clinic"), "micro_f1"] == pytest.approx(scores["micro_f1"])
    assert {"Figure 2A", "Figure S3"} <= set(titles(tmp_path))


def test_ppv_is_the_best_precision_at_nine_tenths_recall():
    truth = np.array([0] * 8 + [1, 0] + [1] * 5 + [0])
    falling = np.linspace(0.9, 0.1, len(truth))
    result = class_result(truth, np.column_stack([falling, 1 - falling, 0 * falling]), ["Yes", "No", "Maybe"])
    assert (result.scores["ppv_yes"], result.scores["auc_yes"]) == pytest.approx((9 / 10, 53 / 60))


def test_a_coders_curve_counts_a_code_that_was_never_proposed_as_a_miss():
    result = code_result([["A", "B"], ["C", "D"]], [{"A": 0.9, "X": 0.6}, {"C": 0.3}], 0.5)
    assert result.scores == {"micro_f1": pytest.approx(2 / 6)}
    assert result.curves["All codes"] == {"recall": [0.25, 0.25, 0.5], "precision": [1, 0.5, 0.667]}
