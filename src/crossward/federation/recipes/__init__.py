"""The recipes in federated form: for each kind of model, one class for the sites and one for the coordinator."""

from collections.abc import Sequence
from typing import Any

from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.federation.recipes.base import ClientRecipe, ServerRecipe
from crossward.models.settings import Recipe, Task


def server_recipe(config: RunConfig, resources: LocalResources) -> ServerRecipe:
    """The server side of the recipe that `config` names."""
    return _recipe_classes(config)[0](config, resources)


def client_recipe(
    config: RunConfig, resources: LocalResources, examples: Sequence[Any], validation: Sequence[Any]
) -> ClientRecipe:
    """The client side of the recipe that `config` names, set up with one site's training and validation rows."""
    return _recipe_classes(config)[1](config, resources, examples, validation)


def _recipe_classes(config: RunConfig) -> tuple[type[ServerRecipe], type[ClientRecipe]]:
    """The recipe's two classes. They are imported on demand, since the paper recipe's coder needs torch."""
    if config.task == Task.ASSERTION:
        from crossward.federation.recipes.classifier import ClassifierClient, ClassifierServer

        return ClassifierServer, ClassifierClient
    if config.recipe == Recipe.PAPER:
        from crossward.federation.recipes.paper_coder import LocalPaperCoder, SharedPaperCoder

        return SharedPaperCoder, LocalPaperCoder
    from crossward.federation.recipes.coder import LocalCoder, SharedCoder

    return SharedCoder, LocalCoder
