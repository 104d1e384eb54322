import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from crossward import Classifier, Coder, CrosswardError, Settings, evaluate, forecast
from crossward.federation.simulation.run import simulate
from crossward.models.settings import Schedule
from crossward.reports.federation import write_simulation
from crossward.tasks.datasets.synthetic import HOSPITALS, generated_notes

SENTENCES = {"Yes": "Known {} for {} days.", "No": "No {} for {} days.", "Maybe": "Possible {} for {} days."}


def mentions(days):
    return [
        {"site": site, "text": form.format(disease, day), "disease": disease, "label": label}
        for site, disease in zip(HOSPITALS, ("gout", "asthma", "anemia"), strict=True)
        for label, form in SENTENCES.items()
        for day in days
    ]


def model_folders(out):
    return [out / "global", out / "pooled", *(out / kind / site for kind in ("local", "sites") for site in HOSPITALS)]


@pytest.mark.parametrize("options", [{}, {"recipe": "paper"}], ids=["default", "paper"])
def test_a_simulation_writes_coders_that_score_as_its_report_says(tmp_path, small_system, tiny_encoder, options):
    test = pd.DataFrame(generated_notes(31, seed=2))
    settings = Settings(encoder=str(tiny_encoder), epochs=1, **options)
    result = simulate(
        generated_notes(60, seed=1), test, "site", tmp_path, settings, Schedule(2), code_system=small_system
    )
    assert all(Coder.load(path).code("Known gout.", top=1)[0].codes for path in model_folders(tmp_path))
    by_site = {site: score["micro_f1"] for site, score in evaluate(test, tmp_path / "global", by="site").by.items()}
    assert {site: score.value for site, score in result.shared.by_site.items()} == pytest.approx(by_site)
    assert result.shared.weighted_average == pytest.approx(test.site.map(by_site).mean())

    write_simulation(result, tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["plan"]["averaging"] == (
        "fedavg" if options else "by-code"
    )
    assert "Circulatory system" in (tmp_path / "report.html").read_text()


@pytest.fixture(scope="module")
def disagreeing_sites(tmp_path_factory, small_system):
    """Two large sites code gout as M10.9. The small one, which writes it alike, codes it as L40.9.

    Only it and one large site see appendicitis, and they code it differently, so each misleads about the other.
    """

    def notes(count, seed):
        table = pd.DataFrame(generated_notes(count, seed)).assign(
            site=lambda rows: ["a", "a", "b", "b", "c"] * (count // 5)
        )
        table.loc[::2, "text"] += " Known gout."
        table.loc[::2, "codes"] += ";M10.9"
        table.loc[table["site"] == "c", "codes"] = table["codes"].str.replace("M10.9", "L40.9")
        for site, code in (("a", "K35.80"), ("c", "B20")):
            table.loc[table["site"] == site, "text"] += " Acute appendicitis."
            table.loc[table["site"] == site, "codes"] += f";{code}"
        return table

    out, test = tmp_path_factory.mktemp("at-odds"), notes(200, 2)
    simulate(notes(400, 1), test.head(20), "site", out, Settings(encoder="none"), code_system=small_system)
    return out, test


def test_an_adapted_model_follows_its_own_site_where_the_others_outvote_it(disagreeing_sites):
    out, _ = disagreeing_sites
    (adapted,) = out.glob("work/*/sites/c/adapted")
    shared, personalized = (
        Coder.load(path).code("Known gout.", top=1)[0].codes[0].code for path in (out / "global", adapted)
    )
    assert (shared, personalized) == ("M10.9", "L40.9")


def test_the_shared_model_forecasts_from_the_sites_summed_profiles(disagreeing_sites):
    out, test = disagreeing_sites
    found = forecast(test, out / "global")
    assert found.low < evaluate(test, out / "global").codes["micro_f1"] < found.high
    elsewhere = forecast(test.assign(site="d"), out / "global")
    assert (found.new_site_share, elsewhere.new_site_share) == (0, 1)
    assert elsewhere.estimate == pytest.approx(found.estimate - found.new_site_cost)
    assert found.new_site_cost > 0.005


@pytest.mark.parametrize("with_encoder", [True, False])
def test_sites_train_an_assertion_model_together(tmp_path, tiny_encoder, with_encoder):
    settings = Settings(encoder=str(tiny_encoder) if with_encoder else "none")
    result = simulate(mentions(range(8)), mentions([9]), "site", tmp_path, settings, Schedule(2), task="assertion")
    assert (result.metric, result.shared.overall, result.used.overall) == ("macro-F1", 1, 1)
    asked = [{"text": "No gout.", "disease": "gout"}]
    assert {Classifier.load(path).classify(asked).predicted[0] for path in model_folders(tmp_path)} == {"No"}


def test_a_site_with_one_class_and_few_mentions_is_summed_with_the_others(tmp_path):
    rows = [row for row in mentions(range(6)) if row["site"] != "general" or row["label"] == "Yes"]
    result = simulate(rows, mentions([9]), "site", tmp_path, Settings(encoder="none"), task="assertion")
    assert result.shared.overall == 1


def test_a_sites_name_stays_text_in_a_path_and_a_page(tmp_path, small_system):
    rows = [row | {"site": ["../a", "__/A", "<i>"][at % 3]} for at, row in enumerate(generated_notes(18, seed=1))]
    out = tmp_path / "out"
    write_simulation(simulate(rows, rows, "site", out, Settings(encoder="none"), code_system=small_system), out)
    assert sorted(path.name for path in (out / "sites").iterdir()) == ["___A-3", "___a", "_i_"]
    assert not re.search("<i>", (out / "report.html").read_text())


def test_one_site_is_no_federation(tmp_path):
    rows = [row | {"site": "only"} for row in generated_notes(9, seed=1)]
    with pytest.raises(CrosswardError, match="two sites or more"):
        simulate(rows, rows, "site", tmp_path, Settings(encoder="none"))


def test_a_simulation_without_an_encoder_imports_neither_flower_nor_torch(tmp_path):
    pd.DataFrame(mentions(range(8))).to_csv(tmp_path / "mentions.csv", index=False)
    script = """
import sys
import crossward.cli.commands.federate, crossward.federation.recipes.coder, crossward.reports.federation
from crossward import Settings, simulate
simulate("mentions.csv", "mentions.csv", "site", "out", Settings(encoder="none"), task="assertion")
print([name for name in ("flwr", "cryptography", "torch", "transformers") if name in sys.modules])
"""
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ran.stdout == "[]\n"
