"""A rule-based sentence splitter for clinical text, which runs in linear time."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

_FULL_LINE = 50  # A line this long may have been wrapped at the margin. A shorter one was ended on purpose.
_MAX_LOOKAHEAD = 120  # No rule looks further than this many characters, which keeps the time linear.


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
_CONNECTING_WORDS = _words(  # A line that ends in one of these is unfinished.
    "a an the of for to in on at by with without from and or nor but not any is are was were has have had be been "
    "versus vs his her if than that as "
    "de del la el los las un una y o ni con sin por para en que и или без с со в на по не для"
)
_MODIFIERS = _words(  # Likewise, unless they close an entry, as in "Asthma: no" and "Gastritis, acute".
    "no denies denied out possible probable likely suspected known acute chronic significant focal new active recent "
    "pulmonary pleural cardiac renal atrial myocardial"
)
_UNFINISHED = _CONNECTING_WORDS | _MODIFIERS

_UPPER = "A-ZÀ-ÖØ-ÞΑ-ΩЀ-Я"
_HEADER = rf"[{_UPPER}]{{2}}[{_UPPER}/&'-]{{0,24}}(?: [{_UPPER}/&'()-]{{1,24}}){{0,6}} ?:"
_LABEL = r"[^\W\d_][\w/&'-]{0,24}(?: [\w/&'()-]{1,24}){0,4} ?:(?!\d\d)"
_MARKER = r"(?:[-*+] |[-*](?=[^\W\d_])|[•·▪◦●#–—]|\(?\d{1,2}[.)](?!\d)|\(?[a-z]\) |\[.?\])"

LIST_MARKER = re.compile(_MARKER)
_FIELD = re.compile(_LABEL)
_END_PUNCTUATION = re.compile(r"""(?:[.!?]+|[。।؟])["')\]」』”]*,?""")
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


def split_sentences(text: str, is_header: Callable[[str], bool] = lambda line: False) -> list[tuple[int, int]]:
    """Return the (start, end) offsets of a cleaned text's sentences, in order and without surrounding space.

    A list item, a form field and a header on its own line each count as a sentence.

    Args:
        text: The text.
        is_header: Whether a line is a section's header, which no other line is joined to.
    """
    inline = (match.end() for match in _INLINE_BREAK.finditer(text))
    lines = _line_breaks(text, is_header)
    breaks = sorted({0, len(text), *_full_stops(text), *lines, *_numbered_items(text), *inline})
    return [found.span() for start, end in pairwise(breaks) if (found := _CONTENT.search(text, start, end))]


def _full_stops(text: str) -> Iterator[int]:
    for stop in _END_PUNCTUATION.finditer(text):
        if _ends_sentence(text, stop):
            yield stop.end()


def _ends_sentence(text: str, stop: re.Match[str]) -> bool:
    """Whether a full stop, question mark or exclamation mark ends a sentence."""
    start, end = stop.span()
    mark = text[start]
    if mark not in ".!?":
        return True
    before = text[max(start - 16, 0) : start]
    word = _matched_text(_LAST_WORD, before[::-1])[::-1]
    following = _matched_text(_NEXT, text, end, 1)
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
    """Whether a word before a full stop is an abbreviation, given that no capital letter follows.

    Every Cyrillic word counts, since Russian notes abbreviate freely and start their sentences with a capital.
    """
    if word[-1:].isdigit():
        return False
    return len(word) == 1 or "." in word or word.lower() in _ABBREVIATIONS or "а" <= word[-1:] <= "я"


def _numbered_items(text: str) -> Iterator[int]:
    """Yield the offsets at which numbered list items start.

    In mid-line, a number starts an item only if it continues a list. In "CKD 3. Gout", the 3 is a stage.
    """
    last = None
    for item in _NUMBERED.finditer(text):
        number, before = int(item.group(1)), text[max(item.start() - 16, 0) : item.start()]
        if _opens_item(before) or (number - 1 == last and not re.search("[a-z] $", before)):
            last = number
            yield item.start()


def _line_breaks(text: str, is_header: Callable[[str], bool]) -> Iterator[int]:
    """Yield the offset of each line that starts a new sentence."""
    wrapped = False
    for above, below in pairwise(_LINE.finditer(text)):
        adjacent = text.count("\n", above.end(), below.start()) == 1
        first, second = above.group().rstrip(), below.group()[:_MAX_LOOKAHEAD].rstrip()
        wrapped = (
            adjacent
            and _continues(first, second, wrapped)
            and (wrapped or first.endswith(":") or second.startswith(("of ", "is ")) or not is_header(first))
            and (first.rsplit(maxsplit=1)[-1].lower() in _UNFINISHED or not is_header(second))
        )
        if not wrapped:
            yield below.start()


def _continues(above: str, below: str, wrapped: bool) -> bool:
    """Whether the line `below` continues the line `above`. `wrapped` is whether `above` was itself a continuation."""
    if LIST_MARKER.match(below):
        return False
    if above.endswith(":"):
        return bool(_ANSWER.fullmatch(below.rstrip(".")))
    if above.endswith("."):
        return below[0].islower()  # `_ends_sentence` decides whether the full stop is a break.
    last = above[-_MAX_LOOKAHEAD:].split()[-1]
    entry_marks = (":", "-", "?", "ruled") if below[0].islower() else (":", "-", "?", "ruled", ",")
    answered = last.lower() in _MODIFIERS and above[: -len(last)].rstrip().endswith(entry_marks)
    if (last.lower() in _CONNECTING_WORDS and last != "A") or (last.lower() in _MODIFIERS and not answered):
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


def _matched_text(pattern: re.Pattern[str], text: str, start: int = 0, group: int = 0) -> str:
    match = pattern.match(text, start)
    return match.group(group) if match else ""
