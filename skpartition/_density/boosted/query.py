"""The one question: some columns are known, to a value or a range, and the rest not.

The mixtures answer it in closed form. Where bounds, partitions or a tree of pairs make
the model differ from them, the unknown columns are drawn from the mixtures given the
known ones, and each draw is weighed by that difference. The weights' mean is the
density of what is known, and the weighted draws are the law of the rest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from ..._parallel import row_chunks
from ..._partition.flow import Flow
from ..._typing import Floats, Mask
from ._gaps import Completer
from .components import by_pattern
from .cycles import Cycles
from .points import Points, fixed_points
from .region import Region
from .warp import CHUNK_ROWS, Warp

FEW_DRAWS, MANY_DRAWS = 32, 256
MAX_ERROR = 0.02  # the standard error, in nats, at which few draws are enough


@dataclass(frozen=True, eq=False)
class Query:
    """Rows are (n_rows, n_features), with NaN for a gap, which lies in the region."""

    warp: Warp
    flow: Flow
    region: Region
    cycles: Cycles | None = None

    @property
    def n_features(self) -> int:
        return self.flow.n_features

    @property
    def n_picks(self) -> int:
        return len(self.warp.mixtures) + 1

    def points(self, size: int) -> Points:
        return fixed_points(self.n_features, self.n_picks, size)

    def random_points(self, size: int, rng: np.random.Generator) -> Points:
        U = rng.random((size, self.n_features + self.n_picks))
        return Points(U, self.n_features)

    @cached_property
    def ancestry(self) -> Mask:
        """(n_features, n_features): what each column's law depends on, and itself."""
        ancestry = self.warp.ancestry.copy()
        ancestry[ancestry[:, self._cut].any(axis=1)] |= ancestry[self._cut].any(axis=0)
        return ancestry

    @cached_property
    def is_changed(self) -> Mask:
        """The columns whose law is not that of one plain mixture."""
        return self.warp.is_changed | self._cut

    @cached_property
    def _cut(self) -> Mask:
        features = [j for tree in self.flow.trees for j in tree.feature.tolist()]
        return np.isin(np.arange(self.n_features), features)

    def is_open(self, X: Floats, wanted: Mask | bool = False) -> Mask:
        """Which rows have no closed form, if the ``wanted`` gaps are to be drawn."""
        gaps = np.isnan(X)
        follows_gap = gaps.astype(np.float32) @ self.ancestry.T > 0
        differs = follows_gap & self._matters(gaps, wanted) & self.is_changed
        return differs.any(axis=1) | ((gaps & self.region.is_ranged).sum(axis=1) > 1)

    def _matters(self, gaps: Mask, wanted: Mask | bool) -> Mask:
        """Any other column sums to 1, whatever has been done to it."""
        told = ~gaps | self.region.is_confined | wanted
        return told.astype(np.float32) @ self.ancestry > 0

    def log_density(self, X: Floats, n_draws: int | None = None) -> Floats:
        """Of each row's known part. By default, draws are added where they disagree."""
        if not (self.cycles or math.isnan(X.min(initial=0))):
            return self._log_density_of_whole(*self.warp.to_scores(X))
        gaps, scores = np.isnan(X), np.empty(len(X))
        is_whole, is_open = ~gaps.any(axis=1), self.is_open(X)
        order = by_pattern(gaps)
        for kind in is_whole, ~is_whole & ~is_open:
            rows = order[kind[order]]
            scores[rows] = self._estimate(X[rows], 1)[0]
        rows = order[is_open[order]]
        scores[rows], errors = self._estimate(X[rows], n_draws or FEW_DRAWS)
        if n_draws is None:
            rows = rows[errors > MAX_ERROR]
            scores[rows] = self._estimate(X[rows], MANY_DRAWS)[0]
        return scores

    def _estimate(self, X: Floats, n_draws: int) -> tuple[Floats, Floats]:
        means, errors = np.empty((2, len(X)))
        for chunk in row_chunks(len(X), max(CHUNK_ROWS // n_draws, 1)):
            log_weights = self.log_weights(X[chunk], self.points(n_draws))
            top = log_weights.max(axis=1)
            weights = relative_weights(log_weights)
            means[chunk] = top + np.log(weights.mean(axis=1))
            errors[chunk] = weights.std(axis=1) / weights.mean(axis=1) + np.isinf(top)
        return means, errors / np.sqrt(n_draws)

    def log_weights(self, X: Floats, points: Points) -> Floats:
        """(n_rows, n_points). The weights' mean is the known part's density."""
        laps = [log_weights for _, log_weights in self._laps(X, points, len(points))]
        return logsumexp(laps, axis=0) if self.cycles else laps[0]

    def draw(
        self, X: Floats, points: Points, n_draws: int, wanted: Mask | bool
    ) -> tuple[Floats, Floats]:
        """Whole rows (n_rows, n_draws, n_features), and their log weights.

        Weighted, the ``wanted`` columns follow the model, given the known ones.
        """
        draws = np.zeros((len(X), n_draws, self.n_features))
        total, level = np.full(draws.shape[:2], -np.inf), points.picks[-1]
        level = np.resize(level, total.shape)
        for Z, log_weights in self._laps(X, points, n_draws, wanted):
            # Each lap replaces the ones before it, with its share of the weight.
            total = np.logaddexp(total, log_weights)
            share = np.exp(log_weights - total.clip(-1e300)) + np.isinf(total)
            taken = level < share
            draws[taken] = Z[taken]
            level = (level - share * ~taken) / np.where(taken, share, 1 - share)
        draws = self.warp.from_scores(draws.reshape(-1, self.n_features))
        draws = self.cycles.wrap(draws) if self.cycles else draws
        return draws.reshape(*total.shape, -1), total

    def _laps(
        self, X: Floats, points: Points, n_draws: int, wanted: Mask | bool = False
    ) -> Iterator[tuple[Floats, Floats]]:
        """The draws' scores and log weights, for each way to unroll the cycles."""
        gaps = np.isnan(X)
        matters = self._matters(gaps, wanted).repeat(n_draws, axis=0)
        X = self.cycles.wrap(X, self.cycles.seams) if self.cycles else X
        for shift, limits in self._limits:
            Z, log_jacobian = self.warp.to_scores(X + shift)
            # A gap that is free to lie anywhere has had all its laps in the first.
            log_jacobian[(gaps & ~self.region.is_ranged) @ (shift != 0)] = -np.inf
            Z = Z.repeat(n_draws, axis=0)
            log_weights = log_jacobian.repeat(n_draws)
            if gaps.any():
                log_weights += self._complete(Z, points, limits, matters)
            else:
                log_weights = self._log_density_of_whole(Z, log_weights)
            yield Z.reshape(len(X), n_draws, -1), log_weights.reshape(len(X), n_draws)

    def _log_density_of_whole(self, Z: Floats, log_jacobian: Floats) -> Floats:
        if not self.flow.trees:
            return self.warp.add_log_density(Z, log_jacobian)
        U, log_density = self.warp.to_cube(Z)
        self.flow.forward.push(U, log_density)
        return log_density + log_jacobian

    def _complete(
        self, Z: Floats, points: Points, limits: Floats, matters: Mask
    ) -> Floats:
        """Draw the gaps in place. A weight is the model's density over the draw's."""
        log_weights = np.zeros(len(Z))
        for mixture, completer, picks in zip(
            self.warp.mixtures, self._completers, points.picks, strict=False
        ):
            log_weights += completer.complete(Z, points.noise, picks, limits)
            if mixture.n_given:
                log_weights -= mixture.given.complete(Z, points.noise, picks)
        if (matters & self.warp.is_corrected).any():
            log_weights += self.warp.log_ratios(Z).sum(axis=1, where=matters)
        if (cut := (matters & self._cut).any(axis=1)).any():
            log_ratio = np.zeros(len(Z))
            self.flow.forward.push(self.warp.to_cube(Z)[0], log_ratio)
            log_weights += log_ratio * cut
        return log_weights

    @cached_property
    def _limits(self) -> list[tuple[Floats, Floats]]:
        """Each lap's shift, and the region's bounds there as scores."""
        if not self.cycles:
            return [(np.zeros(self.n_features), self.warp.limits(self.region.bounds))]
        bounds = self.cycles.own_arcs(self.region.bounds)
        return [
            (shift, self.warp.limits(bounds + shift[:, None]))
            for shift in self.cycles.shifts
        ]

    @cached_property
    def _completers(self) -> list[Completer]:
        if not self.region.is_confined.any():
            return [mixture.completer for mixture in self.warp.mixtures]
        # The last range is taken in closed form, so it should be the least likely.
        low, high = self._limits[0][1].clip(-40, 40).T
        rarity = np.maximum(low, -high) + 1 / (high - low + 1e-9)
        return [
            mixture.confined(self.region.allowed).completer_by(rarity)
            for mixture in self.warp.mixtures
        ]


def relative_weights(log_weights: Floats) -> Floats:
    """Over each row's largest. Where none is possible, all count alike."""
    top = log_weights.max(axis=-1, keepdims=True)
    return np.exp(log_weights - top.clip(-1e300)) + np.isinf(top)
