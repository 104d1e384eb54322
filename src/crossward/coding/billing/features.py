"""What the scorer sees of a diagnosis: where and how the note states it, and what kind of code it is."""

import re
from collections import Counter
from functools import cache
from math import log1p

from crossward.assertion.labels import Reason
from crossward.coding.billing.claim import Claim, Diagnosis, Mention
from crossward.coding.billing.guideline_data import CodeTable, code_set
from crossward.coding.billing.history import CHRONIC
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.billing.symptoms import SYMPTOMS
from crossward.coding.linking.lexicon import Connector
from crossward.coding.linking.names import NameFlag, Source

_KINDS = CodeTable(
    {"Z80-Z84": "family history", "Z85-Z87 I25.2": "personal history", "Z79": "long-term drug", "Z88-Z99": "status"}
    | {"Z": "encounter", "S T": "injury", "V W X Y": "external cause", "C": "cancer", "O P": "perinatal"}
)
_COMMON = CodeTable(
    {
        codes: codes
        for codes in (
            "I10-I13",
            "E08-E13",
            "E78",
            "E03",
            "E66",
            "I25",
            "I48",
            "I50",
            "J44 J45",
            "N18",
            "K21",
            "F17 Z72.0",
        )
    }
    | {
        codes: codes
        for codes in (
            "Z87.891",
            "Z79.01",
            "Z79.4 Z79.84",
            "Z85",
            "Z86.73 I25.2",
            "Z95",
            "Z90 Z98",
            "F32 F41",
            "R52 R53",
        )
    }
)
"""Conditions so often listed that each has a weight of its own."""
_SERIOUS = code_set(
    "A40 A41 C D62 E10.1 E11.1 E86 E87 G93.4 I21 I26 I50 I60-I63 I82.4 J12-J18 J44.1 J69 J93 J96 K35 K56 K80-K85 K92.2 "
    "L03 N10 N17 N39.0 O P R65 S02 S06 S12 S22 S27 S32 S36 S42 S52 S72 S82 T36-T65 T81-T86"
)
"""Acute conditions that are seldom mentioned without being treated."""
_WORDS = {
    name: re.compile(rf" (?:{words})")
    for name, words in {
        "reason for the visit": r"present[sei]|here |comes|came |referred|admitted|follow-? ?up|evaluat|seen |complain",
        "treated": r"continu|treat|start|given|prescrib|manag|controll|refill|increas|mg\b|therapy|replac|repl[ae]t",
        "diagnosed": r"diagnos|found to have|develop|complicated by|consistent with|secondary to|due to",
        "a finding": r"show(?:s|ed|ing)|reveal|demonstrat|noted|seen\b|incidental",
        "slight": r"mild|minimal|trace|slight|occasional|some\b|small|tiny",
        "advice": r"discuss|advis|explain|educat|instruct|risk|encourag|if\b",
    }.items()
}
"""Words in a mention's statement."""
Features = dict[str, float]


