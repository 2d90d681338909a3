"""The warps that a column might take, before the joint fit chooses among them.

Clusters keep their shape under a linear warp, skew and heavy tails call for a
logarithm, and an edge or a point mass for the column's own CDF.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..._typing import Floats
from .flatten import Flattening, flatten
from .margin import Asinh, SortedColumn, fit_asinh, is_outside
from .observations import Column
from .spline import Spline, tabulate

MIN_ROWS_TO_BEND = 25  # with fewer, only the linear warp is offered
FLAT_HANDICAP = 2.0  # nats for the search over families that a flat warp involves
REACH = 2.0  # deviations past the data, before a warp gives way to its tail


@dataclass(frozen=True, eq=False)
class ColumnWarp:
    spline: Spline  # of the standardised column, to about mean 0 and variance 1
    penalty: float  # nats for its parameters
    score: float  # penalised log-likelihood, were the warped values standard normal
    edged: bool = False  # the density is far from zero at an end of the range
    final: bool = False  # no mixture of the column alone could improve on it


class Candidates(NamedTuple):
    """From mildest to strongest. One that earns nothing repeats the one before."""

    linear: ColumnWarp
    curved: ColumnWarp
    flat: ColumnWarp


def propose_warps(column: Column, weights: Floats) -> Candidates:
    if column.constant:
        ends = np.array([-4.0, 4.0])
        warp = ColumnWarp(Spline(ends, ends, np.ones((2, 2))), 0, 0, final=True)
        return Candidates(warp, warp, warp)
    order = np.argsort(column.values)
    x, weights = column.values[order], weights[order]
    data = SortedColumn(x, weights)
    per_parameter = 0.5 * np.log(data.total + 1)
    linear = _scored(_standardiser(data, None), data, 2 * per_parameter)
    if data.size < MIN_ROWS_TO_BEND:
        return Candidates(linear, linear, linear)

    # Point masses are left to the steps, unless they are nearly all that there is.
    kept = is_outside(x, column.masses)
    bulk = SortedColumn(x[kept], weights[kept])
    if bulk.size < MIN_ROWS_TO_BEND:
        column, bulk = replace(column, masses=column.masses[:0]), data
    asinh = fit_asinh(bulk)
    curved = _scored(_standardiser(data, asinh), data, 4 * per_parameter)
    curved = curved if curved.score > linear.score else linear
    flattening = flatten(column, data, bulk, asinh)
    flat = _scored(flattening.spline, data, flattening.penalty + FLAT_HANDICAP)
    flat = replace(flat, edged=flattening.edged)
    if flattening.meets_bound:  # a mixture of normals would dip there
        flat = replace(flat, final=True)
        return Candidates(flat, flat, flat)
    if flat.score <= curved.score:
        return Candidates(linear, curved, curved)
    if flattening.spline is not flattening.smooth:
        warps = {warp: _declumped(warp, flattening, data) for warp in (linear, curved)}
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
