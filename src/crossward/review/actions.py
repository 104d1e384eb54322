"""The actions that a reviewer can take on a note or a mention, as the page sends them to the server."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from crossward.assertion.labels import Label
from crossward.errors import CrosswardError
from crossward.review.storage.annotations import PresentOnAdmission

Code: TypeAlias = Annotated[str, Field(min_length=1, max_length=100)]
Remark: TypeAlias = Annotated[str, Field(max_length=2000)]


class RefusedError(CrosswardError):
    """An action that is not allowed in the item's current state. `code` is the ICD code that the page should select."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class _Action(BaseModel):
    """The base of all actions. The `do` field says which action it is."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class OnCode(_Action):
    """Accept or reject one code, make it the principal diagnosis, or move it in the order."""

    do: Literal["accept", "reject", "principal", "earlier", "later"]
    code: Code


class OnItem(_Action):
    """Accept or reject all undecided suggestions, finish the item, or undo its last decision."""

    do: Literal["accept_rest", "reject_rest", "finish", "undo"]


class Add(_Action):
    """Add a code, optionally with the offsets of its evidence or in place of another code."""

    do: Literal["add"]
    code: Code
    evidence: tuple[int, int] | None = None
    replaces: Code | None = None


class MarkOnAdmission(_Action):
    """Set a code's present-on-admission indicator."""

    do: Literal["present_on_admission"]
    code: Code
    value: PresentOnAdmission


class Override(_Action):
    """Override a warning, with an optional reason. If the warning's `code` is given, that code is accepted first."""

    do: Literal["override"]
    code: Code | None = None
    warning: Remark
    reason: Remark = ""


class Query(_Action):
    """Flag the item for a query to the physician. With `text=None`, remove the flag."""

    do: Literal["query"]
    text: Remark | None


class GiveLabel(_Action):
    """Label a mention Yes, No or Maybe."""

    do: Literal["label"]
    label: Label


Action: TypeAlias = Annotated[
    OnCode | OnItem | Add | MarkOnAdmission | Override | Query | GiveLabel, Field(discriminator="do")
]
