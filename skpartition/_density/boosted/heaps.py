"""Which heap a smooth draw would have been written down as.

The fit spread each heap's rows over a range, and the ranges overlap. So a draw has a
chance of each heap that was spread near it, and the rest of its row may tell which.
"""

from collections.abc import Callable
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
    steps: Floats,
    quantiles: Callable[[int, Floats], Floats],
    boosts: bool,
    rng: np.random.Generator,
) -> list[Heaps]:
    """In order. Each sees the earlier columns as they were recorded."""
    heaped = [j for j, feature in enumerate(data.features) if feature.is_heaped]
    if not heaped:
        return []
    X = np.column_stack(
        [f.centre + f.scale * f.values[:MAX_ROWS] for f in data.features]
    )
    found = []
    for j in heaped:
        known = ~np.isnan(X[:, j])
        rows, x = X[known], data.recorded[:MAX_ROWS][known, j]
        tally, weights = Tally.of(x), data.weights[:MAX_ROWS][known]
        top = np.sort(np.argsort(-tally.counts, kind="stable")[:MAX_HEAPS])
        if not len(values := tally.values[top[tally.counts[top] >= MIN_HEAP]]):
            continue
        classes = np.where(np.isin(x, values), np.searchsorted(values, x), len(values))
        feature, smooth = data.features[j], np.sort(rows[:, j])
        edges = feature.centre + feature.scale * feature.masses.ravel()
        cuts = np.union1d(smooth[np.arange(1, N_BINS) * len(x) // N_BINS], edges)
        bins = np.searchsorted(cuts, rows[:, j])
        counts = np.zeros((len(cuts) + 1, len(values) + 1))
        np.add.at(counts, (bins, classes), weights)
        odds = Forest.empty()
        if boosts and len(x) // 10 >= MIN_HELD_OUT:
            # A row's own count would vouch for its heap.
            others = counts[bins] + 0.01 * weights.mean() * (counts[bins] > 0)
            others[np.arange(len(x)), classes] -= weights
            odds = _boost_odds(rows, others, classes, weights, rng)
        if known.all():  # otherwise the rows may not be those that the model describes
            drawn = quantiles(j, (np.arange(MAX_ROWS) + 0.5) / MAX_ROWS)
            masses = np.bincount(np.searchsorted(cuts, drawn), minlength=len(counts))
            counts = _balanced(counts, np.add(masses, 0.5))
        is_rest = (
            classes == len(values) if (classes == len(values)).any() else slice(None)
        )
        rest = RecordedMargin.of(
            Tally.of(x[is_rest]), np.sort(rows[is_rest, j]), steps[j]
        )
        counts[:, -1] += counts.sum(axis=1) == 0
        found.append(Heaps(j, values, cuts, counts, odds, rest))
        X[known, j] = x
    return found


def _balanced(counts: Floats, masses: Floats) -> Floats:
    """Rescaled so that draws with these masses in the bins keep each heap's share.

    The model smooths the spread values further, which would move rows between heaps.
    """
    totals, padded = counts.sum(axis=0), np.pad(counts, [(1, 1), (0, 0)])
    counts = counts + BLUR * (padded[:-2] + padded[2:])
    for _ in range(BALANCINGS):
        counts *= (masses / (counts.sum(axis=1) + 1e-300))[:, None]
        counts *= totals / (counts.sum(axis=0) + 1e-300)
    return counts


def _boost_odds(
    X: Floats,
    chances: Floats,
    classes: Integers,
    weights: Floats,
    rng: np.random.Generator,
) -> Forest:
    cuts = [choose_cuts(x, np.empty(0), False) for x in np.nan_to_num(X.T, nan=np.inf)]
    n_held = len(X) // 10
    chance_gain = np.log(X.shape[1] / FALSE_RATE) / weights[:n_held].sum()
    booster = Booster(
        Binning.of(X, cuts),
        weights,
        n_held,
        chance_gain,
        MAX_ROUNDS,
        RATE,
        rng,
        lambda _: None,
    )
    shares = chances / chances.sum(axis=1, keepdims=True)
    return booster.boost(OddsLoss(shares, classes), MAX_ROUNDS)[0]
