"""The monotone warp of one column. Every kind is tabulated as the same spline."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..._persistence import require, require_array, stored
from ..._typing import Floats
from ._spline import SplineTable


@stored("spline")
@dataclass(frozen=True, eq=False)
class Spline:
    """An increasing map that takes ``centre + scale * x`` to ``z``."""

    x: Floats
    z: Floats
    slopes: Floats  # (n_knots, 2): to the left and right of each; they differ at a step
    centre: float = 0.0
    scale: float = 1.0
    power_tails: bool = False  # False only in models saved in format 1

    def __post_init__(self) -> None:
        require_array("x", self.x, np.float64, (None,))
        require_array("z", self.z, np.float64, self.x.shape)
        require_array("slopes", self.slopes, np.float64, (len(self.x), 2))
        require(
            len(self.x) > 1
            and (np.diff(self.x) > 0).all()
            and (np.diff(self.z) > 0).all()
            and self.slopes.min() > 0
            and self.scale > 0,
            "a spline does not increase",
        )

    def forward(self, x: Floats) -> tuple[Floats, Floats]:
        """The warped values, and the log of the slope at each."""
        z, log_slope = SplineTable([self]).forward(x[:, None])
        return z[:, 0], log_slope

    def inverse(self, z: Floats) -> Floats:
        return SplineTable([self]).inverse(z[:, None])[:, 0]

    def cdf(self, x: Floats) -> Floats:
        """Were the warped values standard normal."""
        return ndtr(self.forward(x)[0])

    def then(self, outer: Spline) -> Spline:
        """``outer`` after this spline, tabulated at this one's knots."""
        z, log_slope = outer.forward(self.z)
        return tabulate(self.x, z, *(self.slopes.T * np.exp(log_slope)))

    def then_inverse(self, outer: Spline) -> Spline:
        z = outer.inverse(self.z)
        return tabulate(self.x, z, *(self.slopes.T * np.exp(-outer.forward(z)[1])))


def tabulate(x: Floats, z: Floats, left: Floats, right: Floats) -> Spline:
    """The spline through these knots, less any that rounding has made redundant."""
    rises = z[1:] > np.maximum.accumulate(z)[:-1] + 1e-12
    kept = np.flatnonzero(np.r_[True, rises])
    slopes = np.column_stack([left[kept], right[kept]])
    return Spline(x[kept], z[kept], slopes, power_tails=True)


def identity(size: int) -> Spline:
    """Leaves the codes of a category as they are."""
    ends = np.array([0.0, 2.0 ** np.ceil(np.log2(size + 1))])
    return tabulate(ends, ends, np.ones(2), np.ones(2))
