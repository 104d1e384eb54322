"""Checkboxes, and questions with their answers."""

import re
from collections.abc import Iterator

from crossward.assertion.cues.patterns import Mark, mark
from crossward.assertion.labels import Reason
from crossward.notes.sentences import BOX

_BOX = re.compile(BOX)
_MARKED_BLANK = re.compile(r"_[xX✓✔]_")
_BOX_OR_BLANK = re.compile(rf"{BOX}|_{{2,6}}")
_EMPTY = re.compile(r"[\[(][ _]*[\])]|_+|[☐□❏❑▢◻⬜○◯]")
_CROSSES, _TICKS = "✗✘❌", "✓✔✅"
_BULLETS = "○◯●■□◼◻"  # These are checkboxes only where empty and filled ones stand together.
_NEARBY = 300  # characters

_YES = "yes|y|yeah|yep|yup|positive|present|true|s[ií]|да"
_NO = "no|n|nope|none|never|denies|denied|negative|neg|absent|false|nunca|нет"
_UNSURE = r"unsure|not sure|unknown|uncertain|maybe|possibly|(?:i )?(?:don'?t|do not) (?:know|remember|recall)"
_OPTION = rf"(?:(?P<yes>{_YES})|(?P<unsure>{_UNSURE})|(?P<no>{_NO})|n/a)\b"
_OPTION_AFTER_BOX = re.compile(rf"(?P<box>{BOX}) ?{_OPTION}(?! [a-z])[ \t/,|]*", re.IGNORECASE)
_OPTION_AFTER_BOX_IN_ROW = re.compile(rf"(?P<box>{BOX}) ?{_OPTION}[ \t/,|]*", re.IGNORECASE)
_OPTION_BEFORE_BOX = re.compile(rf"\b{_OPTION} ?(?P<box>{BOX})[ \t/,|]*", re.IGNORECASE)
_BARE_PAIR = re.compile(rf"(?P<yes>{BOX})[ \t|]*(?P<no>{BOX})")
_NO_THEN_YES = re.compile(r"\bno[ \t|/]+yes\b", re.IGNORECASE)

