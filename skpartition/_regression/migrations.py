"""The encoded state of a pickled regressor, from each format to the next."""

from typing import Any

import numpy as np

from .._columns import Schema
from . import link as links

type State = dict[str, Any]


def migrate(state: State, version: int) -> State:
    if "components_" in state:
        for step in (_from_1, _from_2)[version - 1 :]:
            state = step(state)
    return state


def _from_1(state: State) -> State:
    """Format 1 held plain sums of curves, with no joint band and normal noise."""
    labels = state.get("feature_names_in_", range(state["n_features_in_"]))
    values = [curve["values"] for curve in state["components_"]]
    unit = max(map(np.ptp, values)) or 1
    variances = np.array([np.var(curve / unit) for curve in values])
    return state | {
        "link_": "identity",
        "_outliers": (0, np.zeros(0, np.intp)),
        "feature_importances_": variances / (variances.sum() or 1),
        "_schema": Schema.of_numbers(labels),
        "_surfaces": [],
        "_band": None,
        "_scatter": {
            "__stored__": "scatter",
            "std": state["noise_std_"],
            "weight": 1.0,
            "errors": np.array([-1.0, 1.0]),
        },
    }


def _from_2(state: State) -> State:
    """Format 2 had one shape of noise, no bounds but the link's, and no summary."""
    scatter = state["_scatter"]
    weight = 0.0 if isinstance(state["noise"], str) else 1.0
    scatter = (
        {"weight": weight}
        | scatter
        | {
            "bounds": links.RANGES[state["link_"]],
            "errors": scatter["errors"][None],
        }
    )
    state = dict(state, _scatter=scatter)
    state["_components"] = state.pop("components_")
    n_terms = len(state["_components"]) + len(state["_surfaces"])
    return state | {"_term_figures": np.full((n_terms, 3), np.nan)}
