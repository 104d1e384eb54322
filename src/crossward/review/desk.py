"""What differs between coding notes and labelling mentions."""

from typing import Any, Protocol, TypeVar

from crossward.review.actions import Action
from crossward.review.sheets import Item, Sheet, Source

Suggested = TypeVar("Suggested")


class Desk(Protocol[Suggested]):
    def suggest(self, item: Item) -> Suggested:
        """Run the model. Only one thread calls this."""

    def source(self, suggested: Suggested | None = None) -> Source:
        """Where these suggestions came from, or where any do."""

    def apply(self, item: Item, suggested: Suggested, sheet: Sheet, action: Action) -> Sheet: ...

    def view(self, item: Item, suggested: Suggested, sheet: Sheet) -> dict[str, Any]:
        """What the page shows beside the text."""