_SPEAKER = r"(?:\[[\w ]{1,12}\]:?|(?:a|ans|answer|response|reply|patient|pt|client|parent|mother|mom|p|r)\d?[ ]?[:.)-])"
_ANSWER = re.compile(
    rf"""[\s:.=>→|–—*(\["-]{{0,40}}
    (?:{_SPEAKER}\s{{0,4}}|(?:the\ )?(?:patient|pt|s?he)\ (?:(?:say|answer|state)s|said|answered)\ )?
    "? (?:(?:um+|uh+|oh|well|mm+)\W{{1,3}}){{0,2}}
    (?: (?P<unsure> (?:i'?m\ |i\ am\ )?(?:{_UNSURE.replace(" ", "[ ]")})|i\ think\ so|might\ have|no\ idea )
    | (?P<no> (?:(?:patient|pt|s?he)\ )?(?:{_NO})(?:\ (?:sir|ma'am|doctor|i|never|not|reported))?
        | not\ (?:really|at\ all|that\ i|to\ my|recently)[\w ']{{0,20}}
        | i\ (?:do|have|did)(?:n'?t|\ not)(?:\ think\ so)? | nothing(?:\ like\ that)? | 0 )
      (?!\ (?!(?:do|have|don|haven|that|really)\b|(?-i:[A-Z][a-z])[\w ]{{1,40}}\?)\w|/)
    | (?P<yes> (?:{_YES}|i\ do|i\ have|i\ did|sometimes|occasionally|often|a\ little|uh-huh|correct)(?!/)
        | several\ days | more\ than\ half | nearly\ every\ day )
    ) \b""",
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_THE_PATIENT = re.compile(r"\b(?:you|your)\b|^\W*(?:\w+:\s*)?(?:any|does|has|did)\b", re.IGNORECASE)
_QUESTION_MARK = re.compile(r"\?(?<=[\w)]\?)|\?(?<=\w \?)(?=\s+(?:(?:Yes|No)\b(?! \w)|\[\w))")
_PLUS = re.compile(r"(?<![\w+/-])\+[^\W\d_]|(?:^|[,;:] )\+ [^\W\d_]|[^\W\d_] ?\+(?=[,;.]|$)")
_MINUS_BEFORE = re.compile(
    r"(?:(?<=[,;:] )|(?<=[,;])|(?<=\w )(?=[-−–]\w)|(?=[-−–][\w ]{2,20}, \+)(?<!\S))"
    r"(?P<cue>[-−–]) ?(?P<name>[^\W\d_][\w /']{1,40})"
)
_MINUS_AFTER = re.compile(r"(?P<name>[^\W\d_][\w /']{1,40}?) ?(?P<cue>[-−–])(?=[,;.]|$)")


def form_marks(text: str, start: int, end: int) -> Iterator[Mark]:
    """Yield the marks that checkboxes, signs and answers give to the sentence `text[start:end]`."""
    has_blanks = text.find("__", start, end) >= 0 and _MARKED_BLANK.search(text, max(start - _NEARBY, 0), end + _NEARBY)
    if boxes := list((_BOX_OR_BLANK if has_blanks else _BOX).finditer(text, start, end)):
        if choices := _choices(text, start, end):
            yield from _chosen(text, start, end, choices)
            return
        yield from _ticked(text, start, end, boxes)
    if text.find("?", start, end) >= 0:
        yield from _answered(text, start, end)
    if text.find("+", start, end) >= 0 and _PLUS.search(text, start, end):
        for pattern in (_MINUS_BEFORE, _MINUS_AFTER):  # "+cough, -fever"
            for found in pattern.finditer(text, start, end):
                yield mark(text, found.span("name"), found.span("cue"), Reason.NEGATED)


def _choices(text: str, start: int, end: int) -> list[tuple[int, int, Reason]]:
    """Return each group of choices such as "☐ Yes ☒ No", with the reason that its marked box gives."""
    after, before = (
        list(pattern.finditer(text, start, end)) for pattern in (_OPTION_AFTER_BOX_IN_ROW, _OPTION_BEFORE_BOX)
    )
    options = before if before and (not after or before[0].start() < after[0].start()) else after
    if len(options) == 1 and options is after and not _OPTION_AFTER_BOX.match(text, options[0].start(), end):
        return []  # "☒ No fever" is one item.
    groups: list[list[re.Match[str]]] = []
    for option in options:
        if groups and groups[-1][-1].end() == option.start():
            groups[-1].append(option)
        else:
            groups.append([option])
    if groups:
        return [(group[0].start(), group[-1].end(), _reason_of_choice(group)) for group in groups]
    pairs = list(_BARE_PAIR.finditer(text, start, end))  # Two columns of boxes, under "Yes" and "No".
    yes = "no" if pairs and _NO_THEN_YES.search(text, max(start - 4 * _NEARBY, 0), end) else "yes"
    return [(*pair.span(), Reason.NEGATED if _EMPTY.fullmatch(pair[yes]) else Reason.PRESENT) for pair in pairs]


def _reason_of_choice(options: list[re.Match[str]]) -> Reason:
    chosen = next((option for option in options if not _EMPTY.fullmatch(option["box"])), None)
    return _reason_of_answer(chosen) if chosen else Reason.HYPOTHETICAL


def _reason_of_answer(answer: re.Match[str]) -> Reason:
    return Reason.PRESENT if answer["yes"] else Reason.UNCERTAIN if answer["unsure"] else Reason.NEGATED


def _labels(text: str, start: int, end: int, controls: list[tuple[int, int]], *, follow: bool) -> list[tuple[int, int]]:
    """Return the offsets of each control's label, which either follows it or comes before it."""
    if follow:
        return list(zip((last for _, last in controls), [*(first for first, _ in controls[1:]), end], strict=True))
    return list(zip([start, *(last for _, last in controls[:-1])], (first for first, _ in controls), strict=True))


def _chosen(text: str, start: int, end: int, choices: list[tuple[int, int, Reason]]) -> Iterator[Mark]:
    controls = [(first, last) for first, last, _ in choices]
    follow = not any(map(str.isalpha, text[start : controls[0][0]]))
    for label, (first, last, reason) in zip(_labels(text, start, end, controls, follow=follow), choices, strict=True):
        question = text.rfind("?", *label)
        if question >= 0:
            yield mark(text, label, (question, question + 1), Reason.PRESENT)
        yield mark(text, label, (first, first + len(text[first:last].rstrip(" \t/,|"))), reason)


def _ticked(text: str, start: int, end: int, boxes: list[re.Match[str]]) -> Iterator[Mark]:
    """Yield a mark for each box with a label of its own. An empty box denies its label."""
    nearby = set(text[max(start - _NEARBY, 0) : end + _NEARBY])
    is_empty = [
        bool(_EMPTY.fullmatch(box[0])) or (box[0] in _CROSSES and (box[0] == "❌" or not nearby.isdisjoint(_TICKS)))
        for box in boxes
    ]
    follow = boxes[0].start() == start or any(map(str.isalpha, text[boxes[-1].end() : end]))
    labels = _labels(text, start, end, [box.span() for box in boxes], follow=follow)
    for box, label, empty in zip(boxes, labels, is_empty, strict=True):
        if box[0] in _BULLETS and box[0] != "□" and nearby.isdisjoint("●◉■◼☑☒"):
            continue
        yield mark(text, label, box.span(), Reason.NEGATED if empty else Reason.PRESENT)


def _answered(text: str, start: int, end: int) -> Iterator[Mark]:
    """Yield a mark for each question that is answered, or that is put to the patient and left open."""
    for question in _QUESTION_MARK.finditer(text, start, min(end + 24, len(text))):
        if question.start() >= end:
            return
        asked = start, question.start()
        if answer := _ANSWER.match(text, question.end(), question.end() + _NEARBY):
            yield mark(text, asked, question.span(), Reason.PRESENT)
            yield mark(text, asked, answer.span(answer.lastgroup or 0), _reason_of_answer(answer))
            start = answer.end()
        elif _ASKS_THE_PATIENT.search(text[start : question.start()]):
            yield mark(text, asked, question.span(), Reason.HYPOTHETICAL)
        start = max(start, question.end())
