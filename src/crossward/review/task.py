"""What differs between coding notes and labelling mentions."""

from typing import Any, Protocol, TypeVar

from crossward.review.actions import Action
from crossward.review.storage.annotations import AnnotationState, Item, Source

Suggested = TypeVar("Suggested")


class ReviewTask(Protocol[Suggested]):
    def suggest(self, item: Item) -> Suggested:
        """Run the model. Only one thread calls this."""

    def source(self, suggested: Suggested | None = None) -> Source:
        """Where these suggestions came from, or where any do."""

    def apply(self, item: Item, suggested: Suggested, sheet: AnnotationState, action: Action) -> AnnotationState: ...

    def view(self, item: Item, suggested: Suggested, sheet: AnnotationState) -> dict[str, Any]:
        """What the page shows beside the text."""
