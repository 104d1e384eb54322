"""What exports, printers and de-identification do to a note's text, and the edits that undo it.

Each function yields (start, end, replacement), in order.
"""

import re
from collections.abc import Iterator

Edit = tuple[int, int, str]

_ESCAPE = re.compile(
    r"""(?x) (?P<line_end>
        \\{1,2}r\\{1,2}n | \\{1,2}n(?![a-z]\b) | \\{1,2}r(?![a-z]) | \\u000[aAdD] | \\x0[aAdD]   # JSON and Python
        | \\\.(?:br|sp\ ?\d?)\\ | (?:\\X0D\\)?\\X0A\\ | \\X0D(?:0A)?\\                         # HL7 version 2
        | _x000[dD]_(?:\r?\n|_x000[aA]_)? | _x000[aAbB]_ | (?:\#\(cr\))?\#\(lf\)               # Excel
        | (?:&\#(?:13|x0*[dD]);)?&\#(?:10|x0*[aA]); | &\#(?:13|x0*[dD]);\n? | <(?i:br)\ ?/?>\n?
        | (?:%0D)?%0A | =0D=0A | \^M(?:\^J|\n|(?![a-z]|[A-Z]{2})) | \^J(?![a-z]|[A-Z]{2}) | (?:␍?[␊␤]|[¶↵⏎␍])\n?
        | (?:<CR>)?<LF> | <(?:CR|CRLF|NL|EOL)> | [\[{<](?i:newline|crlf|linebreak)[\]}>] | \[(?:CR\]\[LF|CR|LF)\]
    ) | (?P<tab> \\{1,2}t(?![a-z]) | \\X09\\ | _x0009_ ) | &nbsp; | &\#160;"""
)
_ESCAPE_START = re.compile(r"[\\_#&<%=^\[{␍␊␤¶↵⏎]")
_PLACEHOLDER = re.compile(
    r"""(?x) \[\*\*[^\]\n]{0,80}?\*\*\] | \*\*[A-Z-]{2,16}(?:\[[^\]\n]{0,40}\]|<[^>\n]{0,40}>)
    | (?:\[{1,2}|<{1,2}|\{{1,2}) (?i:
        (?:(?:patient|first|last|doctor|provider|hospital)[ _-]?)?name | person | hospital
        | (?:patient|doctor|provider)(?=[ _:\#-]{0,2}\d)
        | date(?:[ _]?time)? | age | location | address | city | org(?:anization)? | id(?:num)?
        | mrn | phone | redacted | phi
    ) (?:[ _:\#-]{0,2}\d{1,6})? (?:\]{1,2}|>{1,2}|\}{1,2})"""
)
_YEAR = re.compile(r"(?<=\[\*\*)(?:19|2[0-2])\d\d(?=[-*])")

_PAGE_NUMBER = re.compile(
    r"""(?ix) (?:^|\ \ |\t|[|,–—(\[*=-]\ ?|[\d.]\ ) (?:page|pg\.?|página)[:\ ]\ ?\d{1,3} (?:\ ?(?:of|/|de)\ ?\d{1,3})?
        (?:$|\ \ |\t|\ ?[|,–—)\]*=-])
    | \b(?:page|pg\.?|p\.|página)\ ?\d{1,3}\ ?(?:of|/|de)\ ?\d{1,3}\b(?!\ [a-z]{2})
    | \b(?-i:Page|PAGE)\ \d{1,3}$ | ^-{1,9}\ ?\d{1,3}\ ?-{1,9}$ | ^(?:\d{1,2}\ of\ \d{1,2}|p\.\ ?\d{1,3})$
    | ^[\W_]{0,20} (?:(?:note|report)\ )?
        (?:cont(?:inued|'?d|\.)(?:\ (?:on|from)\ [\w ]{0,16}page(?:\ \d+)?|\ overleaf|\ below)?
        | page\ break | end\ of\ page(?:\ \d+)? | (?:next|new)\ page) [\W_]{0,20}$"""
)
_IDENTIFIERS = re.compile(
    r"""(?ix) \b(?:mrn|mr\ ?\#|dob|csn|acct|confidential|(?:printed|generated)\ (?:by|on|at)|printed:)
    | medical\ record\ n | ^(?:patient|patient\ name|name|account|date\ of\ birth|fax)\ ?[:\#]"""
)
_LETTERHEAD = re.compile(
    r"[-=_* ]{3,}|(?:(?:[A-Z][\w.'&-]*|of|&|-) ){1,6}(?i:hospital|center|clinic|health|healthcare|system|group)"
)
_PROSE = re.compile(r"\b(?!page|prev|next|from|cont|prin|patient|conf|break|over|below|signed|dictated)[a-z]{4}")
_MAX_FOOTER = 130
_LINE = re.compile(r"\S[^\n]*")

