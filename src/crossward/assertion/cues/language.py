"""Choosing the cues that a model is trained with."""

from collections import Counter
from collections.abc import Sequence

from crossward.assertion.cues.context import LANGUAGES, Cues
from crossward.assertion.cues.detection import language_of

_SAMPLE_SIZE = 200


def cues_for(texts: Sequence[str], named: Sequence[str] = ()) -> tuple[Cues, list[str]]:
    """Return the cues to use, and the names of their sources.

    Args:
        texts: The training notes. Their commonest language is assumed of any text that does not show its own.
        named: Languages or cue files that the user chose. If there are any, nothing is detected.
    """
    if named:
        return Cues.load(*named), list(named)
    counts = Counter(map(language_of, texts[:: len(texts) // _SAMPLE_SIZE + 1]))
    commonest = max(LANGUAGES, key=lambda language: counts[language])
    return Cues.by_language(commonest), [commonest]
