"""Plant errors in rightly coded claims, and count how many the audit catches and how many right codes it accuses."""

import random
import re
from collections import Counter

from benchmarks.billing.corpora import codes_in
from crossward import CodeSystem, audit

COSTLY = codes_in(
    "A41.9; E43; E44.0; J96.01; J96.21; N17.9; N17.0; G93.41; I50.23; I50.33; I21.4; J69.0; J18.9; D62; E87.1; R65.20;"
    "E66.01; E11.22; N18.4; F33.1; J44.1; I48.20; L89.153; I26.99; R57.0; D68.9; K72.00; F10.20; I73.9; G82.20"
)
"""MCCs, CCs and HCCs that payers' audits look for."""
_STAGE = re.compile(r"\b(?:stage|type|grade|degree) (?:\d[ab]?|i+v?)\b|\b(?:mild|moderate|severe)\b", re.IGNORECASE)
_SIDE = re.compile(r"\b(?:left|right)\b", re.IGNORECASE)
_ACCUSED = ("unsupported", "contradicted")


def changes_of(code, system):
    """The billable codes whose title is this one's but for the side, or for the stage, type or severity."""
    title = system.describe(code)
    categories = ("E10", "E11") if code[:3] in ("E10", "E11") else (code[:3],)
    leaves = (leaf for category in categories if category in system.entries for leaf in system.leaves(category))
    others = [full for leaf in leaves for full in system.completions(leaf) or [leaf] if full != code]

    def without(pattern, text):
        return re.sub(r" \(.*?\)", "", pattern.sub("*", text)).lower()

    return [
        other
        for pattern in (_SIDE, _STAGE)
        if pattern.search(title)
        for other in others
        if without(pattern, system.describe(other)) == without(pattern, title)
    ]


def planted(rows, seed=0):
    """Yield (kind, code, right code, claim). Each claim has one error, or none if its kind is "right"."""
    system, chance = CodeSystem.builtin(), random.Random(seed)
    everyones = sorted({code for cell in rows.codes for code in codes_in(cell)})
    for row in rows.to_dict("records"):
        first = next((code for code in codes_in(row["codes"]) if code in codes_in(row.get("principal", ""))), None)
        codes = sorted(codes_in(row["codes"]), key=lambda code: code != first)
        allowed = [*codes, *codes_in(row.get("optional", ""))]
        errors = [("right", None, allowed, codes)]
        for kind, pool in (("added", COSTLY), ("another_claims", everyones)):
            options = [code for code in pool if code[:3] not in {other[:3] for other in allowed}]
            errors += [(kind, code, None, [*codes, code]) for code in chance.sample(options, 3)]
        if secondary := [code for code in codes if first and code not in codes_in(row["principal"])]:
            wrong = chance.choice(secondary)
            errors.append(("wrong_principal", wrong, first, sorted(codes, key=lambda code: code != wrong)))
        for code in codes:
            if options := [other for other in changes_of(code, system) if other not in allowed]:
                wrong = chance.choice(options)
                errors.append(("changed", wrong, code, [wrong if other == code else other for other in codes]))
            errors.append(("removed", code, None, [other for other in codes if other != code]))
        facts = {name: row[name] for name in ("text", "setting", "date") if name in row}
        for kind, code, right, billed in errors:
            yield kind, code, right, facts | {"codes": ";".join(billed)}


def score(rows):
    """Return each share, with the counts behind it."""
    errors = list(planted(rows))
    results = audit([claim | {"id": number} for number, (*_, claim) in enumerate(errors)], impact=False)
    hits, totals = Counter(), Counter()

    def count(name, is_hit):
        hits[name] += is_hit
        totals[name] += 1

    for (kind, code, right, _), result in zip(errors, results, strict=True):
        billed = {each.code: each for each in result.billed}
        if kind == "right":
            for each in result.billed:
                count("right_accused", each.finding in _ACCUSED)
                count("right_said_to_differ", each.finding == "differs")
            for each in result.missed:
                count("missed_per_claim_not_in_labels", each.code not in right)
            totals["missed_per_claim_not_in_labels"] += 1 - len(result.missed)
            count("right_principal_doubted", any(check.kind == "principal" for check in result.checks))
        elif kind == "wrong_principal":
            count("wrong_principal_caught", any(check.kind == "principal" for check in result.checks))
        elif kind == "removed":
            count("removed_caught", code in [each.code for each in result.missed])
        else:
            count(f"{kind}_caught", billed[code].finding != "supported")
            if kind == "changed":
                count("changed_with_the_right_code", billed[code].documented == right)
    return {name: {"share": hits[name] / total, "of": total} for name, total in sorted(totals.items())}
