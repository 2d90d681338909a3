"""One column's smooth and recorded values, joined at equal quantiles."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats
from ..recording import CHANCE_TIES, Tally
from .atoms import Atoms

MIN_TIED_SHARE = 0.25
MAX_HEAPS = 1000  # the commonest values of a column, which come back exactly


@stored("recorded_margin")
@dataclass(frozen=True, eq=False)
class RecordedMargin:
    smooth: Floats
    recorded: Floats  # level over each heap, and constant past the data
    step: float
    atoms: Atoms | None = None

    def __post_init__(self) -> None:
        require_array("smooth", self.smooth, np.float64, (None,))
        require_array("recorded", self.recorded, np.float64, self.smooth.shape)
        require(len(self.smooth) > 0, "a recorded margin is empty")

    @classmethod
    def of(cls, tally: Tally, spread: Floats, step: float, whole: Tally) -> Self:
        """``spread`` has a smooth quantile for each row of this part of the whole."""
        counts = tally.counts
        # Where few rows tie, a value that only chance repeats is no heap. It would pull
        # its neighbours off their relations with other columns.
        is_tied = (
            whole.counts @ (whole.counts > 1) > MIN_TIED_SHARE * whole.counts.sum()
        )
        kept = (counts > (CHANCE_TIES if step else 1)) | is_tied
        kept[np.argsort(-counts, kind="stable")[MAX_HEAPS:]] = False
        is_heap = kept.copy()
        kept[[0, -1]] = True
        borders = np.r_[spread[0], spread[:-1] / 2 + spread[1:] / 2, spread[-1]]
        ranks = np.column_stack([counts.cumsum() - counts, counts.cumsum()])[kept]
        smooth = np.where(is_heap[kept, None], borders[ranks], spread[ranks[:, :1]])
        return cls(smooth.ravel(), tally.values[kept].repeat(2), float(step))

    def placed(self, levels: Floats, quantiles: Floats) -> Self:
        """With these quantiles in place of its smooth values, which are levels."""
        smooth = np.interp(self.smooth, levels, quantiles)
        # One extreme row says too little of its quantile to stretch a tail by.
        is_end = np.isin(self.recorded, self.recorded[[0, -1]])
        is_lone = np.diff(self.smooth)[::2].repeat(2) == 0
        moved = np.where(is_end & is_lone, self.recorded, smooth)
        moved[:2] = np.minimum(moved[:2], smooth[:3][-1])
        return replace(self, smooth=np.maximum.accumulate(moved))

    def __call__(self, x: Floats) -> Floats:
        return self.rounded(np.interp(x, self.smooth, self.recorded))

    def rounded(self, x: Floats) -> Floats:
        """To whole steps from the nearest heap, with no more decimals than a step."""
        if not self.step:
            return x
        heaps = self.recorded[::2]
        nearest = heaps[np.searchsorted(heaps[:-1] / 2 + heaps[1:] / 2, x)]
        steps = ((x - nearest) / self.step).round()
        moved, decimals = nearest + steps * self.step, 3 - int(np.log10(self.step))
        moved = moved.round(decimals) if abs(decimals) < 20 else moved
        return np.where(steps == 0, nearest, moved)
