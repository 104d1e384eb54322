"""The result of a forecast."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from crossward.transfer.forecast.checks import ShiftCheck
from crossward.transfer.forecast.estimates import Estimate
from crossward.transfer.forecast.risks import Risk
from crossward.transfer.forecast.shift import LabelShift


class Verdict(StrEnum):
    """A forecast's conclusion in words."""

    AS_GOOD = "about as good as on its own validation data, or better"
    WORSE = "worse than on its own validation data"
    MEASURED = "measured on the labelled sample"
    UNSURE = "too little to go on: add more notes, or label some"
    TOO_FAR = "too far from what this model has seen: label these notes"


@dataclass(frozen=True, slots=True)
class Forecast:
    """The result of `forecast`. Its scores are None where there is no ground for a figure, and `reasons` says why.

    Attributes:
        verdict: The conclusion.
        metric: "micro_f1" for a coder, or "macro_f1" for an assertion model.
        estimate: The expected value of `metric`. `low` and `high` are the ends of its 90% interval.
        precision: The expected precision, with its interval, and `recall` likewise.
        classes: Each class's F1, for an assertion model.
        reasons: Why there is no figure or, if there is one, what it rests on.
        assumption: What a figure without labels takes for granted.
        checks: Each comparison of the rows with the training data.
        validation: The same metric on the model's own validation data. The built-in coder has none.
        mcd: The estimated MCD to the training data, and `training_mcd` that within it. None without an encoder.
        new_site_cost: The score that a new site's coding practice would cost, if the model had several sites.
        new_site_share: The share of that cost in the estimate: all at a new site, and half for notes with no site.
        shifted: The chapters or classes whose share differs from training.
        at_risk: The chapters or classes to look at first.
        rows: The number of rows forecast, and `labelled` the number in the labelled sample.
        billed_records: The number of billed records that corrected the forecast.
    """

    verdict: Verdict
    metric: str
    rows: int
    labelled: int
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    precision: Estimate | None = None
    recall: Estimate | None = None
    classes: dict[str, Estimate] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    assumption: str | None = None
    checks: list[ShiftCheck] = field(default_factory=list)
    validation: float | None = None
    mcd: float | None = None
    training_mcd: float | None = None
    new_site_cost: float | None = None
    new_site_share: float = 0
    shifted: list[LabelShift] = field(default_factory=list)
    at_risk: list[Risk] = field(default_factory=list)
    billed_records: int = 0

    def to_data(self) -> dict[str, Any]:
        """Return the forecast as JSON values."""
        return asdict(self)
