"""Reading, validating and merging cue files, and expanding their patterns into phrases."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path

from crossward.assertion.labels import Reason
from crossward.errors import CrosswardError

CueData = dict[str, dict[str, list[str]]]

_BUILTIN_FOLDER = Path(__file__).parents[1] / "data" / "cues"
LANGUAGES = tuple(sorted(path.stem for path in _BUILTIN_FOLDER.glob("*.toml")))

_NAME = re.compile(r"\{([^{}]*)\}")
_PIECE = re.compile(r"\\.|[(|)]|[^\\(|)]+")
_MAX_PHRASES = 50_000


class Role(StrEnum):
    """How a cue phrase acts on the words around it. The values are the keys of a reason's table in a cue file."""

    PRECEDING_LIST = "before_list"  # "denies": its scope runs forward, across commas
    PRECEDING = "before"  # "probable": forward, across commas only in a list that ends with "or"
    PRECEDING_ADJACENT = "just_before"  # "non": the next word only
    FOLLOWING = "after"  # "is not seen": its scope runs backward
    FOLLOWING_ADJACENT = "just_after"  # "vaccine": the previous word only
    BIDIRECTIONAL = "either"  # "likely": backward if it ends its phrase, otherwise forward
    BETWEEN = "between"  # "versus": both ways at once
    FIELD_VALUE = "answers"  # "none" in "Gout: none": the form field's label
    SELF_CONTAINED = "closed"  # "without complications": only its own words
    PSEUDO = "false"  # "no change": not a cue, and hides the cues inside it
    TERMINATION = "ends"  # "due to": ends the scopes of this reason
    SECTION_HEADER = "sections"  # "family history": the whole section


_KEYS = {
    **{reason.value: [role.value for role in Role] for reason in Reason},
    "grammar": ["ends", "and", "or", "fillers", "tails", "singular", "asides"],
}


def read_cue_file(source: str | Path) -> CueData:
    """Read the cues of a built-in language, or of a user's cue file."""
    path = _BUILTIN_FOLDER / f"{source}.toml" if source in LANGUAGES else Path(source)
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
    """Validate cue data and return it. It must be tables of lists of patterns, under known names."""
    if not isinstance(data, dict):
        raise CrosswardError(f"{source} must hold tables of cues, such as [negated].")
    for table, lists in data.items():
        if table not in (*_KEYS, "words") or not isinstance(lists, dict):
            raise CrosswardError(f"{source}: {table} is not a table of cues. Those are: {', '.join(_KEYS)}, words.")
        for key, patterns in lists.items():
            if table != "words" and key not in _KEYS[table]:
                raise CrosswardError(f"{source}: [{table}] has no key {key}. Its keys are: {', '.join(_KEYS[table])}.")
            if not isinstance(patterns, list) or not all(isinstance(cue, str) and cue.strip() for cue in patterns):
                raise CrosswardError(f'{source}: {key} in [{table}] must be a list of phrases, such as ["no sign of"].')
    return data


def merged(files: Iterable[CueData]) -> CueData:
    """Merge cue files by concatenating their lists, without duplicates."""
    data: CueData = {}
    for file in files:
        for table, lists in file.items():
            for key, patterns in lists.items():
                known = data.setdefault(table, {}).get(key, [])
                data[table][key] = list(dict.fromkeys([*known, *patterns]))
    return data


def expand_pattern(pattern: str, words: Mapping[str, list[str]]) -> list[str]:
    """Expand a pattern into every phrase that it matches.

    Args:
        pattern: A cue in which `(a|b|)` is a choice and `{name}` is any entry of a word list.
        words: The word lists, by name.
    """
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
            if len(done) + len(heads) * len(choices) > _MAX_PHRASES:
                raise CrosswardError(f'The cue "{pattern}" expands to over {_MAX_PHRASES:,} phrases. Simplify it.')
            phrases = [head + choice for head in heads for choice in choices]
        else:
            phrases = [phrase + piece.removeprefix("\\") for phrase in phrases]
    if groups:
        raise _unbalanced(pattern)
    return done + phrases


def _with_words(pattern: str, words: Mapping[str, list[str]], within: tuple[str, ...] = ()) -> str:
    """Replace each `{name}` in a pattern with a choice of that list's words."""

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
