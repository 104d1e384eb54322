"""Primary and secondary cancers (guideline I.C.2)."""

from crossward.coding.billing.claim import Claim
from crossward.coding.billing.guideline_data import code_set

_PRIMARY = code_set("C00-C76 C7A C81-C96")
_SECONDARY = code_set("C77-C79 C7B")
_NEOPLASMS = code_set("C00-C96 D00-D48 -C80.1")


def add_primary_cancer(claim: Claim) -> None:
    """Give a secondary cancer its primary."""
    primaries = claim.reported(_PRIMARY) + claim.reported("Z85")
    secondaries = claim.reported(_SECONDARY)
    if secondaries and not primaries:
        for primary in (claim.affirmed(_PRIMARY) + claim.affirmed(code_set("Z85")))[:1]:
            primaries.append(claim.add(primary.code, [primary], "It is the primary of a secondary cancer (I.C.2.b)."))
            primary.probability = max(primary.probability, secondaries[0].probability)
    if secondaries and not primaries:
        claim.add("C80.1", secondaries, "The note names no primary, which is C80.1 (I.C.2.k).").rank -= 1


def withhold_vague_tumors(claim: Claim) -> None:
    """Drop a tumor's vague code where an exact one is known."""
    primaries = claim.reported(_PRIMARY) + claim.reported("Z85")
    for vague in claim.reported("C80.1") if primaries else ():
        claim.withhold(vague, "linked", f"The primary is known: {primaries[0].code} (I.C.2.k).", primaries[0].code)
    for tumor in claim.reported("D49"):
        sites = claim.sites_of(tumor)
        for known in claim.reported(_NEOPLASMS):
            if not sites or sites & claim.sites_of(known):
                claim.withhold(tumor, "linked", f"Its behavior is known: {known.code} (I.C.2).", known.code)
                known.rank = max(known.rank, tumor.rank)
