"""A note's statements, each with the purpose of the section that it stands in."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, lru_cache

from crossward.assertion.cues.context import AnalyzedText
from crossward.coding.billing.guideline_data import load
from crossward.notes.sentences import LIST_MARKER

_MAX_BARE_LENGTH, _MAX_BARE_ITEM = 300, 120
_PROSE = re.compile(
    r"\b(?:patient|pt|he|she|we|they|his|her|is|was|were|are|has|have|had|will|would|should|continue|start"
    r"|recommend\w*|including|discussed|advised|reviewed|ordered|prescribed|refer(?:red)?|obtain|check)\b"
    r"|(?-i:\bI (?=[a-z]{2,7}\b))",
    re.IGNORECASE,
)
_REMARK = re.compile(  # the label of a line under one problem of an assessment
    r" ?(?:\w+ ){0,3}(?:(?P<plan>treatment|education|counseling|testing|referrals?|agreements?|plan|orders)"
    r"|reasoning|status):",
    re.IGNORECASE,
)
_MORE_PROBLEMS = re.compile(r"(?:active|resolved|other) problems")  # as Epic lists them after the principal problem
_HEADER = re.compile(r"[#*=\[ ]{0,6}([^:]{1,70}?)[*=\] ]{0,4}(?::|- |,?$)[\s,]*")
_MAIN_HEADER = re.compile(r"\b(?:principal|primary)\b")


class Role(StrEnum):
    """What a section is for. `data/guidelines/sections.toml` has the headers of each."""

    FINAL = "final"
    """The diagnoses at discharge, or after a procedure."""
    ASSESSMENT = "assessment"
    ADMITTING = "admitting"
    """The diagnoses on admission, or before a procedure."""
    DIFFERENTIAL = "differential"
    COURSE = "course"
    PLAN = "plan"
    COMPLAINT = "complaint"
    HISTORY = "history"
    PAST = "past"
    FAMILY = "family"
    SOCIAL = "social"
    MEDICATIONS = "medications"
    ALLERGIES = "allergies"
    INSTRUCTIONS = "instructions"
    EXAMINATION = "examination"
    RESULTS = "results"
    PROCEDURE = "procedure"
    TECHNIQUE = "technique"
    NARRATIVE = "narrative"
    """Under no header."""


DIAGNOSTIC = frozenset({Role.FINAL, Role.ASSESSMENT})
"""The sections in which the provider states the diagnoses."""


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    """One sentence or item of a list, without its header and its list number."""

    start: int
    end: int
    role: Role
    section: int
    """The number of its section in the note."""
    place: int
    """How many statements come before it in that section."""
    opens_item: bool
    """Whether it is first in its line, list item or section."""
    is_prose: bool
    """Whether it is a sentence about the care, as against the bare name of a problem."""
    is_labelled_principal: bool = False


def find_statements(analyzed: AnalyzedText) -> list[Statement]:
    """The statements of a note. A short text without headers is a list of diagnoses, so it is read as an assessment."""
    text = analyzed.text
    names = [analyzed.section(start) for start, _ in analyzed.sentences]
    is_short = len(text) <= _MAX_BARE_LENGTH or all(end - start <= _MAX_BARE_ITEM for start, end in analyzed.sentences)
    has_headers = any(name and role_of(name) in DIAGNOSTIC | {Role.HISTORY, Role.COMPLAINT} for name in names)
    is_bare = is_short and not has_headers and (len(text) <= _MAX_BARE_LENGTH or not _PROSE.search(text))
    default = Role.ASSESSMENT if is_bare else Role.NARRATIVE
    statements: list[Statement] = []
    role, section, place, previous_name, previous_end, is_principal = default, 0, 0, None, 0, False
    line_role: Role | None = None
    for name, (start, end) in zip(names, analyzed.sentences, strict=True):
        opens_item = "\n" in text[previous_end:start] or not place
        header = _header(name, text, start, end) if name else None
        if name is None and previous_name is not None:
            role, section, place, is_principal = default, section + 1, 0, False
        elif name and (header or name != previous_name) and (opened := role_of(name)):
            opened = role if role == Role.FINAL and _MORE_PROBLEMS.fullmatch(name) else opened
            role, section, place, opens_item = opened, section + 1, 0, True
            is_principal = bool(_MAIN_HEADER.search(name))
            start = header.end() if header else start
        previous_name, previous_end = name, end
        if marker := LIST_MARKER.match(text, start, end):
            start, opens_item = marker.end(), True
        line_role = None if opens_item else line_role
        if role in (Role.ASSESSMENT, Role.COURSE) and (label := _REMARK.match(text, start, end)):
            start, opens_item, line_role = label.end(), False, Role.PLAN if label["plan"] else role
        if any(map(str.isalpha, text[start:end])):
            is_prose = line_role is not None or bool(_PROSE.search(text, start, end))
            if role == Role.PROCEDURE and is_prose and place:  # After its name, a procedure is told step by step.
                role = Role.TECHNIQUE
            statements.append(
                Statement(start, end, line_role or role, section, place, opens_item, is_prose, is_principal)
            )
            place += 1
    return statements


@lru_cache(1 << 12)
def role_of(header: str) -> Role | None:
    """The role of a section, by its header in lower case."""
    return next((role for role, pattern in _patterns() if pattern.fullmatch(header)), None)


@cache
def _patterns() -> list[tuple[Role, re.Pattern[str]]]:
    return [(Role(role), re.compile(pattern)) for role, pattern in load("sections")["roles"].items()]


def _header(name: str, text: str, start: int, end: int) -> re.Match[str] | None:
    """The header with this name, if the sentence starts with it."""
    found = _HEADER.match(text, start, end) if name[0] in text[start : start + 8].lower() else None
    return found if found and found[1].lower().split() == name.split() else None
