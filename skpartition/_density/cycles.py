"""A density over cycles: one on the line, wrapped round by adding up its laps."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import logsumexp

from .._persistence import require, require_array, stored
from .._typing import Floats, Integers, Mask
from .boosted import BoostedModel
from .model import DensityModel, TrainingData, is_in_box
from .recording import Tally

MAX_CYCLES = 5  # each one triples the cost of a score
LAPS = (-1, 0, 1)
OVERLAP = 0.35  # of a period on each side of the seam, where both laps share the rows
N_SECTORS = 72
BISECTIONS = 60


def unroll(
    data: TrainingData, periods: Floats, rng: np.random.Generator
) -> tuple[TrainingData, Floats]:
    """The rows on the line, and where each cycle's own lap starts.

    A row near the seam goes to either side of it by chance. So the density on the line
    fades out smoothly, and its laps add up to the cycle's.
    """
    cycles = np.flatnonzero(periods)
    if len(cycles) > MAX_CYCLES:
        raise ValueError(
            f"periods is limited to {MAX_CYCLES} features; got {len(cycles)}."
        )
    if np.isfinite(data.bounds[cycles]).any():
        raise ValueError("A feature in periods cannot also have bounds.")
    X, seams = data.X.copy(), np.zeros(len(periods))
    # Equal rows share their luck, and so stay equal.
    copies = np.unique(np.nan_to_num(X), axis=0, return_inverse=True)[1].ravel()
    for j in cycles:
        known = ~np.isnan(X[:, j])
        turns = X[:, j] / periods[j]
        seam = emptiest_turn(turns[known], data.weights[known])
        laps = np.floor(seam - turns) + 1
        if not Tally.of(X[:, j]).has_levels:  # levels have no shape to carry across
            luck = 2 * rng.beta(3, 3, len(X))[copies] - 1
            laps = np.floor(seam - turns + OVERLAP * luck) + 1
        X[:, j] += laps * periods[j]
        seams[j] = seam * periods[j]
    return replace(data, X=X), seams


def emptiest_turn(turns: Floats, weights: Floats) -> float:
    """The place on a cycle of length 1 that has the least weight near it."""
    crowding = np.bincount((turns * N_SECTORS).astype(np.intp), weights, N_SECTORS + 1)
    apart = np.subtract.outer(np.arange(N_SECTORS), np.arange(N_SECTORS + 1))
    nearness = np.exp(20 * np.cos(apart * (2 * np.pi / N_SECTORS)))
    return float(np.argmin(nearness @ crowding) + 0.5) / N_SECTORS


@stored("cycles")
@dataclass(frozen=True, eq=False)
class CyclicModel:
    unrolled: BoostedModel
    periods: Floats  # 0 for a feature that is no cycle
    seams: Floats

    def __post_init__(self) -> None:
        for name in ("periods", "seams"):
            require_array(name, getattr(self, name), np.float64, (self.n_features,))
        require(
            0 < np.count_nonzero(self.periods) <= MAX_CYCLES, "cycles are miscounted"
        )

    @property
    def n_features(self) -> int:
        return self.unrolled.n_features

    @property
    def chunk_rows(self) -> int:
        return self.unrolled.chunk_rows

    @property
    def feature_importances(self) -> Floats:
        return self.unrolled.feature_importances

    @cached_property
    def _shifts(self) -> Floats:
        laps = [LAPS if period else (0,) for period in self.periods]
        return np.array(list(product(*laps))) * self.periods

    def _wrapped(self, X: Floats, starts: Floats | float) -> Floats:
        is_cycle = self.periods > 0
        laps = np.floor((X - starts) / np.where(is_cycle, self.periods, np.inf))
        return X - np.where(is_cycle, laps, 0) * self.periods

    def log_density(self, X: Floats) -> Floats:
        X = self._wrapped(X, self.seams)
        scores = [self.unrolled.log_density(X + shift) for shift in self._shifts]
        # Every lap of a gap gives the same, whole answer.
        n_gaps = np.isnan(X[:, self.periods > 0]).sum(axis=1)
        return logsumexp(scores, axis=0) - n_gaps * np.log(len(LAPS))

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return self._wrapped(self.unrolled.sample(n_samples, rng), 0)

    def sample_as_recorded(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return self._wrapped(self.unrolled.sample_as_recorded(n_samples, rng), 0)

    def probability(
        self, lower: Floats, upper: Floats, allowed: dict[int, Mask] | None = None
    ) -> float:
        """On a cycle the box is the arc from ``lower`` up to ``upper``."""
        is_cycle = self.periods > 0
        lower = np.where(is_cycle & np.isinf(lower), 0, lower)
        upper = np.where(is_cycle & np.isinf(upper), self.periods, upper)
        if self.n_features == 1:
            turns, rest = np.divmod(np.r_[lower, upper], self.periods)
            return float(np.clip(np.diff(turns + self.cdf(rest))[0], 0, 1))

        def is_inside(X: Floats) -> Mask:
            starts = np.where(is_cycle, lower, 0)
            return is_in_box(self._wrapped(X, starts), lower, upper, allowed or {})

        return self.unrolled.share_of_draws(is_inside)

    def marginal(self, features: Integers) -> DensityModel:
        margin = self.unrolled.marginal(features)
        if not self.periods[features].any():
            return margin
        return CyclicModel(margin, self.periods[features], self.seams[features])

    def cdf(self, x: Floats) -> Floats:
        """The mass from 0 up to x."""
        starts = self.periods[0] * np.arange(-2, 4)
        ends = np.add.outer(
            starts, np.r_[0, x.clip(0, self.periods[0]), self.periods[0]]
        )
        levels = self.unrolled.cdf(ends.ravel()).reshape(ends.shape).sum(axis=0)
        return (levels[1:-1] - levels[0]) / (levels[-1] - levels[0])

    def ppf(self, q: Floats) -> Floats:
        low, width = np.zeros(len(q)), self.periods[0]
        for _ in range(BISECTIONS):
            width /= 2
            low += width * (self.cdf(low + width) < q)
        return np.where(q == 1, self.periods[0], low)
