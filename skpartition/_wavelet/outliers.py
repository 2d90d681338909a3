"""How much of the noise is outliers, and what they should count for."""

import numpy as np

from .._typing import Floats
from ._regimes import OUTLIER_WIDTH

FIRST_RATE = 0.01
RARE = 1e-5  # the rate for clean data: only a point far beyond doubt is set aside
RATES = np.array([RARE, 0.001, 0.003, 0.01, 0.03, 0.08, 0.16, 0.3])
CLEAR_GAIN = 5.0  # in log-likelihood, before the noise is taken to have a heavy tail
CLEAR_SHOULDERS = 1.0  # standard errors
CLEAR_SKEW = 2.0  # standard errors
CORE = 5.0  # deviations
DISCRETE = 0.05  # the chance of two equal y, above which y is a count or a label


def likelihood(squares: Floats, noise: Floats, doubt: Floats, rate: Floats) -> Floats:
    """The density of residuals about a curve whose own variance is ``doubt``."""
    variance, width = noise + doubt, OUTLIER_WIDTH * noise + doubt
    normal = np.exp(-0.5 * np.minimum(squares / variance, 400))
    normal /= np.sqrt(2 * np.pi * variance)
    return (1 - rate) * normal + rate * (np.sqrt(width) / np.pi / (width + squares))


def estimate_rate(residuals: Floats, doubt: Floats, noise: Floats) -> float:
    """The likeliest rate, judged by left-out residuals where the curve is calm."""
    calm = (noise / (noise + doubt)) ** 2
    scores = np.log(likelihood(residuals**2, noise, doubt, RATES[:, None])) @ calm
    scores[0] += CLEAR_GAIN
    return float(RATES[scores.argmax()])


def rate_without_peaks(z: Floats, inlier: Floats) -> float:
    """An upper limit on the rate, should the supposed outliers be tips of peaks.

    The neighbours of a peak lean its way, and those of an outlier do not. If they
    lean, only outliers that are matched by one of the opposite sign are believed.
    """
    z, outlier = z.clip(-3, 3), 1 - inlier
    signs = outlier * np.sign(z) * (outlier > 0.5)
    shoulders = signs[1:] @ z[:-1] + signs[:-1] @ z[1:]
    if shoulders <= CLEAR_SHOULDERS * np.sqrt(2 * signs @ signs):
        return 1.0
    matched = outlier.sum() - abs(outlier @ np.sign(z))
    return max((matched - 2) / len(z), RARE)


def robust_weights(residuals: Floats, inlier: Floats, noise: Floats) -> Floats:
    """The precisions under which least squares agrees with the outlier model."""
    return inlier / noise + (1 - inlier) * 2 / (OUTLIER_WIDTH * noise + residuals**2)


def is_lopsided(z: Floats, counts: Floats, discreteness: float) -> bool:
    """Whether the noise itself is skewed, so that its tail belongs to the mean.

    Contamination leaves the core of the standardised residuals ``z`` symmetric.
    """
    if discreteness > DISCRETE:
        return True
    core = np.abs(z) < CORE
    if not core.any():
        return False
    z, counts = z[core], counts[core]
    cubes = (z - np.average(z, weights=counts)) ** 3
    return bool(abs(counts @ cubes) > CLEAR_SKEW * np.sqrt(counts @ cubes**2) * 0.63)
