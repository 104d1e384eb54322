"""Sentences of clinical text in any language, by rule and in linear time."""

import re
from collections.abc import Iterator
from itertools import pairwise

_FULL_LINE = 50  # A line this long may have been broken by the margin, and a shorter one by its writer.
_GLANCE = 120  # No decision looks further than this many characters, which keeps the time linear.


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_TITLES = _words(
    "dr drs dra mrs prof sr sra srta st vs cf e.g i.e eg ie p.ej approx aprox poss susp хр хрон остр им св"
)
_CASED_TITLES = _words("Mr mr Ms")  # MR, MS and ms may end a sentence.
_ABBREVIATIONS = _words(
    "pt pts hx dx sx tx fx h/o s/p r/o prob neg pos abd bilat ext rt lt inf ant lat sup dept etc fig al "
    "mg mcg ml cm mm kg gr hr hrs min mo mos yr yrs wk wks tab tabs cap caps sp spp incl esp resp ca inc jr ms "
    "ej dcha dcho izq izda izdo tto enf sd sdr pac"
)
_DANGLING = _words(
    "a an the of for to in on at by with without from and or nor but not any is are was were has have had be been "
    "versus vs his her if than that as "
    "de del la el los las un una y o ni con sin por para en que и или без с со в на по не для"
)
_MODIFIERS = _words(  # These dangle too, unless they close an entry, as in "Asthma: no" and "Gastritis, acute".
    "no denies denied out possible probable likely suspected known acute chronic significant focal new active recent "
    "pulmonary pleural cardiac renal atrial myocardial"
)

_UPPER = "A-ZÀ-ÖØ-ÞΑ-ΩЀ-Я"
_HEADER = rf"[{_UPPER}]{{2}}[{_UPPER}/&'-]{{0,24}}(?: [{_UPPER}/&'()-]{{1,24}}){{0,6}} ?:"
_LABEL = r"[^\W\d_][\w/&'-]{0,24}(?: [\w/&'()-]{1,24}){0,4} ?:(?!\d\d)"
_MARKER = r"(?:[-*+] |[-*](?=[^\W\d_])|[•·▪◦●#–—]|\(?\d{1,2}[.)](?!\d)|\(?[a-z]\) |\[.?\])"

LIST_MARKER = re.compile(_MARKER)
_FIELD = re.compile(_LABEL)
_STOP = re.compile(r"""(?:[.!?]+|[。।؟])["')\]」』”]*,?""")
_RUN_ON = re.compile(rf"[{_UPPER}][^\W\d_]|[^\W\d_]{{3,24}}:")
_LAST_WORD = re.compile(r"[\w./]*")
_NEXT = re.compile(r"\s{0,40}(\S?)")
_ANSWER = re.compile(r"\s{0,9}(?:yes|no|none|denies|denied|s[ií]|да|нет)\b(?! ?\w)", re.IGNORECASE)
_LINE = re.compile(r"\S[^\n]*")
_INLINE_BREAK = re.compile(
    rf"[ \t](?<=[^:\s,][ \t])(?:[ \t]+|(?<=\t))(?=[{_UPPER}])(?={_LABEL})"  # a form's next column
    rf"|[ ,](?<![{_UPPER}/&:] )(?<!:,)(?={_HEADER})"  # a header in capitals in mid-line
    r"| (?=[•▪●])"
)
_NUMBERED = re.compile(rf"(?<![^\s,:.])(\d{{1,2}})[.)] {{1,3}}(?=[{_UPPER}])")
_CONTENT = re.compile(r"[^\s,](?:.*\S)?", re.DOTALL)


