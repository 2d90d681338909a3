"""Check the kernel method's parameters, and resolve them to a model."""

from collections.abc import Mapping
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from ..._typing import Floats
from ..._validation import check_choice, check_per_feature
from ..model import TrainingData
from ..recording import kish_size
from .mixture import LARGEST_WIDTH, SMALLEST_WIDTH
from .model import KernelModel
from .shapes import KERNELS
from .sphere import SphereModel, unit_vectors

# Minkowski's p for each of scikit-learn's names. None takes it from metric_params.
POWERS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": inf,
    "infinity": inf,
    "minkowski": None,
    "p": None,
    "haversine": 2.0,
}
# Below this, distances among tens of features overflow.
SMALLEST_POWER = 0.1


def fit_kernel(
    data: TrainingData,
    *,
    bandwidth: Any,
    kernel: str,
    metric: str,
    metric_params: Any,
    atol: float,
    rtol: float,
    leaf_size: int,
) -> KernelModel | SphereModel:
    check_choice("kernel", kernel, KERNELS)
    n_features = data.X.shape[1]
    power, stretch = read_metric(metric, metric_params, n_features)
    if metric == "haversine":
        check_sphere(data, bandwidth)
    weights = None if data.weights.min() == 1 else data.weights
    if bandwidth is None or isinstance(bandwidth, str):
        rule = "scott" if bandwidth is None else bandwidth
        bandwidth = rule_of_thumb(rule, data.X, weights, metric == "haversine")
    widths = check_per_feature("bandwidth", bandwidth, n_features)
    bandwidth = float(widths[0]) if np.ndim(bandwidth) == 0 else widths
    check_widths(widths * stretch, bandwidth)

    rows = data.X.copy(), None if weights is None else weights.copy()
    common = (*rows, str(kernel), float(atol), float(rtol), int(leaf_size))
    model: KernelModel | SphereModel
    if metric == "haversine":
        model = SphereModel(*common, float(widths[0]))
    else:
        power = power if n_features > 1 else 2.0  # on a line all the metrics agree
        model = KernelModel(*common, bandwidth, widths * stretch, power, data.bounds)
    _ = model.summation  # built now, so that the first query is as quick as the rest
    return model


def read_metric(metric: Any, params: Any, n_features: int) -> tuple[float, Any]:
    """Minkowski's p, and what its weights multiply each feature's bandwidth by."""
    check_choice("metric", metric, POWERS)
    if not (params is None or isinstance(params, Mapping)):
        raise ValueError(f"metric_params must be a dict or None; got {params!r}.")
    power, params = POWERS[metric], params or {}
    unknown = [key for key in params if power is not None or key not in ("p", "w")]
    if unknown:
        raise ValueError(
            f"metric={metric!r} has no parameter {unknown[0]!r}. Only "
            "metric='minkowski' takes metric_params: 'p' and 'w'."
        )
    if power is None:
        power = params.get("p", 2.0)
    if not (isinstance(power, Real) and float(power) >= SMALLEST_POWER):
        raise ValueError(
            f"metric_params['p'] must be at least {SMALLEST_POWER}; got {power!r}."
        )
    if params.get("w") is None:
        return float(power), 1.0
    w = check_per_feature("metric_params['w']", params["w"], n_features)
    if not (np.isfinite(w) & (w > 0)).all():
        raise ValueError(f"metric_params['w'] must be finite and above 0; got {w}.")
    return float(power), w ** (-1 / float(power))


def check_sphere(data: TrainingData, bandwidth: Any) -> None:
    if data.X.shape[1] != 2:
        raise ValueError(
            "metric='haversine' needs two features, latitude and longitude in "
            f"radians; got {data.X.shape[1]}."
        )
    if np.size(bandwidth) != 1:
        raise ValueError("metric='haversine' takes one bandwidth, in radians.")
    if np.isfinite(data.bounds).any():
        raise ValueError(
            "A kernel on the sphere cannot be reflected in bounds. Remove bounds, or "
            "remove bandwidth for an adaptive estimate."
        )


def check_widths(widths: Floats, bandwidth: Any) -> None:
    if not (widths.min() >= SMALLEST_WIDTH and widths.max() <= LARGEST_WIDTH):
        raise ValueError(
            f"bandwidth must be positive, from {SMALLEST_WIDTH} to {LARGEST_WIDTH}; "
            f"got {bandwidth!r}."
        )


def rule_of_thumb(
    rule: str, X: Floats, weights: Floats | None, on_sphere: bool
) -> float | Floats:
    """Scott's or Silverman's factor times each column's standard deviation."""
    check_choice("bandwidth", rule, ["scott", "silverman"])
    n_rows, d = X.shape
    n = n_rows if weights is None else kish_size(weights)
    factor = (n if rule == "scott" else n * (d + 2) / 4) ** (-1 / (d + 4))
    columns = (unit_vectors(X) if on_sphere else X).T
    spreads: Floats | float = np.array(
        [deviation(column, weights) for column in columns]
    )
    if on_sphere:  # the three coordinates vary in two directions
        spreads = np.linalg.norm(spreads) / np.sqrt(2)
    if n > 1:
        spreads = spreads * np.sqrt(n / (n - 1))
    # A constant column has no scale of its own, so it gets KernelDensity's.
    return factor * np.where(spreads > 0, spreads, 1.0)


def deviation(column: Floats, weights: Floats | None) -> float:
    """The standard deviation, in units that keep the squares from overflowing."""
    offsets = 0.5 * column
    offsets -= offsets[0]
    unit = max(offsets.max(), -offsets.min())
    if unit == 0:
        return 0.0
    offsets /= unit
    offsets -= offsets.mean() if weights is None else weights @ offsets / weights.sum()
    offsets *= offsets
    variance = offsets.mean() if weights is None else weights @ offsets / weights.sum()
    return float(2 * np.sqrt(variance)) * float(unit)
