"""The fitted parts other than curves: a category's effects, and a pair's surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._columns import Column
from .._persistence import require, require_array, stored
from .._typing import Floats
from .curve import read_values
from .terms.basis import Product
from .terms.term import sum_variances


@stored("effects")
@dataclass(frozen=True, eq=False, repr=False)
class Effects:
    """A category's part of the prediction. Call it on values of that feature.

    Attributes
    ----------
    categories : list
        Those that ``fit`` saw.
    values, std : ndarray of shape (n_categories,)
        The effect of each, and its standard deviation.
    new_std : float
        The standard deviation for any other category, whose effect is 0.
    gap_effect, gap_std : float
        The effect of a gap in the feature, and its standard deviation.
    """

    values: Floats
    std: Floats
    new_std: float
    gap_effect: float
    gap_std: float
    column: Column

    def __post_init__(self) -> None:
        require_array("values", self.values, np.float64, (len(self.categories),))
        require_array("std", self.std, np.float64, self.values.shape)

    @property
    def categories(self) -> list[Any]:
        return self.column.categories

    def __call__(self, x: ArrayLike) -> Floats:
        return self.evaluate(read_values(self.column, x)).reshape(np.shape(x))

    def deviation(self, x: ArrayLike) -> Floats:
        """The standard deviation of the effect of each x."""
        return self.evaluate_std(read_values(self.column, x)).reshape(np.shape(x))

    def evaluate(self, codes: Floats) -> Floats:
        return _look_up(np.append(self.values, [0, self.gap_effect]), codes)

    def evaluate_std(self, codes: Floats) -> Floats:
        return _look_up(np.append(self.std, [self.new_std, self.gap_std]), codes)

    def __repr__(self) -> str:
        return f"Effects({len(self.categories)} categories)"


def _look_up(table: Floats, codes: Floats) -> Floats:
    return table[np.nan_to_num(codes, nan=-1).astype(np.intp)]


@stored("surface")
@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """What two features add together, beyond their own curves. Call it on values of
    each, which are broadcast. It is level beyond the range of either."""

    basis: Product
    coefficients: Floats  # (width,)
    root: Floats  # (width, width), lower triangular, of their covariance
    scale: float
    columns: list[Column]  # in the caller's order, which the basis need not follow
    is_reversed: bool = False  # whether a call gives the later feature first

    def __post_init__(self) -> None:
        require(len(self.columns) == 2, "a surface has not two columns")
        width = self.basis.width
        require_array("coefficients", self.coefficients, np.float64, (width,))
        require_array("root", self.root, np.float64, (width, width))

    @property
    def features(self) -> tuple[int, int]:
        return min(self.basis.features), max(self.basis.features)

    def __call__(self, first: ArrayLike, second: ArrayLike) -> Floats:
        X, shape = self._table(first, second)
        return self.evaluate(X).reshape(shape)

    def deviation(self, first: ArrayLike, second: ArrayLike) -> Floats:
        """The standard deviation of the surface."""
        X, shape = self._table(first, second)
        return self.evaluate_std(X).reshape(shape)

    def evaluate(self, X: Any) -> Floats:
        return self.scale * self.basis.combine(self.basis.locate(X), self.coefficients)

    def evaluate_std(self, X: Any) -> Floats:
        root = np.pad(self.root, (1, 0))  # the intercept has no part in it
        return self.scale * np.sqrt(sum_variances([self.basis], root, X))

    def _table(self, *values: ArrayLike) -> tuple[Any, tuple[int, ...]]:
        values = values[::-1] if self.is_reversed else values
        read = np.broadcast_arrays(
            *(
                read_values(column, x).reshape(np.shape(x))
                for column, x in zip(self.columns, values, strict=True)
            )
        )
        X = np.empty((self.features[1] + 1, read[0].size))
        X[list(self.features)] = np.reshape(read, (2, -1))
        return X.T, read[0].shape

    def __repr__(self) -> str:
        first, second = self.columns[::-1] if self.is_reversed else self.columns
        return f"Surface({first.label!r}, {second.label!r})"
