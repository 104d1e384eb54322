"""A key acts on what was shown when it was pressed, or else the page says that it did not."""

import pytest
from playwright.sync_api import expect

from crossward import Classifier

NOTES = [
    {"id": "a", "text": "Discharge diagnoses:\n1. Gout.\n2. Asthma.\n3. Hypothyroidism.\n4. Type 2 diabetes."},
    {"id": "b", "text": "Well."},
    {"id": "c", "text": "Slept."},
]
MENTIONS = [{"id": name, "text": "Has gout.", "disease": "gout"} for name in "abc"]


def test_keys_typed_ahead_of_a_slow_save_follow_the_selection_that_is_shown(start, open_tab):
    review = start(NOTES)
    tab = open_tab(review.address)
    codes = tab.codes()
    review.hold("POST", "/api/items")
    tab.type("a r a")
    assert (tab.codes('[aria-current="true"]'), tab.codes(".accepted")) == ([codes[3]], [])
    review.release()
    tab.press()
    assert (tab.codes(".accepted"), tab.codes(".rejected")) == ([codes[0], codes[2]], [codes[1]])


def test_a_conflict_stops_the_keys_until_it_is_seen(start, open_tab):
    review = start(NOTES)
    first, second = open_tab(review.address), open_tab(review.address)
    codes = first.codes()
    first.press("r")
    for key in ("a", "r", "a", "Enter"):
        second.press(key)
    expect(second.locator("#alert")).to_contain_text(
        f"Not saved: accept {codes[0]}. coder-1 changed this note in another"
    )
    assert (second.codes(".rejected"), len(review.decisions())) == ([codes[0]], 1)
    assert second.serious_faults() == []
    second.press("Escape")
    second.press("a")
    assert review.decisions()[1:] == [("a", {"do": "accept", "code": codes[0]})]


def test_a_reason_typed_after_o_is_an_override_or_nothing(start, open_tab):
    review = start(NOTES)
    tab = open_tab(review.address)
    tab.press("o")
    tab.answer("a rare pair")
    assert review.decisions() == []

    tab.press("/")
    tab.choose("E10.9")
    tab.select("E11.9")
    tab.press("o")
    tab.answer("a rare pair")
    assert set(tab.codes(".accepted")) == {"E10.9", "E11.9"}
    assert [(action["do"], action.get("reason")) for _, action in review.decisions()[1:]] == [
        ("override", "a rare pair")
    ]


@pytest.mark.parametrize("gesture", ["Enter Enter", "y n", "double click"])
def test_a_double_press_finishes_one_item(start, open_tab, gesture):
    review = start(NOTES[1:]) if gesture == "Enter Enter" else start(MENTIONS[1:], Classifier.load())
    tab = open_tab(review.address)
    if gesture == "double click":
        tab.locator(".answer").first.dblclick(delay=60)
    else:
        # The second key comes just as the next item is shown.
        first, second = gesture.split()
        tab.evaluate(
            "key => new MutationObserver((_, self) => title.textContent.endsWith(' c') && !self.disconnect() && "
            "setTimeout(() => document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}))))"
            ".observe(title, {childList: true})",
            second,
        )
        tab.type(first)
        expect(tab.locator("#refusal")).to_contain_text("only just opened")
    tab.press()
    assert [name for name, _ in review.decisions()] == ["b"]


def test_keys_typed_while_a_note_or_a_search_is_on_its_way_are_not_applied_and_the_page_says_so(start, open_tab):
    review = start(NOTES)
    tab = open_tab(review.address)
    review.hold("GET", "/api/worklist")
    tab.type("g b Enter a Enter")
    review.release()
    tab.press()
    expect(tab.locator("#refusal")).to_contain_text("Not applied")
    assert review.decisions() == []

    review.hold("GET", "/api/codes")
    tab.type("/ I 1 0 Enter p i")
    review.release()
    expect(tab.locator("#refusal")).to_have_text("Not applied, since the search had not finished: p i.")
    tab.press()
    assert review.decisions() == [("b", {"do": "add", "code": "I10"})]


def test_the_principal_diagnosis_is_never_lost_in_silence(start, open_tab):
    tab = open_tab(start(NOTES).address)
    tab.press("Shift+A")
    first, second, _, last = tab.codes(".accepted")
    tab.select(second)
    tab.press("p i s")
    tab.choose(last)
    expect(tab.locator(".code").first).to_contain_text("★ principalPOA Y")
    assert tab.codes(".accepted")[:2] == [last, first]

    tab.select(first)
    tab.press("Shift+ArrowUp")
    expect(tab.locator("#refusal")).to_contain_text(f"{last} is the principal diagnosis")
    tab.select(last)
    tab.press("r Enter")
    expect(tab.locator("#refusal")).to_contain_text("No code is the principal diagnosis")
    tab.press("p Enter")
    expect(tab.locator("#title")).to_have_text("Note b")


def test_undo_follows_the_last_decision_and_says_what_it_undid(start, open_tab):
    review = start(NOTES)
    tab = open_tab(review.address + "#2")
    tab.press("Enter")
    tab.press("ArrowLeft ArrowLeft")
    tab.press("f")
    tab.answer("Which kind?")
    tab.press("ArrowRight")
    tab.press("u")
    expect(tab.locator("#status")).to_have_text("✓ Undid: flag for a query “Which kind?”, in Note a.")
    assert review.session.counts() == {"all": 3, "open": 2, "queried": 0, "finished": 1}


def test_a_save_that_hangs_is_given_up_and_its_words_are_kept(start, open_tab):
    review = start(NOTES)
    tab = open_tab(review.address)
    tab.clock.install()
    tab.route("**/api/items/1", lambda route: None, times=1)
    tab.type("f W h y Enter")
    expect(tab.locator("#status")).to_have_text("Saving…")
    tab.clock.fast_forward(16_000)
    expect(tab.locator("#alert")).to_contain_text("Not saved: flag for a query “Why”. crossward gave no answer in 15")
    tab.locator("#resume").click()
    tab.press()
    tab.press("f")
    expect(tab.locator("#prompt-input")).to_have_value("Why")
    tab.press("Enter")
    assert review.decisions() == [("a", {"do": "query", "text": "Why"})]
