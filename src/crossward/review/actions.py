"""What a person can do to a note or a mention."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from crossward.assertion.labels import Label
from crossward.errors import CrosswardError
from crossward.review.storage.annotations import PresentOnAdmission

Code: TypeAlias = Annotated[str, Field(min_length=1, max_length=100)]
Remark: TypeAlias = Annotated[str, Field(max_length=2000)]


class RefusedError(CrosswardError):
    """The action makes no sense now. `code` is the one to look at."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


class _Action(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class OnCode(_Action):
    do: Literal["accept", "reject", "principal", "earlier", "later"]
    code: Code


class OnItem(_Action):
    do: Literal["accept_rest", "reject_rest", "finish", "undo"]


class Add(_Action):
    do: Literal["add"]
    code: Code
    evidence: tuple[int, int] | None = None
    replaces: Code | None = None


class MarkOnAdmission(_Action):
    do: Literal["present_on_admission"]
    code: Code
    value: PresentOnAdmission


class Override(_Action):
    do: Literal["override"]
    warning: Remark
    reason: Remark = ""


class Query(_Action):
    do: Literal["query"]
    text: Remark | None


class GiveLabel(_Action):
    do: Literal["label"]
    label: Label


Action: TypeAlias = Annotated[
    OnCode | OnItem | Add | MarkOnAdmission | Override | Query | GiveLabel, Field(discriminator="do")
]
