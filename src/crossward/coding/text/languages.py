"""The shipped names and words in the language of the notes. A trained model keeps its own copy."""

from collections.abc import Collection, Iterator
from importlib.resources import files
from itertools import islice
from typing import Any

from crossward.assertion.cues.detection import language_of
from crossward.icd.system import CodeSystem

_SAMPLE_TITLES = 20


def wording_for(system: CodeSystem, languages: Collection[str]) -> dict[str, Any]:
    """Return what a `Normalizer` needs besides `wording.toml`, for notes in these languages.

    ICD-10-CM gets English names for findings or, for Spanish notes, Spanish names and a glossary. An ICD-10 with
    Russian titles gets Russian names.
    """
    if system.is_icd10cm and "es" in languages:
        entries = (line.split(" = ") for line in _lines("languages/es-words.txt"))
        glossary = {form: english for forms, english in entries for form in forms.split("; ")}
        return {"glossary": glossary, "local_names": names_in("languages/es-names.txt")}
    if system.is_icd10cm:
        return {"local_names": names_in("languages/en-names.txt")}
    titles = " ".join(entry.description for entry in islice(system.entries.values(), _SAMPLE_TITLES))
    if system.icd_version == 10 and language_of(titles) == "ru":
        return {"local_names": names_in("languages/ru-names.txt")}
    return {}


def names_in(file: str) -> list[list[str]]:
    """Return [code, name] for each name in a data file, whose lines have a code and then its names."""
    entries = (line.split(" ", 1) for line in _lines(file))
    return [[code, name] for code, listed in entries for name in listed.split("; ")]


def spanish_inflections(word: str) -> list[str]:
    """Return the regular plural and feminine forms of a Spanish noun or adjective, without accents."""
    if word.endswith("o"):
        return [f"{word}s", f"{word[:-1]}a", f"{word[:-1]}as"]
    if word.endswith("dor"):
        return [f"{word}es", f"{word}a", f"{word}as"]
    if word.endswith("z"):
        return [f"{word[:-1]}ces"]
    return [word + ("s" if word[-1] in "aeiu" else "es")]


def _lines(file: str) -> Iterator[str]:
    text = (files("crossward.coding") / "data" / file).read_text("utf-8")
    return (line for line in text.splitlines() if line and not line.startswith("#"))
