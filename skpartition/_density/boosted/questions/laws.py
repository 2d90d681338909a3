"""The law of one number in each of many rows, given the rest of the row.

Its mixture gives a base law in closed form. What the full model changes is a ratio to
that law, which is close to linear within each of a few dozen cells.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp

from skpartition._parallel import ordered_map, row_chunks
from skpartition._typing import Floats, Integers

from .._steps import best_runs
from .base_law import Base
from .query import Query, relative_weights
from .ratios import MIN_WIDTH, Survey

CHUNK_ROWS = 256
COUNTED_DRAWS = 2**14  # for one row with many gaps
N_FINE, STEP_PENALTY = 256, 5.0  # places where they may show a step, at these nats
FINE_PER_CELL = 16
STRAY_DRAWS = 3


@dataclass(frozen=True, eq=False)
class Laws:
    """On the line: a cycle is still unrolled. Methods take and give (n_rows, any)."""

    base: Base
    edges: Floats  # (n_rows, n_cells + 1), as levels
    log_ratios: Floats  # (n_rows, n_cells): the row's density over the base law's

    @classmethod
    def of(cls, query: Query, X: Floats, j: int, n_jobs: int | None) -> Self:
        """Column j of X is all gaps, and no cycle to the query."""
        base = Base.of(query, X, j)
        is_open = query.is_open(X, np.arange(query.n_features) == j)
        is_open |= bool(query.cycles) or query.region.is_ranged.any()
        if not is_open.any():
            edges = np.tile([0.0, 1.0], (len(X), 1))
            return cls(base, edges, query.log_density(X)[:, None])
        chunks = [
            Survey(query, X[rows], j, base[rows], is_open[rows])
            for rows in row_chunks(len(X), CHUNK_ROWS)
        ]
        cells = ordered_map(Survey.fit, chunks, n_jobs)
        return cls(base, *map(np.vstack, zip(*cells, strict=True)))

    @classmethod
    def counted(
        cls, query: Query, row: Floats, j: int, x: Floats, weights: Floats
    ) -> Self:
        """For one row, from draws of the number that are worth these weights."""
        base = Base.of(query, row, j)
        # Fine cells follow the draws, in case the base law has them in a tail.
        order = np.argsort(x)
        below = weights[order].cumsum()
        ranks = np.searchsorted(below, np.linspace(0, below[-1], N_FINE + 1)[1:-1])
        coarse = base.edges()[0]
        fine = np.r_[coarse[0], base.levels(x[None, order[ranks]])[0], coarse[-1]]
        fine = np.maximum.accumulate(fine)
        expected = below[-1] * (fine - fine[0]) / (np.ptp(fine) + 1e-300)
        expected += 1e-9 * np.arange(len(fine))
        runs = best_runs(np.r_[0, below[ranks], below[-1]], expected, STEP_PENALTY)[0]
        tails = coarse[(coarse < fine[2]) | (coarse > fine[-3])]
        jumps = base.levels(base.jumps[None])[0]
        edges = np.unique(np.r_[tails, jumps, fine[runs], fine[::FINE_PER_CELL]])[None]
        cells = _cells_of(edges[:, :-1], base.levels(x[None]))[1][0]
        observed = np.bincount(cells, weights, edges.shape[1] - 1)
        expected = below[-1] * np.diff(edges) / (np.ptp(edges) + 1e-300)
        excess = observed - expected
        # A few draws more or less say little, least of all in a far tail.
        masses = expected + excess**3 / (excess**2 + STRAY_DRAWS**2)
        filled = row.repeat(masses.size, axis=0)
        filled[:, j] = base.values((edges[:, :-1] + edges[:, 1:]) / 2)[0]
        masses[0, query.region.in_holes(filled)] = 0
        ratios = (masses + 1e-300) / (expected + 1e-300)
        return cls(base, edges, np.log(ratios))

    @cached_property
    def log_total(self) -> Floats:
        """The log density of the rest of each row."""
        return logsumexp(self.log_ratios, axis=1, b=np.diff(self.edges) + 1e-300)

    @cached_property
    def _heights(self) -> Floats:
        ratios = relative_weights(self.log_ratios) + 1e-30
        return ratios / (ratios * self._widths).sum(axis=1, keepdims=True)

    @cached_property
    def _widths(self) -> Floats:
        return np.diff(self.edges) + 1e-200

    @cached_property
    def _below(self) -> Floats:
        masses = self._heights * self._widths
        return masses.cumsum(axis=1) - masses

    @cached_property
    def _rises(self) -> Floats:
        """The ratio's relative rise across each cell, limited as by van Leer."""
        steps = (self._widths[:, 1:] + self._widths[:, :-1]) / 2 + MIN_WIDTH
        slopes = np.pad(np.diff(self._heights.clip(0, 1e50)) / steps, [(0, 0), (1, 1)])
        before, after = slopes[:, :-1], slopes[:, 1:]
        mean = 2 * before * after / np.where(before * after > 0, before + after, np.inf)
        return np.clip(mean * self._widths / self._heights, -1.9, 1.9)

    def _locate(self, x: Floats) -> tuple[tuple[Integers, Integers], Floats]:
        """Each value's cell, and how far across it the value lies."""
        levels = self.base.levels(x)
        cell = _cells_of(self.edges[:, :-1], levels)
        return cell, ((levels - self.edges[cell]) / self._widths[cell]).clip(0, 1)

    def cdf(self, x: Floats) -> Floats:
        cell, t = self._locate(x)
        share = t + self._rises[cell] * t * (t - 1) / 2
        inside = self._below[cell] + self._heights[cell] * self._widths[cell] * share
        low, high = self.base.support
        return np.select([x <= low, x >= high], [0, 1], inside.clip(0, 1))

    def ppf(self, q: Floats) -> Floats:
        cell = _cells_of(self._below, q)
        widths, rises = self._widths[cell], self._rises[cell]
        share = ((q - self._below[cell]) / (self._heights[cell] * widths)).clip(0, 1)
        start = 1 - rises / 2
        t = 2 * share / (start + np.sqrt(start**2 + 2 * rises * share))
        inside = self.base.values(self.edges[cell] + widths * t).clip(
            *self.base.support
        )
        return np.select([q == 0, q == 1], list(self.base.support), inside)

    def log_density(self, x: Floats) -> Floats:
        """The slope of ``cdf``."""
        cell, t = self._locate(x)
        ratios = self._heights[cell] * (1 + self._rises[cell] * (t - 0.5))
        is_outside = (x < self.base.support[0]) | (x > self.base.support[1])
        return np.where(is_outside, -np.inf, self.base.log_density(x) + np.log(ratios))


def _cells_of(starts: Floats, values: Floats) -> tuple[Integers, Integers]:
    """The index of the last of its row's sorted starts that is at most each value."""
    rows, cells = np.arange(len(starts))[:, None], np.zeros(values.shape, np.intp)
    n_left = starts.shape[1]
    while n_left > 1:
        half = n_left // 2
        cells += half * (starts[rows, cells + half] <= values)
        n_left -= half
    return rows, cells
