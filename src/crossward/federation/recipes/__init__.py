"""Each recipe as the two halves of a federation: what a site does with its data, and what is done with the sums."""

from collections.abc import Sequence
from typing import Any

from crossward.federation.equipment import Equipment
from crossward.federation.plan import Plan
from crossward.federation.recipes.halves import Local, Shared
from crossward.models.settings import Recipe, Task


def shared_half(plan: Plan, equipment: Equipment) -> Shared:
    return _halves(plan)[0](plan, equipment)


def local_half(plan: Plan, equipment: Equipment, examples: Sequence[Any], validation: Sequence[Any]) -> Local:
    return _halves(plan)[1](plan, equipment, examples, validation)


def _halves(plan: Plan) -> tuple[type[Shared], type[Local]]:
    if plan.task == Task.ASSERTION:
        from crossward.federation.recipes.classifier import LocalClassifier, SharedClassifier

        return SharedClassifier, LocalClassifier
    if plan.recipe == Recipe.PAPER:
        from crossward.federation.recipes.paper_coder import LocalPaperCoder, SharedPaperCoder

        return SharedPaperCoder, LocalPaperCoder
    from crossward.federation.recipes.coder import LocalCoder, SharedCoder

    return SharedCoder, LocalCoder
