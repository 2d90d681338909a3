"""Partitions of the earlier columns, which correct one column's conditional law."""

from dataclasses import dataclass, field

import numpy as np

from ..._partition.forest import Forest
from ..._persistence import require, require_array, stored
from ..._typing import Floats
from .regression import Regression

# A shift of the logit multiplies a far tail by no more than its exponential, so with
# these limits no draw lands much farther out than the mixture's own.
SHAPE_LIMITS = np.array([[-5.0, 5.0], [-3.0, 0.25]])  # the shift, and the log scale
ODDS_LIMITS = np.array([[-12.0, 12.0]])


@stored("correction")
@dataclass(frozen=True, eq=False)
class Correction:
    """A ``regression`` joins the law, ``shape`` shifts and scales its CDF's logit, and
    ``odds`` reweighs its classes, in that order.
    """

    column: int
    edges: Floats  # between the classes, after the column's spline
    shape: Forest = field(default_factory=Forest.empty)
    odds: Forest = field(default_factory=Forest.empty)
    regression: Regression | None = None

    limits = np.vstack([SHAPE_LIMITS, ODDS_LIMITS])

    def __post_init__(self) -> None:
        require_array("edges", self.edges, np.float64, (None,))
        for forest, width in (self.shape, 2), (self.odds, self.n_classes):
            fits = not forest.trees or 0 < width == forest.values.shape[1]
            require(fits, "a forest has the wrong number of outputs")

    @property
    def n_classes(self) -> int:
        return len(self.edges) + 1 if len(self.edges) else 0

    @property
    def features(self) -> set[int]:
        """Those that it depends on."""
        regressors = self.regression.features[1:] if self.regression else ()
        return {*self.shape.features, *self.odds.features, *regressors}

    def check(self, n_features: int, earlier: set[int], n_categories: int) -> None:
        """Require that it suits its place in a warp."""
        trees = self.shape.trees + self.odds.trees
        require(
            all(tree.n_features == n_features for tree in trees)
            and self.features <= earlier,
            "a partition cuts a column that is not earlier",
        )
        require(
            not n_categories
            or (
                self.n_classes == n_categories
                and not (self.shape.trees or self.regression)
            ),
            "a category's correction does not match it",
        )
