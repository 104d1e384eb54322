"""From a model's prediction to the result that the user sees, with its checks and its evidence in the note as given."""

from crossward.coding.checks import checks_of
from crossward.coding.results import CodedNote, Evidence, Scope, Suggestion
from crossward.coding.scored_codes import Options, Prediction, ScoredCode
from crossward.icd.system import CodeStatus
from crossward.notes.cleaning import Cleaned
from crossward.notes.reading import Note


def coded_note(note: Note, cleaned: Cleaned, prediction: Prediction, options: Options) -> CodedNote:
    """Return a note's result. It lists the assigned codes or, if `options.top` is set, the first so many."""
    system = prediction.system
    assigned = dict.fromkeys(scored.code for scored in prediction.codes if scored.is_assigned(options.threshold))
    listed = prediction.codes[: options.top or len(assigned)]
    checks = checks_of([scored.code for scored in listed], assigned, system)
    suggestions = (
        Suggestion(
            code=scored.code,
            description=system.describe(scored.code),
            probability=round(scored.probability, 4),
            assigned=scored.code in assigned,
            billable=system.status(scored.code) == CodeStatus.BILLABLE,
            assertion=scored.reason.value,
            checks=tuple(dict.fromkeys([*scored.checks, *checks[scored.code]])),
            evidence=_evidence(scored, note, cleaned),
            principal=options.scope == Scope.BILLED and position == 0 and scored.code in assigned,
            route=scored.route,
        )
        for position, scored in enumerate(listed)
    )
    about = prediction.setting.value, prediction.checks, note.extracted_from or None
    return CodedNote(note.id, tuple(suggestions), system.name, *about)


def _evidence(scored: ScoredCode, note: Note, cleaned: Cleaned) -> tuple[Evidence, ...]:
    strongest = max((span.weight for span in scored.evidence), default=0) or 1
    evidence = []
    for span in sorted(scored.evidence, key=lambda span: -span.weight):
        part, quote = note.part(cleaned.span(span.start, span.end))
        evidence.append(Evidence(quote.start, quote.end, quote.text, round(span.weight / strongest, 2), part))
    return tuple(evidence)
