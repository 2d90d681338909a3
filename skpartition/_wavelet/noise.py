"""The noise level: the variance, at each site, of a row of weight 1."""

import numpy as np
from scipy import special

from .._typing import Floats
from .levels import smooth_logs
from .sample import Sample

# Variances relative to that of y. Noise-free data would otherwise divide by zero.
LEAST_VARIANCE, MOST_VARIANCE = 1e-9, 1e12
# Squares are capped at 2.5 deviations, which leaves this share of a normal variance.
CAP, CAPPED_SHARE = 6.25, 0.9776
MEDIAN_SQUARE = 0.455  # of a standard normal
TIE_CAP = 9.0  # a site's scatter may raise its variance this much in one round
FREEDOM_PER_BIN, MOST_BINS = 8, 64
# Signal that is mistaken for local noise is lost, so a varying level must be clear.
VARYING_PENALTY = 5.0


def site_variances(sample: Sample, level: Floats) -> Floats:
    return (level / sample.weights).clip(LEAST_VARIANCE, MOST_VARIANCE)


def neighbour_squares(t: Floats, sample: Sample) -> Floats:
    """Squared, standardised misses of the line through each site's two neighbours."""
    y, variance = sample.y, 1 / sample.weights
    if len(y) == 2:
        return np.diff(y) ** 2 / variance.sum() / 2  # half signal and half noise
    span = t[2:] - t[:-2]
    left = np.divide(t[2:] - t[1:-1], span, np.full(len(span), 0.5), where=span > 0)
    right = 1 - left
    misses = y[1:-1] - left * y[:-2] - right * y[2:]
    return misses**2 / (
        variance[1:-1] + left**2 * variance[:-2] + right**2 * variance[2:]
    )


def first_level(squares: Floats, sample: Sample) -> float:
    """A constant level that needs no fitted curve, and ignores jumps and outliers."""
    level = _capped_mean(squares)
    tied = sample.freedom > 0
    freedom = sample.freedom.sum()
    if freedom == 0:
        return level
    within = sample.scatter[tied] / sample.freedom[tied]
    cap = TIE_CAP * (np.median(within) / MEDIAN_SQUARE or np.inf)
    scatter = np.minimum(within, cap) @ sample.freedom[tied]
    # Neighbours also differ by signal, so ties take over once there are many.
    say = len(squares) / 2 * min(1, len(squares) / freedom) ** 2
    return float((say * level + scatter) / (say + freedom))


def _capped_mean(squares: Floats) -> float:
    level = np.median(squares) / MEDIAN_SQUARE
    for _ in range(4):
        level = np.minimum(squares, CAP * level).mean() / CAPPED_SHARE
    return float(level)


def least_level(squares: Floats, sample: Sample) -> float:
    """A floor for a y with repeated values, whose typical residual may well be 0."""
    plain = winsorise(squares, 8).mean()
    if sample.freedom.sum() > len(squares):
        plain = first_level(squares, sample)
    return max(sample.discreteness * plain, LEAST_VARIANCE * sample.weights.min())


def winsorise(values: Floats, n_extremes: int) -> Floats:
    """Cap the few largest values at ten times the next, if that is not 0."""
    rank = len(values) - 1 - min(n_extremes, len(values) // 4)
    cap = 10 * np.partition(np.abs(values), rank)[rank] or np.inf
    return values.clip(-cap, cap)


def fit_level(
    sample: Sample, level: Floats, squares: Floats, freedom: Floats, varying: bool
) -> Floats:
    """Improve ``level`` from squared residuals that carry ``freedom`` degrees each."""
    scatter = np.minimum(sample.scatter, TIE_CAP * sample.freedom * level)
    squares, freedom = squares + scatter, freedom + sample.freedom
    total = freedom.sum()
    constant = np.full(len(level), (squares.sum() + np.median(level)) / (total + 1))
    n_bins = int(min(total / FREEDOM_PER_BIN, MOST_BINS))
    if not varying or n_bins < 3 or not squares.any():
        return constant

    middles = (np.cumsum(freedom) - freedom / 2) / total
    _, bins = np.unique(
        np.minimum(middles * n_bins, n_bins - 1) // 1, return_inverse=True
    )
    ranks = np.arange(len(level))
    sizes = np.bincount(bins, freedom) + 1e-3
    readings = (np.bincount(bins, squares) + 1e-3 * constant[0]) / sizes
    logs = smooth_logs(
        np.log(readings), special.polygamma(1, sizes.mean() / 2), VARYING_PENALTY
    )
    if np.ptp(logs) == 0:
        return constant
    centres = np.bincount(bins, ranks) / np.bincount(bins)
    shape = np.exp(np.interp(ranks, centres, logs))
    return shape * (squares / shape).sum() / total


def level_without_curve(t: Floats, sample: Sample, varying: bool) -> Floats:
    """The level from neighbours and ties alone, for the paper's rules."""
    squares = neighbour_squares(t, sample)
    floor = least_level(squares, sample)
    level = np.full(len(t), max(first_level(squares, sample), floor))
    if len(t) < 3 or sample.freedom.sum() > len(t):
        squares, share = np.zeros(len(t)), 0.0
    else:
        squares, share = np.pad(squares, 1, "edge"), 0.5  # the misses overlap
    for _ in range(3):
        capped = np.minimum(squares, CAP * level) / CAPPED_SHARE
        level = fit_level(
            sample, level, share * capped, np.full(len(t), share), varying
        )
        level = np.maximum(level, floor)
    return level
