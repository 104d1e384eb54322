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
_CASED_TITLES = _words("Mr mr Ms Rt Lt")  # MR, MS and ms may end a sentence.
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
_TEST = r"(?:RT-)?(?:PCR|NAAT?|DNA|RNA|AB|AG|IG[AGM]|EIA|ELISA|IGRA|QUAL|QUANT)\b"  # as in "Influenza PCR: negative"
_LABEL = r"[^\W\d_][\w/&'-]{0,24}(?: [\w/&'()-]{1,24}){0,4} ?:(?!\d\d)"
BOX = (
    r"(?:\[[ _xX✓✔*]{0,3}\]|\((?: {1,3}|_{1,3}| ?[xX✓✔*•] ?)\)|(?<!_)_{1,3}[xX✓✔]_{1,3}"
    r"|[☐□❏❑▢◻⬜○◯☑☒⊠■◼⬛▣◉●✓✔✅✗✘❌])"
)
"""A checkbox, empty or marked."""
_MARKER = rf"(?:[-*+] |[-*](?=[^\W\d_])|[•·▪◦●#–—]|\(?\d{{1,2}}[.)](?!\d)|\(?[a-z]\) |\[.?\]|{BOX})"

LIST_MARKER = re.compile(_MARKER)
_FIELD = re.compile(_LABEL)
_END_PUNCTUATION = re.compile(r"""[.!?。।؟](?:(?<=[.!?])[.!?]+)?["')\]」』”]*,?""")
_RUN_ON = re.compile(rf"[{_UPPER}][^\W\d_]|[^\W\d_]{{3,24}}:")
_RUN_ON_IN_LOWER_CASE = re.compile(r"[AI] [a-z]|(?!(?:com|org|net|edu|gov|txt|pdf)\b)[a-z]{2,}(?![\w.@/]{0,20}[./@]\w)")
_MAIN_HEADERS = (  # Of two that end alike, the longer is first.
    *(
        "Assessment and Plan",
        "Assessment & Plan",
        "Assessment/Plan",
        "Assessment",
        "Impression",
        "Plan",
        "Problem List",
    ),
    *("Discharge Diagnosis", "Discharge Diagnoses", "Final Diagnosis", "Diagnosis", "Diagnoses", "Medications"),
    *("Past Medical History", "Past Surgical History", "Family History", "Social History", "Allergies"),
    *("Review of Systems", "Physical Exam", "Physical Examination"),
)
_HEADER_ENDS = (
    (re.compile(r":(?<=[a-z]:)"), _MAIN_HEADERS),
    (re.compile(r" (?<=[A-Z]{4} )(?=[A-Z]?[a-z])"), tuple(map(str.upper, _MAIN_HEADERS))),
)
_LOWER_CASE_WORD = re.compile(r"(?:\A|\s)[a-z]+ \Z")
_PLAIN_STOP = re.compile(
    r"\.(?<=[a-z]{4}\.)(?<!prox\.)(?<!poss\.)(?<!susp\.)(?<!rof\.)(?<!rta\.)(?:,| {1,2})[A-Z]"
)  # the commonest case
_LAST_WORD = re.compile(r"[\w./]*")
_NEXT = re.compile(r"\s{0,40}(\S?)")
_ANSWER = re.compile(
    rf"\s{{0,9}}(?:{BOX} ?)?(?:yes|no|none|denies|denied|negative|positive|not detected|non-?reactive|s[ií]|да|нет)\b"
    r"(?! ?(?!(?-i:[A-Z][a-z])[\w ]{1,40}\?)\w)",
    re.IGNORECASE,
)
_CHOICES = re.compile(rf"(?:{BOX}|yes|no|y|n|unsure|unknown|[ \t/]){{3,40}}", re.IGNORECASE)
_ENDS_IN_BOX = re.compile(rf"{BOX}\Z")
_NAME_IN_CAPITALS = re.compile(r" [A-Z'-]{2,20} (?:IS|WAS|HAS|HAD|PRESENT|RETURN|COMES|CAME|REPORTS|DENIES)")
_CELL_BREAK = re.compile(r"[ \t~|^](?:(?<! )|[ \t~|]|\* )[ \t~|]*")
_RELATIVE = r"(?:[mp]aternal\ )?(?:(?:grand)?(?:mother|father)|mom|dad|sister|brother|son|daughter|aunt|uncle|cousin)"
_ROW_OF_RELATIVE = re.compile(rf"(?im)^[ |]{{0,4}}{_RELATIVE}(?:\t|  | ?\|)[^\n~]*\Z")  # "Mother | 62 | Gout"
# A cell of a table that says something of the cell before it: an answer, a result or a relative.
_VALUE = re.compile(
    rf"""(?ix) (?: yes|no|y|n|none|nil|never|denies|denied|absent|present|true|false|n/a|unknown|unsure|not\ sure
        | neg(?:ative)?|pos(?:itive)?|(?:not\ |un)?detected|(?:non-?\ ?)?reactive|pending|ordered|in\ process|immune
        | equivocal|indeterminate|not\ (?:present|seen|done)|r/o|ruled\ out|suspected|possible|probable|unlikely
        | resolved|active|inactive|ab|ag|pcr|ig[gm]|antibody|antigen|vaccine|neg\ hx
        | {_RELATIVE}
    ) \b (?!\ [^\W\d]|\ ?:)"""
)
_COUNTED_WORDS = _words("type stage grade class level phase day week x of to than number tipo estadio grado")
_LINE = re.compile(r"\S[^\n]*")
_INLINE_BREAK = re.compile(
    rf"[ \t,](?=[ \t{_UPPER}•▪●])(?:"
    rf"(?<=[^:\s,][ \t])(?:[ \t]+|(?<=\t))(?=[{_UPPER}])(?={_LABEL})"  # a form's next column
    rf"|(?<!\t)(?<![{_UPPER}/&:] )(?<!:,)(?={_HEADER})(?!{_TEST})"  # a header in capitals in mid-line
    r"|(?<= )(?=[•▪●]))"
)
_NUMBERED = re.compile(r"[0-9(#](?<![^\s,:.;].)(?:\d{0,2}(?:\.?\)|\.)|(?<=#)\d\d?:?) {0,3}(?=[^\W\d_])")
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
    breaks = sorted(
        {
            0,
            len(text),
            *_full_stops(text),
            *lines,
            *_lost_line_ends(text),
            *_headers_in_line(text),
            *_numbered_items(text),
            *inline,
        }
    )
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
    if _PLAIN_STOP.match(text, start):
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
    if end - start > 2 and _ANSWER.match(text, end):  # "Asthma ..... No"
        return False
    if word in ("MR", "MS") and _NAME_IN_CAPITALS.match(text, end):
        return False
    if word in _CASED_TITLES or word.lower() in _TITLES:
        return False
    if word.isdigit() and len(word) <= 2 and _opens_item(before[: -len(word)]):
        return False
    if not spaced and text[end - 1] == ".":  # Run on, as in "cough.ASSESSMENT:", unlike "2.5", "p.o." and "E.Coli".
        if len(word) > 3 and word.isascii() and word.isalpha() and _RUN_ON_IN_LOWER_CASE.match(text, end):
            return not _is_abbreviation(word)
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
    items = [(item, int(digits)) for item in _NUMBERED.finditer(text) if (digits := item[0].strip("(#.): "))]
    last, on_own_lines = None, 0
    for i, (item, number) in enumerate(items):
        before = text[max(item.start() - 16, 0) : item.start()]
        is_plain = text[item.end()].isupper() and item[0].endswith(" ")
        if _opens_item(before) and (is_plain or number == 1 or number - 1 == last):
            on_own_lines = on_own_lines * (number > 1) + (before.rstrip(" \t")[-1:] in ("", "\n"))
        else:
            is_repeated = i + 1 < len(items) and items[i + 1][1] == number
            is_counted = "".join(before.lower().split()[-1:]) in _COUNTED_WORDS or on_own_lines > 1
            if number - 1 != last or is_repeated or (is_counted and item[0].rstrip().endswith(".")):
                continue
        last = number
        yield item.start()


