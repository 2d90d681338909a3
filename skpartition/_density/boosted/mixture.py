"""A fitted Gaussian mixture over some columns, perhaps given others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from ..._persistence import require, require_array, stored
from ..._typing import Floats
from ._normals import whiten
from .spline import Spline, tabulate


@stored("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """The density of ``columns[n_given:]``, given ``columns[:n_given]``."""

    columns: NDArray[np.int32]
    n_given: int
    weights: Floats
    means: Floats
    whitening: Floats  # the inverse of each covariance's lower Cholesky factor

    def __post_init__(self) -> None:
        require_array("columns", self.columns, np.int32, (None,))
        require_array("weights", self.weights, np.float64, (None,))
        shape = len(self.weights), len(self.columns)
        require_array("means", self.means, np.float64, shape)
        require_array("whitening", self.whitening, np.float64, (*shape, shape[1]))
        require(0 <= self.n_given < len(self.columns), "a mixture models no column")
        require(
            len(self.weights) > 0
            and self.weights.min() > 0
            and self.whitening.diagonal(0, 1, 2).min() > 0,
            "a mixture has a weight or a variance that is not positive",
        )

    @classmethod
    def of(cls, columns: ArrayLike, n_given: int, *arrays: Floats) -> Self:
        indices = np.array(columns, dtype=np.int32)
        return cls(indices, n_given, *map(np.ascontiguousarray, arrays))

    def margin(self, features: list[int]) -> "Mixture":
        """The joint margin of these columns, numbered by place in ``features``."""
        kept = np.isin(self.columns, features)
        roots = np.linalg.inv(self.whitening)[:, kept]
        whitening = whiten(np.ascontiguousarray(roots @ roots.transpose(0, 2, 1)))
        columns = [features.index(column) for column in self.columns[kept]]
        return self.of(columns, 0, self.weights, self.means[:, kept], whitening)

    def normal_scores(self, column: int) -> Spline:
        """The map that takes this column's margin to a standard normal."""
        margin, z = self.margin([column]), np.linspace(-6, 6, 121)
        slopes = margin.whitening[:, :, 0]
        t = (z - margin.means) * slopes
        scores = ndtri(np.clip(margin.weights @ ndtr(t), 1e-300, 1 - 1e-16))
        slope = margin.weights @ (slopes * np.exp((scores**2 - t**2) / 2)) + 1e-300
        return tabulate(z, scores, slope, slope)


def standard_normal(columns: list[int]) -> Mixture:
    d = len(columns)
    return Mixture.of(columns, 0, np.ones(1), np.zeros((1, d)), np.eye(d)[None])
