"""Check the estimator's parameters, and resolve them to a method."""

from numbers import Integral
from typing import Any

import numpy as np

from .._typing import Floats
from .._validation import check_choice, check_integer, check_number, check_per_feature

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


def resolve_method(params: dict[str, Any]) -> str:
    """The method that these parameters ask for. The kernel checks its own."""
    _check_ranges(params)
    method = params["method"]
    if method == "auto":
        method = "boosted" if params["n_regions"] is None else "sieve"
        method = method if params["bandwidth"] is None else "kernel"
    _refuse_unused(params, method)
    return method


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
    n_jobs = params["n_jobs"]
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")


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
    if method != "kernel" and metric not in ("euclidean", "haversine"):
        raise ValueError(
            f"The {method} method cannot honour metric={metric!r}. Remove metric, "
            "or pass a bandwidth."
        )


def check_bounds(bounds: Any, n_features: int) -> Floats:
    """One (low, high) row per feature, with an infinity for each open side."""
    try:
        pairs = [bounds] * n_features if _is_pair(bounds) else list(bounds)
        sides = [(None, None) if pair is None else pair for pair in pairs]
        box = np.array(
            [
                (-np.inf if low is None else low, np.inf if high is None else high)
                for low, high in sides
            ],
            dtype=np.float64,
        )
        box = np.broadcast_to(box, (n_features, 2)).copy()
    except (TypeError, ValueError):
        raise ValueError(
            "bounds must be one (low, high) pair, or one pair for each of the "
            f"{n_features} feature(s); got {bounds!r}."
        ) from None
    if not (box[:, 0] < box[:, 1]).all():
        raise ValueError(f"bounds must have low < high, and no NaN; got {bounds!r}.")
    return box


def _is_pair(bounds: Any) -> bool:
    return bounds is None or all(np.ndim(side) == 0 for side in bounds)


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
