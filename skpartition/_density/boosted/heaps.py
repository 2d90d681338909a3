"""Which heap a smooth draw would have been written down as.

The fit spread each heap's rows over a range, and the ranges overlap. So a draw has a
chance of each heap that was spread near it, and the rest of its row may tell which.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..._partition.forest import Forest
from ..._persistence import require, require_array, stored
from ..._typing import Floats
from .recorded_margin import RecordedMargin

BLUR = 0.05  # of a bin's heaps, that its neighbours also get a chance of
BALANCINGS = 100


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

    def alone(self, column: int) -> Heaps:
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
