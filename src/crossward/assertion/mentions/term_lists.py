"""Term lists of disease names: the built-in specialties, ICD-10-CM's terms, or a user's file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from crossward.errors import CrosswardError

SPECIALTIES = ("oncology", "cardiology", "pulmonology")
TERM_LISTS = (*SPECIALTIES, "icd10cm")

_BUILTIN_FOLDER = Path(__file__).parents[1] / "data" / "terms"


@dataclass(frozen=True, slots=True)
class Terms:
    """A term list.

    Attributes:
        specialty: The list's name.
        names: The disease names.
        pseudo_terms: Phrases that contain a name but are not a disease, such as "MR imaging".
    """

    specialty: str
    names: tuple[str, ...]
    pseudo_terms: tuple[str, ...] = ()

    @classmethod
    def load(cls, source: str | Path) -> Self:
        """Load a term list.

        Args:
            source: One of `TERM_LISTS`, or a file with one name a line, whose stem becomes the specialty. In a file,
                `#` starts a comment line and `!` a pseudo-term.
        """
        if source == "icd10cm":
            return cls("icd10cm", tuple(dict.fromkeys(_icd10cm_names())))
        path = _BUILTIN_FOLDER / f"{source}.txt" if source in SPECIALTIES else Path(source)
        lines = [line for line in map(str.strip, _read(path).splitlines()) if line and not line.startswith("#")]
        names = tuple(dict.fromkeys(line for line in lines if not line.startswith("!")))
        if not names:
            raise CrosswardError(f"The term list {source} holds no names. Write one disease name a line.")
        return cls(path.stem, names, tuple(line[1:] for line in lines if line.startswith("!")))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise CrosswardError(
            f"{path} is neither a file nor a built-in term list. Those are: {', '.join(TERM_LISTS)}."
        ) from None
    except OSError as error:
        raise CrosswardError(f"The term list {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CrosswardError(f"The term list {path} is not UTF-8 text. Save it as that, one name a line.") from None


_NON_DISEASE_LETTERS = tuple("VWXYZ")  # The chapters of external causes, and of reasons for an encounter.
_BRACKETED = re.compile(r" ?(?:\([^()]*\)|\[[^\[\]]*\])")
_SYNONYM = re.compile(r"\[([A-Z]{3,}|[^\[\] ]+ [^\[\]]+)\]$")
_FILLER = re.compile(
    r"^(?:other (?:and unspecified |specified |forms? of )?|unspecified )"
    r"|,? (?:NOS|NEC|not elsewhere classified|not otherwise specified)\b"
    r"|(?:,| of| in) (?:(?:site|part|type|organism) unspecified|unspecified\b[^,]*)",
    re.IGNORECASE,
)
_ABOUT_SOMETHING_ELSE = re.compile(r"abnormal|elevated|prolonged|poisoning|effect|infection status", re.IGNORECASE)
_QUALIFIER = re.compile(r",(?!.* (?:or|and) ).*| without .*")
_INSTRUCTION = re.compile(r"classifi|\b(?:code[sd]?|categor\w+|listed|specified|unspecified|other|any)\b|:", re.I)
_TOO_GENERAL = re.compile(
    r"(?:(?:acute|chronic|general|minor|late) )?(?:disease|disorder|condition|complication|symptom|sign|finding|"
    r"illness|problem|effect|change|type|form|cold|fit|stress|worries|falling|attack|sequela|axis|dissection|displacement|"
    r"enlargement|leakage|aortic arch|fat pad|accessory muscle)s?",
    re.IGNORECASE,
)


def _icd10cm_names() -> Iterator[str]:
    from crossward.icd.system import CodeSystem

    for code, entry in CodeSystem.builtin().entries.items():
        if code[0].isalpha() and "-" not in code and not code.startswith(_NON_DISEASE_LETTERS):
            for term in (entry.description, *entry.terms):
                yield from disease_names(term)


def disease_names(term: str) -> list[str]:
    """Return the names that a note might use for an official term.

    For example, "Heart failure, unspecified" gives "Heart failure".
    """
    plain = _FILLER.sub("", _BRACKETED.sub("", term)).strip(" ,")
    names = [plain] if _ABOUT_SOMETHING_ELSE.search(term) else [plain, *_SYNONYM.findall(term)]
    if " " in (head := _QUALIFIER.sub("", plain).rstrip(",")) or f"{head} without " in plain:
        names.append(head)
    return [
        name
        for name in dict.fromkeys(names)
        if len(name) > 2 and not _INSTRUCTION.search(name) and not _TOO_GENERAL.fullmatch(name)
    ]
