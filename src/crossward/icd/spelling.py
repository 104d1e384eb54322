"""Normalizing the ways that people type codes."""

import re
import unicodedata

_LOOK_ALIKES = str.maketrans("АВЕКМНОРСТХ", "ABEKMHOPCTX")  # Cyrillic capitals, from a keyboard left in Russian
_ICD10 = re.compile(r"([A-Z][0-9A][0-9A-Z])\.?([0-9A-Z]{1,4})")
_ICD_SHAPED = re.compile(
    r"[A-Z][0-9A][0-9A-Z](\.?\w{1,4})?|[EV]?\d{2,3}\.?\d{0,2}"  # ICD-10, ICD-9
    r"|\w\d\w(\.\w+)?-\w\d\w(\.\w+)?|M?\d{4}/\d|[0-9B-HX](?=.*[A-Z])\w{6}"  # a block, a morphology, a procedure
)


def normalize_code(typed: str) -> str:
    """Return a typed code in half-width capitals without spaces. A decimal comma becomes a dot, any dash a hyphen."""
    code = "".join(unicodedata.normalize("NFKC", typed).upper().split())
    code = re.sub("[‐-―−]", "-", code).replace(",", ".")
    return code[:1].translate(_LOOK_ALIKES) + code[1:]


def without_marks(code: str) -> str:
    """Return a code without the trailing dagger, asterisk or dash that code books print."""
    return code.rstrip("†*+-.") or code


def dotted(code: str) -> str:
    """Return an ICD-10 code with a dot after its category. Any other string is returned unchanged."""
    match = _ICD10.fullmatch(code)
    return ".".join(match.groups()) if match else code


def looks_like_a_code(code: str, icd_version: int | None) -> bool:
    """Whether a label has the shape of a code.

    This screens labels that the code system lacks, so that a word or a record number is never stored in a model.
    """
    shaped = _ICD_SHAPED.fullmatch(code) if icd_version else len(code) <= 12
    return bool(shaped) and any(map(str.isdigit, code))
