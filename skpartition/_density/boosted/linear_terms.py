"""The linear terms of a correction: an additive function of the earlier columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._persistence import require, require_array, stored
from ..._typing import Floats


@stored("linear_terms")
@dataclass(frozen=True, eq=False)
class LinearTerms:
    """A sum of curves, each linear between its knots and level beyond them."""

    features: NDArray[np.int32]  # (n_curves,)
    sizes: NDArray[np.int32]  # (n_curves,): the number of knots of each
    knots: Floats  # (n_knots,): sorted scores of each curve's feature in turn
    values: Floats  # (n_knots, n_outputs)

    def __post_init__(self) -> None:
        require_array("features", self.features, np.int32, (None,))
        require_array("sizes", self.sizes, np.int32, self.features.shape)
        require_array("knots", self.knots, np.float64, (int(self.sizes.sum()),))
        require_array("values", self.values, np.float64, (len(self.knots), None))
        require(len(self.sizes) and self.sizes.min() > 1, "a curve has too few knots")

    def sums(self, Z: Floats) -> Floats:
        """(n_rows, n_outputs)."""
        sums, stops = np.zeros((len(Z), self.values.shape[1])), self.sizes.cumsum()
        for j, size, stop in zip(self.features, self.sizes, stops, strict=True):
            for k, values in enumerate(self.values[stop - size : stop].T):
                sums[:, k] += np.interp(Z[:, j], self.knots[stop - size : stop], values)
        return sums
