"""The chapters of ICD-9 and ICD-10.

National versions share these ranges, so a code has a chapter even when the code system in use lacks it.
"""

from bisect import bisect_right

_CHAPTERS = {
    10: (
        "A00-B99 Infectious and parasitic diseases",
        "C00-D49 Neoplasms",
        "D50-D89 Blood and immune mechanism",
        "E00-E89 Endocrine, nutritional and metabolic",
        "F00-F99 Mental and behavioral",
        "G00-G99 Nervous system",
        "H00-H59 Eye and adnexa",
        "H60-H95 Ear and mastoid process",
        "I00-I99 Circulatory system",
        "J00-J99 Respiratory system",
        "K00-K95 Digestive system",
        "L00-L99 Skin and subcutaneous tissue",
        "M00-M99 Musculoskeletal and connective tissue",
        "N00-N99 Genitourinary system",
        "O00-O9A Pregnancy, childbirth and puerperium",
        "P00-P96 Perinatal conditions",
        "Q00-QA0 Congenital and genetic conditions",
        "R00-R99 Symptoms, signs and findings",
        "S00-T88 Injury and poisoning",
        "U00-U85 Special purposes",
        "V00-Y99 External causes",
        "Z00-Z99 Health status and contact with services",
    ),
    9: (
        "001-139 Infectious and parasitic diseases",
        "140-239 Neoplasms",
        "240-279 Endocrine, nutritional, metabolic and immunity",
        "280-289 Blood and blood-forming organs",
        "290-319 Mental disorders",
        "320-389 Nervous system and sense organs",
        "390-459 Circulatory system",
        "460-519 Respiratory system",
        "520-579 Digestive system",
        "580-629 Genitourinary system",
        "630-679 Pregnancy, childbirth and puerperium",
        "680-709 Skin and subcutaneous tissue",
        "710-739 Musculoskeletal and connective tissue",
        "740-759 Congenital anomalies",
        "760-779 Perinatal conditions",
        "780-799 Symptoms, signs and ill-defined conditions",
        "800-999 Injury and poisoning",
        "E00-E99 External causes",
        "V01-V91 Health status and contact with services",
    ),
}
OTHER = "Other"


def chapter(code: str, icd_version: int | None) -> str:
    """Return the range and title of a code's chapter, or "Other" if it has none."""
    chapters = _CHAPTERS.get(icd_version or 0, ())
    after = bisect_right(chapters, code[:3], key=lambda title: title[:3])
    return chapters[after - 1] if after and code[:1].isascii() else OTHER
