"""Fit a correction's linear terms by penalised IRLS, with step halving.

Each coefficient has a Cauchy prior, so a clear effect keeps nearly its full size and
an idle term costs little. Each family of terms has its own scale, which MacKay's
update moves toward the most evidence.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from skpartition._typing import Floats, Integers, Mask

from ...linear_terms import LinearTerms
from ._backfit import backfit
from .design import BENDS, Design
from .losses import Loss

MAX_STEPS, N_SWEEPS, MAX_HALVINGS = 15, 2, 8
TOLERANCE = 0.5  # nats of evidence, for a step to be followed by another
# The least squared scale of a protected feature's trend, in squared standard errors,
# since what a mixture leaves of a clear effect may itself look like noise. Up to this
# many levels of a feature share as much.
FLOOR, SHARING_LEVELS = 12.0, 24
# Under this squared scale, the prior's steepest slope is more than one row can pull.
MAX_SCALE = 0.5
LEAST_EVIDENCE = 1.0  # nats from the score tests, for a fit to be worth its time
RIGID = 1e30  # a prior precision, under which a step is the score over it


class LinearFit(NamedTuple):
    terms: LinearTerms | None
    sums: Floats  # (n_rows, width)
    gain: float  # in log-likelihood, less the prior's cost
    evidence: float  # nats against the mixture's own law, from all terms or from one


def fit_linear(
    design: Design, loss: Loss, weights: Floats, protected: Mask
) -> LinearFit:
    """``protected`` marks the features whose priors have a floor."""
    rows, width, families = np.arange(len(weights)), loss.n_linear, design.families
    low, high = loss.limits.T
    sharers = np.where(families > BENDS, np.bincount(families)[families], 1)
    floors = FLOOR / sharers.clip(max=SHARING_LEVELS) * (families != BENDS)
    floors = (floors * np.r_[protected, False][design.owners])[:, None]

    def log_likelihood(sums: Floats) -> float:
        return float(weights @ loss.log_likelihood(sums.clip(low, high), slice(None)))

    def slopes(sums: Floats) -> tuple[Floats, Floats]:
        both = loss.slopes(sums.clip(low, high), rows) * weights[:, None]
        return both[:, :width], both[:, loss.width :][:, :width]

    def by_family(values: Floats) -> Floats:
        return np.bincount(families, values.sum(axis=1))[families, None]

    sums = np.zeros((len(rows), loss.width))
    coefficients = np.zeros((len(families), width))
    fit = start = log_likelihood(sums)
    gradient, curvature = slopes(sums)
    rigid = np.full(coefficients.shape, RIGID)
    scores, _, information = backfit(
        design, gradient, curvature, coefficients, rigid, 1
    )
    clearest = _clearest(RIGID * scores, information, design.owners)
    if clearest < LEAST_EVIDENCE and not floors.any():
        return LinearFit(None, sums, 0.0, 0.0)
    # The prior starts as wide as a typical standard error.
    typical = by_family(information) / by_family(np.ones(rigid.shape))
    pooled = 1 / (typical + 1)
    floors *= typical * pooled**2  # A term that few rows inform shows no clear effect.
    gain = -np.inf
    for step in range(MAX_STEPS):
        scales = np.maximum(pooled, floors).clip(max=MAX_SCALE)
        variances = (scales + coefficients**2) / 2
        target, change, information = backfit(
            design, gradient, curvature, coefficients, 1 / variances, N_SWEEPS
        )
        objective = fit - _penalty(coefficients, scales)
        for share in 0.5 ** np.arange(MAX_HALVINGS):
            moved, new = sums.copy(), coefficients + share * (target - coefficients)
            moved[:, :width] += share * change
            if (new_fit := log_likelihood(moved)) - _penalty(new, scales) >= objective:
                sums, coefficients, fit = moved, new, new_fit
                break
        signal = information * variances
        previous, gain = gain, fit - start - _penalty(coefficients, scales)
        gain -= 0.5 * np.log1p(signal).sum()  # as in Laplace's method
        if step > 1 and gain - previous < TOLERANCE:
            break
        edf = by_family(signal / (1 + signal))
        growth = (by_family(coefficients**2 / variances) + 0.1) / (edf + 0.1)
        pooled = np.minimum(pooled * growth, MAX_SCALE)
        gradient, curvature = slopes(sums)
    if gain <= 0 and not floors.any():
        return LinearFit(None, 0 * sums, 0.0, 0.0)
    terms = design.stored(coefficients, (information * coefficients**2).sum(axis=1) / 2)
    return LinearFit(terms, sums, max(gain, 0.0), max(gain, clearest))


def _penalty(coefficients: Floats, scales: Floats) -> float:
    """``scales`` are squared."""
    return float(np.log1p(coefficients**2 / scales).sum())


def _clearest(scores: Floats, information: Floats, owners: Integers) -> float:
    """Minus the log of the least p-value, with Bonferroni's factor, of score tests on
    each coefficient and on each column's together.

    A Poisson deviance stands for the squared z, which a rare class would inflate.
    """
    sizes, information = np.abs(scores), information + 1e-9
    deviances = 2 * ((information + sizes) * np.log1p(sizes / information) - sizes)
    columns = np.unique(owners, return_inverse=True)[1]
    totals = np.bincount(columns, deviances.sum(axis=1))
    together = chdtrc(np.bincount(columns) * scores.shape[1], totals)
    least = min(together.min() * len(totals), chdtrc(1, deviances.max()) * sizes.size)
    return -float(np.log(least + 1e-300))
