"""Reading brat's standoff annotations as a table of mentions."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from crossward.errors import CrosswardError
from crossward.notes.columns import plain
from crossward.notes.formats import Rows
from crossward.progress import counted, log

LABEL_WORDS = {
    **dict.fromkeys(["yes", "present", "affirmed", "positive", "historical", "conditional"], "Yes"),
    **dict.fromkeys(["no", "absent", "negated", "negative", "hypothetical", "family"], "No"),
    **dict.fromkeys(["associatedwithsomeoneelse", "notassociatedwiththepatient", "notassociatedwithpatient"], "No"),
    **dict.fromkeys(["maybe", "possible", "uncertain"], "Maybe"),
}
"""The label that each of i2b2's words and crossward's reasons means, without case or punctuation."""

_MEANINGS = LABEL_WORDS | {
    **dict.fromkeys(["pos", "certain", "patient", "history", "past", "current", "recent", "confirmed"], "Yes"),
    **dict.fromkeys(["neg", "negation", "isnegated", "denied", "ruledout", "generic"], "No"),
    **dict.fromkeys(["familyhistory", "familymember", "relative", "someoneelse", "notpatient", "nonpatient"], "No"),
    **dict.fromkeys(["speculation", "speculated", "uncertainty", "probable", "suspected", "hedged"], "Maybe"),
}
_OFF, _ON = ("false", "no", "0"), ("", "true", "yes", "1")
_DISEASE_TYPE = re.compile(r"disease|disorder|problem|diagnos|condition|finding|symptom|enfermedad|^diso$|^dx$")
_ENTITY = re.compile(r"(T\w+)\t(\S+) (\d{1,9} \d{1,9}(?:;\d{1,9} \d{1,9})*)\t(.*)")
_ATTRIBUTE = re.compile(r"[AM]\w+\t(\S+) ([TE]\w+) ?(.*)")
_EVENT = re.compile(r"(E\w+)\t\S+:(T\w+).*")


def brat_rows(files: Mapping[str, Path], read: Callable[[Path], str]) -> Rows:
    """Yield a row for each annotated disease. An entity without an attribute that says otherwise is Yes.

    Args:
        files: The .ann files, by note id. The .txt file of the same name has the note.
        read: Returns a file's text.
    """
    yield ("note_id", "text", "disease", "start", "end", "label")
    types = {plain(entity[2]) for file in files.values() for _, entity in _matches(_ENTITY, read(file))}
    diseases = {kind for kind in types if _DISEASE_TYPE.search(kind) or kind in LABEL_WORDS} or types
    other_types: Counter[str] = Counter()
    unknown: set[str] = set()
    for note_id, file in files.items():
        text, annotations = read(file.with_suffix(".txt")), read(file)
        labels = _labels(annotations, unknown)
        for number, line in _matches(re.compile("T.*"), annotations):
            if not (entity := _ENTITY.fullmatch(line[0])):
                raise CrosswardError(f"{file}, line {number}, is not a brat entity. Save it from brat again.")
            if plain(entity[2]) not in diseases:
                other_types[entity[2][:40]] += 1
                continue
            source, start, end = _located(text, entity[3], entity[4], f"{file}, line {number},")
            found = {LABEL_WORDS.get(plain(entity[2])), *labels.get(entity[1], ())}
            label = next((label for label in ("No", "Maybe") if label in found), "Yes")
            cells = {"note_id": note_id, "text": source, "disease": source[start:end], "label": label}
            yield cells | {"start": str(start), "end": str(end)}
    if other_types:
        count = counted(other_types.total(), "annotation")
        log.warning("Left out %s of types that are not diseases: %s.", count, ", ".join(sorted(other_types)))
    if unknown:
        log.warning("These brat attributes are not known, and changed no label: %s.", ", ".join(sorted(unknown)))


def _matches(pattern: re.Pattern[str], annotations: str) -> Iterator[tuple[int, re.Match[str]]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", annotations), 1):
        if match := pattern.fullmatch(line):
            yield number, match


def _labels(annotations: str, unknown: set[str]) -> dict[str, set[str]]:
    """Return the labels that each entity's attributes mean, and add the names of other attributes to `unknown`."""
    triggers = {event[1]: event[2] for _, event in _matches(_EVENT, annotations)}
    labels: dict[str, set[str]] = {}
    for _, attribute in _matches(_ATTRIBUTE, annotations):
        name, value = plain(attribute[1]), plain(attribute[3].strip())
        if name in _MEANINGS and value in _OFF:
            label: str | None = "No" if name in ("present", "affirmed", "patient") else "Yes"
        elif name in _MEANINGS and value in _ON:
            label = _MEANINGS[name]
        elif name in ("experiencer", "subject"):
            label = "Yes" if value == "patient" else "No"
        else:
            is_about_assertion = re.search("assert|label|status|polar|certain|neg|factual|context|modal", name)
            label = _MEANINGS.get(value) if is_about_assertion or value not in ("yes", "no") else None
        if label:
            labels.setdefault(triggers.get(attribute[2], attribute[2]), set()).add(label)
        else:
            unknown.add(attribute[1][:40])
    return labels


def _located(text: str, offsets: str, quoted: str, where: str) -> tuple[str, int, int]:
    """Return the text that an entity's offsets count in, and its start and end. Fragments make one span."""
    spans = [[*map(int, pair.split())] for pair in offsets.split(";")]
    for source in (text, text.replace("\r\n", "\n"), "\ufeff" + text):
        if " ".join(source[start:end] for start, end in spans).split() == quoted.split() != []:
            return source, min(start for start, _ in spans), max(end for _, end in spans)
    raise CrosswardError(f"{where} has offsets that do not mark its words in the .txt file. Export both again.")
