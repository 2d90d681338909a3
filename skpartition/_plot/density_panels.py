"""The numbers behind DensityDisplay, from an estimator's public methods."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Floats

N_DRAWS = 20_000  # places a contour's probability to about 0.005
CURVE_POINTS = 1200
CONTOUR_STRIDE = 5  # a contour's grid takes every fifth of a curve's points
TAIL = 0.002  # the mass that may fall off each end of an axis
MARGIN = 0.06
MOST_EDGES = 400  # of a sieve along an axis; beyond this they are finer than a pixel


@dataclass(frozen=True, eq=False)
class Panel:
    """One marginal on a grid.

    For one feature ``values`` is the density. For two it is, by row of y, the mass
    where the density is higher: its contour at p is the densest region of mass p.
    """

    grid: list[Floats]
    values: Floats
    outlines: Floats | None  # the four corners of each region of a sieve


def make_axis(draws: Floats, points: Floats | None) -> Floats:
    """Grid points over nearly all of the mass, and the rows not far outside it.

    Half of them are quantiles, so that narrow peaks are drawn in full.
    """
    quantiles = np.quantile(draws, np.linspace(TAIL, 1 - TAIL, CURVE_POINTS // 2))
    low, high = quantiles[[0, -1]]
    if points is not None:
        near = points[np.abs(points - (low + high) / 2) < high - low]
        low, high = near.min(initial=low), near.max(initial=high)
    margin = MARGIN * (high - low) or max(abs(low), 1.0) * 1e-9
    even = np.linspace(low - margin, high + margin, CURVE_POINTS // 2)
    return np.union1d(even, quantiles)


def make_panel(estimator: Any, columns: list[int], axes: list[Floats]) -> Panel:
    # The marginal keeps the fit's order of columns, which the sphere depends on.
    is_whole = len(columns) == estimator.n_features_in_
    model = estimator if is_whole else estimator.marginal(sorted(columns))
    order = np.argsort(columns)
    stride = 1 if len(columns) == 1 else CONTOUR_STRIDE
    grid = [np.append(axis[:-1:stride], axis[-1]) for axis in axes]
    outlines = None
    if hasattr(model, "partition_"):
        corners = np.stack([model.partition_.lower, model.partition_.upper], axis=1)
        corners = corners[:, :, order]
        grid = [with_edges(axis, corners[:, :, j]) for j, axis in enumerate(grid)]
        if len(columns) == 2:
            outlines = corners[:, [[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
    mesh = np.stack(np.meshgrid(*grid), axis=-1)
    scores = score(model, mesh.reshape(-1, len(columns))[:, order])
    if len(columns) == 1:
        return Panel(grid, np.exp(scores), None)
    drawn = np.sort(score(model, model.sample(N_DRAWS, random_state=0)))
    higher = 1 - np.searchsorted(drawn, scores, side="right") / N_DRAWS
    return Panel(grid, higher.reshape(mesh.shape[:2]), outlines)


def with_edges(axis: Floats, edges: Floats) -> Floats:
    """Add a point on each side of each step, so that it is drawn upright."""
    edges = np.unique(edges[(edges > axis[0]) & (edges < axis[-1])])
    if len(edges) > MOST_EDGES:
        return axis
    nudge = 1e-6 * (axis[-1] - axis[0])
    return np.unique(np.concatenate([axis, edges - nudge, edges + nudge]))


def score(model: Any, X: Floats) -> Floats:
    with warnings.catch_warnings():  # a grid has no column names, and needs none
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return model.score_samples(X)
