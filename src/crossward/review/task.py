"""The interface that the two review tasks, coding notes and labelling mentions, implement."""

from typing import Any, Protocol, TypeVar

from crossward.review.actions import Action
from crossward.review.storage.annotations import AnnotationState, Item, ModelInfo

Suggested = TypeVar("Suggested")


class ReviewTask(Protocol[Suggested]):
    """A kind of review. `Suggested` is the type of the model's output for one item."""

    def suggest(self, item: Item) -> Suggested:
        """Return the model's suggestions for an item. Only the prefetcher's thread calls this."""

    def source(self, suggested: Suggested | None = None) -> ModelInfo:
        """Return the model that gave these suggestions or, without any, the session's model."""

    def apply(self, item: Item, suggested: Suggested, state: AnnotationState, action: Action) -> AnnotationState:
        """Return the state after an action, or raise `RefusedError`."""

    def view(self, item: Item, suggested: Suggested, state: AnnotationState) -> dict[str, Any]:
        """Return the task's own fields of the JSON that the page shows beside the text."""
