"""Warp one column to a standard normal, through its own estimated CDF."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ..._typing import Floats, Mask
from ._steps import best_runs
from .margin import Asinh, BinnedRegression, SmoothFit, SortedColumn, Terms, is_outside
from .observations import Column
from .spline import Spline, tabulate

# A bound counts as the data's edge when it is no farther from the last value than
# this many values are, inward.
EDGE_ROWS = 8
EDGE_HEIGHT = 0.05  # density at an end, per quartile range, that counts as an edge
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
    edged: bool  # the density is far from zero at an end of the range
    meets_bound: bool  # and that end is a bound


def flatten(
    column: Column, data: SortedColumn, bulk: SortedColumn, asinh: Asinh
) -> Flattening:
    """``bulk`` is ``data`` without the column's point masses."""
    n, ends = data.total, data.x[[0, -1]]
    inner = data.x[[EDGE_ROWS, -1 - EDGE_ROWS]]
    near = np.abs(column.bounds - ends) <= np.abs(inner - ends)
    low, high = np.where(near, column.bounds, ends)
    terms = Terms(bulk, asinh, low, high)
    grids = bulk.normal_grid(128), asinh.grid(low, high, 96), column.masses.ravel()
    edges = _within(low, high, *grids)
    regression = _regression(terms, bulk, edges, column.masses, ~near)
    family = regression.best_family()
    bumpy = regression.extend(family)

    def table(fit: SmoothFit, *steps: Floats) -> Spline:
        return _normal_scores(_density(terms, fit, n), n, edges, *steps)

    # Steps may do better on a plainer curve, which has not bent to imitate them.
    fits = [bumpy, family, regression.fit([0], bumpy.expected)]
    curves = {fit: table(fit) for fit in dict.fromkeys(fits)}
    cells = _step_candidates(column, data, low, high)
    base, steps, steps_penalty = _best_steps(curves, data, cells, column.rounded)

    heights = _density(terms, bumpy, n)(np.array([low, high]))
    spread = np.ptp(bulk.quantiles(np.array([0.25, 0.75])))
    is_edge = heights * spread > EDGE_HEIGHT * n
    return Flattening(
        spline=table(base, *steps) if steps else curves[bumpy],
        smooth=curves[bumpy],
        penalty=bumpy.penalty + steps_penalty + 0.5 * np.log(n) * (~near).sum(),
        steps_penalty=steps_penalty,
        edged=bool(is_edge.any()),
        meets_bound=bool((is_edge & near).any()),
    )


def _best_steps(
    curves: dict[SmoothFit, Spline], data: SortedColumn, cells: Floats, rounded: bool
) -> tuple[SmoothFit, tuple[Floats, ...], float]:
    """The fit and steps that best beat the first fit alone, and their extra penalty."""
    n, observed = data.total, data.weight_below(cells)
    expected = {fit: _expected(curve, cells, n) for fit, curve in curves.items()}
    first, cost = next(iter(curves)), np.log(n) + 1  # of a step's place and height
    best: tuple[SmoothFit, tuple[Floats, ...], float] = first, (), 0.0
    to_beat = STEPS_HANDICAP
    for fit in curves:
        runs, heights, gain = best_runs(observed, expected[fit], cost)
        ratios = np.diff(expected[fit]) / np.diff(expected[first])
        gain += float(np.diff(observed) @ np.log(ratios)) + first.penalty - fit.penalty
        if rounded:
            gain -= n * STEPS_MIN_GAIN_ROUNDED
        elif len(fit.chosen) > 1:
            gain -= n * STEPS_MIN_GAIN
        if len(runs) > 2 and gain > to_beat:
            extra = cost * (len(runs) - 2) + fit.penalty - first.penalty
            to_beat, best = gain, (fit, (cells[runs], heights), extra)
    return best


def _within(low: float, high: float, *grids: Floats) -> Floats:
    """The distinct points of the grids, from low to high and not too close."""
    points = np.sort(np.concatenate([[low], *grids]))
    apart = 1e-9 * (1e-2 + np.abs(points))
    inside = (points > low + apart) & (points < high - apart)
    return np.r_[low, points[inside & (np.diff(points, prepend=low) > apart)], high]


def _regression(
    terms: Terms, data: SortedColumn, edges: Floats, masses: Floats, open_ends: Mask
) -> BinnedRegression:
    observed = np.diff(data.weight_below(edges))
    # A value that only marks where the range ends says nothing of the density there.
    marks = np.minimum(data.weights[[0, -1]], 1) * open_ends
    observed[[0, -1]] = np.maximum(observed[[0, -1]] - marks, 0)
    t = terms.asinh.forward(edges)
    middles = terms.asinh.inverse((t[:-1] + t[1:]) / 2)
    widths = np.maximum(np.diff(t), 1e-300) / terms.asinh.slope(middles)
    kept = is_outside(middles, masses)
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
    floor = 1e-9 * np.arange(len(edges))  # so that no cell expects nothing
    return n * (below - below[0]) / (below[-1] - below[0]) + floor


def _normal_scores(
    density: Callable[[Floats], Floats], n: float, knots: Floats, *steps: Floats
) -> Spline:
    """Tabulate the normal score of ``density`` times any steps (edges, heights)."""
    step_edges, heights = steps or (knots[[0, -1]], np.ones(1))
    beyond = 1 / (n + 1)  # the chance that a new value passes the last one
    extra = step_edges
    for _ in range(4):
        knots = _within(knots[0], knots[-1], knots, extra)
        middles = (knots[:-1] + knots[1:]) / 2
        at_knots, at_middles = np.split(density(np.r_[knots, middles]), [len(knots)])
        height = heights[np.searchsorted(step_edges[1:-1], middles)]
        simpson = (at_knots[:-1] + 4 * at_middles + at_knots[1:]) / 6
        mass = height * np.diff(knots) * simpson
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
