"""The paper's preprocessing. Characters give way to spaces one for one, so offsets into the cleaned text still hold."""

import re
import string
import unicodedata
from dataclasses import dataclass

_CHINESE = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")


@dataclass(frozen=True, slots=True)
class Preprocessing:
    """Which characters are kept. The paper found it best to keep both."""

    punctuation: bool = True
    chinese: bool = True

    def __call__(self, cleaned: str) -> str:
        """Of a text that `clean` has already made half-width."""
        return cleaned.translate({ord(each): self._stand_in(each) for each in set(cleaned)})

    def _stand_in(self, character: str) -> str:
        is_punctuation = character in string.punctuation or unicodedata.category(character).startswith("P")
        removed = (is_punctuation and not self.punctuation) or (not self.chinese and _CHINESE.match(character))
        return " " if removed or character.isspace() else character.lower()[0]


def is_external_cause(code: str) -> bool:
    """V01 to Y98, which the paper leaves out since they are not reimbursed."""
    return "V01" <= code[:3] <= "Y98"
