"""The migration of a coordinator's checkpoint from format 1, which kept each site's own counts."""

from typing import Any


def is_format_1(state: dict[str, Any]) -> bool:
    """Whether a checkpoint's metadata is from before secure aggregation."""
    return "counted" in state


def only_sums(state: dict[str, Any], *, delivered: bool) -> dict[str, Any]:
    """Return the state with nothing of any one site.

    A run whose model has reached a site is over, and keeps its result. Any other keeps its rounds and weights, but
    counts again, since its sums do not say how many patients have each code.
    """
    if not delivered:
        return {"round": state["round"], "earlier_labels": sorted(state["sums"]["labels"])}
    sums, validation = state["sums"] | {"rare_codes": True}, state["validation"] | {"sites": {}}
    return {"round": state["round"], "sites": sorted(state["labels"]), "sums": sums, "validation": validation}