_BROKEN_WORD = re.compile(r"-(?<=[^\W\d_]{2}-)(?: {0,3}\n[ \t]{0,12}([^\W\d_]{2,30})| ([a-z]{3,9})\b)")
_JOINED = re.compile(r"[A-Z](?<=[a-z]{4}.)[a-z]{3}")
_MAX_BRAND_START = 5  # letters, as in "MiraLax" and "AstraZeneca"
_FIRST_HALF = re.compile(r"[^\W\d_]{1,30}")
# A hyphen after or before one of these joins two words, so it stays.
_COMPOUND_STARTS = """
    non self well ill left right long short high low end new first second third full half follow year month week day
    community hospital insulin drug alcohol iron rule ruled status gram post cross up out
"""
_COMPOUND_ENDS = """
    acquired associated related induced dependent sided based free like term onset stage grade old up out negative
    positive resistant controlled appearing proven deficiency deficient cell risk type
"""
_NO_COMPOUND_AFTER = frozenset({"pro", "in", "de", "re", "pre", "be", "with", "through", "geno", "pheno"})
_NO_WORD = """
    tion tions sion itis osis emia monia tive nies betes betic tension thritis lation rhage pathy lism noma cular nary
    tory ure ness ment ity ing ence ance ease
"""
_STARTS, _ENDS, _SUFFIXES = (frozenset(words.split()) for words in (_COMPOUND_STARTS, _COMPOUND_ENDS, _NO_WORD))


def escapes(text: str) -> Iterator[Edit]:
    """Line ends and tabs that an export wrote out as text, such as `\\n`, `\\.br\\` and `_x000D_`."""
    end = 0
    for first in _ESCAPE_START.finditer(text):  # This is several times as fast as searching with the whole pattern.
        if first.start() >= end and (found := _ESCAPE.match(text, first.start())):
            end = found.end()
            yield *found.span(), "\n" if found["line_end"] else "\t" if found["tab"] else " "


def placeholders(text: str) -> Iterator[Edit]:
    """De-identification tags, whose words and numbers are no part of the note. A date keeps its year."""
    if any(sign in text for sign in ("[", "<", "{", "**")):
        for found in _PLACEHOLDER.finditer(text):
            year = _YEAR.search(found[0])
            yield *found.span(), f"__/{year[0]}" if year else "___"


def page_breaks(text: str) -> Iterator[Edit]:
    """The footer and header between two pages. They become one line end, so that a sentence or a list goes on."""
    if "\n" not in text:
        return
    above: re.Match[str] | None = None
    between: list[str] = []
    for line in _LINE.finditer(text):
        content = line[0].rstrip()
        if len(content) <= _MAX_FOOTER and _is_page_furniture(content):
            between.append(content)
            continue
        if above and between:
            interrupts = content[0].islower() and any(map(_IDENTIFIERS.search, between))
            if interrupts or any(map(_PAGE_NUMBER.search, between)):
                yield above.end(), line.start(), "\n"
        above, between = line, []


def _is_page_furniture(line: str) -> bool:
    """Whether a line could be a page's footer or header. One with a phrase of its own is part of the note."""
    if _PROSE.search(line):
        return "confidential" in line[:40].lower() and line[0].isupper()
    return bool(_PAGE_NUMBER.search(line) or _IDENTIFIERS.search(line) or _LETTERHEAD.fullmatch(line))


def joined_words(text: str) -> Iterator[Edit]:
    """Words that ran together when the line end between them was dropped, as in "no feverAsthma"."""
    for found in _JOINED.finditer(text):
        start = found.start()
        first = _FIRST_HALF.match(text[max(start - 30, 0) : start][::-1])
        if first and (first[0].islower() or len(first[0]) > _MAX_BRAND_START):
            yield start, start, "\n"


def broken_words(text: str) -> Iterator[Edit]:
    """Words that were hyphenated at the margin. A compound such as "community-acquired" keeps its hyphen."""
    for found in _BROKEN_WORD.finditer(text):
        start = found.start()
        if found[2]:  # The line end has become a space.
            if found[2] in _SUFFIXES:
                yield start, found.start(2), ""
            continue
        reversed_half = _FIRST_HALF.match(text[max(start - 30, 0) : start][::-1])
        first, second = reversed_half[0][::-1] if reversed_half else "", found[1]
        if second in ("and", "or", "to") or (first.isupper() and second.islower()):
            continue
        is_compound = first.lower() in _STARTS or (second.lower() in _ENDS and first.lower() not in _NO_COMPOUND_AFTER)
        if second.islower() or (first.isupper() and second.isupper()):
            yield start, found.start(1), "-" if is_compound and second.lower() not in _SUFFIXES else ""
