"""Check the estimator's parameters, and resolve them to a method."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._columns import Schema, in_feature_order
from .._typing import Floats, Integers
from .._validation import (
    check_choice,
    check_integer,
    check_n_jobs,
    check_number,
    check_per_feature,
)

# The parameters that only one method reads, with their defaults.
OWN_PARAMETERS: dict[str, dict[str, Any]] = {
    "boosted": {"max_partitions": 1000, "learning_rate": 0.1},
    "sieve": {
        "n_regions": None,
        "search": "auto",
        "n_cuts": 1,
        "max_depth": None,
        "pseudocount": 0.5,
    },
    "kernel": {"bandwidth": None, "kernel": "gaussian", "metric_params": None},
}


KERNEL_DENSITY_BANDWIDTH = 1.0  # scikit-learn's default
ADAPTIVE_METRICS = ("euclidean", "haversine")


def resolve_method(params: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The method that these parameters ask for, and the parameters to give it."""
    _check_ranges(params)  # the kernel checks its own
    method = params["method"]
    if method == "auto":
        method = automatic_method(params)
        if method == "kernel" and params["bandwidth"] is None:
            params = params | {"bandwidth": KERNEL_DENSITY_BANDWIDTH}
    _refuse_unused(params, method)
    return method, params


def automatic_method(params: dict[str, Any]) -> str:
    if params["bandwidth"] is not None:
        return "kernel"
    if params["n_regions"] is not None:
        return "sieve"
    is_shaped = (
        params["kernel"] != "gaussian" or params["metric"] not in ADAPTIVE_METRICS
    )
    return "kernel" if is_shaped else "boosted"


def select_features(
    params: dict[str, Any], schema: Schema, features: Integers
) -> dict[str, Any]:
    """The per-feature parameters that would fit these features alone."""
    kept, params = schema.select(features), by_position(params, schema)
    own: dict[str, Any] = {
        name: np.asarray(params[name])[features]
        for name in ("resolution", "bandwidth")
        if np.size(params[name]) > 1
    }
    if params["bounds"] is not None:
        box = check_bounds(params["bounds"], schema)[features]
        own["bounds"] = box
    if not isinstance(params["categorical_features"], str | None):
        own["categorical_features"] = np.flatnonzero(kept.n_categories).tolist()
    given = in_feature_order("periods", schema.labels, params["periods"] or {}, None)
    periods = zip(kept.labels, (given[j] for j in features), strict=True)
    own["periods"] = {label: p for label, p in periods if p is not None} or None
    return own


def by_position(params: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The parameters, with each per-feature dict or Series put in order."""
    return params | {
        name: in_feature_order(name, schema.labels, params[name])
        for name in ("resolution", "bandwidth")
    }


def _check_ranges(params: dict[str, Any]) -> None:
    check_choice("method", params["method"], ["auto", *OWN_PARAMETERS])
    check_choice("search", params["search"], ["auto", "exact", "lookahead", "greedy"])
    check_choice("algorithm", params["algorithm"], ["auto", "ball_tree", "kd_tree"])
    if params["n_regions"] is not None:
        check_integer("n_regions", params["n_regions"], 1)
    if params["max_depth"] is not None:
        check_integer("max_depth", params["max_depth"], 0)
    for name, low in {"n_cuts": 1, "leaf_size": 1, "max_partitions": 0}.items():
        check_integer(name, params[name], low)
    check_integer("verbose", params["verbose"], 0)
    for name in ("pseudocount", "atol", "rtol"):
        check_number(name, params[name])
    check_number("learning_rate", params["learning_rate"], positive=True, high=1)
    if not isinstance(params["breadth_first"], bool | np.bool_):
        raise ValueError("breadth_first must be True or False.")
    check_n_jobs(params["n_jobs"])


def _refuse_unused(params: dict[str, Any], method: str) -> None:
    for owner, defaults in OWN_PARAMETERS.items():
        for name, default in defaults.items():
            value = params[name]
            changed = value is not None if default is None else value != default
            if owner != method and changed:
                switch = "a bandwidth" if name == "kernel" else f"method={owner!r}"
                raise ValueError(
                    f"{name}={value!r} applies only to the {owner} method, but the "
                    f"other settings choose the {method} method. Remove {name}, or "
                    f"pass {switch} and remove the {method} method's settings."
                )
    metric = params["metric"]
    if method != "kernel" and metric not in ADAPTIVE_METRICS:
        raise ValueError(
            f"The {method} method cannot honour metric={metric!r}. Remove metric, "
            "or pass a bandwidth."
        )


def check_bounds(bounds: Any, schema: Schema) -> Floats:
    """One (low, high) row per feature, with an infinity for each open side."""
    n_features = len(schema.columns)
    box = np.array([(-np.inf, np.inf)] * n_features)
    if bounds is None:
        return box
    if isinstance(bounds, Mapping) or not _is_pair(bounds):
        bounds = in_feature_order("bounds", schema.labels, bounds, None)
    is_listed = isinstance(bounds, Iterable) and not _is_pair(bounds)
    pairs = list(bounds) if is_listed else [bounds]
    if len(pairs) == 1 < n_features:
        pairs = [None if size else pairs[0] for size in schema.n_categories]
    if len(pairs) != n_features or not all(p is None or _is_pair(p) for p in pairs):
        raise ValueError(
            "bounds must be one (low, high) pair, or one pair for each of the "
            f"{n_features} feature(s); got {bounds!r}."
        )
    for j, pair in enumerate(pairs):
        is_open = pair is None or schema.columns[j].kind == "empty"
        for side, end in enumerate(() if is_open else pair):
            if not (end is None or (isinstance(end, float) and end == box[j, side])):
                if schema.n_categories[j]:
                    raise ValueError(f"A category cannot have bounds; got {bounds!r}.")
                (box[j, side],) = schema.columns[j].encode([end])
    if not (box[:, 0] < box[:, 1]).all():
        raise ValueError(f"bounds must have low < high, and no NaN; got {bounds!r}.")
    return box


def _is_pair(bounds: Any) -> bool:
    is_listed = isinstance(bounds, Iterable) and not isinstance(bounds, str)
    sides = list(bounds) if is_listed else []
    return len(sides) == 2 and all(np.ndim(side) == 0 for side in sides)


def check_resolution(resolution: Any, n_features: int, method: str) -> Floats | None:
    """The given steps, or None where they are to be found from the data."""
    if isinstance(resolution, str):
        check_choice("resolution", resolution, ["auto"])
        return None
    steps = check_per_feature("resolution", resolution, n_features)
    if not (np.isfinite(steps) & (steps >= 0)).all():
        raise ValueError(
            f"resolution must be finite and not negative; got {resolution!r}."
        )
    if method == "kernel" and steps.any():
        raise ValueError(
            "The kernel method takes values as exact. Remove resolution, or remove "
            "bandwidth for an adaptive estimate."
        )
    return steps
