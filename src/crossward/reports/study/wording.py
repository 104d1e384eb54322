"""What a study's measures, classes and cohorts are called, and how its statistics are written."""

from crossward.transfer.study.cohorts import members
from crossward.transfer.study.running import Study

MEASURES = {"auc": "AUC", "ppv": "PPV at 0.9 recall", "micro_f1": "micro-F1"}
_MIN_GROUPS_TO_SHORTEN = 4


def macro_name(measure: str) -> str:
    """Return the name of a measure's mean over classes, such as "macro AUC"."""
    return MEASURES[measure] if measure == "micro_f1" else f"macro {MEASURES[measure]}"


def class_name(column: str) -> str:
    """Return the class that a score column is about: "Yes" for `auc_yes`."""
    return "All codes" if column == "micro_f1" else column.partition("_")[2].capitalize()


def column_name(column: str) -> str:
    """Return a score column's name in words: "AUC of Yes" for `auc_yes`."""
    return MEASURES[column] if column == "micro_f1" else f"{column.partition('_')[0].upper()} of {class_name(column)}"


def capital(text: str) -> str:
    """Return text with its first letter in upper case and the rest unchanged."""
    return text[:1].upper() + text[1:]


def listed(names: list[str]) -> str:
    """Return names joined as "a, b and c"."""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def p_value(p: float | None) -> str:
    """Return a p-value as text, in scientific notation below 0.001."""
    if p is None:
        return "undefined"
    return f"{p:.2e}".replace("e-0", "e-") if p < 0.001 else f"{p:.4f}" if p < 0.1 else f"{p:.3f}"


def groups_of(study: Study) -> list[str]:
    """Return the names of a study's groups, in order of first appearance."""
    cohorts = dict.fromkeys([*study.pairs["train"], *study.pairs["test"]])
    return list(dict.fromkeys(group for cohort in cohorts for group in members(cohort)))


def cohort_name(cohort: str, groups: list[str]) -> str:
    """Return a short name for a combination of groups, such as "a + b" or "all but c"."""
    included = members(cohort)
    if len(included) == len(groups) > 2:
        return f"all {len(groups)}"
    if len(included) == len(groups) - 1 and len(groups) >= _MIN_GROUPS_TO_SHORTEN:
        return f"all but {next(group for group in groups if group not in included)}"
    return " + ".join(included)
