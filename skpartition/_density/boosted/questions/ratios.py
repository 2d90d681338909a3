"""The model's density over a number's base law, measured in cells of the level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from skpartition._typing import Floats, Integers, Mask

from .base_law import Base
from .query import Query, relative_weights

ROUNDS, SPLITS = 7, 3  # the cells with the most doubt are each cut in three
MIN_DOUBT = 6e-3  # of the whole mass, for new cells to be worth measuring
MIN_WIDTH = 1e-10  # a narrower cell holds nothing, whatever its ratio


@dataclass(frozen=True, eq=False)
class Survey:
    """Of a chunk of rows. Each cell is measured in its middle."""

    query: Query
    X: Floats
    j: int
    base: Base
    is_open: Mask

    def fit(self) -> tuple[Floats, Floats]:
        edges = self.base.edges()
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
        doubts = widths * steps[:, :-1].clip(steps[:, 1:])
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
        log_ratios = np.array(np.broadcast_to(other, levels.shape))
        x = self.base[rows].values(levels[needed, None])[:, 0]
        values, is_quick = np.empty(len(x)), self._is_quick[rows]
        slow = rows[~is_quick], x[~is_quick], first_slot + cells[~is_quick]
        values[~is_quick] = self._by_query(*slow)
        values[is_quick] = self._by_corrections(rows[is_quick], x[is_quick])
        values[self.query.region.in_holes(self._filled(rows, x))] = -np.inf
        log_ratios[needed] = values + self._constants[rows]
        return log_ratios

    def _filled(self, rows: Integers, x: Floats) -> Floats:
        X = self.X[rows]
        X[:, self.j] = x.clip(*self.query.warp.bounds[self.j])
        return X

    def _by_query(self, rows: Integers, x: Floats, slots: Integers) -> Floats:
        scores = self.query.log_density(self._filled(rows, x), slots)
        return scores - self.base[rows].log_density(x[:, None])[:, 0]

    @cached_property
    def _is_quick(self) -> Mask:
        """The rows in which only the corrections that follow the number vary."""
        query, has_pairs = self.query, any(m.n_given for m in self.query.warp.mixtures)
        is_plain = not (
            query.cycles or query.flow.trees or has_pairs or query.region.holes
        )
        return (np.isnan(self.X).sum(axis=1) == 1) & is_plain

    def _by_corrections(self, rows: Integers, x: Floats) -> Floats:
        Z = self.query.warp.to_scores(self._filled(rows, x))[0]
        follows = np.broadcast_to(self.query.ancestry[:, self.j], Z.shape)
        return self.query.warp.log_ratios(Z, follows).sum(axis=1)

    @cached_property
    def _constants(self) -> Floats:
        rows, constants = np.flatnonzero(self._is_quick), np.zeros(len(self.X))
        x = self.base[rows].values(np.full((len(rows), 1), 0.5))[:, 0]
        x = x.clip(*self.base.support)
        constants[rows] = self._by_query(rows, x, rows) - self._by_corrections(rows, x)
        return constants
