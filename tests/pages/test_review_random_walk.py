"""Seeded random keys in two tabs, with slow requests and restarts on a shuffled table."""

import random
import time
from collections import Counter

import pytest

from crossward import Classifier

DISEASES = ["Gout", "Asthma", "Hypothyroidism", "Hyperlipidemia", "Migraine", "Psoriasis"]
NOTES = [{"id": f"n{n}", "text": "Diagnoses:\n" + ".\n".join(DISEASES[n % 4 :])} for n in range(12)]
MENTIONS = [{"id": f"n{n}", "text": "Has gout.", "disease": "gout"} for n in range(30)]
MOVES = ["u", "f Enter", "ArrowRight", "ArrowLeft", "Enter", "Enter Enter"]
CODING = [*"aaaarrrrpijjk", "Shift+A", "Shift+ArrowUp", "o a r Enter", "Shift+R Enter", *MOVES]
LABELLING = [*"ynmynm", *MOVES]
KEYS = {
    "accept": "a",
    "reject": "r",
    "principal": "p",
    "present_on_admission": "i",
    "earlier": "ArrowUp",
    "accept_rest": "A",
    "reject_rest": "R",
    **dict.fromkeys(["finish", "query", "override"], "Enter"),
}
# Before the page handles a key, this notes the item and the code that it shows.
WITNESS = """
    window.witnessed = [];
    addEventListener("keydown", ({ key }) => witnessed.push([
        key,
        document.querySelector("#title").textContent.split(" ").at(-1),
        document.querySelector('.code[aria-current="true"] b')?.textContent ?? null,
    ]), true);
"""


@pytest.mark.parametrize(("task", "seed"), [("notes", 0), ("mentions", 1)])
def test_no_decision_is_stored_on_anything_but_what_was_shown_selected(start, open_tab, coder, task, seed):
    walk, network = random.Random(seed), random.Random(seed)
    table, model, moves = (NOTES, coder, CODING) if task == "notes" else (MENTIONS, Classifier.load(), LABELLING)
    shown, tabs = Counter(), []
    for _ in range(2):
        review = start(walk.sample(table, len(table)), model)
        review.before = lambda method, path: time.sleep(network.choice([0, 0, 0, 0.02, 0.15]))
        for tab in tabs:  # These belong to the server that was stopped.
            tab.type("a y")
        tabs += [open_tab(review.address, WITNESS) for _ in range(2)]
        for _ in range(10):
            tab = walk.choice(tabs[-2:])
            tab.press("Escape")
            for move in walk.choices(moves, k=walk.randint(2, 7)):
                tab.type(move)
                time.sleep(walk.choice([0, 0, 0.03, 0.1]))
    for tab in tabs:
        tab.press()
        for key, name, code in tab.evaluate("witnessed"):
            shown.update({(key, name, code), (key, name, None)})

    decisions = [(name, action) for name, action in review.decisions() if action["do"] != "undo"]
    stored = Counter(
        (KEYS.get(action["do"]) or action["label"][0].lower(), name, action.get("code")) for name, action in decisions
    )
    assert stored - shown == Counter()
    assert len(decisions) >= 10
