import re
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest

from crossward.assertion.cues.batch_lookup import REASONS, AssertionLookup
from crossward.assertion.cues.context import Cues


@pytest.mark.parametrize("language", ["en", "es", "ru"])
def test_the_batch_lookup_agrees_with_the_single_lookup_on_every_span(language):
    lines = (Path(__file__).parent / "sentences" / f"{language}.txt").read_text(encoding="utf-8").splitlines()
    texts = [re.sub(r"^\w+ +|\[\[|\]\]", "", line).replace("\\n", "\n") for line in lines if "[[" in line]
    cues = Cues.load(language)
    analyzed_texts = [cues.read(text) for text in ["", *texts]]
    spans = [
        (number, first.start(), last.end())
        for number, analyzed in enumerate(analyzed_texts)
        for first, last in combinations_with_replacement(re.finditer(r"[^\W_]+", analyzed.text), 2)
    ]
    expected = [analyzed_texts[number].assertion(start, end).reason for number, start, end in spans]
    assert len(set(expected)) > 2
    assert [REASONS[index] for index in AssertionLookup(analyzed_texts).reasons(*np.array(spans).T)] == expected
