"""Which heap a smooth draw would have been written down as.

The fit spread each heap's rows over a range, and the ranges overlap. So a draw has a
chance of each heap that was spread near it, and the rest of its row may tell which.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._partition.forest import Binning, Forest
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers
from ..recording import Tally
from .boosting import Booster, OddsLoss, choose_cuts
from .mapped import FALSE_RATE, MIN_HELD_OUT
from .observations import Observations
from .recorded_margin import RecordedMargin
from .warp import Warp

MAX_ROWS = 10_000
MAX_HEAPS, MIN_HEAP = 48, 10  # rows; any other value comes back by its quantile
N_BINS = 64
BLUR = 0.05  # of a bin's heaps, that its neighbours also get a chance of
BALANCINGS = 100
MAX_ROUNDS, RATE = 30, 0.3


@stored("heaps")
@dataclass(frozen=True, eq=False)
class Heaps:
    column: int
    values: Floats
    cuts: Floats  # between the bins of the smooth value
    chances: Floats  # (n_bins, n_values + 1): of each heap, and then of none
    odds: Forest  # of the whole row: a log factor on each chance
    rest: RecordedMargin  # for a draw that is on no heap

    def __post_init__(self) -> None:
        require_array("values", self.values, np.float64, (None,))
        require_array("cuts", self.cuts, np.float64, (None,))
        shape = len(self.cuts) + 1, len(self.values) + 1
        require_array("chances", self.chances, np.float64, shape)
        require(
            not self.odds.trees or self.odds.values.shape[1] == shape[1],
            "a forest has the wrong number of outputs",
        )

    def alone(self, column: int) -> "Heaps":
        return replace(self, column=column, odds=Forest.empty())

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        x = X[:, self.column]
        chances = self.chances[np.searchsorted(self.cuts, x)]
        below = (chances * np.exp(self.odds.sums(X))).cumsum(axis=1)
        chosen = (below < rng.random((len(X), 1)) * below[:, -1:]).sum(axis=1)
        on_heap = np.append(self.values, 0)[chosen]
        return np.where(chosen < len(self.values), on_heap, self.rest(x))


def fit_heaps(
    data: Observations,
    warp: Warp,
    steps: Floats,
    boosts: bool,
    rng: np.random.Generator,
) -> list[Heaps]:
    """In order. Each sees the earlier columns as they were recorded."""
    heaped = [j for j, feature in enumerate(data.features) if feature.is_heaped]
    smooth = [f.centre + f.scale * f.values[:MAX_ROWS] for f in data.features]
    X, found = np.column_stack(smooth), []
    for j in heaped:
        known, feature = ~np.isnan(X[:, j]), data.features[j]
        if known.any():
            x, weights = (
                data.recorded[: len(X)][known, j],
                data.weights[: len(X)][known],
            )
            # With gaps, the rows that have a value may differ from the model's.
            levels = (np.arange(MAX_ROWS) + 0.5) / MAX_ROWS
            drawn = warp.quantiles(j, levels) if known.all() else np.sort(X[known, j])
            edges = feature.centre + feature.scale * feature.masses.ravel()
            rows = _Rows(X[known], j, x, weights, edges)
            found.append(rows.fit(drawn, steps[j], rng if boosts else None))
            X[known, j] = x
    return found


class _Rows:
    """Smooth rows, with the heap that one column of each was recorded on."""

    def __init__(
        self, X: Floats, j: int, x: Floats, weights: Floats, edges: Floats
    ) -> None:
        self.X, self.j, self.x, self.weights, self.tally = X, j, x, weights, Tally.of(x)
        top = np.sort(np.argsort(-self.tally.counts, kind="stable")[:MAX_HEAPS])
        self.values = self.tally.values[top[self.tally.counts[top] >= MIN_HEAP]]
        self.is_rest = ~np.isin(x, self.values)
        self.classes = np.searchsorted(self.values, np.where(self.is_rest, np.inf, x))
        ranks = np.arange(1, N_BINS) * len(x) // N_BINS
        self.cuts = np.union1d(np.sort(X[:, j])[ranks], edges)
        self.bins = np.searchsorted(self.cuts, X[:, j])
        self.counts = np.zeros((len(self.cuts) + 1, len(self.values) + 1))
        np.add.at(self.counts, (self.bins, self.classes), weights)

    def fit(self, drawn: Floats, step: float, rng: np.random.Generator | None) -> Heaps:
        """``drawn`` has even quantiles of the model's own draws."""
        bins = np.searchsorted(self.cuts, drawn)
        chances = self._balanced(np.bincount(bins, minlength=len(self.counts)))
        rest = Tally.of(self.x[self.is_rest] if self.is_rest.any() else self.x)
        below = np.cumsum(chances[bins, -1] + 1e-12)
        levels = (np.arange(rest.counts.sum()) + 0.5) / rest.counts.sum()
        smooth = np.interp(levels * below[-1], below, drawn)
        margin = RecordedMargin.of(rest, smooth, step, self.tally)
        can_boost = len(self.values) and len(self.x) // 10 >= MIN_HELD_OUT
        odds = self._odds(rng) if rng and can_boost else Forest.empty()
        return Heaps(self.j, self.values, self.cuts, chances, odds, margin)

    def _balanced(self, masses: Integers) -> Floats:
        """Chances by which draws with these masses in the bins keep each heap's share.

        The model smooths the spread values again, which would move rows between heaps.
        """
        totals, padded = self.counts.sum(axis=0), np.pad(self.counts, [(1, 1), (0, 0)])
        counts = self.counts + BLUR * (padded[:-2] + padded[2:])
        for _ in range(BALANCINGS):
            counts *= ((masses + 0.5) / (counts.sum(axis=1) + 1e-300))[:, None]
            counts *= totals / (counts.sum(axis=0) + 1e-300)
        counts[:, -1] += counts.sum(axis=1) == 0
        return counts / counts.sum(axis=1, keepdims=True)

    def _odds(self, rng: np.random.Generator) -> Forest:
        (n, d), counts = self.X.shape, self.counts[self.bins]
        # A row's own count would vouch for its heap.
        chances = counts + 0.01 * self.weights.mean() * (counts > 0)
        chances[np.arange(n), self.classes] -= self.weights
        loss = OddsLoss(chances / chances.sum(axis=1, keepdims=True), self.classes)
        columns = np.nan_to_num(self.X.T, nan=np.inf)
        binning = Binning.of(
            self.X, [choose_cuts(x, np.empty(0), False) for x in columns]
        )
        chance_gain = np.log(d / FALSE_RATE) / self.weights[: n // 10].sum()
        settings = n // 10, chance_gain, MAX_ROUNDS, RATE, rng
        booster = Booster(binning, self.weights, *settings, lambda message: None)
        return booster.boost(loss, MAX_ROUNDS)[0]
