import json
import pickle

import pytest

from crossward.assertion.cues.context import LANGUAGES, Cues
from crossward.assertion.cues.files import expand_pattern
from crossward.errors import CrosswardError


@pytest.fixture
def cue_file(tmp_path):
    def write(content):
        path = tmp_path / "site.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def reason(cues, text):
    start = text.index("gout")
    return cues.read(text).assertion(start, start + 4).reason


def test_english_spanish_and_russian_are_shipped():
    assert LANGUAGES == ("en", "es", "ru")


def test_a_file_extends_the_cues_before_it(cue_file):
    cues = Cues.load("en", cue_file('[negated]\nbefore = ["kein(|e)"]\n[words]\nrelative = ["oma"]'))
    assert [reason(cues, text) for text in ("Keine gout", "No gout", "Oma has gout")] == [
        "negated",
        "negated",
        "family",
    ]


def test_a_file_alone_replaces_the_cues(cue_file):
    cues = Cues.load(cue_file('[negated]\nbefore = ["kein", "无"]'))
    assert [reason(cues, text) for text in ("Kein gout", "患者无gout", "No gout")] == ["negated", "negated", "present"]


def test_a_file_can_switch_off_a_shipped_cue(cue_file):
    cues = Cues.load("en", cue_file('[present]\nfalse = ["consistent with"]'))
    assert reason(cues, "Consistent with gout") == "present"


def test_cues_survive_json_and_pickle():
    cues = Cues.load("es")
    for copy in Cues.from_data(json.loads(json.dumps(cues.to_data()))), pickle.loads(pickle.dumps(cues)):
        assert copy.to_data() == cues.to_data()
        assert reason(copy, "Sin gout") == "negated"


@pytest.mark.parametrize(
    ("pattern", "phrases"),
    [
        ("no sign(|s)", ["no sign", "no signs"]),
        ("a|b(c|d(e|f))", ["a", "bc", "bde", "bdf"]),
        ("in {kin}", ["in aunt", "in son", "in sons"]),
        (r"\(-\)", ["(-)"]),
    ],
)
def test_a_pattern_stands_for_each_of_its_choices(pattern, phrases):
    assert expand_pattern(pattern, {"kin": ["aunt", "son(|s)"]}) == phrases


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[negated", "not valid TOML"),
        (b"\xff\xfe", "not UTF-8"),
        ("[denied]", "denied is not a table of cues"),
        ("negated = 1", "negated is not a table of cues"),
        ('[negated]\nahead = ["no"]', "has no key ahead"),
        ('[negated]\nbefore = "no"', "must be a list of phrases"),
        ('[negated]\nbefore = ["no (a"]', "do not pair up"),
        ('[negated]\nbefore = ["no a)"]', "do not pair up"),
        ('[negated]\nbefore = ["{kin}"]', "does not list"),
        ('[words]\na = ["{a}"]\n[negated]\nbefore = ["{a}"]', "refers to itself"),
        (f'[negated]\nbefore = ["{"(a|b|c|d)" * 9}"]', "Simplify it"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(cue_file, content, cause):
    with pytest.raises(CrosswardError, match=cause):
        Cues.load(cue_file(content))


def test_an_unknown_source_is_refused_with_the_choices(tmp_path):
    with pytest.raises(CrosswardError, match="en, es, ru"):
        Cues.load("de")
    with pytest.raises(CrosswardError, match="cannot be read"):
        Cues.load(tmp_path)
