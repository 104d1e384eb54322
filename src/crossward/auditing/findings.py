"""Deciding what a note says of each billed code.

To accuse a right code costs an auditor's trust. So whatever the patient is said to have supports its code, whether or
not the coder would report it, and the whole note is searched for a code that the coder did not find.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from crossward.assertion.labels import Assertion, Label, Reason
from crossward.auditing.families import Families, Slot
from crossward.auditing.note_words import BOTH_SIDES, NoteWords, Place
from crossward.auditing.results import Finding
from crossward.auditing.signs import is_called_off, measured, signs_of
from crossward.coding.billing.claim import Claim, Diagnosis, Mention
from crossward.coding.billing.guideline_data import code_set
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.linking.lexicon import Kind
from crossward.coding.linking.linker import Span
from crossward.icd.entries import undotted
from crossward.search.term_index import TermIndex

DENIALS = frozenset({Reason.NEGATED.value, Reason.FAMILY.value, Reason.UNCERTAIN.value, "ruled_out"})
"""The kinds of objection that contradict a code."""
_FAMILY_HISTORY, _PERSONAL_HISTORY = code_set("Z80-Z84"), code_set("Z85-Z87 I25.2")
_ACUTE = code_set(
    "A40 A41 E87.2 G93.41 I21 I26 I46 I50.21 I50.23 I50.31 I50.33 I50.41 I50.43"
    " I60-I63 I82.4 J12-J18 J69 J96.0 J96.2 K72.0 K85 N17 R57 R65"
)
"""Conditions that do not last, and are costly: a past one cannot be billed, and part of a name is no support."""
_DOCUMENTED = "The note documents it."
_STILL_PRESENT = "The note has it as history. Check that it is still present."
_MAX_NAME = 60  # characters over which the words of such a condition's name may be spread
_MAX_CUE_GAP = 40  # characters between a cue and its mention, for the two to be one span of evidence


class Verdict(NamedTuple):
    """A finding, with its evidence as spans of the cleaned text."""

    finding: Finding
    reason: str
    spans: Sequence[Span] = ()
    documented: str | None = None


class Judge:
    """Gives the verdict on each billed code of one claim.

    Args:
        claim: The built-in coder's claim for the note, with everything that it found.
        billed: The claim's billed codes.
        families: Those of the claim's release.
        index: The terms of that release.
    """

    def __init__(self, claim: Claim, billed: Collection[str], families: Families, index: TermIndex) -> None:
        self._claim, self._families, self._index = claim, families, index
        self._system, self._lexicon = claim.release.system, claim.linker.lexicon
        self._billed = {self._stem(code) for code in billed}
        self._words = NoteWords(claim, index)
        self._affirmed = [diagnosis for diagnosis in claim.diagnoses if _usable(diagnosis.mentions)]

    def verdict(self, code: str) -> Verdict:
        """Return what the note says of a billed code."""
        if not self._system.nearest(code):
            return Verdict(Finding.UNSUPPORTED, f"{self._system.name} has no such code.")
        stem = self._stem(code)
        same = [diagnosis for diagnosis in self._affirmed if self._stem(diagnosis.code).startswith(stem)]
        if same and not all(is_called_off(stem, self._claim.text_of(m.statement)) for m in same[0].mentions):
            return self._of_diagnosis(code, same[0])
        if numbers := measured(code, self._claim):
            documented, span = (code, numbers[code]) if code in numbers else next(iter(numbers.items()))
            return _supported([span]) if documented == code else self._differs(documented, [span])
        objected = self._objected_mentions(stem)
        places = self._places(stem, objected)
        affirmed = [place for place in places if self._counts(place, stem)]
        relatives = [
            d for d in self._affirmed if d not in same and self._families.are_related(stem, self._stem(d.code))
        ]
        denials = [mention for mention in objected if mention.objection and mention.objection.kind in DENIALS]
        if (relatives or affirmed) and (verdict := self._of_family(code, relatives, affirmed, denials)):
            return verdict
        if not denials and (signs := signs_of(code, self._claim)):
            return _supported(signs, "The note has what the code stands for.")
        return self._of_objections(stem, objected) or self._of_the_rest(stem, places)

    def _stem(self, code: str) -> str:
        """A code without its seventh character. One that the release lacks gives the nearest heading."""
        entry = self._system.nearest(code)
        return entry.code if entry else code

    def _of_diagnosis(self, code: str, diagnosis: Diagnosis) -> Verdict:
        """The verdict on a code that the coder found too."""
        spans, objection = _spans(diagnosis), diagnosis.objection
        if objection and objection.kind == "linked" and objection.other:
            stem = self._stem(objection.other)
            if stem not in self._billed and self._families.are_related(self._stem(code), stem):
                fuller = next((each for each in self._claim.reported(stem)), diagnosis)
                return self._differs(fuller.code if fuller is not diagnosis else objection.other, _spans(fuller))
        if objection and objection.kind == "historical":
            return _supported(spans, _STILL_PRESENT)
        if objection and not diagnosis.is_stated:
            for other in self._claim.reported():
                if other.is_stated and self._stem(other.code) not in self._billed and self._clash(code, other.code):
                    return self._differs(other.code, _spans(other))
        is_assumed = any(check.kind == "assumed" for check in diagnosis.checks)
        if not is_assumed and len({_phase(code), _phase(diagnosis.code)} - {None}) > 1:
            return self._differs(diagnosis.code, spans)
        if objection and objection.kind in ("integral", "linked", "excludes1"):
            return _supported(spans, f"The note documents it, but it may be needless. {objection.message}")
        if diagnosis.roles <= {Role.EXAMINATION, Role.RESULTS, Role.TECHNIQUE} and objection:
            return _supported(spans, "It is among the findings. Check that the provider addressed it (III.B).")
        return _supported(spans)

    def _of_family(
        self, code: str, relatives: Sequence[Diagnosis], places: Sequence[Place], denials: Sequence[Mention]
    ) -> Verdict | None:
        """The verdict on a code whose condition the note has, though the coder gave it another code or none."""
        stem = self._stem(code)
        unbilled = [relative for relative in relatives if self._stem(relative.code) not in self._billed]
        nearest = max(unbilled, key=lambda relative: _nearness(stem, relative), default=None)
        named = [place for place in places if place.code == stem and place.is_whole]
        if nearest and (self._clash(stem, nearest.code) and not self._has_too(stem, named)):
            return self._differs(nearest.code, _spans(nearest))
        if nearest and not nearest.objection and self._families.is_vaguer(stem, self._stem(nearest.code)):
            return self._differs(nearest.code, _spans(nearest))
        anchors: list[Place | Mention] = [*places, *(m for relative in relatives for m in _usable(relative.mentions))]
        known = [*(place.code for place in places if place.is_whole), *(relative.code for relative in relatives)]
        # Part of a name may be all of a relative's: "obesity" is most of "morbid obesity".
        is_named = bool(named) or (not relatives and any(place.code == stem for place in places))
        lacking = self._lacking(stem, {anchor.statement for anchor in anchors}, known, is_named=is_named)
        spans = [place.span for place in named] or [anchor.span for anchor in anchors]
        if not lacking and (named or not denials):
            is_partial = not (named or relatives or any(place.is_whole for place in places))
            return _supported(spans, "The note has most of its words." if is_partial else _DOCUMENTED)
        if nearest:
            return self._differs(nearest.code, _spans(nearest))
        if denials or signs_of(code, self._claim):
            return None
        if relatives:
            return Verdict(
                Finding.UNSUPPORTED, f"The note documents only {relatives[0].code}, which is billed too.", spans
            )
        documented = self._resolved(code, places[0])
        if documented == code:
            return _supported(spans, "The note has most of its words.")
        return None if self._stem(documented) in self._billed else self._differs(documented, spans)

    def _lacking(
        self, stem: str, statements: Iterable[Statement], known: Iterable[str], *, is_named: bool
    ) -> list[Slot]:
        """What a code's title says beyond the statements that name its condition, and the codes `known` from them.

        A side, a stage or a word such as "acute" must stand with the condition. A site or a cause may be anywhere.
        Where the note has one of the code's own names, only a side or a number is still looked for.
        """
        near = frozenset().union(*map(self._words.concepts, statements))
        given = frozenset().union(*(self._families.said(code) for code in known if code != stem))
        subjects = [word for word in self._families.said(stem) if self._lexicon.kind(word) in (Kind.SITE, Kind.OTHER)]

        def is_said(concept: str) -> bool:
            kind = self._lexicon.kind(concept)
            if kind == Kind.SIDE:
                is_each = concept == BOTH_SIDES and {"left", "right"} <= near
                return is_each or BOTH_SIDES in near or self._words.stand_together(concept, subjects, 3)
            if concept[-1].isdigit() or concept[-2:-1].isdigit():
                return self._words.stand_together(concept.split()[-1], concept.split()[:1], 1)
            return is_named or (kind != Kind.QUALIFIER and concept in self._words)

        return [slot for slot in self._families.beyond(stem, near | given) if not any(map(is_said, slot))]

    def _clash(self, code: str, other: str) -> bool:
        """Whether two codes of a family give different sides, or different numbers for a stage or type."""
        families = self._families
        if not families.are_related(self._stem(code), self._stem(other)):
            return False
        sides = families.sides(code), families.sides(other)
        numbers = [{word for word in families.said(each) if word[0].isdigit()} for each in (code, other)]
        return any(first and second and first.isdisjoint(second) for first, second in (sides, numbers))

    def _has_too(self, stem: str, named: Sequence[Place]) -> bool:
        """Whether the provider's diagnoses also have the code by name, with its own side and number."""
        stated = (place for place in named if place.statement.role in DIAGNOSTIC)
        sides = self._families.sides(stem)
        numbers = {word for word in self._families.said(stem) if word[0].isdigit()}
        return any(sides | numbers <= self._words.concepts(place.statement) for place in stated)

    def _resolved(self, code: str, place: Place) -> str:
        """The code that a place's own words lead to, with the billed code's seventh character."""
        concepts = dict.fromkeys(self._words.concepts(place.statement), (1, 1.0))
        start = place.code if place.code != self._stem(code) else self._system.entries[place.code].parent or place.code
        start = start if start[:3] == code[:3] and "-" not in start else place.code
        found = self._claim.linker.specificity.resolve(start, (), concepts, lambda used: len(list(used))).code
        options = self._system.completions(found)
        return next((option for option in options if option[-1] == code[-1]), next(iter(options), found))

    def _places(self, stem: str, objected: Sequence[Mention]) -> list[Place]:
        """Where the note has most of a name of the code or of a heading above it, but for what the coder ruled on."""
        above = {entry.code for entry in self._system.lineage(stem)}
        terms = [
            (code, words)
            for code, words in self._index.in_category(stem[:3])
            if (len(words) > 1 if code.startswith(stem) else code in above)  # The coder finds any name of one word.
        ]
        places = (
            place._replace(code=stem) if place.code.startswith(stem) else place for place in self._words.places(terms)
        )
        free = [place for place in places if not any(_overlap(place.span, mention.span) for mention in objected)]
        return sorted(
            free, key=lambda place: (not place.is_whole, -len(place.code), place.statement.role not in DIAGNOSTIC)
        )

    def _counts(self, place: Place, stem: str) -> bool:
        """Whether the note affirms a place of the patient, in the way that the code needs."""
        reason = place.assertion.reason
        if is_called_off(stem, self._claim.text_of(place.statement)):
            return False
        if stem in _FAMILY_HISTORY:
            return reason == Reason.FAMILY
        if stem in _ACUTE and (
            reason == Reason.HISTORICAL or not place.is_whole or place.span[1] - place.span[0] > _MAX_NAME
        ):
            return False
        is_coded_as_certain = reason == Reason.UNCERTAIN and self._claim.encounter.is_inpatient
        return place.assertion.label == Label.YES or is_coded_as_certain

    def _objected_mentions(self, stem: str) -> list[Mention]:
        """The mentions of a code's condition that are denied, past or a relative's, as the note names them."""
        found = []
        for mention in (mention for diagnosis in self._claim.diagnoses for mention in diagnosis.mentions):
            named = self._stem(mention.link.code if mention.link else mention.code)
            is_history = mention.code != named and (
                mention.code in _FAMILY_HISTORY or mention.code in _PERSONAL_HISTORY
            )
            is_about_it = named.startswith(stem) or (
                self._families.are_related(stem, named) and not self._clash(stem, named)
            )
            if is_about_it and (mention.objection or is_history):
                found.append(mention)
        return found

    def _of_objections(self, stem: str, mentions: Sequence[Mention]) -> Verdict | None:
        """The verdict on a code whose condition the note names only to deny it, or as past."""
        past = [
            m for m in mentions if m.code in _PERSONAL_HISTORY or (m.objection and m.objection.kind == "historical")
        ]
        denied = [m for m in mentions if m.code in _FAMILY_HISTORY or (m.objection and m.objection.kind in DENIALS)]
        is_named = any(m.link and self._stem(m.link.code).startswith(stem) for m in past)
        if is_named and stem not in _ACUTE and not (stem[0] == "C" and past[0].code in _PERSONAL_HISTORY):
            return _supported([m.span for m in past], _STILL_PRESENT)
        if past and past[0].code in _PERSONAL_HISTORY and self._stem(past[0].code) not in self._billed:
            return Verdict(
                Finding.DIFFERS, f"The note tells it as past, which is {past[0].code}.", _cued(past), past[0].code
            )
        if denied:
            first = min(denied, key=lambda mention: not (mention.objection and mention.objection.kind == "ruled_out"))
            reason = first.objection.message if first.objection else "The note gives it to a relative."
            is_only_doubted = all(m.objection and m.objection.kind == Reason.UNCERTAIN for m in denied)
            finding = (
                Finding.UNSUPPORTED if is_only_doubted and self._claim.encounter.is_inpatient else Finding.CONTRADICTED
            )
            return Verdict(finding, reason, _cued(sorted(denied, key=lambda m: m.assertion.label != Label.NO)))
        if mentions:
            reason = mentions[0].objection.message if mentions[0].objection else "The note tells it as past."
            return Verdict(Finding.UNSUPPORTED, reason, _cued(mentions))
        return None

    def _of_the_rest(self, stem: str, places: Sequence[Place]) -> Verdict:
        """The verdict on a code that nothing supports, and that the coder has no mention of."""
        if denied := [place for place in places if place.is_whole and place.assertion.reason == Reason.NEGATED]:
            return Verdict(
                Finding.CONTRADICTED, "The note denies it.", [_with_cue(p.span, p.assertion) for p in denied]
            )
        if stem[0] in "VWXY" and (spans := self._words.telling_words(self._system.describe(stem))):
            return _supported(spans, "The note has a word of this external cause. Check its details.")
        for other in self._claim.reported():
            if self._stem(other.code) not in self._billed and self._families.are_akin(stem, self._stem(other.code)):
                return self._differs(other.code, _spans(other))
        return Verdict(Finding.UNSUPPORTED, "Nothing in the note was found to support it.")

    def _differs(self, documented: str, spans: Sequence[Span]) -> Verdict:
        reason = f"The note documents {documented}: {self._system.describe(documented)}."
        return Verdict(Finding.DIFFERS, reason, spans, documented)


