import pickle

import pytest

from crossward.assertion.mentions.finder import MentionFinder
from crossward.assertion.mentions.term_lists import Terms, disease_names
from crossward.errors import CrosswardError

TABLE_S4 = {
    "oncology": "cyst, breast cancer, lymphoma, lung cancer, cysts, hemangioma, melanoma, prostate cancer, "
    "colon cancer, adenocarcinoma",
    "cardiology": "tachycardia, aneurysm, ischemia, heart failure, endocarditis, cardiomegaly, cardiomyopathy, "
    "atrial fibrillation, cardiac arrest, myocardial infarction",
    "pulmonology": "pneumonia, pneumothorax, atelectasis, pleural effusion, pulmonary edema, respiratory failure, "
    "asthma, copd, chronic obstructive pulmonary disease, emphysema",
}


@pytest.fixture(scope="module")
def finder():
    return MentionFinder()


def diseases(finder, note):
    return [mention.disease.text for mention in finder.find(note)]


@pytest.mark.parametrize("specialty", TABLE_S4)
def test_the_papers_commonest_diseases_are_found_in_their_specialty(finder, specialty):
    found = [(mention.name.lower(), mention.specialty) for mention in finder.find(TABLE_S4[specialty])]
    assert found == [(name, specialty) for name in TABLE_S4[specialty].split(", ")]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Has congestive heart failure.", ["congestive heart failure"]),
        ("Has PULMONARY\n  Edema.", ["PULMONARY\n  Edema"]),
        ("Non Hodgkin's lymphoma", ["Non Hodgkin's lymphoma"]),
        ("Two pleural effusions, metastases", ["pleural effusions", "metastases"]),
        ("asthma/COPD-related", ["asthma", "COPD"]),
        ("In the lung, cancer", ["cancer"]),
        ("The heart\n\nfailure", []),
        ("The heart\n- failure", []),
        ("cystoscopy", []),
        ("Severe AS and mild MR. Has ALL.", ["AS", "MR", "ALL"]),
        ("As before, all is well with Mr. Lee.", []),
        ("TAKE AS NEEDED. ALL SYSTEMS. MR. Lee had MR imaging.", []),
        ("PE: clear. No PE.", ["PE"]),
        ("", []),
    ],
)
def test_the_longest_name_is_found_however_it_is_written(finder, note, expected):
    assert diseases(finder, note) == expected


def test_a_longer_name_wins_over_an_earlier_one():
    assert diseases(MentionFinder(Terms("x", ("a1 b1", "b1 c1 d1"))), "a1 b1 c1 d1") == ["b1 c1 d1"]


def test_every_span_is_of_the_note_as_given(finder):
    note = "Cafe\u0301 ﬁne.\r\nIMPRESSION:\r\nＮｏ atrial\r\nﬁbrillation.\r\n"
    [mention] = finder.find(note)
    spans = mention.disease, mention.sentence, mention.assertion.cue
    assert [note[span.start : span.end] for span in spans] == [span.text for span in spans]
    assert [span.text for span in spans] == ["atrial\r\nﬁbrillation", "Ｎｏ atrial\r\nﬁbrillation.", "Ｎｏ"]
    assert (mention.name, mention.section, mention.assertion.label) == ("atrial fibrillation", "impression", "No")


def test_a_finder_survives_pickling(finder):
    assert pickle.loads(pickle.dumps(finder)).find("No asthma.") == finder.find("No asthma.")


def test_a_users_list_is_named_for_its_file_and_comes_first(tmp_path):
    path = tmp_path / "renal.txt"
    path.write_text("# mine\n\nгастрит\n痛风\nasthma\n!asthma clinic\n", encoding="utf-8-sig")
    found = MentionFinder(path, "pulmonology").find("Гастрит. 有痛风史。Asthma clinic: asthma, COPD")
    assert [mention.disease.text for mention in found] == ["Гастрит", "痛风", "asthma", "COPD"]
    assert [mention.specialty for mention in found] == ["renal", "renal", "renal", "pulmonology"]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "oncology, cardiology"), (b"# \n", "no names"), (b"\xff", "UTF-8")]
)
def test_a_bad_term_list_is_refused_with_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "terms.txt").write_bytes(content)
    with pytest.raises(CrosswardError, match=cause):
        Terms.load(tmp_path / "terms.txt")


@pytest.mark.parametrize(
    ("term", "names"),
    [
        ("Heart failure, unspecified", ["Heart failure"]),
        ("Myocardial infarction (acute) NOS", ["Myocardial infarction"]),
        ("Unspecified hearing loss", ["hearing loss"]),
        ("Erythema infectiosum [fifth disease]", ["Erythema infectiosum", "fifth disease"]),
        ("Migraine without aura", ["Migraine without aura", "Migraine"]),
        ("Abnormal electrocardiogram [ECG]", ["Abnormal electrocardiogram"]),
        ("Conditions classifiable to I00-I99", []),
        ("Illness, unspecified", []),
    ],
)
def test_an_official_term_gives_the_names_that_notes_use(term, names):
    assert disease_names(term) == names


def test_icd10cm_finds_diseases_of_any_specialty():
    note = "Family history of gout. Type 2 diabetes mellitus and cat scratch fever."
    assert diseases(MentionFinder("icd10cm"), note) == ["gout", "Type 2 diabetes mellitus", "cat scratch fever"]


def test_the_papers_collection_uses_spacys_sentences_and_up_to_six_words_without_punctuation():
    finder = MentionFinder(Terms("x", ("lung cancer", "a b c d e f", "g h i j k l m")), paper=True)
    found = finder.find("Seen today.  Plan:\nNo lung, cancer. Then a b c d e f and g h i j k l m in the lung. Cancer.")
    assert [mention.disease.text for mention in found] == ["lung, cancer", "a b c d e f"]
    assert found[0].sentence.text == "Plan:\nNo lung, cancer."
    assert found[0].assertion.label == "No"
