import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossward.notes.sentences import split_sentences


def sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Ms. Ray saw Dr. Lee today.",
        "An opacity, e.g. Pneumonia.",
        "Takes 2.5 mg p.o. b.i.d. for pain.",
        "Grew E. coli and S.Aureus.",
        "Atelectasis vs. Pneumonia.",
        "Хр. гастрит, ст. обострения.",
        "1. Heart failure.",
        "Dyspnea, ? CHF",
        "Asthma? No.",
        "There is no evidence of\npulmonary edema.",
        "There is no history of\nCOPD.",
        "The patient denies chest\npain.",
        "CHIEF COMPLAINT: Cough.",
    ],
)
def test_one_sentence_stays_whole(text):
    assert sentences(text) == [text]


@pytest.mark.parametrize(
    "marked",
    [
        "No fever. |Has gout.",
        "no fever. |has gout.",
        "Is it gout? |It is!",
        "Denies cough.|ASSESSMENT: Gout.",
        "Denies cough |ASSESSMENT: Gout.",
        "No cough.,|PLAN:, |1. Rest.,|2. Fluids.",
        "Takes 5 mg. |Feels well.",
        "Has hepatitis B. |Feels well.",
        "Severe MR. |Normal size.",
        "Pain is 5. |No fever.",
        "1. Gout\n|2. Asthma",
        "1. No gout. |2. Asthma",
        "- no gout\n|- asthma",
        "Gout\n|Asthma\n|Heart failure",
        "gout\n|asthma\n|heart failure",
        "Asthma: no\n|Gout: yes",
        "Asthma: no   |Gout: yes",
        "Family history:\n|gout",
        "No sign of\n\n|gout",
        "无发热。|咳嗽三天。",
        "Гастрит. |Язва желудка?",
        "Sin fiebre. |Él tose.",
    ],
)
def test_text_splits_at_each_bar(marked):
    assert sentences(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


@settings(derandomize=True, deadline=None)
@given(st.text("aB1 .?!,:-\n\t(。я") | st.text())
def test_sentences_are_in_order_and_lose_only_spaces_and_commas(text):
    spans = split_sentences(text)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    assert all(part and part == part.strip() for part in sentences(text))
    assert not "".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)).replace(",", "").strip()


@pytest.mark.parametrize("piece", ["a", "A ", " ", ".", "a.", "a\n", "\n", "1. ", "AB,", "? ", "Ab  ", ","])
def test_time_is_linear(piece):
    def seconds(repeats):
        began = time.process_time()
        split_sentences("x" + piece * repeats + "x")
        return time.process_time() - began

    assert seconds(30_000) < 30 * seconds(3_000) + 0.1
