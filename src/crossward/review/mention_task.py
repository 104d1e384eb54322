"""Labelling a mention: one proposed answer, to confirm or correct."""

from dataclasses import dataclass, replace
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label, Reason
from crossward.assertion.mentions.instances import LABELS, MentionRow
from crossward.notes.columns import plain
from crossward.review.actions import Action, GiveLabel, RefusedError
from crossward.review.storage.annotations import AnnotationState, Item, Source

_FROM_THE_TABLE = "the table"
_LABELS = {label.casefold(): label for label in Label}
_PLAIN_REASONS = {Label.YES: Reason.PRESENT, Label.NO: Reason.NEGATED, Label.MAYBE: Reason.UNCERTAIN}


@dataclass(frozen=True, slots=True)
class Proposed:
    label: Label
    reason: Reason
    cue: str | None
    probabilities: dict[Label, float]
    model: str


class MentionTask:
    """A trained model proposes the answer. Without one the table's `label` or `predicted` does, or else the cues."""

    def __init__(self, classifier: Classifier, name: str) -> None:
        self._classifier, self._name = classifier, name
        self._cues = classifier.cues or Cues.load()

    def source(self, suggested: Proposed | None = None) -> Source:
        return Source(suggested.model if suggested else self._name)

    def suggest(self, item: Item) -> Proposed:
        assert item.disease
        cells = {plain(column): cell.strip() for column, cell in item.cells.items()}
        given = (_LABELS.get(cells.get(column, "").casefold()) for column in ("label", "predicted"))
        label = None if self._classifier.model else next(filter(None, given), None)
        if label and label == cells.get("predicted") and cells.get("reason") in list(Reason):
            reason = Reason(cells["reason"])
            if reason.label is label:
                return Proposed(label, reason, cells.get("cue") or None, {}, _FROM_THE_TABLE)
        target = MentionRow(item.text, *item.disease, cells.get("section", "")).target(self._cues)
        (answer,) = self._classifier.answers([target])
        said = answer.assertion
        if label and label is not said.label:
            return Proposed(label, _PLAIN_REASONS[label], None, {}, _FROM_THE_TABLE)
        chances = dict(zip(LABELS, answer.probabilities, strict=False))
        return Proposed(said.label, said.reason, said.cue.text if said.cue else None, chances, self._name)

    def apply(self, item: Item, suggested: Proposed, sheet: AnnotationState, action: Action) -> AnnotationState:
        """Finishing a mention that has no label confirms the proposed one."""
        if not (isinstance(action, GiveLabel) or action.do == "finish"):
            raise RefusedError("That does not apply to a mention.")
        label = action.label if isinstance(action, GiveLabel) else sheet.label or suggested.label
        if label is sheet.label:
            return sheet
        reason = suggested.reason if label is suggested.label else _PLAIN_REASONS[label]
        return replace(sheet, label=label, reason=reason, finished=True)

    def view(self, item: Item, suggested: Proposed, sheet: AnnotationState) -> dict[str, Any]:
        return {
            "disease": item.disease,
            "section": next((cell for column, cell in item.cells.items() if plain(column) == "section"), ""),
            "label": sheet.label,
            "proposed": suggested,
        }
