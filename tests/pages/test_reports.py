"""The reports that the commands write, as a browser shows them."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from crossward import Settings
from crossward.federation.simulation.run import simulate
from crossward.reports.federation import write_simulation


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, coder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crossward.cli.options.load_coder", lambda *options, **more: coder)


def test_coded_notes_have_an_index_a_filter_and_evidence_that_chooses_its_code(run, open_tab, tmp_path):
    rows = [("1", "n", "Assessment: gout."), ("1", "n", "Slept well.\nAssessment: asthma."), ("<2>", "m", "Gout.")]
    pd.DataFrame(rows, columns=["hadm_id", "note_id", "text"]).to_csv("ward.csv", index=False)
    assert run("code", "ward.csv", "--group-by", "hadm_id", "--out", "codes.html").status == 0
    tab = open_tab((tmp_path / "codes.html").as_uri())
    expect(tab.locator(".origin")).to_have_text("Input: ward.csv. Model: the built-in rules.")
    expect(tab.locator("#index b")).to_have_text(["1", "<2>"])
    expect(tab.locator("mark")).to_have_text(["gout", "asthma", "Gout"])
    tab.locator("mark").first.click()
    expect(tab.locator('[aria-pressed="true"]')).to_contain_text("M10.9")
    assert tab.serious_faults() == []
    tab.locator("#filter").fill("j459")
    expect(tab.locator("#count")).to_have_text("1 of 2 notes")
    expect(tab.locator(".note:visible mark.chosen")).to_have_text("asthma")


def test_an_evaluation_puts_weak_groups_first_and_its_bands_add_up(run, open_tab, tmp_path):
    rows = [("east", "Gout.", "M10.9")] * 30 + [("west", "Asthma.", "M10.9")] * 30 + [("tiny", "Well.", "B20")]
    pd.DataFrame(rows, columns=["site", "text", "codes"]).to_csv("test.csv", index=False)
    assert run("evaluate", "test.csv", "--by", "site", "--out", "scores.html").status == 0
    tab = open_tab((tmp_path / "scores.html").as_uri())

    def table(title):
        return [row.split("\t") for row in tab.locator("section", has_text=title).locator("tbody tr").all_inner_texts()]

    assert table("By group") == [
        ["west", "30", "30", "30", "0.000", "0.000", "0.000 (0.000–0.114)", "weak"],
        ["east", "30", "30", "30", "1.000", "1.000", "1.000 (0.886–1.000)", ""],
        ["tiny", "1", "1", "0", "undefined", "0.000", "0.000", "too small"],
    ]
    # Asthma is never right, and is in the same band as gout, whose precision it would otherwise flatter.
    assert [row[:5] for row in table("By how many")][1] == ["20 to 99 notes", "60", "60", "60", "0.500"]
    assert tab.serious_faults() == []


def test_a_federation_opens_with_an_answer_for_every_site_however_the_test_spells_it(open_tab, tmp_path):
    def mentions(sites, days):
        sentences = {"Yes": "Has gout on day {}.", "No": "No gout on day {}."}
        return [
            {"site": site, "text": f"At {site}. {sentence.format(day)}", "disease": "gout", "label": label}
            for site in sites
            for day in days
            for label, sentence in sentences.items()
        ]

    training, test = mentions(["east", "north", "west"], range(20)), mentions(["EAST", "north", "wset"], [30, 31])
    result = simulate(training, test, "site", tmp_path, Settings(encoder="none"), task="assertion")
    write_simulation(result, tmp_path)
    tab = open_tab((tmp_path / "report.html").as_uri())
    answers = ["east: no clear gain.", "north: no clear gain.", "west: not tested.", "wset: did not take part."]
    assert tab.locator("section").first.locator("b").all_inner_texts() == answers
    assert tab.serious_faults() == []
