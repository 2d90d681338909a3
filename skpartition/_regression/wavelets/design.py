"""One column of X: its distinct values, their warp, and the knots of its curve."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._typing import Floats, Integers
from .warp import estimate_cdf, evaluate_cdf, positions

KNOTS_PER_GAP = 2  # of mean width; as fine as the grid of the wavelets
LEAST_KNOTS = 512  # so that a curve through few points is still drawn smoothly


def sum_by(index: Integers, values: Floats, size: int = 0) -> Floats:
    return np.bincount(index, values, size).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Interpolation:
    """Linear interpolation from ``size`` values, as a map with a transpose."""

    index: Integers
    fraction: Floats
    size: int

    @classmethod
    def at(cls, places: Floats, size: int) -> Interpolation:
        places = places.clip(0, size - 1)
        index = np.minimum(places.astype(np.intp), size - 2)
        return cls(index, places - index, size)

    def __call__(self, values: Floats) -> Floats:
        left, right = values[self.index], values[1:][self.index]
        return (1 - self.fraction) * left + self.fraction * right

    def transpose(self, values: Floats) -> Floats:
        right = values * self.fraction
        totals = sum_by(self.index, values - right, self.size)
        totals[1:] += sum_by(self.index, right, self.size - 1)
        return totals

    def gram(self, weights: Floats) -> Callable[[Floats], Floats]:
        """The map ``transpose(weights * self(values))``, which is tridiagonal."""
        beside = weights * self.fraction * (1 - self.fraction)
        beside, totals = (
            sum_by(self.index, beside, self.size - 1),
            self.transpose(weights),
        )

        def apply(values: Floats) -> Floats:
            result, flows = totals * values, beside * (values[1:] - values[:-1])
            result[:-1] += flows
            result[1:] -= flows
            return result

        return apply

    def matrix(self) -> sparse.csr_array:
        entries = np.column_stack([1 - self.fraction, self.fraction]).ravel()
        columns = np.column_stack([self.index, self.index + 1]).ravel()
        bounds = np.arange(0, len(entries) + 1, 2)
        return sparse.csr_array(
            (entries, columns, bounds), (len(self.index), self.size)
        )


@dataclass(frozen=True)
class Design:
    x: Floats  # the sites: sorted and distinct
    u: Floats  # G(x)
    site: Integers  # of each row
    lengths: Integers | None = None  # the values in each site, if it is a run of them

    @cached_property
    def t(self) -> Floats:
        """The warped sites, one unit apart on average."""
        return positions(self.u)

    @cached_property
    def stretched(self) -> Floats:
        """t, stretched where runs are short, so that wavelets are narrow there."""
        if self.lengths is None:
            return self.t
        gaps = np.diff(self.u) / (self.lengths[1:] + self.lengths[:-1])
        return positions(np.append(0, gaps.cumsum()))

    @cached_property
    def unit_x(self) -> Floats:
        """The sites without a warp, from 0 to 1."""
        x = np.ldexp(self.x, -np.frexp(np.abs(self.x).max())[1])
        return (x - x[0]) / (np.ptp(x) or 1.0)

    @cached_property
    def at_knots(self) -> Interpolation:
        """From the sites to the knots: the sites and points between them."""
        n = len(self.x)
        density = max(KNOTS_PER_GAP, LEAST_KNOTS / n)
        pieces = (
            np.ceil(np.diff(self.stretched) * density - 1e-6).clip(1).astype(np.intp)
        )
        index = np.repeat(np.arange(n - 1), pieces)
        rank = np.arange(len(index)) - (np.cumsum(pieces) - pieces)[index]
        fraction = np.append(rank / pieces[index], 1)
        return Interpolation(np.append(index, n - 2), fraction, n)

    @cached_property
    def site_knots(self) -> Integers:
        """Which knots are the sites."""
        return np.flatnonzero(self.at_knots.fraction % 1 == 0)

    def knots(self) -> Floats:
        """The knots in x. Rounding must not move one onto or past the next site."""
        at = self.at_knots
        below_next = np.nextafter(self.x[1:], -np.inf)[at.index]
        knots = at(self.x).clip(self.x[at.index], below_next)
        knots[-1] = self.x[-1]
        return np.maximum.accumulate(knots)


def make_design(column: Floats, counts: Floats, design_cdf: Any) -> Design:
    x, site = np.unique(column, return_inverse=True)
    if design_cdf is None:
        return Design(x, estimate_cdf(x), site)
    return Design(x, evaluate_cdf(design_cdf, x, sum_by(site, counts)), site)
