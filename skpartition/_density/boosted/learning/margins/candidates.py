"""The warps that a column might take, before the joint fit chooses among them.

Clusters keep their shape under a linear warp, skew and heavy tails call for a
logarithm, and an edge or a point mass for the column's own CDF.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skpartition._typing import Floats

from ...spline import Spline, identity, tabulate
from ..observations import Feature
from .cells import fit_cells, fit_masses
from .flatten import Flattening, flatten
from .normal_scores import within
from .smooth import Asinh, SortedColumn, fit_asinh, is_outside

MIN_ROWS_TO_BEND = 25  # with fewer, only the linear warp is offered
MIN_LEVELS_TO_BEND = 5  # fewer levels say nothing of a smooth law behind them
FLAT_HANDICAP = 2.0  # nats for the search over families that a flat warp involves
REACH = 2.0  # deviations past the data, before a warp gives way to its tail
PILE_SPACING = 0.1  # between knots, in the logarithm of a piled column


@dataclass(frozen=True, eq=False)
class ColumnWarp:
    spline: Spline  # of the standardised column, to about mean 0 and variance 1
    penalty: float  # nats for its parameters
    score: float  # penalised log-likelihood, were the warped values standard normal
    exact: bool = False  # no mixture could match its margin, which must be the flat one
    final: bool = False  # no mixture of the column alone could improve on it


class Candidates(NamedTuple):
    """From mildest to strongest. One that earns nothing repeats the one before."""

    linear: ColumnWarp
    curved: ColumnWarp
    flat: ColumnWarp


def propose_warps(column: Feature, weights: Floats) -> Candidates:
    order = np.argsort(column.values)[: np.count_nonzero(~np.isnan(column.values))]
    x, weights = column.values[order], weights[order] / column.repeats
    if column.n_categories:
        cost = 0.5 * np.log(weights.sum() + 1) * (column.n_categories - 1)
        return Candidates(*[ColumnWarp(identity(column.n_categories), cost, 0)] * 3)
    data = SortedColumn(x, weights)
    if column.piled:
        return _propose_piled(column, data)
    return _propose(column, data)


def _propose_piled(column: Feature, data: SortedColumn) -> Candidates:
    """The candidates for the logarithm of the distance from the pile."""
    width = max(np.abs(data.x[data.x != 0]).min(), 1e-150)
    t = np.arcsinh(data.x / width)
    middle, scale = np.median(t), np.std(t)

    def logged(x: Floats) -> Floats:
        return (np.arcsinh(x.clip(-1e150, 1e150) / width) - middle) / scale

    def unlogged(warp: ColumnWarp) -> ColumnWarp:
        first, last = logged(data.x[[0, -1]])
        low, high = warp.spline.x[[0, -1]].clip(first - 1 / scale, last + 1 / scale)
        y = within(low, high, warp.spline.x, np.arange(low, high, PILE_SPACING / scale))
        x = width * np.sinh(middle + scale * y)
        slope = 1 / (scale * np.hypot(x, width))
        spline = tabulate(x, y, slope, slope).then(warp.spline)
        return replace(
            _scored(spline, data, warp.penalty), exact=warp.exact, final=warp.final
        )

    bounds = np.where(np.isfinite(column.bounds), logged(column.bounds), column.bounds)
    column = replace(column, bounds=bounds, masses=logged(column.masses))
    inner = _propose(column, SortedColumn(logged(data.x), data.weights))
    warps = {warp: unlogged(warp) for warp in dict.fromkeys(inner)}
    return Candidates(*(warps[warp] for warp in inner))


def _propose(column: Feature, data: SortedColumn) -> Candidates:
    x, weights = data.x, data.weights
    per_parameter = 0.5 * np.log(data.total + 1)
    is_small = data.size < MIN_ROWS_TO_BEND
    if len(column.levels) and (is_small or len(column.levels) < MIN_LEVELS_TO_BEND):
        spline = fit_cells(column.levels, data, None)[0]
        warp = _scored(spline, data, per_parameter * (len(column.levels) - 1))
        return Candidates(*[replace(warp, exact=True, final=True)] * 3)
    linear = _scored(_standardiser(data, None), data, 2 * per_parameter)
    if is_small and not len(column.masses):
        return Candidates(linear, linear, linear)

    kept = is_outside(x, column.masses)
    bulk = SortedColumn(x[kept], weights[kept])
    if bulk.size < MIN_ROWS_TO_BEND:
        spline = fit_masses(column.masses, data, bulk)
        warp = _scored(spline, data, per_parameter * (len(column.masses) + 2))
        return Candidates(*[replace(warp, exact=True, final=True)] * 3)
    asinh = fit_asinh(bulk)
    curved = _scored(_standardiser(data, asinh), data, 4 * per_parameter)
    curved = curved if curved.score > linear.score else linear
    flattening = flatten(column, data, bulk, asinh)
    flat = _scored(flattening.spline, data, flattening.penalty + FLAT_HANDICAP)
    is_lumpy = flattening.has_cells or len(column.masses) > 0
    flat = replace(flat, exact=flattening.edged or is_lumpy, final=is_lumpy)
    # A mixture of normals would dip at the bound.
    if flattening.meets_bound or (is_lumpy and np.isnan(column.values).any()):
        return Candidates(*[replace(flat, final=True)] * 3)
    if flat.score <= curved.score and not is_lumpy:
        return Candidates(linear, curved, curved)
    if is_lumpy:
        warps = {
            warp: replace(_declumped(warp, flattening, data), exact=True)
            for warp in (linear, curved)
        }
        linear, curved = warps[linear], warps[curved]
    return Candidates(linear, curved, flat)


def _scored(spline: Spline, data: SortedColumn, penalty: float) -> ColumnWarp:
    z, log_slope = spline.forward(data.x)
    log_density = log_slope - 0.5 * (z**2 + np.log(2 * np.pi))
    return ColumnWarp(spline, penalty, float(data.weights @ log_density) - penalty)


def _standardiser(data: SortedColumn, asinh: Asinh | None) -> Spline:
    t = asinh.forward(data.x) if asinh else data.x
    mean = data.weights @ t / data.total
    # The floor serves a row that holds nearly all the weight.
    deviation = np.sqrt(data.weights @ (t - mean) ** 2 / data.total + 1e-12)
    low, high = t[0] - REACH * deviation, t[-1] + REACH * deviation
    t = np.linspace(low, high, int(10 * (high - low)) + 20 if asinh else 2)
    x = asinh.inverse(t) if asinh else t
    slope = (asinh.slope(x) if asinh else np.ones(2)) / deviation
    return tabulate(x, (t - mean) / deviation, slope, slope)


def _declumped(
    warp: ColumnWarp, flattening: Flattening, data: SortedColumn
) -> ColumnWarp:
    """First even out the column's steps, moving each value as little as that needs."""
    spline = flattening.spline.then_inverse(flattening.smooth).then(warp.spline)
    return _scored(spline, data, warp.penalty + flattening.steps_penalty)
