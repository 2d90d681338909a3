"""A density over cycles: one on the line, wrapped round by adding up its laps."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers
from ..blocks import Step
from ..model import TrainingData
from ..recording import Tally

MAX_CYCLES = 5  # each one triples the cost of a score
LAPS = (0, -1, 1)
OVERLAP = 0.35  # of a period on each side of the seam, where both laps share the rows
N_SECTORS = 72


def unroll(
    data: TrainingData, periods: Floats, rng: np.random.Generator
) -> tuple[TrainingData, Cycles, Step]:
    """The rows on the line, and the step that puts other rows there.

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
    seams, overlaps = np.zeros((2, len(periods)))
    for j in cycles:
        x, known = data.X[:, j], ~np.isnan(data.X[:, j])
        seams[j] = emptiest_turn(x[known] / periods[j], data.weights[known])
        overlaps[j] = 0 if Tally.of(x).has_levels else OVERLAP  # levels have no shape
    step = partial(_on_laps, periods, seams, overlaps)
    return replace(data, X=step(data.X, rng)), Cycles(periods, seams * periods), step


def _on_laps(
    periods: Floats,
    seams: Floats,
    overlaps: Floats,
    X: Floats,
    rng: np.random.Generator,
) -> Floats:
    """The seams and the overlaps are in turns."""
    X = X.copy()
    # Equal rows share their luck, and so stay equal.
    copies = np.unique(np.nan_to_num(X), axis=0, return_inverse=True)[1].ravel()
    for j in np.flatnonzero(periods):
        luck = 2 * rng.beta(3, 3, len(X))[copies] - 1 if overlaps[j] else 0
        laps = np.floor(seams[j] - X[:, j] / periods[j] + overlaps[j] * luck) + 1
        X[:, j] += laps * periods[j]
    return X


def emptiest_turn(turns: Floats, weights: Floats) -> float:
    """The place on a cycle of length 1 that has the least weight near it."""
    crowding = np.bincount((turns * N_SECTORS).astype(np.intp), weights, N_SECTORS + 1)
    apart = np.subtract.outer(np.arange(N_SECTORS), np.arange(N_SECTORS + 1))
    nearness = np.exp(20 * np.cos(apart * (2 * np.pi / N_SECTORS)))
    return float(np.argmin(nearness @ crowding) + 0.5) / N_SECTORS


@stored("cycles")
@dataclass(frozen=True, eq=False)
class Cycles:
    periods: Floats  # 0 for a feature that is no cycle
    seams: Floats  # where each cycle's own lap starts

    def __post_init__(self) -> None:
        require_array("periods", self.periods, np.float64, (None,))
        require_array("seams", self.seams, np.float64, self.periods.shape)
        require(
            0 < np.count_nonzero(self.periods) <= MAX_CYCLES, "cycles are miscounted"
        )

    @cached_property
    def shifts(self) -> Floats:
        """(n_laps, n_features): from a row's own laps to each other choice of them."""
        laps = [LAPS if period else (0,) for period in self.periods]
        return np.array(list(product(*laps))) * self.periods

    def wrap(self, X: Floats, starts: Floats | float = 0.0) -> Floats:
        """With each cycle's values in the lap that begins at its start."""
        is_cycle = self.periods > 0
        laps = np.floor((X - starts) / np.where(is_cycle, self.periods, 1))
        return X - np.where(is_cycle & np.isfinite(laps), laps, 0) * self.periods

    def arcs(self, bounds: Floats, others: Floats) -> Floats:
        """Bounds read as arcs from low up to high, on the laps of the ``others``."""
        arcs = bounds.copy()
        for j in np.flatnonzero(self.periods):
            period, (start, stop) = self.periods[j], others[j]
            low, high = np.where(np.isinf(bounds[j]), [0, period], bounds[j])
            arcs[j] = (low, high) if high - low < period else (-np.inf, np.inf)
            if np.isfinite([start, arcs[j, 0]]).all():
                arcs[j] -= period * np.ceil((high - start) / period - 1)
                if arcs[j, 0] + period < stop:
                    raise ValueError(
                        f"The range ({low}, {high}) meets the one that was given for "
                        "this cycle in two arcs. Ask about each of them."
                    )
        return arcs

    def own_arcs(self, arcs: Floats) -> Floats:
        """The same arcs, each with its middle in the cycle's own lap."""
        middles = np.where(np.isfinite(arcs), arcs, 0).mean(axis=1)
        return arcs + (self.wrap(middles, self.seams) - middles)[:, None]

    def select(self, features: Integers) -> Cycles | None:
        periods = self.periods[features]
        return Cycles(periods, self.seams[features]) if periods.any() else None

    def without(self, j: int) -> Cycles | None:
        """With this feature left on the line."""
        periods = np.where(np.arange(len(self.periods)) == j, 0, self.periods)
        return Cycles(periods, self.seams) if periods.any() else None
