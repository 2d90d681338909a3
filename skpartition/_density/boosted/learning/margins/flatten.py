"""Warp one column to a standard normal, through its own estimated CDF."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skpartition._typing import Floats, Mask

from ..._steps import best_runs
from ...spline import Spline
from ..observations import Feature
from .cells import fit_cells
from .normal_scores import normal_scores, within
from .smooth import (
    Asinh,
    BinnedRegression,
    LogTerms,
    SmoothFit,
    SortedColumn,
    is_outside,
)

# A bound counts as the data's edge when it is no farther from the last value than
# this many values are, inward.
EDGE_ROWS = 8
EDGE_HEIGHT = 0.05  # density at an end, per quartile range, that counts as an edge
# Steps show in a plot, so they must earn this much besides their penalties: in all,
# and per observation. Spreading ties makes faint steps of its own.
STEPS_HANDICAP = 6.0
STEPS_MIN_GAIN = 0.002
STEPS_MIN_GAIN_ROUNDED = 0.012
FULL_LEVEL = 30  # observations, on average, that make a level's own count reliable
CELLS_HANDICAP = 3.0  # nats
FLOOR_WEIGHT = 0.3  # observations spread over the range, so that no gap is impossible
# Times the cube root of the rows. More would trace heaps, or blocks of identifiers.
MAX_ROUNDED_STEPS = 0.5


@dataclass(frozen=True, eq=False)
class Flattening:
    spline: Spline
    smooth: Spline  # the same without steps, or the very same object
    penalty: float  # nats for the parameters of the spline
    steps_penalty: float  # the part of that which is for the steps
    edged: bool  # the density is far from zero at an end of the range
    meets_bound: bool  # and that end is a bound
    has_cells: bool = False  # each value has a probability of its own


def flatten(
    column: Feature, data: SortedColumn, bulk: SortedColumn, asinh: Asinh
) -> Flattening:
    """``bulk`` is ``data`` without the column's point masses."""
    n, ends = data.total, data.x[[0, -1]]
    inner = data.x[[EDGE_ROWS, -1 - EDGE_ROWS]]
    near = np.abs(column.bounds - ends) <= np.abs(inner - ends)
    low, high = np.where(near, column.bounds, ends)
    cells = np.r_[column.masses, column.levels]
    low, high = cells.min(initial=low), cells.max(initial=high)
    terms = LogTerms(bulk, asinh, low, high, column.least_width)
    grids = bulk.normal_grid(128), asinh.grid(low, high, 96), column.masses.ravel()
    edges = within(low, high, *grids)
    regression = _regression(terms, bulk, edges, column.masses, ~near)
    family = regression.best_family()
    bumpy = regression.extend(family)

    def table(fit: SmoothFit, steps: Floats = edges[[0, -1]]) -> Spline:
        masses = np.diff(data.weight_below(steps)) + FLOOR_WEIGHT
        beyond = 1 / (n + 1)  # the chance that a new value passes the last one
        return normal_scores(_density(terms, fit, n), beyond, edges, steps, masses)

    # Steps may do better on a plainer curve, which has not bent to imitate them.
    fits = [bumpy, family, regression.fit([0], bumpy.expected)]
    curves = {fit: table(fit) for fit in dict.fromkeys(fits)}
    heights = _density(terms, bumpy, n)(np.array([low, high]))
    spread = np.ptp(bulk.quantiles(np.array([0.25, 0.75])))
    is_edge = heights * spread > EDGE_HEIGHT * n
    penalty = bumpy.penalty + 0.5 * np.log(n) * (~near).sum()
    smooth = Flattening(
        curves[bumpy],
        curves[bumpy],
        penalty,
        0,
        bool(is_edge.any()),
        bool((is_edge & near).any()),
    )
    if len(column.levels):
        spline, evidence = fit_cells(column.levels, data, curves[family])
        bins = within(low, high, column.levels.ravel())
        densities = np.diff(_expected(curves[bumpy], bins, 1)) / np.diff(bins)
        fit = np.diff(data.weight_below(bins)) @ np.log(densities) - bumpy.penalty
        # The cells of few rows each are mostly noise, and show in a plot as steps do.
        is_thin = n < FULL_LEVEL * len(column.levels)
        if evidence > fit + (
            family.penalty + STEPS_HANDICAP if is_thin else CELLS_HANDICAP
        ):
            cost = 0.5 * float(np.log(n)) * len(column.levels)
            return Flattening(spline, curves[family], cost, cost, True, False, True)
        return smooth

    candidates = _step_candidates(column, bulk, low, high)
    base, steps, cost = _best_steps(curves, column, bulk, candidates)
    steps = within(low, high, steps, column.masses.ravel())
    if len(steps) == 2:
        return smooth
    cost += np.log(n) * len(column.masses)
    stepped = table(base, steps)
    return replace(smooth, spline=stepped, penalty=penalty + cost, steps_penalty=cost)


