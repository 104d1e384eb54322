"""Every place where a note names a code, and what the note says of it there."""

import re
from collections.abc import Container, Iterator, Sequence

from crossward.assertion.labels import PRESENT, Label, Reason
from crossward.coding.billing.claim import Claim, Mention
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.linking.lexicon import Token
from crossward.coding.linking.linker import Link, Span
from crossward.coding.linking.names import NameFlag, Source
from crossward.coding.results import Scope
from crossward.icd.spelling import dotted

_SOURCES = {
    Source.VOCABULARY: "crossward's vocabulary",
    Source.INDEX: "the Alphabetic Index",
    Source.TITLE: "a title of the tabular list",
    Source.INCLUSION_TERM: "an inclusion term of the tabular list",
}
_LISTS_DIAGNOSES = DIAGNOSTIC | {Role.ADMITTING, Role.COMPLAINT, Role.PAST, Role.FAMILY}
_ADJECTIVE = re.compile(r"(?:ic|ous|ful|ed)$", re.IGNORECASE)  # "hemorrhagic" is no hemorrhage
_TYPED_CODE = re.compile(r"[A-Z](?<![\w./].)(?<!\d-.)\d[0-9A-Z](?:\.?[0-9A-Z]{1,4})?(?![\w/]|-\w?\d|\.\d)")
_CODE_LABEL = re.compile(
    r"\b(?:icd[ -]?10(?:[ -]?cm)?|(?:dx|diagnosis|icd) codes?)(?: codes?)?\W{1,4}\Z", re.IGNORECASE
)
_IN_TITLES = ("without", "w/o", "not ")  # A title that has one of these does not deny the code typed after it.
_RESTAGED = re.compile(
    r"[\w ,;()/-]{0,24}?\b(?:now|currently|progress\w+|worsen\w+|advanc\w+|improv\w+|up to)\b[\w ]{0,24}| (?:to|->|→) ",
    re.IGNORECASE,
)


def find_mentions(claim: Claim, roles: Container[Role], context: Sequence[str]) -> Iterator[Mention]:
    """The mentions in the sections that have these roles.

    `context` has the concepts that hold for the whole note. An everyday word such as "pain" counts only in a list of
    diagnoses, unless every condition mentioned is wanted.
    """
    analyzed, linker, text = claim.analyzed, claim.linker, claim.text
    in_prose_too = claim.scope == Scope.MENTIONED
    coded = (Label.YES, Label.MAYBE) if claim.encounter.is_inpatient else (Label.YES,)

    def agree(first: Span, second: Span) -> bool:
        labels = analyzed.assertion(*first).label, analyzed.assertion(*second).label
        return labels[0] == labels[1] or all(label in coded for label in labels)

    for statement in claim.statements:
        if statement.role not in roles:
            continue
        is_listed = statement.role in _LISTS_DIAGNOSES
        tokens = _at_present_stage(linker.tokens(text, statement.start, statement.end, correct=is_listed), text)
        links = linker.link(
            text,
            tokens,
            context if statement.role not in (Role.FAMILY, Role.PAST) else (),
            agree,
            lenient=in_prose_too,
            prose=statement.is_prose or not is_listed,
        )
        mentions = [
            Mention(link.code, link.span, statement, assertion, _route(link, text), link)
            for link in links
            if (is_listed and not statement.is_prose)
            or not link.name.flags & NameFlag.ALONE
            or (in_prose_too and not _ADJECTIVE.search(text, *link.span))
            if not (assertion := analyzed.assertion(*link.condition)).is_other_sense
        ]
        yield from _with_typed_codes(claim, statement, mentions)


def _route(link: Link, text: str) -> list[str]:
    route = [f"“{link.name.text}” in {_SOURCES[Source(link.name.source)]} gives {' and '.join(link.name.codes)}."]
    if link.modifiers:
        modifiers = ", ".join(f"“{text[start:end]}”" for start, end in link.modifiers)
        route.append(f"With {modifiers}, the tabular list leads to {link.code}.")
    elif link.code not in link.name.codes:
        route.append(f"The note says no more, so it is {link.code}.")
    return route


def _at_present_stage(tokens: list[Token], text: str) -> list[Token]:
    """The tokens, with the later stage in place of the earlier in "CKD, previously stage 3, now stage 4"."""
    stages = [at + 1 for at, token in enumerate(tokens[:-1]) if token.word == "stage"]
    if len(stages) != 2 or not _RESTAGED.fullmatch(text, tokens[stages[0]].end, tokens[stages[1] - 1].start):
        return tokens
    earlier, later = stages
    return [*tokens[:earlier], tokens[later], *tokens[earlier + 1 : later - 1], *tokens[later + 1 :]]


def _with_typed_codes(claim: Claim, statement: Statement, mentions: list[Mention]) -> list[Mention]:
    """The mentions, and the codes that the provider typed. The words decide where they name the same category (I.A.19).

    Without a dot, "B12" and "T12" are a vitamin and a vertebra. Such a code must stand beside its own title, beside
    another code or after "ICD-10". In prose, a code counts only in brackets or after "ICD-10".
    """
    system, lexicon, text = claim.release.system, claim.linker.lexicon, claim.text
    typed = [(found, dotted(found[0])) for found in _TYPED_CODE.finditer(text, statement.start, statement.end)]
    typed = [(found, code) for found, code in typed if system.entry(code)]
    for found, code in typed:
        before = max(found.start() - 24, 0), found.start()
        is_labelled = bool(_CODE_LABEL.search(text, *before))
        is_bracketed = "." in found[0] and text.endswith(("(", "["), *before)
        if not (statement.role in _LISTS_DIAGNOSES or is_labelled or is_bracketed):
            continue
        same = [mention for mention in mentions if mention.code[:3] == code[:3]]
        for mention in same:
            is_start = len(code) > len(mention.code) and code.startswith(mention.code)
            if is_start or claim.linker.specificity.is_vaguer(mention.code, code):
                mention.code, mention.route = code, [*mention.route, f"The provider typed {code} beside it."]
        if same:
            continue
        words = set(lexicon.words(_TYPED_CODE.sub(" ", claim.text_of(statement))))
        is_among_codes = not words and (len(typed) == 1 or any("." in other[0] for other, _ in typed))
        if "." in found[0] or is_labelled or is_among_codes or claim.linker.specificity.title(code).concepts <= words:
            assertion = claim.analyzed.assertion(*found.span())
            if (
                assertion.reason == Reason.NEGATED
                and assertion.cue
                and assertion.cue.text.lower().startswith(_IN_TITLES)
            ):
                assertion = PRESENT
            mentions.append(Mention(code, found.span(), statement, assertion, [f"The provider typed {code}."]))
    return mentions
