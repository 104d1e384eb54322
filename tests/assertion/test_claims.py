import re
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest

from crossward.assertion.cues.batch_lookup import REASONS, AssertionLookup
from crossward.assertion.cues.context import Cues


@pytest.mark.parametrize("language", ["en", "es", "ru"])
def test_the_map_says_of_every_run_of_words_what_a_reading_says(language):
    lines = (Path(__file__).parent / "sentences" / f"{language}.txt").read_text(encoding="utf-8").splitlines()
    texts = [re.sub(r"^\w+ +|\[\[|\]\]", "", line).replace("\\n", "\n") for line in lines if "[[" in line]
    cues = Cues.load(language)
    readings = [cues.read(text) for text in ["", *texts]]
    spans = [
        (number, first.start(), last.end())
        for number, reading in enumerate(readings)
        for first, last in combinations_with_replacement(re.finditer(r"[^\W_]+", reading.text), 2)
    ]
    expected = [readings[number].assertion(start, end).reason for number, start, end in spans]
    assert len(set(expected)) > 2
    assert [REASONS[each] for each in AssertionLookup(readings).reasons(*np.array(spans).T)] == expected
