"""Draws given one row's known part: the query's, kept in proportion to their weight."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._typing import Floats, Mask
from .query import Query, relative_weights
from .warp import CHUNK_ROWS

PILOT_DRAWS = 4096
# Weights have no known limit, so they are cut off where little is lost by it.
LOST_SHARE = 3e-3
LEAST_ACCEPTED = 0.02  # which bounds the time, if that would keep fewer


@dataclass(frozen=True, eq=False)
class Sampler:
    query: Query
    row: Floats
    wanted: Mask
    log_cap: float  # a draw of this weight is always kept
    accepted: float  # the share that is

    @classmethod
    def of(cls, query: Query, row: Floats, wanted: Mask) -> Self:
        points = query.points(PILOT_DRAWS)
        log_weights = np.sort(query.draw(row, points, PILOT_DRAWS, wanted)[1][0])
        weights = relative_weights(log_weights) + 1e-300
        capped = weights.cumsum() + weights * np.arange(PILOT_DRAWS)[::-1]
        accepted = capped / weights / PILOT_DRAWS
        is_enough = capped >= (1 - LOST_SHARE) * capped[-1]
        cap = np.argmax(is_enough | (accepted < LEAST_ACCEPTED))
        return cls(query, row, wanted, log_weights[cap], accepted[cap])

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        X, n_done = np.empty((n_samples, self.query.n_features)), 0
        while n_done < n_samples:
            size = min(int((n_samples - n_done) / self.accepted) + 16, CHUNK_ROWS)
            points = self.query.random_points(size, rng)
            draws, log_weights = self.query.draw(self.row, points, size, self.wanted)
            is_kept = log_weights[0] + rng.exponential(size=size) >= self.log_cap
            kept = draws[0, is_kept][: n_samples - n_done]
            X[n_done : n_done + len(kept)] = kept
            n_done += len(kept)
        return X
