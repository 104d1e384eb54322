"""An item is known by what it is and not by its position, and the page shows what the table says about it."""

import pandas as pd
from playwright.sync_api import expect

from crossward import Classifier, Layout, export_review, mentions

BY_ADMISSION = Layout(group_by="hadm_id")


def exported(review, format="csv"):
    export_review(review.db, out := review.db.with_name("out.csv"), format)
    return pd.read_csv(out, dtype=str, keep_default_na=False)


def admission(*texts):
    rows = enumerate(texts, 1)
    return [
        {
            "note_id": "n",
            "hadm_id": "9",
            "patient": "p",
            "date": f"2026-05-0{day}",
            "category": "Progress",
            "text": text,
        }
        for day, text in rows
    ]


def test_an_id_a_members_id_and_a_querys_words_are_found(start, open_tab):
    rows = [{"note_id": f"n{n}", "hadm_id": n, "text": "BP 120." if n == 19 else "Well."} for n in range(1, 301)]
    tab = open_tab(start(rows, layout=BY_ADMISSION).address)
    tab.press("f")
    tab.answer("Which ventricle?")
    for words, found in (("120", 120), ("N27", 27), ("ventricle", 1)):
        tab.press("g")
        tab.answer(words)
        expect(tab.locator("#title")).to_have_text(f"Record {found}")
        expect(tab.locator("#worklist b").first).to_have_text(str(found))


def test_identical_sentences_keep_their_labels_when_the_table_is_sorted_and_are_shown_in_their_note(start, open_tab):
    notes = [{"id": "4", "text": "🙂 His father.\n\nHas gout.\n\nThe patient.\n\nHas gout."}]
    table = mentions(notes, terms=["icd10cm"])
    tab = open_tab(start(table, Classifier.load()).address)
    tab.press("n")
    tab.press("y")

    review = start(table[::-1], Classifier.load(), notes=notes)
    tab = open_tab(review.address)
    expect(tab.locator('.answer[aria-pressed="true"]')).to_contain_text("Yes")
    expect(tab.locator("#text > :first-child")).to_have_text("🙂 His father. Has gout. The patient.")
    expect(tab.locator("mark.chosen")).to_have_text("gout")
    assert exported(review)[["note_start", "label"]].to_numpy().tolist() == [["19", "No"], ["44", "Yes"]]

    tab.locator("#label-filter").select_option("No")
    expect(tab.locator("#worklist small")).to_have_text(["No"])
    expect(tab.locator("#text > :first-child")).to_have_text("🙂 His father.")
    assert tab.serious_faults() == []


def test_a_long_admission_whose_notes_share_an_id_shows_its_evidence_and_the_notes_heading(start, open_tab):
    filler = "Slept well.\n" * 60
    rows = admission("Assessment: gout.\n" + filler, f"{filler}Assessment: asthma and gout.\n{filler}")
    tab = open_tab(start(rows, layout=BY_ADMISSION).address)
    tab.select("M10.9")
    expect(tab.locator("mark.chosen")).to_have_text(["gout", "gout"])
    tab.select("J45.909")
    expect(tab.locator("mark.chosen")).to_have_text("asthma")
    heading = "box => document.elementFromPoint(box.x + 40, box.y + 8).dataset.part"
    assert tab.evaluate(heading, tab.locator("#text").bounding_box()) == "Note n · 2026-05-02 · Progress"

    clicked = tab.locator("mark", has_text="gout").last
    clicked.click()
    tab.press("i")
    assert tab.codes(".accepted") == ["M10.9"]
    expect(clicked).to_be_in_viewport()


def test_an_addendum_reopens_the_admission_with_its_decisions_and_one_record_is_exported(start, open_tab):
    note = "Diagnoses:\n1. Gout.\n2. Asthma."
    tab = open_tab(start(admission(note), layout=BY_ADMISSION).address)
    tab.select("M10.9")
    tab.press("r")
    tab.press("p i Enter")

    review = start(admission("Addendum. Diagnosis: hypothyroidism.", note), layout=BY_ADMISSION)
    tab = open_tab(review.address)
    expect(tab.locator("#notice")).to_contain_text("The text has changed since coder-1 reviewed it")
    assert "".join(tab.locator(".added").all_text_contents()) == "Addendum. Diagnosis: hypothyroidism."
    assert (tab.codes(".accepted"), tab.codes(".rejected")) == (["J45.909"], ["M10.9"])
    tab.select("J45.909")
    expect(tab.locator("mark.chosen")).to_have_text("Asthma")
    assert tab.serious_faults() == []
    assert exported(review).codes.tolist() == ["J45.909"]
    tab.select("E03.9")
    tab.press("p Enter")
    assert exported(review)[["codes", "principal"]].to_numpy().tolist() == [["E03.9;J45.909", "E03.9"]]


