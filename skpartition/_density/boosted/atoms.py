"""The values of a number that each have a probability: its levels or its point masses.

The density spreads each one over a cell. A question treats that cell as the one value.
"""

from dataclasses import dataclass

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats


@stored("atoms")
@dataclass(frozen=True, eq=False)
class Atoms:
    values: Floats  # sorted
    lows: Floats  # of each one's cell
    highs: Floats
    is_discrete: bool  # The number takes no other value.

    def __post_init__(self) -> None:
        require_array("values", self.values, np.float64, (None,))
        require_array("lows", self.lows, np.float64, self.values.shape)
        require_array("highs", self.highs, np.float64, self.values.shape)
        require(len(self.values) > 0, "a number has no atom")

    @property
    def midpoints(self) -> Floats:
        return self.values[:-1] / 2 + self.values[1:] / 2

    def smooth_bound(self, x: Floats, is_upper: bool) -> Floats:
        """The bound on the smooth density that takes all of a value or none of it."""
        k = np.searchsorted(self.midpoints, x)
        is_past = x >= self.values[k] if is_upper else x > self.values[k]
        is_inside = (self.lows[k] <= x) & (x <= self.highs[k])
        edges = np.where(is_past, self.highs[k], self.lows[k])
        return np.where(is_inside, edges, x)

    def recorded(self, x: Floats) -> Floats:
        """Smooth values, with each that lies in a cell as the cell's own."""
        k = np.searchsorted(self.midpoints, x)
        is_inside = self.is_discrete | ((self.lows[k] <= x) & (x <= self.highs[k]))
        return np.where(is_inside, self.values[k], x)

    def cells_of(self, listed: Floats) -> tuple[Floats, Floats]:
        """The range that holds these atoms, and its holes, which hold all else."""
        k = np.flatnonzero(np.isin(self.values, listed))
        is_apart = (np.diff(k) > 1) | (not self.is_discrete)
        holes = np.c_[self.highs[k[:-1]], self.lows[k[1:]]][is_apart]
        return np.array([self.lows[k[0]], self.highs[k[-1]]]), holes
