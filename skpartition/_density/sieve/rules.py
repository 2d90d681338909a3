"""From the data, the box that a sieve partitions and how finely it may cut."""

import math
from typing import NamedTuple

import numpy as np

from ..._partition.problem import CutRules, WeightedRows
from ..._typing import Floats, Integers

SKETCH_ROWS = 2**13  # enough to find a column's peak and tails
EDGE_ROWS = 4  # whose spacing foretells how far beyond the edge a new row will fall
CONSTANT_WIDTH = 1e-3  # of a constant column's value, when no step is known
MAX_DEPTH = 2200  # more halvings than lead from the largest float to the smallest


class FeatureRules(NamedTuple):
    """One feature's part of the CutRules."""

    box: tuple[float, float]
    core: tuple[float, float]
    depth: int
    step: float
    anchor: float


def choose_rules(
    rows: WeightedRows,
    bounds: Floats,
    resolution: Floats,
    n_regions: int | None,
    n_cuts: int,
    max_depth: int | None,
    rng: np.random.Generator,
) -> CutRules:
    sketch = rows.sample(SKETCH_ROWS, rng)
    limits = zip(column_extremes(rows.X), bounds, resolution, strict=True)
    with np.errstate(over="ignore", invalid="ignore"):  # choose_axis reports overflow
        axes = [
            choose_axis(sketch, rows.worth, feature, *limit)
            for feature, limit in enumerate(limits)
        ]
    box, core, depth, step, anchor = map(np.array, zip(*axes, strict=True))
    with np.errstate(all="ignore"):
        n_steps = np.where(step > 0, np.maximum(np.ptp(core, axis=1) / step, 1), np.inf)
    if max_depth is not None:
        depth[:] = min(max_depth, MAX_DEPTH)
    elif n_regions is not None:
        depth = deepen_to_fit(depth, n_steps, n_regions)
    # Depth that a lattice leaves no room for would only alarm the exact search.
    room = np.log2(n_steps) + 2 if n_cuts == 1 else n_steps + 1
    depth = np.minimum(depth, np.ceil(room)).astype(int)
    return CutRules(box, core, depth, step, anchor, n_cuts)


def choose_axis(
    sketch: WeightedRows,
    worth: float,
    feature: int,
    extremes: Floats,
    bounds: Floats,
    step: float,
) -> FeatureRules:
    """On an open side, the core ends at the data and the box a margin beyond it."""
    order = np.argsort(sketch.X[:, feature])
    values = sketch.X[order, feature]
    shares = sketch.weights[order] / sketch.weights.sum()
    is_open = np.isinf(bounds)
    if step == 0 and extremes[0] == extremes[1] and is_open.any():
        step = CONSTANT_WIDTH * (abs(extremes[0]) or 1)
    core = np.where(is_open, extremes + np.array([-step, step]) / 2, bounds)
    low, high = core
    if is_open[0]:
        low -= edge_margin(values, shares, core[0], sketch.worth, worth)
    if is_open[1]:
        high += edge_margin(-values[::-1], shares[::-1], -core[1], sketch.worth, worth)
    if not np.isfinite(4 * (high - low)):
        raise ValueError(
            f"The range of feature {feature} overflows float64. Rescale it, or narrow "
            "its bounds."
        )
    depth = natural_depth(values, high - low, step, worth)
    return FeatureRules((low, high), tuple(core), depth, step, commonest(values))


def column_extremes(X: Floats) -> Floats:
    # NumPy reduces long rows far faster than short ones, so fold rows together.
    fold = max(min(len(X), 1024 // X.shape[1]), 1)
    body = X[: len(X) // fold * fold].reshape(-1, fold * X.shape[1])
    extremes = np.concatenate([body.min(axis=0), body.max(axis=0), X[-fold:].ravel()])
    folded = extremes.reshape(-1, X.shape[1])
    return np.column_stack([folded.min(axis=0), folded.max(axis=0)])


def edge_margin(
    values: Floats, shares: Floats, edge: float, sketch_worth: float, worth: float
) -> float:
    """The width that holds one row, at the density of the lowest sorted values."""
    levels = np.cumsum(shares)
    value = values[np.searchsorted(levels[:-1], (EDGE_ROWS - 0.001) / sketch_worth)]
    count = worth * levels[np.searchsorted(values, value, side="right") - 1]
    # Exact ties at the edge say nothing about its density, but that it is high.
    margin = (value - edge) / count or (values[-1] - edge) / worth**2
    return float(max(margin, 4 * np.spacing(abs(edge)), np.finfo(float).tiny))


def natural_depth(values: Floats, width: float, step: float, worth: float) -> int:
    """Halvings until the densest slab of sorted values holds about 2 sqrt(n) rows."""
    window = math.isqrt(len(values))
    spans = np.maximum(values[window:] - values[:-window], step / 4)
    finest = np.min(spans, where=spans > 0, initial=np.inf)
    halvings = max(math.log2(width) - math.log2(finest), math.log2(window), 3) - 1
    return math.ceil(halvings + max(math.log2(worth / len(values)), 0) / 2)


def deepen_to_fit(depth: Integers, n_steps: Floats, n_regions: int) -> Integers:
    """Leave room for twice the regions, unless the lattices have too few cells."""
    needed = min(math.log2(2 * n_regions), np.log2(n_steps).sum())
    while np.minimum(depth, np.log2(n_steps)).sum() < needed:
        depth = depth + 1
    return depth


def commonest(values: Floats) -> float:
    """As the anchor of a lattice, it puts a point mass in the middle of its step."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])
