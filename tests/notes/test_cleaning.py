import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward.notes.cleaning import clean

AWKWARD = st.text(st.sampled_from(list("a \r\n\t\x00\u0301\u200b\xadＨ１㎡肺😀ﬁ℃")), max_size=12)


@pytest.mark.parametrize(
    ("given", "cleaned"),
    [
        ("a\r\nb\rc", "a\nb\nc"),
        ("ＨＴＮ，肺炎", "HTN,肺炎"),
        ("Me\u0301nie\u0300re’s", "Ménière's"),
        ("pneu\xadmonia\xa0\x00", "pneumonia  "),
        ("\x1b[31mgout\x1b[0m", "gout"),
    ],
)
def test_text_is_normalized(given, cleaned):
    assert clean(given).text == cleaned


@given(AWKWARD, st.sampled_from(["gout", "ｇｏｕｔ", "go\u200but"]), AWKWARD)
def test_offsets_map_between_the_original_and_the_cleaned_text(before, word, after):
    cleaned = clean(f"{before} {word} {after}")
    start = cleaned.text.index("gout")
    span = cleaned.span(start, start + 4)
    assert (span.start, span.text) == (len(before) + 1, word)
    assert cleaned.locate(span.start, span.end) == (start, start + 4)
