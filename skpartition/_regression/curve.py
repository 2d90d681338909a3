"""A fitted curve: a broken line with its band and its wavelet coefficients."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._columns import Column
from .._persistence import require, require_array, stored
from .._typing import Floats
from ._lookup import add_interpolated

PLAIN = Column(0)


def read_values(column: Column, x: ArrayLike) -> Floats:
    """Values of one feature, in any form and shape, as a vector of floats."""
    values = column.encode(x)
    return values % column.period if column.period else values


@stored("curve")
@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """One feature's part of the prediction. Call it on values of that feature.

    Attributes
    ----------
    knots : ndarray of shape (n_knots,)
        Sorted values of the feature. The curve is linear between them.
    values, std : ndarray of shape (n_knots,)
        The curve and its standard deviation at the knots.
    details : ndarray of shape (2**n_levels - 1,)
        The wavelet coefficients, coarsest first. ``coefficients`` splits them.
    rises, spreads : pair of floats
        Below and above the knots, how much the curve rises and its standard deviation
        grows, for each width of their range.
    gap_effect, gap_std : float
        The value for a gap in the feature, and its standard deviation.
    """

    knots: Floats
    values: Floats
    std: Floats
    details: Floats
    rises: tuple[float, float] = (0.0, 0.0)
    spreads: tuple[float, float] = (0.0, 0.0)
    logarithmic: bool = False  # a rise is then in the mean, whose log the curve is
    gap_effect: float = 0.0
    gap_std: float = 0.0
    column: Column = PLAIN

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
        return self.evaluate(read_values(self.column, x)).reshape(np.shape(x))

    def deviation(self, x: ArrayLike) -> Floats:
        """The standard deviation of the curve at x."""
        return self.evaluate_std(read_values(self.column, x)).reshape(np.shape(x))

    def add_to(self, sums: Floats, x: Floats) -> bool:
        """Add the curve at x that has been read, and tell whether all were finite."""
        return add_interpolated(
            x, self.knots, self.values, sums, *self.rises, self.logarithmic
        )

    def evaluate(self, x: Floats) -> Floats:
        values = np.zeros(len(x))
        if not self.add_to(values, x):
            values[np.isnan(x)] = self.gap_effect
        return values

    def evaluate_std(self, x: Floats) -> Floats:
        std = np.zeros(len(x))
        if not add_interpolated(
            x, self.knots, self.std, std, *self.spreads, self.logarithmic
        ):
            std[np.isnan(x)] = self.gap_std
        return std

    def __repr__(self) -> str:
        return (
            f"Curve({len(self.knots)} knots from {self.knots[0]:.6g} to "
            f"{self.knots[-1]:.6g}, {len(self.coefficients)} wavelet levels)"
        )
