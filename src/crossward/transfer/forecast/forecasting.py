"""`forecast`: a model's scores on unlabelled rows, where there is ground for a figure, or else the reasons why not."""

from dataclasses import replace
from pathlib import Path

from crossward.coding.results import CareSetting
from crossward.errors import CrosswardError
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.progress import counted
from crossward.transfer.forecast.billed import read_billed
from crossward.transfer.forecast.estimates import Scores, combined
from crossward.transfer.forecast.expectation import MAX_WIDTH, Expectation, expect
from crossward.transfer.forecast.measurement import LabelledRow, measure_classifier, measure_coder
from crossward.transfer.forecast.models import load_predictor
from crossward.transfer.forecast.predictor import CountPredictor, TrainedPredictor
from crossward.transfer.forecast.results import Forecast, Verdict
from crossward.transfer.forecast.risks import risks
from crossward.transfer.forecast.sampling import read_sample, scale_weights
from crossward.transfer.forecast.shift import label_shifts
from crossward.transfer.forecast.target import Target, summarize_target

_NOTICEABLE_CHANGE = 0.03  # a change of score that a user would notice
_MAX_LABELLED_WIDTH = 0.25
_NEGLIGIBLE_COST = 0.01


def forecast(
    notes: Source,
    model: str | Path | None = None,
    *,
    labelled: Source | None = None,
    billed: Source | None = None,
    billed_records: int | None = None,
    setting: CareSetting | str | None = None,
    layout: Layout | None = None,
    device: str | None = None,
) -> Forecast:
    """Estimate how well a model would score on unlabelled notes or mentions, with 90% intervals.

    Without `labelled`, the scores are None unless there is ground for a figure.

    Args:
        notes: A path, a DataFrame, or a list of texts or dicts. Any labels in it are ignored.
        model: The model's folder. By default the built-in coder, which needs `labelled`.
        labelled: A sample of the same rows, drawn by `pick` and then labelled, which measures the scores.
        billed: The codes billed for records like these, such as last year's: a table of codes, or of their counts.
        billed_records: How many admissions or visits `billed` covers, if it does not show that.
        setting: "inpatient" or "outpatient", as in `Coder.code`.
        layout: Which columns hold what, and which rows to read.
        device: Where an encoder runs, such as "cpu" or "cuda".
    """
    if billed is None and billed_records is not None:
        raise CrosswardError("--billed-records goes with --billed.")
    predictor, layout, billed_codes = load_predictor(model, device, setting), layout or Layout(), None
    if billed is not None:
        if model is None or predictor.system is None:
            raise CrosswardError("--billed corrects the forecast of a trained coder. Give one as --model.")
        billed_codes = read_billed(billed, billed_records, predictor.system, layout)
    drawn = None if labelled is None else read_sample(predictor, labelled, layout)
    target = summarize_target(predictor.rows(notes, layout), predictor.noun)
    sample = scale_weights(target.rows, target.texts, drawn) if drawn else []
    if isinstance(predictor, TrainedPredictor):
        return forecast_from(predictor, target, expect(predictor, target, billed_codes), sample)
    return builtin_forecast(predictor, target, sample)


def forecast_from(
    predictor: TrainedPredictor, target: Target, expected: Expectation, sample: list[LabelledRow]
) -> Forecast:
    """Return a trained model's forecast, from what is `expected` of it and a labelled sample, which may be empty."""
    scores, distance = expected.scores, expected.distance
    if sample:
        measured = _measured(predictor, target, sample)
        scores = combined(scores, measured) if scores else measured
    shifted = label_shifts(predictor.profile.labels, target.labels)
    result = Forecast(
        _verdict(scores, expected, predictor.validation_score),
        "micro_f1" if predictor.system else "macro_f1",
        target.rows,
        len(sample),
        reasons=[_sample_reason(sample, predictor.noun)] if sample else _reasons(expected, predictor.noun),
        assumption=_assumption(expected, predictor) if scores and not sample else None,
        checks=expected.checks,
        validation=predictor.validation_score,
        mcd=distance.mcd if distance else None,
        training_mcd=distance.within if distance else None,
        new_site_cost=expected.new_site_cost,
        new_site_share=expected.new_site_share,
        shifted=shifted,
        at_risk=risks(target, shifted, predictor.system, expected.billed),
        billed_records=expected.billed.records if expected.billed else 0,
    )
    return _with_scores(result, scores) if scores else result


