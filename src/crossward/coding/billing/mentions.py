"""Every place where a note names a code, and what the note says of it there."""

import re
from collections.abc import Container, Iterator, Sequence

from crossward.assertion.labels import Label
from crossward.coding.billing.claim import Claim, Mention
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.linking.linker import Link, Span
from crossward.coding.linking.names import NameFlag, Source
from crossward.coding.results import Scope

_SOURCES = {
    Source.VOCABULARY: "crossward's vocabulary",
    Source.INDEX: "the Alphabetic Index",
    Source.TITLE: "a title of the tabular list",
    Source.INCLUSION_TERM: "an inclusion term of the tabular list",
}
_LISTS_DIAGNOSES = DIAGNOSTIC | {Role.ADMITTING, Role.COMPLAINT, Role.PAST, Role.FAMILY}
_ADJECTIVE = re.compile(r"(?:ic|ous|ful|ed)$", re.IGNORECASE)  # "hemorrhagic" is no hemorrhage
_TYPED_CODE = re.compile(r"(?<![\w./-])[A-Z]\d[0-9A-Z](?:\.[0-9A-Z]{1,4})?(?![\w/-]|\.\d)")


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
        tokens = linker.tokens(text, statement.start, statement.end, correct=is_listed)
        links = linker.link(
            text,
            tokens,
            context if statement.role not in (Role.FAMILY, Role.PAST) else (),
            agree,
            lenient=in_prose_too,
            prose=statement.is_prose or not is_listed,
        )
        mentions = [
            Mention(link.code, link.span, statement, analyzed.assertion(*link.condition), _route(link, text), link)
            for link in links
            if (is_listed and not statement.is_prose)
            or not link.name.flags & NameFlag.ALONE
            or (in_prose_too and not _ADJECTIVE.search(text, *link.span))
        ]
        yield from _with_typed_codes(claim, statement, mentions) if is_listed else mentions


def _route(link: Link, text: str) -> list[str]:
    route = [f"“{link.name.text}” in {_SOURCES[Source(link.name.source)]} gives {' and '.join(link.name.codes)}."]
    if link.modifiers:
        modifiers = ", ".join(f"“{text[start:end]}”" for start, end in link.modifiers)
        route.append(f"With {modifiers}, the tabular list leads to {link.code}.")
    elif link.code not in link.name.codes:
        route.append(f"The note says no more, so it is {link.code}.")
    return route


def _with_typed_codes(claim: Claim, statement: Statement, mentions: list[Mention]) -> list[Mention]:
    """The mentions, and the codes that the provider typed. The words decide where they name the same category (I.A.19).

    Without a dot, "B12" and "T12" are a vitamin and a vertebra, so such a code must stand beside its own title.
    """
    system, lexicon = claim.release.system, claim.linker.lexicon
    for found in _TYPED_CODE.finditer(claim.text, statement.start, statement.end):
        code = found[0]
        if not system.entry(code):
            continue
        same = [mention for mention in mentions if mention.code[:3] == code[:3]]
        for mention in same:
            if claim.linker.specificity.is_vaguer(mention.code, code):
                mention.code, mention.route = code, [*mention.route, f"The provider typed {code} beside it."]
        title = claim.linker.specificity.title(code).concepts
        words = set(lexicon.words(claim.text_of(statement).replace(code, " ")))
        if not same and ("." in code or not words or title <= words):
            assertion = claim.analyzed.assertion(*found.span())
            mentions.append(Mention(code, found.span(), statement, assertion, [f"The provider typed {code}."]))
    return mentions
