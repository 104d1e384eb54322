"""The order of a claim's codes: the principal or first-listed diagnosis, then the rest (guidelines II and IV)."""

from functools import lru_cache

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.guideline_data import CodeTable
from crossward.icd import instructions
from crossward.icd.entries import undotted
from crossward.icd.system import CodeSystem

_TIERS = CodeTable(
    {
        "Z38": 3,  # I.C.16.a.2
        "O Z34": 2,  # I.C.15.a.1
        "Z00 Z01.41 Z01.81 Z12.11 Z51.0 Z51.11 Z51.12": 1,  # I.C.21.c.16, I.C.2.e
        "B95-B97 R29.7 R65.1 R65.2 Z16 Z17 Z37 Z3A Z66 Z68 Z77-Z99 Z23": -1,
        "V W X Y": -2,  # I.C.20.a.6
    }
)
"""The codes that go before, or after, all of a lower or higher tier."""
_MAX_MOVES = 4
_BEFORE = (  # Rules of the guidelines that the tabular list has no note for: what goes before what.
    (("A40", "A41"), ("J1", "J69", "N10", "N30", "N39.0", "L03", "K35", "K81", "N17", "J96")),  # I.C.1.d.4
    (("I21",), ("I25",)),  # I.C.9.b
    (("U07.1",), ("J",)),  # I.C.1.g.1.b
)


def in_billing_order(claim: Claim) -> list[Diagnosis]:
    """The likeliest principal diagnosis, and then the rest as the provider lists them.

    Each code comes after any that it is told to code first, and before any that it is told to add.
    """
    system = claim.release.system
    waiting = sorted(claim.reported(), key=lambda diagnosis: (-_tier(diagnosis.code), -diagnosis.rank))
    waiting[1:] = sorted(waiting[1:], key=lambda diagnosis: (-_tier(diagnosis.code), _place(diagnosis)))
    ordered: list[Diagnosis] = []
    while waiting:
        chosen = waiting[0]
        for _ in range(_MAX_MOVES):  # two notes may each ask for the other's code first
            earlier = (other for other in waiting if _goes_before(other.code, chosen.code, system))
            if (chosen := next(earlier, chosen)) is waiting[0]:
                break
        waiting.remove(chosen)
        ordered.append(chosen)
        waiting.sort(key=lambda other: (-_tier(other.code), not _is_additional(other.code, ordered[-1].code, system)))
    return ordered


def _place(diagnosis: Diagnosis) -> tuple[bool, int]:
    return not diagnosis.is_stated, diagnosis.mentions[0].span[0] if diagnosis.mentions else 0


@lru_cache(1 << 16)
def _is_additional(other: str, code: str, system: CodeSystem) -> bool:
    return any(note.referenced_codes([undotted(other)]) for note in instructions.use_additional(code, system))


def _tier(code: str) -> int:
    if "T36" <= code < "T66":  # A poisoning goes before what it causes, and an adverse effect after (I.C.19.e.5).
        return -1 if undotted(code)[4:6].rstrip("X")[-1:] in ("5", "6") else 1
    return _TIERS.get(code) or 0


@lru_cache(1 << 16)
def _goes_before(first: str, code: str, system: CodeSystem) -> bool:
    if first == code or _tier(first) < _tier(code):
        return False
    if any(first.startswith(causes) and code.startswith(effects) for causes, effects in _BEFORE):
        return True
    return any(note.referenced_codes([undotted(first)]) for note in instructions.code_first(code, system))
