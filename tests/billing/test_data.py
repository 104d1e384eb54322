"""The shipped vocabulary and tables agree with the release."""

import re

import pytest

from crossward import CodeSystem
from crossward.coding.billing.guideline_data import load
from crossward.coding.linking import files

SYSTEM = CodeSystem.builtin()


def unknown(codes):
    return sorted({code for code in codes if not SYSTEM.entry(code)})


def test_every_code_of_the_vocabulary_is_in_the_release():
    conditions = (code for line in files.lines("conditions/*.txt") for code in line.split()[0].split("+"))
    neoplasms = (code for line in files.lines("neoplasms.txt") for code in line.split()[:6] if code != "-")
    long_term = (line.split()[1] for line in files.lines("drugs.txt") if line.split()[1] != "-")
    assert unknown([*conditions, *neoplasms, *long_term]) == []


def test_every_drug_has_a_code_for_accidental_poisoning():
    stems = {line.split()[0] for line in files.lines("drugs.txt")}
    options = {stem: (stem.ljust(6, "X") + "1", stem.rstrip("X") + "1") for stem in stems}
    assert [stem for stem, codes in options.items() if not any(code in SYSTEM.entries for code in codes)] == []


@pytest.mark.parametrize(
    ("name", "table"),
    [("history", "family"), ("history", "personal"), ("perinatal", "complicating"), ("drugs", "drug_induced")],
)
def test_a_guidelines_table_gives_only_billable_codes(name, table):
    assert [code for code in load(name)[table].values() if code and SYSTEM.status(code) != "billable"] == []


def test_every_combination_gives_a_billable_code_and_cites_a_guideline():
    rules = load("combinations")["rules"]
    given = [rule["gives"].replace("*", "E11") for rule in rules if "gives" in rule]
    assert [code for code in given if SYSTEM.status(code) != "billable"] == []
    assert all(re.fullmatch(r"I\.[ABC]\.[\w.]+", rule["see"]) for rule in rules)