def test_a_tables_codes_are_shown_beside_the_suggestions_and_kept(start, open_tab):
    review = start([{"id": "a", "text": "Diagnoses:\n1. Gout.\n2. Asthma.", "codes": "m109; B20"}])
    tab = open_tab(review.address)
    expect(tab.locator('[data-code="M10.9"] .tag.given')).to_have_text("in the table")
    expect(tab.locator('[data-code="J45.909"]')).to_contain_text("not in the table")
    expect(tab.get_by_label("In the table, but not suggested")).to_contain_text("B20")
    expect(tab.locator('[data-code="B20"] .tag.unsupported')).to_have_text("unsupported")
    expect(tab.locator('[data-code="J45.909"] .tag.missed')).to_have_text("missed")
    tab.press("Shift+A")
    tab.select("B20")
    tab.press("a Enter")
    assert exported(review)[["codes", "given_codes", "added"]].to_numpy().tolist() == [
        ["M10.9;J45.909;B20", "m109; B20", "J45.909"]
    ]


def test_a_tables_labels_are_shown_beside_a_models_and_kept_and_a_bare_no_is_no_denial(start, open_tab, request):
    model = Classifier.load(request.config.rootpath / "tests/stored/format-1/models/assertion")
    rows = [
        {"patient": "p", "text": "Has pneumonia.", "disease": "pneumonia", "label": "Maybe"},
        {"patient": "p", "text": "Has lung cancer next door.", "disease": "lung cancer", "label": "Yes"},
    ]
    review = start(rows, model)
    tab = open_tab(review.address)
    expect(tab.locator(".answer.proposed")).to_contain_text("Maybein the table")
    expect(tab.locator(".answer").first).to_contain_text("%")
    tab.press("Enter")
    tab.press("n")
    assert exported(review)[["label", "given_label"]].to_numpy().tolist() == [["Maybe", "Maybe"], ["No", "Yes"]]
    corrected = exported(review, "omop").iloc[1]
    assert (corrected.term_exists, corrected.term_modifiers) == (
        "N",
        "uncertain=false;name=lung cancer;person_id=p;reviewed=true",
    )


def test_a_flag_does_not_change_who_finished_a_note_and_an_open_query_is_left_to_do(start, open_tab):
    tab = open_tab(start(["Well."]).address)
    tab.press("f Enter")
    tab.press("Enter")
    expect(tab.locator("#notice")).to_contain_text("1 note with an open query")

    review = start(["Well."], reviewer="coder-2")
    tab = open_tab(review.address)
    tab.press("f")
    tab.locator("#prompt-remove").click()
    tab.press()
    expect(tab.locator("#query")).to_be_hidden()
    expect(tab.locator("#state")).to_have_text("✓ Finished by coder-1")
    assert exported(review)[["reviewer", "query"]].to_numpy().tolist() == [["coder-1", ""]]


def test_the_coders_order_principal_route_and_what_it_left_out_are_shown(start, open_tab):
    text = "Cough and fever.\nDiagnoses:\n1. Pneumonia.\n2. Hypertension.\n3. CKD stage 4."
    review = start([{"id": "a", "setting": "inpatient", "text": text}, {"id": "b", "setting": "", "text": "Gout."}])
    tab = open_tab(review.address)
    expect(tab.get_by_label("Suggested", exact=True).locator("b")).to_have_text(["J18.9", "I12.9", "N18.4"])
    expect(tab.locator(".code").first).to_contain_text("☆ principal")
    expect(tab.get_by_label("Left out by the guidelines").locator('[data-code="I10"]')).to_contain_text("I12.9 covers")
    tab.press("a")
    expect(tab.locator(".route")).to_contain_text("I10 with N18.4 calls for I12.9")
    tab.press("Shift+A Enter")
    expect(tab.locator("#notice")).to_contain_text("outpatient is assumed")
    assert exported(review)[["codes", "principal"]].to_numpy().tolist() == [["J18.9;I12.9;N18.4", "J18.9"]]
