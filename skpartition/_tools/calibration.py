"""Put every row's score on the scale of a complete row's, whatever the row has."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._persistence import stored
from .._typing import Floats
from .judge import Evidence

# The deviation of a sum of squares grows as the root of their number. A short sum is
# more skewed, so its upper quantiles, from 5% to 1%, grow by about this power.
TAIL_POWER = 0.42
ONE_DEVIATION = [0.16, 0.84]
WINSORISED = [0.02, 0.98]


@stored("calibration")
@dataclass(frozen=True)
class Calibration:
    optimism: float = 0.0  # how much better the model's draws score than held-out rows
    deviation: float = 1.0  # of the scores

    @classmethod
    def of(cls, evidence: Evidence, weights: Floats) -> Self:
        """From rows that their judges did not see."""
        losses = evidence.typical - evidence.score
        losses = losses.clip(*quantiles(losses, WINSORISED, weights))
        optimism = float(weights @ losses / (weights @ evidence.known or np.inf))
        low, high = quantiles(cls(optimism, 0).scores(evidence), ONE_DEVIATION, weights)
        return cls(optimism, max(float(high - low) / 2, 1))

    def scores(self, evidence: Evidence) -> Floats:
        score, typical, known, log_novelty = evidence
        excess = score - (typical - known * self.optimism)
        stretch = np.power(
            known, -TAIL_POWER, out=np.zeros(len(known)), where=known > 0
        )
        # Each deviation down is about e times rarer. On that scale a new level counts
        # for as much among many columns as among few.
        return typical - self.optimism + stretch * excess + self.deviation * log_novelty


def quantiles(values: Floats, levels: list[float], weights: Floats) -> Floats:
    """Of the finite values, since a kernel with an edge may rule a row out."""
    is_finite = np.isfinite(values)
    if not is_finite.any():
        return np.zeros(len(levels))
    values, weights = values[is_finite], weights[is_finite]
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")
