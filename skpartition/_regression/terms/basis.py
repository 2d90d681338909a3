"""Functions of the columns, tabulated so that they can be stored and looked up."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._parallel import row_chunks
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from .._lookup import add_interpolated, blend_rows, locate, multiply_out

ROWS_AT_ONCE = 2**14


def interpolate(x: Floats, knots: Floats, values: Floats) -> Floats:
    result = np.zeros(len(x))
    add_interpolated(x, knots, values, result)
    return result


def union(*knots: Floats | list[float]) -> Floats:
    """All those knots in order, and at least two."""
    joined = np.unique(np.concatenate(knots))
    return np.resize(joined, max(len(joined), 2))


def with_middles(knots: Floats) -> Floats:
    return union(knots, knots[1:] / 2 + knots[:-1] / 2)


class Places(NamedTuple):
    left: Integers  # the knot before each row
    fraction: Floats

    def shares(self, size: int, weights: Floats | float = 1.0) -> Floats:
        """How the rows are shared among the knots and the gap, which are ``size``."""
        totals = np.bincount(self.left, weights * (1 - self.fraction), size)
        totals += np.bincount(self.left + 1, weights * self.fraction, size)
        return totals / totals.sum()


@stored("axis")
@dataclass(frozen=True, eq=False)
class AxisBasis:
    """Broken lines in one feature, level beyond its ends. A category's knots are its
    codes."""

    feature: int
    knots: Floats  # (n_knots,)
    table: Floats  # (n_knots + 1, width); the last row is for a gap

    def __post_init__(self) -> None:
        require_array("knots", self.knots, np.float64, (None,))
        require_array("table", self.table, np.float64, (len(self.knots) + 1, None))
        require(len(self.knots) >= 2 and self.feature >= 0, "an axis is empty")

    @property
    def features(self) -> tuple[int, ...]:
        return (self.feature,)

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def locate(self, X: Floats) -> Places:
        return Places(*locate(X[:, self.feature], self.knots))

    def fill(self, places: Places, rows: Any, out: Floats) -> None:
        blend_rows(places.left[rows], places.fraction[rows], self.table, out)

    def at(self, x: Floats) -> Floats:
        """The functions at values of this feature, of shape (len(x), width)."""
        out = np.empty((len(x), self.width))
        blend_rows(*locate(x, self.knots), self.table, out)
        return out

    def combine(self, places: Places, coefficients: Floats) -> Floats:
        out = np.empty((len(places.left), 1))
        blend_rows(*places, self.table @ coefficients[:, None], out)
        return out[:, 0]

    def merge(self, coefficients: Floats) -> AxisBasis:
        """The one function that is their weighted sum."""
        return AxisBasis(self.feature, self.knots, self.table @ coefficients[:, None])

    def select(self, kept: Mask | Integers | slice) -> AxisBasis:
        return AxisBasis(
            self.feature, self.knots, np.ascontiguousarray(self.table[:, kept])
        )


@dataclass(frozen=True, eq=False)
class Indicators:
    """One function for each group of a large category. They are never columns of the
    design matrix: the solve eliminates them."""

    feature: int
    codes: Integers  # (width,), the commonest first
    shares: Floats  # of the rows: for each code, a new category and a missing value

    @property
    def width(self) -> int:
        return len(self.codes)

    def locate(self, X: Floats) -> Integers:
        """The group of each training row."""
        groups = np.zeros(len(self.shares), np.intp)
        groups[self.codes] = np.arange(self.width)
        return groups[np.nan_to_num(X[:, self.feature], nan=-1).astype(np.intp)]

    def combine(self, places: Integers, coefficients: Floats) -> Floats:
        return coefficients[places]

    def merge(self, coefficients: Floats) -> AxisBasis:
        return self.tabulate(coefficients[:, None], 0.0)

    def tabulate(self, values: Floats, unseen: Floats | float) -> AxisBasis:
        """Functions with those values, of shape (width, k), in the groups."""
        table = np.full((len(self.shares), values.shape[1]), unseen)
        table[self.codes] = values
        return AxisBasis(self.feature, np.arange(len(table) - 1.0), table)

    def centred(self, size: int) -> AxisBasis:
        """So many of the first functions, less their means, as ordinary ones."""
        means = self.shares[self.codes[:size]]
        return self.tabulate(np.eye(self.width, size) - means, 0.0)


@stored("product")
@dataclass(frozen=True, eq=False)
class Product:
    """Products of functions of two features, less what either explains alone."""

    first: AxisBasis
    second: AxisBasis
    factors: Integers  # (2, width): the two functions that each product multiplies
    mains: Floats  # (1 + first.width + second.width, width), for a constant and each

    def __post_init__(self) -> None:
        require_array("factors", self.factors, np.int64, (2, None))
        widths = self.first.width, self.second.width
        require_array("mains", self.mains, np.float64, (1 + sum(widths), self.width))
        inside = (self.factors >= 0) & (self.factors < np.c_[widths].T)
        require(inside.all(), "a product has no such factor")

    @property
    def features(self) -> tuple[int, ...]:
        return self.first.feature, self.second.feature

    @property
    def width(self) -> int:
        return self.factors.shape[1]

    def locate(self, X: Floats) -> tuple[Places, Places]:
        return self.first.locate(X), self.second.locate(X)

    def sides(self, places: tuple[Places, Places], rows: Any) -> Floats:
        """A constant, the first feature's functions and the second's, of shape
        (n_rows, 1 + first.width + second.width)."""
        both = np.ones((len(places[0].left[rows]), len(self.mains)))
        self.first.fill(places[0], rows, both[:, 1 : 1 + self.first.width])
        self.second.fill(places[1], rows, both[:, 1 + self.first.width :])
        return both

    def fill(self, places: tuple[Places, Places], rows: Any, out: Floats) -> None:
        factors = self.factors + np.array([[1], [1 + self.first.width]])
        multiply_out(self.sides(places, rows), factors, self.mains, out)

    def combine(self, places: tuple[Places, Places], coefficients: Floats) -> Floats:
        weights = np.zeros((len(self.mains), self.second.width))
        weights[1 + self.factors[0], self.factors[1]] = coefficients
        out = np.empty(len(places[0].left))
        for rows in row_chunks(len(out), ROWS_AT_ONCE):
            both = self.sides(places, rows)
            out[rows] = np.einsum(
                "ij,ij->i", both @ weights, both[:, -self.second.width :]
            )
            out[rows] -= both @ (self.mains @ coefficients)
        return out

    def select(self, kept: Mask) -> Product:
        factors = np.ascontiguousarray(self.factors[:, kept])
        mains = np.ascontiguousarray(self.mains[:, kept])
        return replace(self, factors=factors, mains=mains)