def _lost_line_ends(text: str) -> Iterator[int]:
    """Yield the offsets after a tab, a tilde, a bar or several spaces that stand where a line ended.

    What follows must start with a capital or follow a short item. It must not be the value of a field or a row.
    """
    cell_start = 0
    for gap in _CELL_BREAK.finditer(text):
        start, end = gap.span()
        if text[start - 1 : start] in ("", ".", ",", "\n", "?", "-") or not text[end : end + 1].isalpha():
            continue
        before = text[max(start - 24, 0) : start].rstrip()
        is_item = gap[0] == "~" or (len(gap[0]) > 2 and start - cell_start < _FULL_LINE // 2)
        cell_start = end
        if not (text[end].isupper() or is_item) or not before or _ENDS_IN_BOX.search(before):
            continue
        last = before.split()[-1]
        is_answer = last in ("No", "NO", "Denies") and before[: -len(last)].endswith(
            ("  ", "\t", "|", ": ", "| ", "? ")
        )
        if (last.lower() in _UNFINISHED and last != "A" and not is_answer) or _VALUE.match(text, end):
            continue
        if _ROW_OF_RELATIVE.search(text, max(end - _FULL_LINE, 0), end):
            continue
        if "~" in gap[0] or "|" in gap[0] or not last.endswith(":"):
            yield end


def _headers_in_line(text: str) -> Iterator[int]:
    """Yield the offsets around a main header that has lost its line ends. One without a colon is in capitals."""
    for pattern, headers in _HEADER_ENDS:
        for end in (found.start() for found in pattern.finditer(text) if text.endswith(headers, 0, found.start())):
            start = end - next(len(header) for header in headers if text.endswith(header, 0, end))
            before = text[max(start - 24, 0) : start]
            is_run_on = bool(_LOWER_CASE_WORD.search(before)) and before.split()[-1] not in _UNFINISHED
            if is_run_on:
                yield start
            if text[end] == " " and (is_run_on or before.rstrip(" ")[-1:] in ("", ".", "\n")):
                yield end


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
    if _CHOICES.fullmatch(below) and not _CHOICES.fullmatch(above[-7:]):
        return True
    if LIST_MARKER.match(below):
        return False
    if above.endswith(":"):
        return bool(_ANSWER.fullmatch(below.rstrip(".")))
    if above.endswith("."):
        return below[0].islower()  # `_ends_sentence` decides whether the full stop is a break.
    last = above[-_MAX_LOOKAHEAD:].split()[-1]
    entry_marks = (":", "-", "?", "ruled") if below[0].islower() else (":", "-", "?", "ruled", ",")
    answered = last.lower() in _MODIFIERS and above[: -len(last)].rstrip().endswith(entry_marks)
    answered |= last in ("No", "Denies", "Denied") and not below[0].islower() and _closes_entry(above[: -len(last)])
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


def _closes_entry(before: str) -> bool:
    """Whether a capitalized "No" after these words is an answer, as in "Asthma No", and starts no sentence."""
    return bool(before.strip()) and (before.rstrip()[-1] not in ".," or before.rstrip().endswith(".."))


def _opens_prose(line: str) -> bool:
    return line[0].isupper() and not line.isupper() and not _FIELD.match(line)


def _matched_text(pattern: re.Pattern[str], text: str, start: int = 0, group: int = 0) -> str:
    match = pattern.match(text, start)
    return match.group(group) if match else ""
