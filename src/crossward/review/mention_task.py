"""The review task of labelling mentions: the reviewer confirms or corrects one suggested label."""

from dataclasses import dataclass, replace
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label, Reason
from crossward.assertion.mentions.instances import LABELS, MentionRow
from crossward.notes.columns import plain
from crossward.review.actions import Action, GiveLabel, RefusedError
from crossward.review.storage.annotations import AnnotationState, Item, ModelInfo

_FROM_THE_TABLE = "the table"
_LABELS = {label.casefold(): label for label in Label}
_DEFAULT_REASONS = {Label.YES: Reason.PRESENT, Label.NO: Reason.NEGATED, Label.MAYBE: Reason.UNCERTAIN}


@dataclass(frozen=True, slots=True)
class SuggestedLabel:
    """The label suggested for a mention, with its reason, its cue and the name of the model that gave it."""

    label: Label
    reason: Reason
    cue: str | None
    probabilities: dict[Label, float]
    model: str


class MentionTask:
    """The `ReviewTask` for mentions.

    The suggestion comes from a trained model if there is one, then from the table's `label` or `predicted` column, then
    from the cues.
    """

    def __init__(self, classifier: Classifier, name: str) -> None:
        self._classifier, self._name = classifier, name
        self._cues = classifier.cues or Cues.load()

    def source(self, suggested: SuggestedLabel | None = None) -> ModelInfo:
        return ModelInfo(suggested.model if suggested else self._name)

    def suggest(self, item: Item) -> SuggestedLabel:
        assert item.disease
        cells = {plain(column): cell.strip() for column, cell in item.cells.items()}
        given = (_LABELS.get(cells.get(column, "").casefold()) for column in ("label", "predicted"))
        label = None if self._classifier.model else next(filter(None, given), None)
        if label and label == cells.get("predicted") and cells.get("reason") in list(Reason):
            reason = Reason(cells["reason"])
            if reason.label is label:
                return SuggestedLabel(label, reason, cells.get("cue") or None, {}, _FROM_THE_TABLE)
        instance = MentionRow(item.text, *item.disease, cells.get("section", "")).target(self._cues)
        (prediction,) = self._classifier.answers([instance])
        assertion = prediction.assertion
        if label and label is not assertion.label:
            return SuggestedLabel(label, _DEFAULT_REASONS[label], None, {}, _FROM_THE_TABLE)
        probabilities = dict(zip(LABELS, prediction.probabilities, strict=False))
        return SuggestedLabel(
            assertion.label, assertion.reason, assertion.cue.text if assertion.cue else None, probabilities, self._name
        )

    def apply(self, item: Item, suggested: SuggestedLabel, state: AnnotationState, action: Action) -> AnnotationState:
        """Return the state after a label is given. Finishing a mention without a label confirms the suggested one."""
        if not (isinstance(action, GiveLabel) or action.do == "finish"):
            raise RefusedError("That does not apply to a mention.")
        label = action.label if isinstance(action, GiveLabel) else state.label or suggested.label
        if label is state.label:
            return state
        reason = suggested.reason if label is suggested.label else _DEFAULT_REASONS[label]
        return replace(state, label=label, reason=reason, finished=True)

    def view(self, item: Item, suggested: SuggestedLabel, state: AnnotationState) -> dict[str, Any]:
        return {
            "disease": item.disease,
            "section": next((cell for column, cell in item.cells.items() if plain(column) == "section"), ""),
            "label": state.label,
            "proposed": suggested,
        }
