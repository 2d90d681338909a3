"""Which values of a draw would have been missing, given the rest of the row.

The columns are taken from the most complete to the least. Each one's indicator has an
additive logistic model on the earlier columns as they were recorded, and on their
indicators. The density of the values is not involved.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..._partition.forest import Forest
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Mask
from .correction import ODDS_LIMITS
from .linear_terms import LinearTerms

FARTHEST = 1e100  # in spreads


def predictors_of(X: Floats, centres: Floats, scales: Floats) -> Floats:
    """(n_rows, 2 * n_features): standardised values, 0 if missing; then indicators."""
    with np.errstate(over="ignore"):
        values = np.nan_to_num((X - centres) / scales).clip(-FARTHEST, FARTHEST)
    return np.c_[values, np.isnan(X)]


@stored("missing_indicator")
@dataclass(frozen=True, eq=False)
class Indicator:
    """The first output of its terms and its forest is for a missing value."""

    columns: list[int]  # They are always missing together.
    log_odds: float
    terms: LinearTerms | None
    forest: Forest

    def __post_init__(self) -> None:
        fits = not self.forest.trees or self.forest.values.shape[1] == 2
        require(fits, "a forest has the wrong number of outputs")

    def chances(self, predictors: Floats) -> Floats:
        sums = np.zeros((len(predictors), 2)) + self.forest.sums(predictors)
        if self.terms:
            sums[:, :1] += self.terms.sums(predictors)
        return expit(self.log_odds + sums.clip(*ODDS_LIMITS.T) @ [1, -1])


@stored("missingness")
@dataclass(frozen=True, eq=False)
class Missingness:
    centres: Floats  # A category's is -1, so that a missing one is a level of its own.
    scales: Floats
    indicators: list[Indicator]

    def __post_init__(self) -> None:
        require_array("centres", self.centres, np.float64, (None,))
        require_array("scales", self.scales, np.float64, self.centres.shape)
        read = [k for own in self.indicators if own.terms for k in own.terms.features]
        require(
            self.features <= set(range(len(self.centres)))
            and set(read) <= set(range(2 * len(self.centres))),
            "an indicator has no column",
        )

    @property
    def features(self) -> set[int]:
        """Those that may be missing."""
        return {j for own in self.indicators for j in own.columns}

    def hide(self, X: Floats, may_miss: Mask, rng: np.random.Generator) -> Floats:
        """Complete rows with values made missing, in the features that ``may_miss``."""
        predictors, d = predictors_of(X, self.centres, self.scales), X.shape[1]
        for own in self.indicators:
            if may_miss[own.columns].all():
                rows = rng.random((len(X), 1)) < own.chances(predictors)[:, None]
                predictors[:, own.columns] *= ~rows
                predictors[:, np.add(own.columns, d)] = rows
        return np.where(predictors[:, d:] > 0, np.nan, X)
