"""A fitted curve: a broken line with its band and its wavelet coefficients."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._persistence import require, require_array, stored
from .._typing import Floats
from ._lookup import add_interpolated


class Estimate(NamedTuple):
    """One column's fit, in the units of its Sample."""

    values: Floats  # at the knots
    variances: Floats
    level: Floats  # the noise variance at the sites
    details: Floats | None = None  # None if they are to be read off the curve


@stored("curve")
@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """One feature's part of the prediction. Call it on values of that feature.

    Attributes
    ----------
    knots : ndarray of shape (n_knots,)
        Sorted values of the feature. The curve is linear between them, and level
        beyond them.
    values, std : ndarray of shape (n_knots,)
        The curve and its standard deviation at the knots.
    details : ndarray of shape (2**n_levels - 1,)
        The wavelet coefficients, coarsest first. ``coefficients`` splits them.
    """

    knots: Floats
    values: Floats
    std: Floats
    details: Floats

    def __post_init__(self) -> None:
        require_array("knots", self.knots, np.float64, (None,))
        require_array("values", self.values, np.float64, self.knots.shape)
        require_array("std", self.std, np.float64, self.knots.shape)
        require_array("details", self.details, np.float64, (None,))
        require(len(self.knots) >= 2, "a curve has fewer than two knots")
        require(np.all(self.knots[1:] >= self.knots[:-1]), "knots are out of order")
        size = len(self.details)
        require(size & (size + 1) == 0, "the wavelet levels are incomplete")

    @property
    def coefficients(self) -> list[Floats]:
        """Entry j holds the 2**j coefficients of the wavelets psi_jk(G(x))."""
        n_levels = len(self.details).bit_length()
        return [self.details[2**j - 1 : 2 ** (j + 1) - 1] for j in range(n_levels)]

    def __call__(self, x: ArrayLike) -> Floats:
        return self._interpolate(x, self.values)

    def deviation(self, x: ArrayLike) -> Floats:
        """The standard deviation of the curve at x."""
        return self._interpolate(x, self.std)

    def _interpolate(self, x: ArrayLike, values: Floats) -> Floats:
        x = np.asarray(x, dtype=np.float64)
        out = np.zeros(x.size)
        add_interpolated(x.reshape(-1), self.knots, values, out)
        return out.reshape(x.shape)

    def __repr__(self) -> str:
        return (
            f"Curve({len(self.knots)} knots from {self.knots[0]:.6g} to "
            f"{self.knots[-1]:.6g}, {len(self.coefficients)} wavelet levels)"
        )
