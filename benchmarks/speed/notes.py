"""Made-up coded notes of any number and length, for timing. Scores on them are no evidence of accuracy.

Codes and words both follow Zipf's law. A diagnosis goes by its official name, a shortened one, or a made-up word that
only training can teach. Around the diagnoses stand denials, and prose of random words, which has more distinct phrases
than real prose has.
"""

import random
import re
from collections import Counter
from functools import cache
from itertools import accumulate, product

import pandas as pd

from crossward.coding.text.normalization import Normalizer
from crossward.icd.system import CodeStatus, CodeSystem

PAPER_TOKENS, PAPER_CODES = 65, 17_745
CHARACTERS_A_TOKEN = 4.1
"""Of these notes, under the word pieces of BERT and MiniLM."""

_STATED = ("{}.", "{}.", "Known {}.", "Treated for {}.", "Assessment: {}.", "History of {}.", "Probable {}.")
_DENIED = ("No {}.", "No evidence of {}.", "Denies {}.", "Mother had {}.", "{} was ruled out.")
_HEADERS = ("History of present illness", "Examination", "Results", "Hospital course", "Medications", "Plan")
_JOINING = "the the of of and and with was was to in a on for at is had were by after , , , no not from but"
_PROSE = """
patient day admitted showed left right given started normal mg daily pain blood treatment examination history days
performed revealed hospital continued stable noted months years presented study discharged improved follow-up mild
level dose chest abdominal surgery scan pressure rate test negative positive weeks symptoms oral intravenous increased
due home clinic morning evening lower upper small large findings previous time well tolerated transferred unit care
count culture urine fluid heart lung renal liver biopsy ultrasound imaging lesion mass area cm fever weight therapy
received remained required underwent reported observed placed removed held resumed advised reviewed seen repeated
course plan team family diet exercise walking sleep appetite temperature pulse oxygen saturation sodium potassium
creatinine glucose hemoglobin platelets antibiotics insulin aspirin heparin drain catheter wound dressing soft clear
regular tender alert oriented bilateral severe moderate acute chronic slight marked further second first last next
"""


def coded_notes(count: int, tokens: int = PAPER_TOKENS, codes: int = PAPER_CODES, seed: int = 0) -> pd.DataFrame:
    """`count` notes of `tokens` word pieces on average: id, patient, text, and codes joined by semicolons.

    A note of 65 tokens has about four codes, and one of 2,500 about thirteen. Every one of the `codes` occurs if there
    are at least as many notes. Notes of different seeds share their codes and wording, so one seed can test another.
    """
    writer = _Writer(ranked_codes(codes), seed)
    rare = writer.draw.sample(writer.codes, codes) if count >= codes else []
    rows = []
    for number in range(count):
        length = tokens * writer.draw.gammavariate(5, 1 / 5)
        labels = writer.some_codes(max(1, round(min(length / 16, length ** (1 / 3)))), rare[number : number + 1])
        patient = writer.draw.randrange(max(2, count // 2))
        text = writer.note(labels, length * CHARACTERS_A_TOKEN)
        rows.append((f"{seed}-{number}", f"p{seed}-{patient}", text, ";".join(labels)))
    return pd.DataFrame(rows, columns=["id", "patient", "text", "codes"])


def ranked_codes(count: int = PAPER_CODES) -> list[str]:
    """So many of ICD-10-CM's billable codes, commonest first: everyday diagnoses, then mostly those of short names."""
    return list(_names())[:count]


class _Writer:
    def __init__(self, codes: list[str], seed: int) -> None:
        self.codes, self.draw = codes, random.Random(seed)
        self._names, self._words = _names(), _vocabulary()
        self._code_weights, self._word_weights = _zipf(len(codes), 1.1), _zipf(len(self._words), 1.35)
        self._joining = _JOINING.split()

    def some_codes(self, count: int, given: list[str]) -> list[str]:
        drawn = self.draw.choices(self.codes, cum_weights=self._code_weights, k=count - len(given))
        return list(dict.fromkeys(given + drawn))

    def note(self, labels: list[str], characters: float) -> str:
        draw = self.draw
        sentences = [self._mention(code, _STATED) for code in labels if draw.random() < 0.92]
        written = sum(len(each) + 1 for each in sentences)
        while not sentences or written < characters - 42:
            kind = draw.random()
            if kind < 0.12:
                sentences.append(self._mention(self.some_codes(1, [])[0], _DENIED))
            else:
                sentences.append(self._mention(draw.choice(labels), _STATED) if kind < 0.2 else self._prose())
            written += len(sentences[-1]) + 1
        draw.shuffle(sentences)
        for place in range(12, len(sentences), 12):
            sentences[place] = f"\n\n{draw.choice(_HEADERS)}:\n{sentences[place]}"
        return " ".join(sentences)

    def _mention(self, code: str, templates: tuple[str, ...]) -> str:
        sentence = self.draw.choice(templates).format(self.draw.choice(self._names[code]))
        return sentence[0].upper() + sentence[1:]

    def _prose(self) -> str:
        draw, words = self.draw, []
        for word in draw.choices(self._words, cum_weights=self._word_weights, k=draw.randint(2, 11)):
            kind = draw.random()
            words.append(word)
            if kind < 0.5:
                words.append(draw.choice(self._joining) if kind > 0.06 else f"{draw.lognormvariate(3, 1.2):.3g}")
        return " ".join(words).replace(" ,", ",").rstrip(",").capitalize() + "."


def _zipf(count: int, exponent: float) -> list[float]:
    return list(accumulate((rank + 10) ** -exponent for rank in range(count)))


@cache
def _names() -> dict[str, tuple[str, ...]]:
    """Every billable code, commonest first, with the ways in which it is written."""
    system, draw = CodeSystem.builtin(), random.Random(0)
    everyday: dict[str, list[str]] = {}
    for code, name in Normalizer.shipped().data["index"]:
        everyday.setdefault(code, []).append(name)
    billable = [
        code
        for entry in system.entries
        for code in system.completions(entry) or [entry]
        if system.status(code) == CodeStatus.BILLABLE
    ]
    official = {code: system.describe(code).lower() for code in billable}
    billable.sort(key=lambda code: (code not in everyday, len(official[code]) * draw.uniform(1, 3)))
    names = {}
    for code, made_up in zip(billable, _made_up(), strict=False):
        plain = " ".join(re.sub(r"\(.*?\)|\[.*?\]|,? ?\b(?:unspecified|other|specified)\b", "", official[code]).split())
        plain = plain.strip(", ") or official[code]
        short = " ".join(plain.partition(",")[0].split()[:4])
        names[code] = (plain, *(draw.choice(everyday.get(code, [each])) for each in (plain, short, short)), made_up)
    return names


@cache
def _vocabulary() -> list[str]:
    """Everyday words, then the code system's, then made-up ones that stand for drugs, places and slips of the pen."""
    descriptions = " ".join(entry.description for entry in CodeSystem.builtin().entries.values())
    medical = [word for word, _ in Counter(re.findall("[a-z]{4,}", descriptions.lower())).most_common()]
    random.Random(0).shuffle(medical)
    return list(dict.fromkeys([*_PROSE.split(), *medical, *reversed(_made_up())]))


@cache
def _made_up() -> list[str]:
    syllables = [onset + vowel for onset in "bcdflmnprstv" for vowel in "aeio"]
    words = ["".join(parts) for parts in product(syllables, syllables, syllables, ("l", "n", "x"))]
    random.Random(0).shuffle(words)
    return words
