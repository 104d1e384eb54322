"""Keeping stored phrases valid under another version of PyStemmer.

A phrase is stored as stems, and versions differ: 2.2 stems "emergency" as "emerg", and 3 as "emergenc". So a model
also stores the words behind those stems. They come from the code system and the packaged rules, never from a note.
A note's other words are stored by their spelling, which does not depend on the stemmer.
"""

from dataclasses import replace
from itertools import product

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.counts import Counts
from crossward.coding.text.normalization import stem, stemmer_version
from crossward.models.folder import ModelFolder
from crossward.progress import log

_FORMAT_1_STEMMER = "3.1.0"


def save_stems(folder: ModelFolder, counts: Counts, builtin: BuiltinCoder) -> None:
    """Write the code system's words whose stems the phrases use, each with its stem."""
    used = {key for phrase in counts.phrases for key in phrase.split()}
    words = sorted({*builtin.index.vocabulary.forms, *builtin.normalizer.data["same"]})
    folder.write_json("stems", {word: stem(word) for word in words if stem(word) in used})


def with_current_stems(counts: Counts, folder: ModelFolder) -> Counts:
    """Return a stored model's counts, with its phrases as the installed stemmer writes them."""
    if not folder.has("stems"):
        if counts.phrases and stemmer_version() != _FORMAT_1_STEMMER:
            log.warning(
                "%s was trained with PyStemmer %s, and %s is installed, so a few of its phrases may not match. "
                "Install that version, or train the model again.",
                folder.path,
                _FORMAT_1_STEMMER,
                stemmer_version(),
            )
        return counts
    new_stems: dict[str, dict[str, None]] = {}
    for word, old_stem in folder.json("stems").items():
        new_stems.setdefault(old_stem, {})[stem(word)] = None
    changed = {old_stem: list(stems) for old_stem, stems in new_stems.items() if list(stems) != [old_stem]}
    return _restemmed(counts, changed) if changed else counts


def _restemmed(counts: Counts, changed: dict[str, list[str]]) -> Counts:
    """Return the counts under new stems. If a stem splits, each new phrase gets the old counts.

    If phrases merge, the most frequent one is kept. Their counts cannot be added, since a note may have had both.
    """
    phrases = {}
    for phrase, statistics in sorted(counts.phrases.items(), key=lambda item: item[1][0]):
        for keys in product(*(changed.get(key, [key]) for key in phrase.split())):
            phrases[" ".join(sorted(keys))] = statistics
    return replace(counts, phrases=phrases, local=counts.local and _restemmed(counts.local, changed))
