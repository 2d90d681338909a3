"""Draws given one row's known part: the query's, kept in proportion to their weight."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skpartition._typing import Floats

from ...recording import kish_size
from ..warp import CHUNK_ROWS
from .points import Points, fixed_points
from .query import Query, relative_weights

PILOT_DRAWS = 4096
GOOD_SHARE = 0.25
# Weights have no known limit, so they are cut off where little is lost by it.
LOST_SHARE = 3e-3
LEAST_ACCEPTED = 0.02  # which bounds the time, if that would keep fewer


@dataclass(frozen=True, eq=False)
class Sampler:
    query: Query
    row: Floats
    log_cap: float  # a draw of this weight is always kept
    accepted: float  # the share that is
    evenness: float  # what a weighted draw is worth, in exact ones

    @classmethod
    def of(cls, query: Query, row: Floats) -> Self:
        points, wanted = query.points(PILOT_DRAWS), query.must_weigh_all
        log_weights = np.sort(query.draw(row, points, PILOT_DRAWS, wanted)[1][0])
        weights = relative_weights(log_weights) + 1e-300
        capped = weights.cumsum() + weights * np.arange(PILOT_DRAWS)[::-1]
        accepted = capped / weights / PILOT_DRAWS
        is_enough = capped >= (1 - LOST_SHARE) * capped[-1]
        cap = np.argmax(is_enough | (accepted < LEAST_ACCEPTED))
        evenness = kish_size(weights) / PILOT_DRAWS * np.isfinite(log_weights[-1])
        return cls(query, row, log_weights[cap], accepted[cap], evenness)

    def weighted(self, size: int) -> tuple[Floats, Floats]:
        """Rows, and weights that add up to what they are worth in exact draws."""
        d, size = self.query.n_features, size * (4 if self.evenness < GOOD_SHARE else 1)
        points = fixed_points(d, self.query.n_picks + d, size)  # the rest are to finish
        Z, log_weights = self._draw(points)
        weights = relative_weights(log_weights)
        weights *= kish_size(weights) / weights.sum()
        return self.query.finish(self.row, Z, points.U[:, -d - 1 : -1]), weights

    def _draw(self, points: Points) -> tuple[Floats, Floats]:
        wanted = self.query.must_weigh_all
        Z, log_weights = self.query.draw(self.row, points, len(points), wanted)
        return Z[0], log_weights[0]

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        X, n_done = np.empty((n_samples, self.query.n_features)), 0
        while n_done < n_samples:
            size = min(int((n_samples - n_done) / self.accepted) + 16, CHUNK_ROWS)
            Z, log_weights = self._draw(self.query.random_points(size, rng))
            is_kept = log_weights + rng.exponential(size=size) >= self.log_cap
            Z = Z[is_kept][: n_samples - n_done]
            kept = self.query.finish(self.row, Z, rng.random(Z.shape))
            X[n_done : n_done + len(kept)] = kept
            n_done += len(kept)
        return X
