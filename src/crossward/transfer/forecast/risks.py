"""The chapters, or classes, in which a model is most likely to disappoint."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crossward.icd.system import CodeSystem
from crossward.transfer.forecast.billed import BilledCodes
from crossward.transfer.forecast.shift import LabelShift
from crossward.transfer.forecast.target import Target

_MIN_CODES, _MIN_SHARE, _MIN_FACTOR, _MIN_PRECISION_GAP = 10, 0.03, 2, 0.1


@dataclass(frozen=True, slots=True)
class Risk:
    """A chapter or class at risk, and why."""

    name: str
    reason: str


def risks(
    target: Target, shifted: Sequence[LabelShift], system: CodeSystem | None, billed: BilledCodes | None
) -> list[Risk]:
    """Return the chapters or classes at risk, each once. `system` is None for an assertion model."""
    found = list(_by_chapter(target, system, billed)) if system else []
    found += [
        Risk(
            shift.name, f"It is {shift.here:.0%} of the labels expected here, and was {shift.training:.0%} in training."
        )
        for shift in shifted
        if shift.here > shift.training
    ]
    names = dict.fromkeys(risk.name for risk in found)
    return [Risk(name, " ".join(risk.reason for risk in found if risk.name == name)) for name in names]


def _by_chapter(target: Target, system: CodeSystem, billed: BilledCodes | None) -> Iterator[Risk]:
    assigned, times_billed = Counter[str](), Counter[str]()
    right: dict[str, float] = {}
    for code, totals in target.codes.items():
        chapter = system.chapter(code)
        assigned[chapter] += totals.assigned
        right[chapter] = right.get(chapter, 0) + totals.right
    if billed:
        for code, count in billed.counts.items():
            times_billed[system.chapter(code)] += count
        rates = {
            chapter: (assigned[chapter] / target.rows, times_billed[chapter] / billed.records)
            for chapter in sorted({*assigned, *times_billed})
        }
        noticeable = max(
            _MIN_SHARE * times_billed.total() / billed.records, _MIN_CODES / min(target.rows, billed.records)
        )
        for chapter, (of_model, of_coders) in sorted(rates.items(), key=lambda item: -abs(item[1][0] - item[1][1])):
            if max(of_model, of_coders) >= max(_MIN_FACTOR * min(of_model, of_coders), noticeable):
                yield Risk(
                    chapter, f"The model assigns {of_model:.2f} of its codes a note, and you bill {of_coders:.2f}."
                )
    overall = sum(right.values()) / max(assigned.total(), 1)
    for chapter, count in assigned.most_common():
        if count >= _MIN_CODES and right[chapter] / count <= overall - _MIN_PRECISION_GAP:
            sure = f"{right[chapter] / count:.0%} sure of the codes that it assigns here"
            yield Risk(chapter, f"On average the model is {sure}, against {overall:.0%} overall.")