def note_features(claim: Claim) -> dict[Diagnosis, Features]:
    """The named features of each diagnosis that nothing has ruled out."""
    candidates = claim.reported()
    stated = [diagnosis for diagnosis in candidates if diagnosis.is_stated]
    final = any(Role.FINAL in diagnosis.roles for diagnosis in stated)
    last = max((mention.statement.section for d in stated for mention in d.mentions if _is_stated(mention)), default=-1)
    setting = claim.encounter.setting.value
    has_items = any(
        _is_stated(m) and m.statement.opens_item and not m.statement.is_prose for d in stated for m in d.mentions
    )
    listing = "final list" if final else "problem list" if has_items else "assessment" if stated else "no diagnoses"
    has_disease = any(kind_of(diagnosis.code) in ("acute", "injury", "cancer") for diagnosis in stated)
    categories = Counter(diagnosis.code[:3] for diagnosis in stated)
    order = sorted(stated, key=lambda d: min(_place(mention) for mention in d.mentions if _is_stated(mention)))
    earliest = sorted(candidates, key=lambda diagnosis: min(mention.span for mention in diagnosis.mentions))
    commonest = max(earliest, key=lambda diagnosis: len(diagnosis.mentions), default=None)

    @cache
    def words_in(statement: Statement) -> list[str]:
        text = " " + claim.text_of(statement).lower()
        return [name for name, pattern in _WORDS.items() if pattern.search(text)]

    features: dict[Diagnosis, Features] = {}
    for diagnosis in candidates:
        kind, mentions = kind_of(diagnosis.code), diagnosis.mentions
        places = {_place_name(mention) for mention in mentions}
        where = "stated" if diagnosis.is_stated else "unstated"
        links = [mention.link for mention in mentions if mention.link]
        words = {name for mention in mentions for name in words_in(mention.statement)}
        names = [
            "bias",
            *places,
            *(f"{place}, {setting}" for place in places),
            *(f"{place}, {listing}" for place in places),
            *(f"{place}, {kind}" for place in places),
            f"{where}, {kind}, {setting}",
            f"{where}, {listing}, {setting}",
            f"{where}, {diagnosis.reason.value}",
            f"{where}, chapter {diagnosis.code[0]}",
            f"{where}, {_COMMON.get(diagnosis.code) or 'uncommon'}, {setting}",
            *(f"{where}, {name}" for name in words),
        ]
        flags = {
            f"{where}, not in the vocabulary": bool(links)
            and all(link.name.source != Source.VOCABULARY for link in links),
            f"{where}, serious, {setting}": diagnosis.code in _SERIOUS and diagnosis.reason == Reason.PRESENT,
            f"{where}, one word": bool(links) and all(len(link.concepts) == 1 for link in links),
            f"{where}, words apart": bool(links) and all(link.gap for link in links),
            f"{where}, all of its phrase": any(link.is_alone for link in links),
            f"{where}, symptom beside a disease": kind == "symptom" and has_disease,
            f"{where}, category stated twice": categories[diagnosis.code[:3]] > diagnosis.is_stated,
            "in the last list": any(_is_stated(mention) and mention.statement.section == last for mention in mentions),
            "opens its statement": any(_is_stated(m) and m.link is not None and m.link.phrase == 0 for m in mentions),
            "after with": any(
                _is_stated(m) and m.link is not None and m.link.connector == Connector.WITH for m in mentions
            ),
            "is a cause": any(m.link is not None and m.link.connector == Connector.DUE_TO for m in mentions),
            "labelled principal": any(mention.statement.is_labelled_principal for mention in mentions),
            "stated first": diagnosis in order[:1],
            "stated second": diagnosis in order[1:2],
            f"{where}, mentioned first, {listing}": diagnosis in earliest[:1],
            f"{where}, mentioned most, {listing}": diagnosis is commonest,
            f"{where}, an everyday word": bool(links) and all(link.name.flags & NameFlag.ALONE for link in links),
            "only told as past": all(mention.assertion.reason == Reason.HISTORICAL for mention in mentions),
        }
        features[diagnosis] = dict.fromkeys([*names, *(name for name, is_set in flags.items() if is_set)], 1.0) | {
            f"{where}, mentions": log1p(len({mention.statement for mention in mentions}) - 1),
            f"{where}, competitors": log1p(len(stated)),
            "place in the list": log1p(order.index(diagnosis)) if diagnosis.is_stated else 0.0,
        }
    return features


def naming_features(diagnosis: Diagnosis) -> Features:
    """The features that say whether a diagnosis's words name a condition at all."""
    links = [mention.link for mention in diagnosis.mentions if mention.link]
    best = max(links, key=lambda link: (link.name.source, not link.gap, link.is_alone), default=None)
    names = ["bias", kind_of(diagnosis.code), f"chapter {diagnosis.code[0]}", diagnosis.reason.value]
    if best:
        source = Source(best.name.source).name.lower().replace("index", "title")
        names += [source, f"{source}, {min(len(best.name.concepts), 3)} words"]
        names += ["words apart"] * bool(best.gap) + ["all of its phrase"] * best.is_alone
        names += [f"the word {best.name.text}"] * bool(best.name.flags & NameFlag.ALONE and source == "vocabulary")
        names += [str(flag.name).lower() for flag in NameFlag if best.name.flags & flag]
    return dict.fromkeys(names, 1.0) | {"mentions": log1p(len(diagnosis.mentions) - 1)}


def is_plainly_named(mention: Mention, is_listed: bool) -> bool:
    """Whether a mention surely names a condition: it is in a list of diagnoses, or is a name of the vocabulary."""
    link = mention.link
    if link is None:
        return True
    is_everyday = bool(link.name.flags & NameFlag.ALONE)
    if is_listed or (_is_stated(mention) and not mention.statement.is_prose):
        return not is_everyday or (link.is_alone and not mention.statement.is_prose)
    is_condition = kind_of(mention.code) not in ("status", "encounter", "external cause")
    return link.name.source == Source.VOCABULARY and is_condition and not (link.gap or is_everyday)


def kind_of(code: str) -> str:
    """The broad kind of a code, which bears on whether it is reported."""
    return "symptom" if code in SYMPTOMS else _KINDS.get(code) or ("chronic" if code in CHRONIC else "acute")


def _is_stated(mention: Mention) -> bool:
    return mention.statement.role in DIAGNOSTIC


def _place(mention: Mention) -> tuple[bool, bool, bool, tuple[int, int]]:
    statement = mention.statement
    return not statement.is_labelled_principal, statement.role != Role.FINAL, statement.is_prose, mention.span


def _place_name(mention: Mention) -> str:
    statement = mention.statement
    if statement.role not in DIAGNOSTIC | {Role.PLAN, Role.COURSE, Role.NARRATIVE}:
        return statement.role.value
    style = "prose" if statement.is_prose else "item"
    return f"{statement.role.value} {style}{'' if statement.opens_item else ' remark'}"
