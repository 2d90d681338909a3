"""The likelihoods that a correction's linear terms and partitions both raise.

Each is a function of *sums*, of (n_rows, width): the additive predictor's outputs.
"""

from typing import Protocol

import numpy as np
from scipy.special import logit

from skpartition._typing import Floats, Integers

from ...correction import ODDS_LIMITS, SHAPE_LIMITS

MAX_RESIDUAL = 10.0  # a wilder row pulls no harder on the scale
LOGISTIC_CURVATURES = 1 / 3, (3 + np.pi**2) / 9  # Fisher's, for shift and log scale


class Loss(Protocol):
    limits: Floats
    width: int
    n_linear: int  # the first outputs, which linear terms move

    def log_likelihood(self, sums: Floats, rows: slice) -> Floats: ...

    def slopes(self, sums: Floats, rows: Integers) -> Floats:
        """The gradients of these rows, whose sums are given, and their curvatures."""


class ShapeLoss:
    """The logits of a conditional CDF, which are logistic, with a shift and a scale."""

    # The mixture fits its own rows too closely, so only held-out rows can set a scale.
    limits, width, n_linear = SHAPE_LIMITS, 2, 1

    def __init__(self, levels: Floats) -> None:
        self.scores = bounded_logit(levels)

    def log_likelihood(self, sums: Floats, rows: slice) -> Floats:
        residuals = (self.scores[rows] - sums[:, 0]) * np.exp(-sums[:, 1])
        return (
            -np.abs(residuals) - 2 * np.log1p(np.exp(-np.abs(residuals))) - sums[:, 1]
        )

    def slopes(self, sums: Floats, rows: Integers) -> Floats:
        precision, slopes = np.exp(-sums[:, 1]), np.empty((len(rows), 4))
        residuals = (self.scores[rows] - sums[:, 0]) * precision
        residuals = residuals.clip(-MAX_RESIDUAL, MAX_RESIDUAL)
        pull = np.tanh(residuals / 2)
        slopes[:, 0], slopes[:, 1] = pull * precision, pull * residuals - 1
        slopes[:, 2:] = LOGISTIC_CURVATURES
        slopes[:, 2] *= precision**2
        return slopes


class OddsLoss:
    """Classes, with a log factor on the probability of each."""

    limits = ODDS_LIMITS

    def __init__(self, shares: Floats, classes: Integers) -> None:
        self.base, self.classes = shares.clip(1e-12), classes
        self.width = self.base.shape[1]
        self.n_linear = 1 if self.width == 2 else self.width

    def log_likelihood(self, sums: Floats, rows: slice) -> Floats:
        totals = np.einsum("ij,ij->i", self.base[rows], np.exp(sums))
        return sums[np.arange(len(sums)), self.classes[rows]] - np.log(totals)

    def slopes(self, sums: Floats, rows: Integers) -> Floats:
        shares = self.base.take(rows, axis=0) * np.exp(sums)
        shares /= np.einsum("ij->i", shares)[:, None]
        slopes = np.hstack([-shares, shares * (1 - shares)])
        slopes[np.arange(len(rows)), self.classes[rows]] += 1
        return slopes


def bounded_logit(levels: Floats) -> Floats:
    return logit(levels.clip(1e-12, 1 - 1e-12))
