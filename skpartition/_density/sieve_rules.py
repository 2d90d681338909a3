"""From the data, the box that a sieve partitions and how finely it may cut."""

import numpy as np

from .._partition.problem import CutRules, WeightedRows
from .._typing import Floats, Integers

SKETCH_ROWS = 2**13  # enough to find a column's peak and tails
EDGE_ROWS = 4  # whose spacing foretells how far beyond the edge a new row will fall
CONSTANT_WIDTH = 1e-3  # of a constant column's value, when no step is known
MAX_DEPTH = 2200  # halvings from the largest float to the smallest


def choose_rules(
    rows: WeightedRows,
    bounds: Floats,
    resolution: Floats,
    n_regions: int | None,
    n_cuts: int,
    max_depth: int | None,
    rng: np.random.Generator,
) -> CutRules:
    """On an open side, the core ends at the data and the box a margin beyond it."""
    extremes = column_extremes(rows.X)
    sketch = rows.sample(SKETCH_ROWS, rng)
    order = np.argsort(sketch.X.T, axis=1)
    columns = np.take_along_axis(sketch.X.T, order, axis=1)
    shares = sketch.weights[order] / sketch.weights.sum()
    constant = (extremes[:, 0] == extremes[:, 1]) & (resolution == 0)
    size = np.where(extremes[:, 0] == 0, 1, np.abs(extremes[:, 0]))
    step = np.where(constant, CONSTANT_WIDTH * size, resolution)
    with np.errstate(over="ignore", invalid="ignore"):
        core = np.where(
            np.isinf(bounds), extremes + np.outer(step, [-0.5, 0.5]), bounds
        )
        margins = np.column_stack(
            [
                edge_margin(columns, shares, core[:, 0], sketch.worth, rows.worth),
                edge_margin(
                    -columns[:, ::-1],
                    shares[:, ::-1],
                    -core[:, 1],
                    sketch.worth,
                    rows.worth,
                ),
            ]
        )
        box = np.where(np.isinf(bounds), core + margins * [-1, 1], bounds)
        too_wide = ~np.isfinite(4 * np.ptp(box, axis=1))
    if too_wide.any():
        raise ValueError(
            f"The range of feature {too_wide.argmax()} overflows float64. Rescale it, "
            "or narrow its bounds."
        )
    window = int(np.sqrt(columns.shape[1]))
    spans = columns[:, window:] - columns[:, : columns.shape[1] - window]
    if max_depth is None:
        depth = natural_depth(spans, box, len(rows.X) / len(sketch.X))
    else:
        depth = np.full(len(box), min(max_depth, MAX_DEPTH))
    anchor = commonest_values(columns)
    depth = within_lattice(depth, box, step, n_cuts)
    while max_depth is None and n_regions and depth.sum() < np.log2(n_regions) + 1:
        deeper = within_lattice(depth + 1, box, step, n_cuts)
        if np.array_equal(deeper, depth):
            break
        depth = deeper
    return CutRules(box, core, depth, step, anchor, n_cuts)


def column_extremes(X: Floats) -> Floats:
    # NumPy reduces long rows far faster than short ones, so fold rows together.
    fold = max(min(len(X), 1024 // X.shape[1]), 1)
    body = X[: len(X) // fold * fold].reshape(-1, fold * X.shape[1])
    folded = np.concatenate([body.min(axis=0), body.max(axis=0), X[-fold:].ravel()])
    folded = folded.reshape(-1, X.shape[1])
    return np.column_stack([folded.min(axis=0), folded.max(axis=0)])


def edge_margin(
    columns: Floats, shares: Floats, edge: Floats, sketch_worth: float, worth: float
) -> Floats:
    """The width that holds one row, at the density of the lowest sorted values."""
    needed = min(EDGE_ROWS / sketch_worth, 1) * (1 - 1e-9)
    position = np.argmax(np.cumsum(shares, axis=1) >= needed, axis=1)
    value = columns[np.arange(len(columns)), position]
    count = worth * np.sum(shares, axis=1, where=columns <= value[:, None])
    margin = (value - edge) / count
    # Exact ties at the edge say nothing about its density.
    margin = np.where(margin > 0, margin, (columns[:, -1] - edge) / worth**2)
    return np.maximum(margin, 4 * np.spacing(np.abs(edge)))


def natural_depth(spans: Floats, box: Floats, rows_per_sketch_row: float) -> Integers:
    """Halvings until the densest slab of each feature holds about sqrt(n) rows."""
    widths = np.ptp(box, axis=1)
    finest = np.min(spans, axis=1, where=spans > 0, initial=np.inf)
    halvings = np.log2(widths) - np.log2(np.minimum(finest, widths / 4))
    return np.ceil(halvings + np.log2(rows_per_sketch_row) / 2).astype(int)


def within_lattice(depth: Integers, box: Floats, step: Floats, n_cuts: int) -> Integers:
    """Drop depth that a lattice leaves no room for, which would only alarm the limits."""
    with np.errstate(divide="ignore", over="ignore"):
        n_steps = np.ptp(box, axis=1) / step
    room = np.ceil(np.log2(n_steps + 1)) + 1 if n_cuts == 1 else np.ceil(n_steps)
    return np.minimum(depth, room).astype(int)


def commonest_values(columns: Floats) -> Floats:
    """Per sorted column; a point mass then sits in the middle of its step."""
    found = (np.unique(column, return_counts=True) for column in columns)
    return np.array([values[counts.argmax()] for values, counts in found])
