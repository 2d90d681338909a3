"""The law of one number in each of many rows, given the rest of the row.

Its mixture gives a *base* law in closed form, whose CDF is the *level*. What the full
model changes is a ratio to that law, which the query measures in cells of the level.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp, ndtr

from ..._parallel import ordered_map, row_chunks
from ..._typing import Floats, Integers, Mask
from ._gaps import Completer, Law
from ._steps import best_runs
from .query import Query, relative_weights
from .spline import Spline

REACH = 4.5  # the normal score of the outermost cells' edges
N_CELLS = 16  # to begin with
COUNTED_DRAWS = 2**14  # for one row with many gaps
N_FINE, STEP_PENALTY = 256, 5.0  # places where they may show a step, at these nats
PRIOR_DRAWS = 8  # in each such cell, that hold its ratio at 1
ROUNDS, SPLITS = 4, 3  # the cells with the most doubt are each cut in three
MIN_DOUBT = 2e-3  # of the whole mass, for new cells to be worth measuring
MIN_WIDTH = 1e-10  # a narrower cell holds nothing, whatever its ratio
CHUNK_ROWS = 256


@dataclass(frozen=True, eq=False)
class Base:
    """Each method takes and gives an array of (n_rows, any number)."""

    completer: Completer
    spline: Spline
    support: Floats  # (low, high), by the model's bounds and the region
    jumps: Floats  # where a correction's classes meet
    Z: Floats  # the rows' scores, with a gap for the number

    @classmethod
    def of(cls, query: Query, X: Floats, j: int) -> Self:
        X = query.cycles.wrap(X, query.cycles.seams) if query.cycles else X
        mixture = next(m for m in query.warp.mixtures if j in m.modelled)
        completer = mixture.confined(query.region.allowed).completer_by(
            np.arange(query.n_features) == j
        )
        spline = query.warp.splines[j]
        support = query.region.bounds[j].clip(*query.warp.bounds[j])
        jumps = [c.edges for c in query.warp.corrections if c.column == j]
        jumps = spline.inverse(np.concatenate([[], *jumps])).clip(*support)
        return cls(completer, spline, support, jumps, query.warp.to_scores(X)[0])

    def edges(self, n_cells: int) -> Floats:
        """Levels that are even in the normal score, and those of the jumps."""
        levels = self.levels(np.tile(np.r_[self.support, self.jumps], (len(self.Z), 1)))
        shares = ndtr(np.linspace(-REACH, REACH, n_cells - 1))
        grid = levels[:, :1] + np.diff(levels[:, :2]) * shares
        return np.sort(np.hstack([levels, grid]), axis=1)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, Z=self.Z[rows])

    def levels(self, x: Floats) -> Floats:
        z = self.spline.forward(x.ravel())[0].reshape(x.shape)
        inside = self.completer.ask(Law.CDF, self.Z, z).clip(0, 1)
        return np.where(np.isinf(x), x > 0, inside)

    def values(self, levels: Floats) -> Floats:
        z = self.completer.ask(Law.QUANTILE, self.Z, levels)
        return self.spline.inverse(z.ravel()).reshape(z.shape)

    def log_density(self, x: Floats) -> Floats:
        z, log_slope = (a.reshape(x.shape) for a in self.spline.forward(x.ravel()))
        return self.completer.ask(Law.LOG_PDF, self.Z, z) + log_slope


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
            _Cells(query, X[rows], j, base[rows], is_open[rows])
            for rows in row_chunks(len(X), CHUNK_ROWS)
        ]
        cells = ordered_map(_Cells.fit, chunks, n_jobs)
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
        coarse = base.edges(N_CELLS)[0]
        fine = np.r_[coarse[0], base.levels(x[None, order[ranks]])[0], coarse[-1]]
        fine = np.maximum.accumulate(fine)
        expected = below[-1] * (fine - fine[0]) / (np.ptp(fine) + 1e-300)
        expected += 1e-9 * np.arange(len(fine))
        runs = best_runs(np.r_[0, below[ranks], below[-1]], expected, STEP_PENALTY)[0]
        edges = np.unique(np.r_[coarse, fine[runs], fine[:: N_FINE // N_CELLS]])[None]
        cells = _cells_of(edges[:, :-1], base.levels(x[None]))[1][0]
        observed = np.bincount(cells, weights, edges.shape[1] - 1)
        expected = below[-1] * np.diff(edges) / (np.ptp(edges) + 1e-300)
        ratios = (observed + PRIOR_DRAWS) / (expected + PRIOR_DRAWS)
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


@dataclass(frozen=True, eq=False)
class _Cells:
    """Finds the cells of a chunk of rows, by measuring the ratio in their middles."""

    query: Query
    X: Floats
    j: int
    base: Base
    is_open: Mask

    def fit(self) -> tuple[Floats, Floats]:
        edges = self.base.edges(N_CELLS)
        widths = np.diff(edges)
        needed = (widths > MIN_WIDTH * widths.sum(axis=1)[:, None]) & self.is_open[
            :, None
        ]
        log_ratios = self._measure(edges[:, :-1] + widths / 2, needed, -np.inf)
        means = logsumexp(log_ratios, axis=1, b=widths + 1e-300)
        means -= np.log(widths.sum(axis=1) + 1e-300)
        means[~self.is_open] = self.query.log_density(self.X[~self.is_open])
        log_ratios = np.where(needed, log_ratios, means[:, None])
        for _ in range(ROUNDS):
            edges, log_ratios = self._refine(edges, log_ratios)
        return edges, log_ratios

    def _refine(self, edges: Floats, log_ratios: Floats) -> tuple[Floats, Floats]:
        widths, ratios = np.diff(edges), relative_weights(log_ratios)
        steps = np.pad(np.abs(np.diff(ratios)), [(0, 0), (1, 1)])
        doubts = widths * np.maximum(steps[:, :-1], steps[:, 1:])
        rows = np.arange(len(edges))[:, None]
        worst = rows, np.argsort(-doubts, axis=1, kind="stable")[:, :SPLITS]
        needed = doubts[worst] > MIN_DOUBT * (widths * ratios).sum(axis=1)[:, None]
        low, third, old = edges[worst], widths[worst] / 3, log_ratios[worst]
        middles = np.hstack([low + third / 2, low + 2.5 * third])
        new = self._measure(
            middles, np.tile(needed, 2), np.tile(old, 2), 2 * widths.shape[1]
        )
        # The old cell's measure is in the middle third, and its place in the first.
        starts = np.hstack([edges[:, :-1], low + third, low + 2 * third])
        log_ratios = np.hstack([log_ratios, old, new[:, SPLITS:]])
        log_ratios[worst] = new[:, :SPLITS]
        order = rows, np.argsort(starts, axis=1, kind="stable")
        return np.hstack([starts[order], edges[:, -1:]]), log_ratios[order]

    def _measure(
        self, levels: Floats, needed: Mask, other: Floats | float, first_slot: int = 0
    ) -> Floats:
        """The log ratio at the levels that are needed, and ``other`` elsewhere."""
        rows, cells = needed.nonzero()
        base = replace(self.base, Z=self.base.Z[rows])
        X, x = self.X[rows], base.values(levels[needed, None])
        X[:, self.j] = x[:, 0].clip(*self.query.warp.bounds[self.j])
        log_ratios = np.array(np.broadcast_to(other, levels.shape))
        log_ratios[needed] = self.query.log_density(X, first_slot + cells)
        log_ratios[needed] -= base.log_density(x)[:, 0]
        return log_ratios
