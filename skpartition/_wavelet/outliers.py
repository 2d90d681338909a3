"""How much of the noise is outliers, and what they should count for."""

import numpy as np
from scipy import ndimage

from .._typing import Floats
from ._regimes import OUTLIER_WIDTH

FIRST_RATE = 0.001
RARE = 1e-5  # the rate for clean data: only a point far beyond doubt is set aside
RATES = np.array([RARE, 0.001, 0.003, 0.01, 0.03, 0.08, 0.16, 0.3])
CLEAR_GAIN = 5.0  # in log-likelihood, before the noise is taken to have a heavy tail
PEAK_WINDOW = 9  # sites; a peak narrower than half of this stands out from the median
TIP = 4.0  # deviations
CLEAR_SHOULDERS = 1.5  # standard errors
HIGH_SHOULDERS = 0.3  # deviations on average, so that chance among many tips fails
CHANCE_MATCHES = 2.0  # that clean noise supplies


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


def has_peaks(y: Floats, noise: Floats) -> bool:
    """Whether the points that stand out are the tips of narrow peaks.

    The neighbours of a tip lean its way, and those of an outlier do not.
    """
    z = (y - ndimage.median_filter(y, PEAK_WINDOW, mode="mirror")) / np.sqrt(noise)
    tips, z = np.sign(z) * (np.abs(z) > TIP), z.clip(-TIP, TIP)
    z = (z - z.mean()) / max(z.std(), 1)  # skewed noise leans that way everywhere
    shoulders = tips[1:] @ z[:-1] + tips[:-1] @ z[1:]
    count = 2 * tips @ tips
    return bool(
        shoulders > max(CLEAR_SHOULDERS * np.sqrt(count), HIGH_SHOULDERS * count)
    )


def matched_rate(residuals: Floats, inlier: Floats) -> float:
    """The rate of outliers that are balanced by one of the opposite sign."""
    outlier = 1 - inlier
    matched = outlier.sum() - abs(outlier @ np.sign(residuals))
    return max((matched - CHANCE_MATCHES) / len(inlier), RARE)


def robust_weights(residuals: Floats, inlier: Floats, noise: Floats) -> Floats:
    """The precisions under which least squares agrees with the outlier model."""
    return inlier / noise + (1 - inlier) * 2 / (OUTLIER_WIDTH * noise + residuals**2)
