"""Each recipe as the two halves of a federation: what a site does with its data, and what is done with the sums."""

from collections.abc import Sequence
from typing import Any

from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import ClientRecipe, ServerRecipe
from crossward.models.settings import Recipe, Task


def shared_half(plan: RunConfig, equipment: LocalResources) -> ServerRecipe:
    return _halves(plan)[0](plan, equipment)


def local_half(
    plan: RunConfig, equipment: LocalResources, examples: Sequence[Any], validation: Sequence[Any]
) -> ClientRecipe:
    return _halves(plan)[1](plan, equipment, examples, validation)


def _halves(plan: RunConfig) -> tuple[type[ServerRecipe], type[ClientRecipe]]:
    if plan.task == Task.ASSERTION:
        from crossward.federation.recipes.classifier import LocalClassifier, SharedClassifier

        return SharedClassifier, LocalClassifier
    if plan.recipe == Recipe.PAPER:
        from crossward.federation.recipes.paper_coder import LocalPaperCoder, SharedPaperCoder

        return SharedPaperCoder, LocalPaperCoder
    from crossward.federation.recipes.coder import LocalCoder, SharedCoder

    return SharedCoder, LocalCoder
