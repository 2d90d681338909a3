"""What the earlier columns add to the mixture's conditional law of one column."""

from dataclasses import dataclass, field

import numpy as np

from ..._partition.forest import Forest
from ..._persistence import require, require_array, stored
from ..._typing import Floats
from .linear_terms import LinearTerms
from .regression import Regression

# A shift of the logit multiplies a far tail by no more than its exponential, so with
# these limits no draw lands much farther out than the mixture's own.
SHAPE_LIMITS = np.array([[-5.0, 5.0], [-3.0, 0.25]])  # the shift, and the log scale
ODDS_LIMITS = np.array([[-12.0, 12.0]])


@stored("correction")
@dataclass(frozen=True, eq=False)
class Correction:
    """A ``regression`` joins the law, the shape shifts and scales its CDF's logit, and
    the odds reweigh its classes, in that order.

    Shape and odds are each a sum of linear terms and of partitions. The linear terms
    may have fewer outputs, which are then the first.
    """

    column: int
    edges: Floats  # between the classes, after the column's spline
    shape: Forest = field(default_factory=Forest.empty)
    odds: Forest = field(default_factory=Forest.empty)
    regression: Regression | None = None
    shape_terms: LinearTerms | None = None
    odds_terms: LinearTerms | None = None

    limits = np.vstack([SHAPE_LIMITS, ODDS_LIMITS])

    def __post_init__(self) -> None:
        require_array("edges", self.edges, np.float64, (None,))
        for forest, terms, width in (
            (self.shape, self.shape_terms, 2),
            (self.odds, self.odds_terms, self.n_classes),
        ):
            require(
                (not forest.trees or 0 < width == forest.values.shape[1])
                and (not terms or terms.values.shape[1] <= width),
                "a correction has the wrong number of outputs",
            )

    @property
    def n_classes(self) -> int:
        return len(self.edges) + 1 if len(self.edges) else 0

    @property
    def has_shape(self) -> bool:
        return bool(self.shape.trees or self.shape_terms)

    @property
    def has_odds(self) -> bool:
        return bool(self.odds.trees or self.odds_terms)

    @property
    def regressors(self) -> set[int]:
        """The features of its regression and its linear terms."""
        features = set(self.regression.features[1:] if self.regression else ())
        for terms in filter(None, (self.shape_terms, self.odds_terms)):
            features.update(terms.features.tolist())
        return features

    @property
    def features(self) -> set[int]:
        """Those that it depends on."""
        return self.shape.features | self.odds.features | self.regressors

    def check(self, n_features: int, earlier: set[int], n_categories: int) -> None:
        """Require that it suits its place in a warp."""
        trees = self.shape.trees + self.odds.trees
        require(
            all(tree.n_features == n_features for tree in trees)
            and self.features <= earlier,
            "a correction reads a column that is not earlier",
        )
        require(
            not n_categories
            or (
                self.n_classes == n_categories
                and not (self.has_shape or self.regression)
            ),
            "a category's correction does not match it",
        )
