"""Gradient boosting of partitions, stopped early by held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skpartition._partition.forest import Binning, Forest, newton_tree
from skpartition._partition.tree import Tree
from skpartition._typing import Floats, Integers

from .losses import Loss

N_BINS = 56
GROWING_ROWS = 8192  # each tree sees at most this many rows, and at most this share
GROWING_SHARE = 0.6
# Rounds go on while steps that add up to this length gain this much per observation.
PATIENCE = 1.5
FIRST_PATIENCE = 1.0  # the first steps are the largest, so they must gain at once
MIN_PROGRESS = 1e-3
MAX_STEP = 4.0  # Newton's step is far too long for a class that was thought impossible


def choose_cuts(z: Floats, edges: Floats, is_discrete: bool) -> Floats:
    """Where a tree may cut a column: between its classes, and at its quantiles."""
    quantiles = np.sort(z[:4096])[np.arange(1, N_BINS) * min(len(z), 4096) // N_BINS]
    return edges if is_discrete else np.union1d(quantiles, edges)


@dataclass(frozen=True, eq=False)
class Booster:
    """The first ``n_held`` rows only judge the partitions."""

    binning: Binning
    weights: Floats
    n_held: int
    least_gain: float  # for each held-out observation, or there are no partitions
    rate: float
    rng: np.random.Generator
    report: Callable[[str], None]

    def boost(
        self, loss: Loss, sums: Floats, max_trees: int
    ) -> tuple[Forest, Floats, float]:
        """The rounds that the held-out rows support, every row's sums with them, and
        their gain per observation. ``sums`` are those that it starts from.
        """
        n_rows, held = len(self.weights), slice(self.n_held)
        shares = self.weights[held] / self.weights[held].sum()
        slopes = np.empty((n_rows, 2 * loss.width))
        low, high = loss.limits.T
        start = loss.log_likelihood(sums[held].clip(low, high), held)
        trees: list[Tree] = []
        values, gains = [], [0.0]
        first_sums = best_sums = sums
        while len(trees) < max_trees and self._is_gaining(gains):
            rows = self._growing_rows()
            own = loss.slopes(sums.take(rows, axis=0).clip(low, high), rows)
            slopes[rows] = own * self.weights[rows, None]
            tree, leaves, steps = newton_tree(self.binning, self.weights, slopes, rows)
            trees.append(tree)
            values.append(self.rate * steps.clip(-MAX_STEP, MAX_STEP))
            sums = sums + values[-1].take(leaves, axis=0)
            gained = loss.log_likelihood(sums[held].clip(low, high), held) - start
            gains.append(float(shares @ gained))
            if gains[-1] > max(gains[:-1]):
                best_sums = sums
        best = int(np.argmax(gains))
        if gains[best] <= self.least_gain:
            return Forest.empty(), first_sums, 0.0
        self.report(f"{best} partition(s) gain {gains[best]:.3f} nats a row")
        return Forest(trees[:best], np.vstack(values[:best])), best_sums, gains[best]

    def _is_gaining(self, gains: list[float]) -> bool:
        first, patience = (round(p / self.rate) + 1 for p in (FIRST_PATIENCE, PATIENCE))
        if len(gains) > patience:
            return max(gains[-patience:]) - max(gains[:-patience]) > MIN_PROGRESS
        return len(gains) < first or max(gains) > MIN_PROGRESS

    def _growing_rows(self) -> Integers:
        n_rows = len(self.weights) - self.n_held
        share = min(GROWING_SHARE, GROWING_ROWS / n_rows)
        return self.n_held + np.flatnonzero(self.rng.random(n_rows) < share)