def split_sentences(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each sentence of a cleaned text, in order and without the space around it.

    A list item, a form field and a header on its own line each count as a sentence.
    """
    inline = (match.end() for match in _INLINE_BREAK.finditer(text))
    breaks = sorted({0, len(text), *_full_stops(text), *_line_breaks(text), *_numbered_items(text), *inline})
    return [found.span() for start, end in pairwise(breaks) if (found := _CONTENT.search(text, start, end))]


def _full_stops(text: str) -> Iterator[int]:
    for stop in _STOP.finditer(text):
        if _ends_sentence(text, stop):
            yield stop.end()


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    start, end = stop.span()
    mark = text[start]
    if mark not in ".!?":
        return True
    before = text[max(start - 16, 0) : start]
    word = _group(_LAST_WORD, before[::-1])[::-1]
    following = _group(_NEXT, text, end, 1)
    spaced = text[end : end + 1].isspace()
    if text[end - 1] == "," and not (following.isupper() or (following.isdigit() and not spaced)):
        return False
    if mark == "?":  # "? CHF" and "Asthma? No" are each one statement.
        return spaced and bool(before[-1:].strip(" \n\t,:(-")) and not _ANSWER.match(text, end)
    if mark == "!":
        return True
    if word in _CASED_TITLES or word.lower() in _TITLES:
        return False
    if word.isdigit() and len(word) <= 2 and _opens_item(before[: -len(word)]):
        return False
    if not spaced and text[end - 1] == ".":  # Run on, as in "cough.ASSESSMENT:", unlike "2.5", "p.o." and "E.Coli".
        return bool(_RUN_ON.match(text, end)) and (len(word) != 1 or word.isdigit())
    if following.islower() or following.isdigit():
        return not _is_abbreviation(word)
    return True


def _opens_item(before: str) -> bool:
    """Whether a number that follows these characters numbers a list item."""
    return before.rstrip(" \t")[-1:] in ("", "\n", ":", ",", ".", ";") and not before[-2:-1].isdigit()


def _is_abbreviation(word: str) -> bool:
    """Asked only when no capital follows. Cyrillic notes shorten any word, and begin sentences with a capital."""
    if word[-1:].isdigit():
        return False
    return len(word) == 1 or "." in word or word.lower() in _ABBREVIATIONS or "а" <= word[-1:] <= "я"


def _numbered_items(text: str) -> Iterator[int]:
    """In mid-line, a number starts an item only if it carries on a list: "CKD 3. Gout" is a stage."""
    last = None
    for item in _NUMBERED.finditer(text):
        number, before = int(item.group(1)), text[max(item.start() - 16, 0) : item.start()]
        if _opens_item(before) or (number - 1 == last and not re.search("[a-z] $", before)):
            last = number
            yield item.start()


def _line_breaks(text: str) -> Iterator[int]:
    wrapped = False
    for above, below in pairwise(_LINE.finditer(text)):
        adjacent = text.count("\n", above.end(), below.start()) == 1
        wrapped = adjacent and _continues(above.group().rstrip(), below.group()[:_GLANCE].rstrip(), wrapped)
        if not wrapped:
            yield below.start()


def _continues(above: str, below: str, wrapped: bool) -> bool:
    """Whether a line carries on the one above it. `wrapped` says that the one above did so itself."""
    if LIST_MARKER.match(below):
        return False
    if above.endswith(":"):
        return bool(_ANSWER.fullmatch(below.rstrip(".")))
    if above.endswith("."):
        return below[0].islower()  # The full stop itself decides.
    last = above[-_GLANCE:].split()[-1]
    entry_marks = (":", "-", "?", "ruled") if below[0].islower() else (":", "-", "?", "ruled", ",")
    answered = last.lower() in _MODIFIERS and above[: -len(last)].rstrip().endswith(entry_marks)
    if (last.lower() in _DANGLING and last != "A") or (last.lower() in _MODIFIERS and not answered):
        return below[0].islower() or not _FIELD.match(below)
    if _FIELD.match(below) and not (below[0].islower() and len(above) >= _FULL_LINE):
        return False
    if above.endswith((",", "/", "(")) or below.split()[0] in ("and", "or", "nor", "of", "is", "was", "were"):
        return True
    prose = "." in below
    if below[0].islower():
        return len(above) >= _FULL_LINE or prose or (not answered and (wrapped or _opens_prose(above)))
    capitals = not below[0].isalpha() or below[:2].isupper()  # "COPD" and "2 cm" do not show that a sentence begins.
    return len(above) >= _FULL_LINE and capitals and (prose or len(below) >= _FULL_LINE)


def _opens_prose(line: str) -> bool:
    return line[0].isupper() and not line.isupper() and not _FIELD.match(line)


def _group(pattern: re.Pattern[str], text: str, start: int = 0, group: int = 0) -> str:
    match = pattern.match(text, start)
    return match.group(group) if match else ""
