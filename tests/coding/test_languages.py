"""Spanish and Russian notes are read with the shipped words and names of their language."""

import pytest

from crossward import Coder, CodeSystem, Settings, train
from crossward.assertion.cues.context import Cues
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.possible_names import capitalization
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.languages import names_in, spanish_inflections, wording_for

RUSSIAN_TITLES = [("I83.9", "Варикозное расширение вен нижних конечностей без язвы"), ("J00", "Острый назофарингит")]


@pytest.fixture(scope="module")
def spanish():
    return BuiltinCoder.shipped(CodeSystem.builtin(), Cues.load("es"), ["es"])


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("riñones", "kidney"),
        ("RIÑÓN", "kidney"),
        ("rinon", "kidney"),
        ("heridas crónicas", "wound chronic"),
        ("vesícula biliar", "gallbladder"),
        ("HTA", "hypertension"),
    ],
)
def test_a_spanish_word_reads_as_its_english_one_however_it_is_inflected_or_typed(spanish, text, english):
    assert spanish.normalizer.stems(text) == spanish.normalizer.stems(english)


@pytest.mark.parametrize(
    ("word", "forms"),
    [("agudo", ["agudos", "aguda", "agudas"]), ("nariz", ["narices"]), ("pie", ["pies"]), ("dolor", ["dolores"])],
)
def test_regular_spanish_inflections(word, forms):
    assert spanish_inflections(word) == forms


@pytest.mark.parametrize(
    ("text", "code"),
    [("Refiere dolor en la rodilla izquierda.", "M25.562"), ("Presenta lagrimeo.", "H04.209")],
)
def test_spanish_words_and_names_lead_to_codes(spanish, text, code):
    assert code in TermMatches([text], spanish).codes


def test_a_word_of_a_spanish_name_still_matches_its_english_cognate(spanish):
    vocabulary, words = spanish.index.vocabulary, spanish.read(["hipercalcemia"]).words
    (matched,) = vocabulary.fuzzy_lookup(words)
    assert {"hipercalcemia", "hypercalcemia"} <= {vocabulary.stems[number] for number, _ in matched}


@pytest.mark.parametrize("language", ["en", "es"])
def test_every_name_has_a_code_of_the_release(language):
    system = CodeSystem.builtin()
    assert [code for code, _ in names_in(f"languages/{language}-names.txt") if not system.nearest(code)] == []


@pytest.mark.parametrize(("word", "may_be_a_name"), [("PIE", True), ("Pie", True), ("pie", False), ("HTA", False)])
def test_a_translated_word_in_capitals_may_be_a_name_but_an_abbreviation_is_not(spanish, word, may_be_a_name):
    batch = spanish.read([f"Acude {word}"])
    assert batch.words[-1].written != word.lower()
    assert capitalization(batch, spanish.normalizer)[1][-1] == may_be_a_name


def test_english_notes_get_no_other_languages_words():
    assert wording_for(CodeSystem.builtin(), ["en"]) == {"local_names": names_in("languages/en-names.txt")}


def test_a_code_system_with_russian_titles_gets_russian_names_without_training():
    coder = Coder.builtin(CodeSystem.from_rows("МКБ-10", RUSSIAN_TITLES, 10))
    assert coder.code("Варикозная болезнь.")[0].assigned == ["I83.9"]


def test_a_coder_trained_on_spanish_notes_keeps_the_glossary_in_its_folder(tmp_path):
    notes = [{"text": f"El paciente tiene tos desde hace {days} días.", "codes": "R05.9"} for days in range(2, 12)]
    result = train(notes, tmp_path / "model", Settings(encoder="none"))
    assert Coder.load(result.path).model.builtin.normalizer.stems("fiebre") == ["fever"]
