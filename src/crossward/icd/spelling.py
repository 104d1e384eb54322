"""Codes as people type them."""

import re
import unicodedata

_LOOK_ALIKES = str.maketrans("АВЕКМНОРСТХ", "ABEKMHOPCTX")  # Cyrillic capitals, from a keyboard left in Russian
_ICD10 = re.compile(r"([A-Z][0-9A][0-9A-Z])\.?([0-9A-Z]{1,4})")
_ICD_SHAPED = re.compile(
    r"[A-Z][0-9A][0-9A-Z](\.?\w{1,4})?|[EV]?\d{2,3}\.?\d{0,2}"  # ICD-10, ICD-9
    r"|\w\d\w(\.\w+)?-\w\d\w(\.\w+)?|M?\d{4}/\d|[0-9B-HX](?=.*[A-Z])\w{6}"  # a block, a morphology, a procedure
)


def tidy(typed: str) -> str:
    """Half-width capitals without spaces, with a dot for a decimal comma and a hyphen for any dash."""
    code = "".join(unicodedata.normalize("NFKC", typed).upper().split())
    code = re.sub("[‐-―−]", "-", code).replace(",", ".")
    return code[:1].translate(_LOOK_ALIKES) + code[1:]


def without_marks(code: str) -> str:
    """Without the dagger, asterisk or open dash that code books print after a code."""
    return code.rstrip("†*+-.") or code


def dotted(code: str) -> str:
    """An ICD-10 code with its dot after the category. Anything else is left as it is."""
    match = _ICD10.fullmatch(code)
    return ".".join(match.groups()) if match else code


def looks_like_a_code(code: str, icd_version: int | None) -> bool:
    """Whether a label that a code system lacks may be kept. A word or a record number must not get into a model."""
    shaped = _ICD_SHAPED.fullmatch(code) if icd_version else len(code) <= 12
    return bool(shaped) and any(map(str.isdigit, code))
