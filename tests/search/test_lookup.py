import json

import pytest

from crossward import CodeSearch, CodeSystem, CrosswardError, lookup
from crossward.coding.linking.lexicon import Lexicon
from crossward.search.terms import everyday_names


@pytest.fixture(scope="module")
def search():
    return CodeSearch()


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("e109", "E10.9"),
        ("S72.002a", "S72.002A"),
        ("J00-J06", "J00-J06"),
        ("afib", "I48.91"),
        ("pe", "I26.99"),
        ("cap", "J18.9"),
        ("dm 1", "E10.9"),
        ("chronic syst hf", "I50.22"),
        ("copd exac", "J44.1"),
        ("hyperlipid", "E78.5"),
        ("pneumona", "J18.9"),
        ("hip fracture left", "S72.002A"),
        ("ankle sprain, subsequent encounter", "S93.409D"),
        ("family history of colon cancer", "Z80.0"),
        ("bmi 32", "Z68.32"),
        ("tylenol overdose", "T39.1X1A"),
        ("flu shot", "Z23"),
        ("my stomach hurts", "R10.9"),
        ("pink eye", "H10.9"),
        ("ＧＯＵＴ", "M10.9"),
        ('gout" OR * (', "M10.9"),
    ],
)
def test_a_code_is_found_by_its_words_its_shorthand_or_itself(search, query, code):
    assert search.find(query)[0].code == code


def test_ambiguous_shorthand_gives_each_sense(search):
    assert {"G35", "I05"} <= {found.code[:3] for found in search.find("ms", top=5)}


def test_the_start_of_a_code_lists_what_is_under_it(search):
    assert [found.code for found in search.find("n18.3")] == ["N18.3", "N18.30", "N18.31", "N18.32"]


@pytest.mark.parametrize("query", ["", " ", "?!", "xyzzy", "\ud83d"])
def test_nonsense_finds_nothing(search, query):
    assert search.find(query) == []


def test_a_code_comes_with_its_place_its_notes_and_its_releases(search):
    found = search.find("I50.22")[0]
    assert [heading.code for heading in found.hierarchy] == ["I00-I99", "I30-I5A", "I50", "I50.2"]
    assert "heart failure due to hypertension (I11.0)" in found.code_first[0]
    assert found.releases == ("ICD-10-CM 2026-04", "ICD-10-CM FY2027")


def test_a_code_that_was_split_says_where_it_is_still_billable(search):
    now, earlier = search.find("Z68.1")[0], search.find("Z68.1", date="2026-05-01")[0]
    assert (now.billable, earlier.billable, now.releases) == (False, True, ("ICD-10-CM 2026-04",))


def test_a_code_of_another_release_is_found_and_not_billable(search):
    found = search.find("Z68.18", date="2026-05-01")[0]
    assert (found.code, found.billable, found.releases) == ("Z68.18", False, ("ICD-10-CM FY2027",))


@pytest.mark.parametrize(
    ("code", "heading", "member"),
    [
        ("I50", "I50", "I50.2"),
        ("I50.9", "I50", "I50.2"),
        ("S72.002", "S72.002", "S72.002A"),
        ("W19.XXXA", "W19", "W19.XXXD"),
    ],
)
def test_the_hierarchy_lists_what_is_under_a_code_or_else_beside_it(search, code, heading, member):
    above, codes = search.under(code)
    assert (above.code, member in [found.code for found in codes]) == (heading, True)


def test_another_code_system_is_searched_by_its_titles():
    system = CodeSystem.from_rows("МКБ-10", [("J18.9", "Пневмония неуточненная"), ("M10.9", "Подагра неуточненная")])
    assert [lookup(query, code_system=system)[0].code for query in ("пневм", "подагры", "m10")] == [
        "J18.9",
        "M10.9",
        "M10.9",
    ]


def test_every_everyday_name_has_a_code_of_the_release():
    system = CodeSystem.builtin()
    assert {name.codes[0] for name in everyday_names(Lexicon.shipped()) if not system.entry(name.codes[0])} == set()


@pytest.mark.parametrize(
    "arguments", [{"query": "a" * 501}, {"query": "gout", "top": 0}, {"query": "gout", "date": "soon"}]
)
def test_a_mistake_is_refused(search, arguments):
    with pytest.raises(CrosswardError):
        search.find(**arguments)


def test_the_command_prints_one_json_list(run):
    printed = json.loads(run("lookup", "kidney", "stone", "--json", "--top", 3).out)
    assert (len(printed), printed[0]["code"], printed[0]["description"]) == (3, "N20.0", "Calculus of kidney")


def test_a_terminal_gets_the_list_and_the_best_codes_notes(run, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "160")
    printed = run("lookup", "hypertension").out
    assert "I10-I1A Hypertensive diseases" in printed
    assert "Billable in" in printed
