"""Which heap a smooth draw would have been written down as.

The fit spread each heap's rows over a range, and the ranges overlap. So a draw has a
chance of each heap that was spread near it, and the rest of its row may tell which.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._partition.forest import Binning, Forest
from ..._persistence import require, require_array, stored
from ..._typing import Floats
from ..recording import Tally
from .boosting import Booster, OddsLoss, choose_cuts
from .mapped import FALSE_RATE, MIN_HELD_OUT
from .observations import Observations
from .recorded_margin import RecordedMargin

MAX_ROWS = 10_000
MAX_HEAPS, MIN_HEAP = 48, 10  # rows; any other value comes back by its quantile
N_BINS = 64
BLUR = 0.05  # of a bin's heaps, that its neighbours also get a chance of
BALANCINGS = 100
N_QUANTILES = 256
MAX_ROUNDS, RATE = 8, 0.3  # more would begin to learn rows by heart


@stored("heaps")
@dataclass(frozen=True, eq=False)
class Heaps:
    column: int
    values: Floats
    cuts: Floats  # between the bins of the smooth value
    counts: Floats  # (n_bins, n_values + 1): the rows on each heap, and then on none
    odds: Forest  # of the whole row: a log factor on each chance
    rest: RecordedMargin  # of the rows on no heap, with levels for its smooth values
    # The smooth quantiles of a column with gaps, whose rows may differ from the draws.
    quantiles: Floats

    def __post_init__(self) -> None:
        for name in "values", "cuts", "quantiles":
            require_array(name, getattr(self, name), np.float64, (None,))
        shape = len(self.cuts) + 1, len(self.values) + 1
        require_array("counts", self.counts, np.float64, shape)
        require(
            not self.odds.trees or self.odds.values.shape[1] == shape[1],
            "a forest has the wrong number of outputs",
        )

    def alone(self, column: int) -> "Heaps":
        return replace(self, column=column, odds=Forest.empty())

    def draw(self, X: Floats, typical: Floats, rng: np.random.Generator) -> Floats:
        """``typical`` has even draws of the column from the model."""
        x = X[:, self.column]
        typical = self.quantiles if len(self.quantiles) else np.sort(typical)
        bins = np.searchsorted(self.cuts, typical)
        chances = self._balanced(np.bincount(bins, minlength=len(self.counts)) + 0.1)
        own = chances[np.searchsorted(self.cuts, x)] * np.exp(self.odds.sums(X))
        below = own.cumsum(axis=1)
        chosen = (below < rng.random((len(X), 1)) * below[:, -1:]).sum(axis=1)
        shares = chances[bins, -1] + 1e-12
        rest = self.rest.placed((shares.cumsum() - shares / 2) / shares.sum(), typical)
        on_heap = np.append(self.values, 0)[chosen]
        return np.where(chosen < len(self.values), on_heap, rest(x))

    def _balanced(self, masses: np.ndarray) -> Floats:
        """Chances by which draws with these masses in the bins keep each heap's share.

        The model smooths the spread values again, which would move rows between heaps.
        """
        totals, padded = self.counts.sum(axis=0), np.pad(self.counts, [(1, 1), (0, 0)])
        counts = self.counts + BLUR * (padded[:-2] + padded[2:])
        for _ in range(BALANCINGS):
            counts *= (masses / (counts.sum(axis=1) + 1e-300))[:, None]
            counts *= totals / (counts.sum(axis=0) + 1e-300)
        counts[:, -1] += counts.sum(axis=1) == 0
        return counts / counts.sum(axis=1, keepdims=True)


def fit_heaps(
    data: Observations, steps: Floats, boosts: bool, rng: np.random.Generator
) -> list[Heaps]:
    """In order. Each sees the earlier columns as they were recorded."""
    smooth = [f.centre + f.scale * f.values[:MAX_ROWS] for f in data.features]
    X, found = np.column_stack(smooth), []
    for j, feature in enumerate(data.features):
        if not (feature.is_heaped and (known := ~np.isnan(X[:, j])).any()):
            continue
        x, weights = data.recorded[: len(X)][known, j], data.weights[: len(X)][known]
        tally, spread = Tally.of(x), X[known, j]
        top = np.sort(np.argsort(-tally.counts, kind="stable")[:MAX_HEAPS])
        values = tally.values[top[tally.counts[top] >= MIN_HEAP]]
        is_rest = ~np.isin(x, values)
        classes = np.searchsorted(values, np.where(is_rest, np.inf, x))
        cuts = np.sort(spread)[np.arange(1, N_BINS) * len(x) // N_BINS]
        cuts = np.union1d(cuts, feature.centre + feature.scale * feature.masses)
        bins = np.searchsorted(cuts, spread)
        counts = np.zeros((len(cuts) + 1, len(values) + 1))
        np.add.at(counts, (bins, classes), weights)
        odds = Forest.empty()
        if boosts and len(values) and len(x) // 10 >= MIN_HELD_OUT:
            odds = _boost_odds(X[known], counts[bins], classes, weights, rng)
        rest = Tally.of(x[is_rest] if is_rest.any() else x)
        margin = RecordedMargin.of(rest, _levels(rest.counts.sum()), steps[j], tally)
        quantiles = np.quantile(spread, _levels(0 if known.all() else N_QUANTILES))
        found.append(Heaps(j, values, cuts, counts, odds, margin, quantiles))
        X[known, j] = x
    return found


def _levels(size: int) -> Floats:
    return (np.arange(size, dtype=np.float64) + 0.5) / size


def _boost_odds(
    X: Floats,
    counts: Floats,
    classes: np.ndarray,
    weights: Floats,
    rng: np.random.Generator,
) -> Forest:
    """``counts`` are those of each row's bin."""
    (n, d), chances = X.shape, counts + 0.01 * weights.mean() * (counts > 0)
    chances[np.arange(n), classes] -= weights  # which would vouch for the row's heap
    loss = OddsLoss(chances / chances.sum(axis=1, keepdims=True), classes)
    cuts = [choose_cuts(x, np.empty(0), False) for x in np.nan_to_num(X.T, nan=np.inf)]
    chance_gain = np.log(d / FALSE_RATE) / weights[: n // 10].sum()
    settings = n // 10, chance_gain, MAX_ROUNDS, RATE, rng
    booster = Booster(Binning.of(X, cuts), weights, *settings, lambda message: None)
    return booster.boost(loss, MAX_ROUNDS)[0]
