"""Warp one column to a standard normal, through its own estimated CDF."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from ..._typing import Floats
from ._steps import best_runs
from .margin import Asinh, BinnedRegression, SmoothFit, SortedColumn, Terms
from .observations import Column
from .spline import Spline, tabulate

# A bound counts as the data's edge when it is no farther from the last value than
# this many values are, inward.
EDGE_ROWS = 8
# Steps show in a plot, so they must earn this much besides their penalties: in all,
# and per observation. Spreading ties makes faint steps of its own.
STEPS_HANDICAP = 6.0
STEPS_MIN_GAIN = 0.002
STEPS_MIN_GAIN_ROUNDED = 0.012
FLOOR_WEIGHT = 0.3  # observations spread over the range, so that no gap is impossible
Z_SPACING = 0.08  # between knots; the spline's density is then good to about 1e-4


@dataclass(frozen=True, eq=False)
class Flattening:
    spline: Spline
    smooth: Spline  # the same without steps, or the very same object
    penalty: float  # nats for the parameters of the spline
    steps_penalty: float  # the part of that which is for the steps
    meets_bound: bool  # the density is far from zero at one of the bounds


def flatten(column: Column, data: SortedColumn, asinh: Asinh) -> Flattening:
    x, n = data.x, data.total
    near = np.abs(column.bounds - x[[0, -1]]) <= np.abs(
        x[[EDGE_ROWS, -1 - EDGE_ROWS]] - x[[0, -1]]
    )
    low, high = np.where(near, column.bounds, x[[0, -1]])
    terms = Terms(data, asinh, low, high)
    edges = _within(low, high, data.normal_grid(128), asinh.grid(low, high, 96))
    regression = _regression(terms, data, edges, column.masses, ~near)
    plain = regression.best_family()
    smooth = regression.extend(plain)
    table = partial(_normal_scores, n=n)
    smooth_density = _density(terms, smooth, n)
    spline = smooth_spline = table(smooth_density, edges)
    penalty = smooth.penalty + 0.5 * np.log(n) * (~near).sum()
    steps_penalty = 0.0

    cells = _step_candidates(column, data, low, high)
    observed = data.weight_below(cells)
    to_beat = STEPS_HANDICAP + n * (
        STEPS_MIN_GAIN_ROUNDED if column.rounded else STEPS_MIN_GAIN
    )
    cost = np.log(n) + 1  # of a step's place and height
    smooth_expected = _expected(smooth_spline, cells, n)
    for fit in dict.fromkeys([regression.fit([0], smooth.expected), plain, smooth]):
        density = _density(terms, fit, n)
        expected = (
            smooth_expected
            if fit is smooth
            else _expected(table(density, edges), cells, n)
        )
        runs, gain = best_runs(observed, expected, cost)
        gain += np.diff(observed) @ np.log(np.diff(expected) / np.diff(smooth_expected))
        gain += smooth.penalty - fit.penalty
        if not column.rounded and len(fit.chosen) == 1:
            gain += n * STEPS_MIN_GAIN
        if len(runs) > 2 and gain > to_beat:
            heights = (np.diff(observed[runs]) + 0.5) / (np.diff(expected[runs]) + 0.5)
            spline = table(density, edges, cells[runs], heights)
            to_beat, steps_penalty = gain, cost * (len(runs) - 2)
            steps_penalty += fit.penalty - smooth.penalty

    heights = smooth_density(np.array([low, high])) * np.ptp(
        data.quantiles(np.array([0.25, 0.75]))
    )
    meets_bound = bool((near & (heights > 0.05 * n)).any())
    return Flattening(
        spline, smooth_spline, penalty + steps_penalty, steps_penalty, meets_bound
    )


def _within(low: float, high: float, *grids: Floats) -> Floats:
    """The distinct points of the grids, from low to high and not too close."""
    points = np.sort(np.concatenate([[low], *grids]))
    apart = 1e-9 * (1e-2 + np.abs(points))
    inside = (points > low + apart) & (points < high - apart)
    return np.r_[low, points[inside & (np.diff(points, prepend=low) > apart)], high]


def _regression(
    terms: Terms, data: SortedColumn, edges: Floats, masses: Floats, open_ends: Floats
) -> BinnedRegression:
    edges = _within(edges[0], edges[-1], edges, masses.ravel())
    observed = np.diff(data.weight_below(edges))
    # A value that only marks where the range ends says nothing of the density there.
    marks = np.minimum(data.weights[[0, -1]], 1) * open_ends
    observed[[0, -1]] = np.maximum(observed[[0, -1]] - marks, 0)
    t = terms.asinh.forward(edges)
    middles = terms.asinh.inverse((t[:-1] + t[1:]) / 2)
    widths = np.maximum(np.diff(t), 1e-300) / terms.asinh.slope(middles)
    # Point masses are left to the steps, unless they are nearly all that there is.
    kept = ~((middles > masses[:, :1]) & (middles < masses[:, 1:])).any(axis=0)
    if observed[kept].sum() < 20:
        kept[:] = True
    return BinnedRegression(terms.at(middles[kept]), observed[kept], widths[kept])


def _density(terms: Terms, fit: SmoothFit, n: float) -> Callable[[Floats], Floats]:
    """Observations per unit of x."""

    def density(x: Floats) -> Floats:
        floor = FLOOR_WEIGHT * terms.asinh.slope(x) / terms.t_range
        log_density = fit.coefficients @ terms.at(x, fit.chosen)
        return floor + np.exp(np.minimum(log_density, np.log(1e6 * n * floor)))

    return density


def _step_candidates(
    column: Column, data: SortedColumn, low: float, high: float
) -> Floats:
    """Even quantiles, the edges of tied values' cells, and those of the widest gaps."""
    count = int(min(data.total / 4, 256))
    widest = np.argpartition(np.diff(data.x), -(count // 4 + 1))[-(count // 4 + 1) :]
    quantiles = data.quantiles(np.linspace(0, 1, count))
    return _within(
        low, high, quantiles, column.cells.ravel(), data.x[widest], data.x[widest + 1]
    )


def _expected(spline: Spline, edges: Floats, n: float) -> Floats:
    below = ndtr(spline.forward(edges)[0])
    return n * (below - below[0]) / (below[-1] - below[0]) + 1e-9 * np.arange(
        len(edges)
    )


def _normal_scores(
    density: Callable[[Floats], Floats],
    knots: Floats,
    step_edges: Floats = np.empty(0),  # noqa: B008
    heights: Floats = np.ones(1),  # noqa: B008
    *,
    n: float,
) -> Spline:
    """Tabulate the normal score of ``density`` times a step function."""
    beyond = 1 / (n + 1)  # the chance that a new value passes the last one
    extra = step_edges
    for _ in range(4):
        knots = _within(knots[0], knots[-1], knots, extra)
        middles = (knots[:-1] + knots[1:]) / 2
        at_knots, at_middles = np.split(density(np.r_[knots, middles]), [len(knots)])
        height = heights[np.searchsorted(step_edges[1:-1], middles)]
        mass = (
            height
            * np.diff(knots)
            * (at_knots[:-1] + 4 * at_middles + at_knots[1:])
            / 6
        )
        scale = (1 - 2 * beyond) / mass.sum()
        z = ndtri(beyond + scale * np.r_[0, mass.cumsum()])
        wide = np.diff(z) > 1.5 * Z_SPACING
        if not wide.any():
            break
        levels = np.arange(z[0], z[-1], Z_SPACING)
        levels = levels[wide[np.searchsorted(z[1:-1], levels)]]
        extra = np.interp(ndtr(levels), ndtr(z), knots)
    slope = scale * at_knots * np.sqrt(2 * np.pi) * np.exp(z**2 / 2)
    return tabulate(
        knots, z, slope * np.r_[height[0], height], slope * np.r_[height, height[-1]]
    )