def builtin_forecast(predictor: CountPredictor, target: Target, sample: list[LabelledRow]) -> Forecast:
    """Return the built-in coder's forecast, which only a labelled sample can give."""
    reason = "The built-in coder has no training notes to compare these with, so only labels can show how it does."
    at_risk = risks(target, [], predictor.system, None)
    result = Forecast(Verdict.UNSURE, "micro_f1", target.rows, len(sample), reasons=[reason], at_risk=at_risk)
    if not sample:
        return result
    result = replace(result, verdict=Verdict.MEASURED, reasons=[_sample_reason(sample, predictor.noun)])
    return _with_scores(result, measure_coder(target.total, target.rows, sample))


def _measured(predictor: TrainedPredictor, target: Target, sample: list[LabelledRow]) -> Scores:
    if predictor.system:
        return measure_coder(target.total, target.rows, sample)
    return measure_classifier(target.total.predicted, sample, predictor.classes, predictor.trained_classes)


def _with_scores(result: Forecast, scores: Scores) -> Forecast:
    result = replace(result, estimate=scores.f1.estimate, low=scores.f1.low, high=scores.f1.high)
    return replace(result, precision=scores.precision, recall=scores.recall, classes=scores.classes)


def _verdict(scores: Scores | None, expected: Expectation, validation: float) -> Verdict:
    if scores is None:
        too_far = any(not check.passed and check.value is not None for check in expected.checks)
        return Verdict.TOO_FAR if too_far else Verdict.UNSURE
    if scores.f1.width > _MAX_LABELLED_WIDTH and scores.f1.high > validation - _NOTICEABLE_CHANGE:
        return Verdict.UNSURE
    return Verdict.WORSE if scores.f1.estimate < validation - _NOTICEABLE_CHANGE else Verdict.AS_GOOD


def _sample_reason(sample: list[LabelledRow], noun: str) -> str:
    return f"The interval rests on {counted(len(sample), f'labelled {noun}')}, and assumes nothing of the model."


def _reasons(expected: Expectation, noun: str) -> list[str]:
    """Return why there is no figure without labels, or what the figure rests on."""
    failed, billed = [check.finding for check in expected.checks if not check.passed], expected.billed
    if failed and not expected.scores:
        return failed + ["Billed codes do not make up for that here, so a figure needs labels."] * bool(billed)
    reasons = failed or [f"These {noun}s pass every comparison with the model's training data."]
    cost, share = expected.new_site_cost or 0, expected.new_site_share
    at_new_site = f"Its training sites coded differently, which suggests a loss of {cost:.3f} at a new site."
    costs_something = cost * share >= _NEGLIGIBLE_COST
    if not expected.scores:
        or_billed = ", or too few billed records" * bool(billed)
        few = f"There are too few {noun}s here or in the model's validation{or_billed}."
        reasons = [f"The interval would be wider than {MAX_WIDTH}.", at_new_site if costs_something else few]
    elif billed:
        average = f"{billed.counts.total() / billed.records:.1f} codes each"
        reasons.append(f"The figure is corrected by {counted(billed.records, 'billed record')}, with {average}.")
    elif costs_something:
        rule = "all of it for notes from a new site, and half for notes that name no site"
        reasons.append(f"{at_new_site} The forecast subtracts {share:.0%} of that: {rule}.")
    return reasons


def _assumption(expected: Expectation, predictor: TrainedPredictor) -> str:
    verb, workers = ("code", "coders") if predictor.system else ("label", "labellers")
    assumed = f"your {workers} {verb} as those at the model's training sites did"
    if expected.billed:
        assumed = f"each note is coded like one of the billed records, and that otherwise {assumed}"
    return f"This figure assumes that {assumed}. Only labels can show whether that is so."
