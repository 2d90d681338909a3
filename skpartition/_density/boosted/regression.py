"""One number's law as a sum of effects of the earlier columns, plus noise.

A mixture needs a component for each combination of categories or levels that moves a
number. A sum of effects needs none. The two laws are averaged, so the mixture still
covers whatever the sum misses.
"""

from dataclasses import dataclass

import numpy as np

from ..._persistence import require, require_array, stored
from ..._typing import Floats


@stored("regression")
@dataclass(frozen=True, eq=False)
class Regression:
    """``curves[0]`` of the number is the sum of the other curves, plus the noise.

    A curve is (2, n_knots): sorted scores of its feature, and its values there. It is
    linear between them and level beyond. The law ends where ``curves[0]`` does.
    """

    features: list[int]  # of each curve
    curves: list[Floats]
    noise: Floats  # (3, n_normals): their weights, means and deviations
    share: float  # of this law in the average

    def __post_init__(self) -> None:
        require_array("noise", self.noise, np.float64, (3, None))
        for curve in self.curves:
            require_array("a curve", curve, np.float64, (2, None))
            require(curve.shape[1] > 1, "a curve has too few knots")
        require(
            len(self.curves) == len(self.features) > 0
            and (np.diff(self.curves[0]) > 0).all()
            and self.noise[[0, 2]].min() > 0
            and 0 < self.share <= 1,
            "a regression is not a distribution",
        )

    @property
    def deviation(self) -> float:
        """Of the noise, as the height of its peak shows it."""
        return float(1 / (self.noise[0] @ (1 / self.noise[2])))

    def sharpness(self, j: int) -> float:
        """The range of feature j's effect, in deviations of the noise."""
        effects = zip(self.features[1:], self.curves[1:], strict=True)
        return sum(float(np.ptp(c[1])) for k, c in effects if k == j) / self.deviation

    def solve(self, Z: Floats, j: int, errors: Floats) -> Floats:
        """(n_rows, n_errors): the first scores of feature j that leave these errors, in
        deviations. It is NaN where there is none, or another value is missing.
        """
        own, *effects = (
            np.interp(Z[:, k], *curve)
            for k, curve in zip(self.features, self.curves, strict=True)
            if k != j
        )
        knots, values = self.curves[self.features.index(j)]
        wanted = (own - sum(effects))[:, None] - self.deviation * errors
        is_above = values > wanted[..., None]
        crosses = is_above[..., 1:] != is_above[..., :-1]
        k = crosses.argmax(axis=2)
        rises = np.where(crosses.any(axis=2), values[k + 1] - values[k], np.nan)
        return knots[k] + (wanted - values[k]) / rises * (knots[k + 1] - knots[k])
