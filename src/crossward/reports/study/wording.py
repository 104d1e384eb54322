"""What a study's measures, classes and cohorts are called, and how its statistics are written."""

from crossward.reports.plots import label
from crossward.transfer.study.cohorts import members
from crossward.transfer.study.running import Study

MEASURES = {"auc": "AUC", "ppv": "PPV at 0.9 recall", "micro_f1": "micro-F1"}
_FEWEST_TO_SHORTEN = 4


def macro_name(measure: str) -> str:
    return MEASURES[measure] if measure == "micro_f1" else f"macro {MEASURES[measure]}"


def class_name(column: str) -> str:
    return "All codes" if column == "micro_f1" else column.partition("_")[2].capitalize()


def column_name(column: str) -> str:
    return MEASURES[column] if column == "micro_f1" else f"{column.partition('_')[0].upper()} of {class_name(column)}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def p_value(p: float | None) -> str:
    if p is None:
        return "undefined"
    return f"{p:.2e}".replace("e-0", "e-") if p < 0.001 else f"{p:.4f}" if p < 0.1 else f"{p:.3f}"


def groups_of(study: Study) -> list[str]:
    cohorts = dict.fromkeys([*study.pairs["train"], *study.pairs["test"]])
    return list(dict.fromkeys(group for cohort in cohorts for group in members(cohort)))


def cohort_name(cohort: str, groups: list[str]) -> str:
    own = members(cohort)
    if len(own) == len(groups) > 2:
        return f"all {len(groups)}"
    if len(own) == len(groups) - 1 and len(groups) >= _FEWEST_TO_SHORTEN:
        return f"all but {next(group for group in groups if group not in own)}"
    return " + ".join(own)


def tick(cohort: str, groups: list[str]) -> str:
    return " +<br>".join(map(label, cohort_name(cohort, groups).split(" + ")))
