"""Cue files: reading, checking and merging them, and spelling out their patterns."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path

from crossward.assertion.labels import Reason
from crossward.errors import CrosswardError

CueData = dict[str, dict[str, list[str]]]

_SHIPPED = Path(__file__).parents[1] / "data" / "cues"
LANGUAGES = tuple(sorted(path.stem for path in _SHIPPED.glob("*.toml")))

_NAME = re.compile(r"\{([^{}]*)\}")
_PIECE = re.compile(r"\\.|[(|)]|[^\\(|)]+")
_MOST_PHRASES = 50_000


class Role(StrEnum):
    """What a phrase does. Each is a key in a reason's table."""

    BEFORE_LIST = "before_list"
    BEFORE = "before"
    JUST_BEFORE = "just_before"
    AFTER = "after"
    JUST_AFTER = "just_after"
    EITHER = "either"
    BETWEEN = "between"
    ANSWERS = "answers"
    CLOSED = "closed"
    FALSE = "false"
    ENDS = "ends"
    SECTIONS = "sections"


_KEYS = {
    **{reason.value: [role.value for role in Role] for reason in Reason},
    "grammar": ["ends", "and", "or", "fillers", "tails", "singular"],
}


def read_cue_file(source: str | Path) -> CueData:
    """A shipped language's cues, or those of a user's file."""
    path = _SHIPPED / f"{source}.toml" if source in LANGUAGES else Path(source)
    try:
        return checked(tomllib.loads(path.read_text(encoding="utf-8-sig")), str(source))
    except FileNotFoundError:
        raise CrosswardError(
            f"{source} is neither a cue file nor a language with built-in cues. Those are: {', '.join(LANGUAGES)}."
        ) from None
    except OSError as error:
        raise CrosswardError(f"The cue file {source} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CrosswardError(f"The cue file {source} is not UTF-8. Save it in that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise CrosswardError(f"The cue file {source} is not valid TOML: {error}.") from None


def checked(data: object, source: str) -> CueData:
    """The data, once it is known to be tables of lists of patterns under known names."""
    if not isinstance(data, dict):
        raise CrosswardError(f"{source} must hold tables of cues, such as [negated].")
    for table, lists in data.items():
        if table not in (*_KEYS, "words") or not isinstance(lists, dict):
            raise CrosswardError(f"{source}: {table} is not a table of cues. Those are: {', '.join(_KEYS)}, words.")
        for key, patterns in lists.items():
            if table != "words" and key not in _KEYS[table]:
                raise CrosswardError(f"{source}: [{table}] has no key {key}. Its keys are: {', '.join(_KEYS[table])}.")
            if not isinstance(patterns, list) or not all(isinstance(p, str) and p.strip() for p in patterns):
                raise CrosswardError(f'{source}: {key} in [{table}] must be a list of phrases, such as ["no sign of"].')
    return data


def merged(files: Iterable[CueData]) -> CueData:
    """Each list of the first file, extended by those of the later ones."""
    data: CueData = {}
    for file in files:
        for table, lists in file.items():
            for key, patterns in lists.items():
                known = data.setdefault(table, {}).get(key, [])
                data[table][key] = list(dict.fromkeys([*known, *patterns]))
    return data


def spell_out(pattern: str, words: Mapping[str, list[str]]) -> list[str]:
    """Every phrase that a pattern stands for: `(a|b|)` is a choice, and `{name}` any entry of that list of words."""
    groups: list[tuple[list[str], list[str]]] = []
    done: list[str] = []
    phrases = [""]
    for piece in _PIECE.findall(_with_words(pattern, words)):
        if piece == "(":
            groups.append((done, phrases))
            done, phrases = [], [""]
        elif piece == "|":
            done, phrases = done + phrases, [""]
        elif piece == ")":
            if not groups:
                raise _unbalanced(pattern)
            choices = done + phrases
            done, heads = groups.pop()
            if len(done) + len(heads) * len(choices) > _MOST_PHRASES:
                raise CrosswardError(f'The cue "{pattern}" stands for over {_MOST_PHRASES:,} phrases. Simplify it.')
            phrases = [head + choice for head in heads for choice in choices]
        else:
            phrases = [phrase + piece.removeprefix("\\") for phrase in phrases]
    if groups:
        raise _unbalanced(pattern)
    return done + phrases


def _with_words(pattern: str, words: Mapping[str, list[str]], within: tuple[str, ...] = ()) -> str:
    def choice(match: re.Match[str]) -> str:
        name = match.group(1)
        if name not in words:
            raise CrosswardError(f'The cue "{pattern}" uses {{{name}}}, which [words] does not list. Add it there.')
        if name in within:
            raise CrosswardError(f"{name} in [words] refers to itself. Write its words out.")
        return f"({_with_words('|'.join(words[name]), words, (*within, name))})"

    return _NAME.sub(choice, pattern)


def _unbalanced(pattern: str) -> CrosswardError:
    return CrosswardError(f'The brackets of the cue "{pattern}" do not pair up. Write a literal one as \\( or \\).')
