"""The sources of evidence that a new coder is trained with."""

from collections.abc import Sequence

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.attention_scores import AttentionSource
from crossward.coding.sources.base import EvidenceSource
from crossward.coding.sources.billed_codes import BillingSource
from crossward.coding.sources.builtin_codes import RuleSource
from crossward.coding.sources.frequent_codes import FrequentCodeSource
from crossward.coding.sources.official_terms import TermSource
from crossward.coding.sources.phrase_matches import PhraseSource
from crossward.errors import CrosswardError
from crossward.models.folder import ModelFolder

SOURCES: list[type[EvidenceSource]] = [
    TermSource,
    RuleSource,
    PhraseSource,
    FrequentCodeSource,
    BillingSource,
    AttentionSource,
]
"""In the order in which they run. Attention is last, so that it scores the candidates of all the others."""


def new_sources(builtin: BuiltinCoder) -> list[EvidenceSource]:
    """Return every registered source that applies to the code system, ready for training."""
    return [source(builtin) for source in SOURCES if source.applies_to(builtin.system)]


def load_sources(names: Sequence[str], folder: ModelFolder, builtin: BuiltinCoder) -> list[EvidenceSource]:
    """Return the sources that a stored model was trained with, and no others."""
    registered = {source.name: source for source in SOURCES}
    if unknown := [name for name in names if name not in registered]:
        raise CrosswardError(
            f"{folder.path} was trained with a source of evidence that this crossward lacks: {unknown[0]}.\n"
            "Upgrade crossward to use it."
        )
    return [registered[name].load(folder, builtin) for name in names]