def _supported(spans: Sequence[Span], reason: str = _DOCUMENTED) -> Verdict:
    return Verdict(Finding.SUPPORTED, reason, spans)


def _usable(mentions: Iterable[Mention]) -> list[Mention]:
    return [mention for mention in mentions if mention.objection is None]


def _spans(diagnosis: Diagnosis) -> list[Span]:
    return [mention.span for mention in _usable(diagnosis.mentions)]


def _cued(mentions: Iterable[Mention]) -> list[Span]:
    return [_with_cue(mention.span, mention.assertion) for mention in mentions]


def _with_cue(span: Span, assertion: Assertion) -> Span:
    """A mention's span, with the words that deny it if they are near."""
    cue = assertion.cue
    if cue is None or max(cue.start - span[1], span[0] - cue.end) > _MAX_CUE_GAP:
        return span
    return min(span[0], cue.start), max(span[1], cue.end)


def _overlap(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _nearness(stem: str, relative: Diagnosis) -> tuple[bool, int, float]:
    shared = sum(stem[:length] == relative.code[:length] for length in range(1, len(stem) + 1))
    return relative.objection is None, shared, relative.probability


def _phase(code: str) -> str | None:
    """Whether an injury's seventh character is for active treatment, for healing or for a late effect."""
    seventh = undotted(code)[6:] if code[0] in "STM" else ""
    return None if not seventh.isalpha() else "active" if seventh in "ABC" else "late" if seventh == "S" else "healing"
