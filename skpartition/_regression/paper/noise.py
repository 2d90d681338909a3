"""The noise level: the variance, at each site, of a row of weight 1."""

import numpy as np
from scipy import ndimage, special

from ..._typing import Floats
from ..wavelets.levels import STRAY, smooth_logs
from .sample import Sample

# Variances relative to that of y. Noise-free data would otherwise divide by zero.
LEAST_VARIANCE, MOST_VARIANCE = 1e-9, 1e12
# Squares are capped at 2.5 deviations, which leaves this share of a normal variance.
CAP, CAPPED_SHARE = 6.25, 0.9776
CAP_WINDOW = 15  # sites whose median sets a local cap
OVERLAP = 0.5  # degrees of freedom in each neighbour square, as they share points
MEDIAN_SQUARE = 0.455  # of a standard normal
TIE_CAP = 9.0  # a site's scatter may raise its variance this much
N_SPOILT = 9  # neighbour squares that three outliers spoil
FREEDOM_PER_BIN, BINS_PER_ROOT = 6, 3  # the second limits the bins of large samples
# Signal that is mistaken for local noise is lost, so a varying level must be clear.
VARYING_PENALTY = 3.5


def site_variances(sample: Sample, level: Floats) -> Floats:
    return (level / sample.weights).clip(LEAST_VARIANCE, MOST_VARIANCE)


def _neighbour_squares(t: Floats, sample: Sample) -> Floats:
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


def _first_level(t: Floats, sample: Sample) -> tuple[float, float]:
    """A constant level that needs no fitted curve, and a floor for later estimates.

    When y has repeated values, as counts do, its typical residual may well be 0. The
    floor then holds the level near the mean square.
    """
    squares = _neighbour_squares(t, sample)
    level = _robust_level(squares, sample)
    mostly_tied = sample.freedom.sum() > len(t)
    plain = level if mostly_tied else _winsorise(squares).mean()
    floor = max(sample.discreteness * plain, LEAST_VARIANCE * sample.weights.min())
    return max(level, floor), floor


def _level_of_neighbours(t: Floats, sample: Sample, floor: float) -> Floats | None:
    """A level that varies, if neighbours suggest one. It may be rough signal."""
    if len(t) < 3:
        return None
    squares = np.pad(_neighbour_squares(t, sample), 1, "edge")
    nearby = ndimage.median_filter(squares, CAP_WINDOW, mode="mirror") / MEDIAN_SQUARE
    capped = np.minimum(squares, CAP * nearby)
    return _local_level(OVERLAP * capped, np.full(len(t), OVERLAP), floor)


def _robust_level(squares: Floats, sample: Sample) -> float:
    level = _capped_mean(squares)
    tied = sample.freedom > 0
    freedom = sample.freedom.sum()
    if freedom == 0:
        return level
    within = sample.scatter[tied] / sample.freedom[tied]
    cap = TIE_CAP * (np.median(within) / MEDIAN_SQUARE or np.inf)
    scatter = np.minimum(within, cap) @ sample.freedom[tied]
    # Neighbours also differ by signal, so ties take over once there are many.
    say = OVERLAP * len(squares) * min(1, len(squares) / freedom) ** 2
    return float((say * level + scatter) / (say + freedom))


def _capped_mean(squares: Floats) -> float:
    level = np.median(squares) / MEDIAN_SQUARE
    for _ in range(4):
        level = np.minimum(squares, CAP * level).mean() / CAPPED_SHARE
    return float(level)


def _winsorise(squares: Floats) -> Floats:
    """Cap the few largest squares at ten times the next, if that is not 0."""
    rank = len(squares) - 1 - min(N_SPOILT, len(squares) // 4)
    return np.minimum(squares, 10 * np.partition(squares, rank)[rank] or np.inf)


def _level_of_ties(sample: Sample, level: Floats, floor: float) -> Floats:
    """Improve a constant ``level`` from the scatter among tied rows."""
    squares = np.minimum(sample.scatter, TIE_CAP * sample.freedom * level)
    constant = (squares.sum() + level[0]) / (sample.freedom.sum() + 1)
    local = _local_level(squares, sample.freedom, floor)
    return np.maximum(np.full(len(level), constant) if local is None else local, floor)


def _local_level(squares: Floats, freedom: Floats, floor: float) -> Floats | None:
    """A smooth of the log variance over bins, or None if it does not clearly vary."""
    n_bins = int(
        min(freedom.sum() / FREEDOM_PER_BIN, BINS_PER_ROOT * np.sqrt(freedom.sum()))
    )
    if n_bins < 3:
        return None
    middles = (np.cumsum(freedom) - freedom / 2) / freedom.sum() * n_bins
    _, bins = np.unique(np.minimum(middles, n_bins - 1) // 1, return_inverse=True)
    sizes = np.maximum(np.bincount(bins, freedom), 1)
    readings = np.log(np.maximum(np.bincount(bins, squares) / sizes, floor))
    logs = smooth_logs(
        readings, special.polygamma(1, sizes.mean() / 2), VARYING_PENALTY
    )
    if np.ptp(logs) == 0:
        return None
    # The mean of a log is too low, so match the mean of the variances themselves.
    logs += np.log(np.average(np.exp(np.minimum(readings - logs, STRAY)), None, sizes))
    ranks = np.arange(len(squares))
    return np.exp(np.interp(ranks, np.bincount(bins, ranks) / np.bincount(bins), logs))


def noise_level(t: Floats, sample: Sample, varying: bool) -> Floats:
    """The level from neighbours and ties alone."""
    first, floor = _first_level(t, sample)
    level = np.full(len(t), first)
    if not varying:
        return level
    if sample.freedom.sum() > len(t):
        return _level_of_ties(sample, level, floor)
    local = _level_of_neighbours(t, sample, floor)
    return level if local is None else np.maximum(local, floor)
