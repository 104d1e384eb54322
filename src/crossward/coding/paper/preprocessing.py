"""The federated ICD-10 paper's preprocessing. A removed character becomes a space, so offsets stay valid."""

import re
import string
import unicodedata
from dataclasses import dataclass

_CHINESE = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]")


@dataclass(frozen=True, slots=True)
class Preprocessing:
    """Lowercases text, and optionally removes punctuation or Chinese. The paper found it best to keep both."""

    punctuation: bool = True
    chinese: bool = True

    def __call__(self, cleaned: str) -> str:
        """Return the preprocessed text. `clean` must already have made it half-width."""
        return cleaned.translate({ord(character): self._replacement(character) for character in set(cleaned)})

    def _replacement(self, character: str) -> str:
        is_punctuation = character in string.punctuation or unicodedata.category(character).startswith("P")
        removed = (is_punctuation and not self.punctuation) or (not self.chinese and _CHINESE.match(character))
        return " " if removed or character.isspace() else character.lower()[0]


def is_external_cause(code: str) -> bool:
    """Whether a code is in V01 to Y98, which the paper leaves out since those are not reimbursed."""
    return "V01" <= code[:3] <= "Y98"