def _best_steps(
    curves: dict[SmoothFit, Spline], column: Feature, bulk: SortedColumn, cells: Floats
) -> tuple[SmoothFit, Floats, float]:
    """The fit and steps that best beat the first fit alone, and their extra penalty."""
    n, observed = bulk.total, bulk.weight_below(cells)
    free = is_outside((cells[:-1] + cells[1:]) / 2, column.masses)
    expected = {fit: _expected(curve, cells, n, free) for fit, curve in curves.items()}
    first, cost = next(iter(curves)), np.log(n) + 1  # of a step's place and height
    most = MAX_ROUNDED_STEPS * np.cbrt(len(bulk.x))
    best, to_beat = (first, cells[:0], 0.0), STEPS_HANDICAP
    for fit in curves:
        runs, gain = best_runs(observed, expected[fit], price := cost)
        while column.rounded and len(runs) - 2 > most:
            runs, gain = best_runs(observed, expected[fit], price := 1.3 * price)
        ratios = np.diff(expected[fit]) / np.diff(expected[first])
        gain += float(np.diff(observed) @ np.log(ratios)) + first.penalty - fit.penalty
        if column.rounded:
            gain -= n * STEPS_MIN_GAIN_ROUNDED
        elif len(fit.chosen) > 1:
            gain -= n * STEPS_MIN_GAIN
        if len(runs) > 2 and gain > to_beat:
            extra = cost * (len(runs) - 2) + fit.penalty - first.penalty
            to_beat, best = gain, (fit, cells[runs], extra)
    return best


def _regression(
    terms: LogTerms, data: SortedColumn, edges: Floats, masses: Floats, open_ends: Mask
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


def _density(terms: LogTerms, fit: SmoothFit, n: float) -> Callable[[Floats], Floats]:
    """Observations per unit of x."""

    def density(x: Floats) -> Floats:
        floor = FLOOR_WEIGHT * terms.asinh.slope(x) / terms.t_range
        log_density = fit.coefficients @ terms.at(x, fit.chosen)
        return floor + np.exp(np.minimum(log_density, np.log(1e6 * n * floor)))

    return density


def _step_candidates(
    column: Feature, data: SortedColumn, low: float, high: float
) -> Floats:
    """Even quantiles, and the edges of point masses and of the widest gaps."""
    count = int(min(data.total / 4, 256))
    widest = np.argpartition(np.diff(data.x), -(count // 4 + 1))[-(count // 4 + 1) :]
    quantiles = data.quantiles(np.linspace(0, 1, count))
    return within(
        low, high, quantiles, column.masses.ravel(), data.x[widest], data.x[widest + 1]
    )


def _expected(
    spline: Spline, edges: Floats, n: float, free: Mask | bool = True
) -> Floats:
    """The weight below each edge, in the cells that are free of point masses."""
    below = np.r_[0, np.cumsum(np.diff(spline.cdf(edges)).clip(0) * free)]
    floor = 1e-9 * np.arange(len(edges))  # so that no cell expects nothing
    return n * below / below[-1] + floor
