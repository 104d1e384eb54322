"""The review task of labelling mentions: the reviewer confirms or corrects one suggested label."""

from dataclasses import dataclass, replace
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.assertion.labels import Label, Reason
from crossward.assertion.mentions.instances import LABELS, MentionRow
from crossward.notes.columns import plain
from crossward.review.actions import Action, GiveLabel, RefusedError
from crossward.review.items import label_in
from crossward.review.source_notes import SourceNotes
from crossward.review.storage.annotations import AnnotationState, Item, ModelInfo

_FROM_THE_TABLE = "the table"


@dataclass(frozen=True, slots=True)
class SuggestedLabel:
    """The label suggested for a mention, with its cue and the name of the model that gave it.

    `reason` is None if only the label is known. `probabilities` are the trained model's, whoever gave the label.
    """

    label: Label
    reason: Reason | None
    cue: str | None
    probabilities: dict[Label, float]
    model: str


class MentionTask:
    """The `ReviewTask` for mentions.

    The suggestion is the table's own `label`, so that confirming never changes one. Otherwise it comes from a trained
    model, then from the table's `predicted` column, then from the cues. A `label` that only repeats `predicted`, as
    `pick` writes it, counts as predicted.
    """

    def __init__(self, classifier: Classifier, name: str, notes: SourceNotes | None = None) -> None:
        self._classifier, self._name, self._notes = classifier, name, notes
        self._cues = classifier.cues

    def source(self, suggested: SuggestedLabel | None = None) -> ModelInfo:
        return ModelInfo(suggested.model if suggested else self._name)

    def suggest(self, item: Item) -> SuggestedLabel:
        assert item.disease
        cells = {plain(column): cell.strip() for column, cell in item.cells.items()}
        given, predicted = label_in(cells, "label"), label_in(cells, "predicted")
        label = None if self._classifier.model and given in (None, predicted) else given or predicted
        if label and label is predicted and cells.get("reason") in list(Reason):
            reason, cue = Reason(cells["reason"]), cells.get("cue") or None
            if reason.label is label:
                return SuggestedLabel(label, _if_grounded(reason, cue), cue, {}, _FROM_THE_TABLE)
        instance = MentionRow(item.text, *item.disease, cells.get("section", "")).target(self._cues)
        (prediction,) = self._classifier.answers([instance])
        assertion, probabilities = prediction.assertion, dict(zip(LABELS, prediction.probabilities, strict=False))
        if label and label is not assertion.label:
            return SuggestedLabel(label, None, None, probabilities, _FROM_THE_TABLE)
        cue = assertion.cue.text if assertion.cue else None
        return SuggestedLabel(assertion.label, _if_grounded(assertion.reason, cue), cue, probabilities, self._name)

    def apply(self, item: Item, suggested: SuggestedLabel, state: AnnotationState, action: Action) -> AnnotationState:
        """Return the state after a label is given. Finishing a mention without a label confirms the suggested one."""
        if not (isinstance(action, GiveLabel) or action.do == "finish"):
            raise RefusedError("That does not apply to a mention.")
        label = action.label if isinstance(action, GiveLabel) else state.label or suggested.label
        if label is state.label:
            return state
        return replace(state, label=label, reason=suggested.reason if label is suggested.label else None, finished=True)

    def view(self, item: Item, suggested: SuggestedLabel, state: AnnotationState) -> dict[str, Any]:
        context = self._notes and self._notes.around(item)
        return {
            "disease": item.disease,
            "section": next((cell for column, cell in item.cells.items() if plain(column) == "section"), ""),
            "label": state.label,
            "given": next(iter(item.given), None),
            "proposed": suggested,
            "context": context,
            "notice": "This sentence was not found in --notes." if self._notes and not context else None,
        }


def _if_grounded(reason: Reason, cue: str | None) -> Reason | None:
    """Return the reason, unless it is a denial that no words support: a model that says No does not say why."""
    return None if reason is Reason.NEGATED and not cue else reason
