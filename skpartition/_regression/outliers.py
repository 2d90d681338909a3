"""How far each row is trusted, given its held-out error.

An outlier is a row whose error lies far beyond the end of the others' tail. It is
judged afresh in each round, and meanwhile has the variance that makes its error a mild
one. Alone it then moves nothing, but rows that agree and share a cause in X add up to
evidence for a term, which explains them.
"""

import numpy as np
from scipy import ndimage

from .._typing import Floats, Mask

TAIL_SIZE = 20  # values that show how heavy the tail is, below a possible break
LIGHTEST_TAIL = 0.15  # the mean log excess of such values; a normal tail has about this
BREAK = 8.0  # such excesses; the tail itself leaves a gap that wide once in 3,000
SPIKE = 4.0  # robust deviations, beyond which outliers="ignore" sets a row aside
IGNORED = 1e-6  # the deviations that such a row then counts as
SPIKE_WINDOW = 21  # rows, whose median follows a peak but not a few spikes
CORE = 2.2  # robust deviations, within which a row is trusted fully
WORTHWHILE = 0.75  # the most that distrust may leave of the variance of the fit
LOPSIDED = 2.5  # standard errors
LEAST_RESPONSE = 0.1  # of the fit to a shift of y; with less its variance is unbounded
MEDIAN_SIZE = 0.6745  # of a normal error, in deviations
FAR = 10.0  # robust deviations, at which a few far values cannot hide many near ones


def least_step(y: Floats) -> float:
    """From the middle y to the nearest other. Where most y are equal the errors are
    tiny, and yet a miss of one step is ordinary."""
    distances = np.abs(y - np.partition(y, len(y) // 2)[len(y) // 2])
    return float(distances.min(where=distances > 0, initial=distances.max()))


def find_outliers(z: Floats, policy: str, X: Floats, steps: Floats | float = 0) -> Mask:
    """By the standardised held-out errors. ``steps`` is the least step of y in their
    units."""
    if policy == "keep":
        return np.zeros(len(z), bool)
    if policy == "auto":
        return _find_wild(np.maximum(np.abs(z), steps), _most_isolated(len(z)))
    if X.shape[1] > 1:
        z = z - np.median(z)
    else:  # a whole run of far rows is a peak that the fit has yet to find
        order, z = np.argsort(X[:, 0]), z.copy()
        z[order] -= ndimage.median_filter(z[order], SPIKE_WINDOW, mode="mirror")
    return np.abs(z) > (SPIKE * robust_deviation(z) or np.inf)


def outlier_precisions(errors: Floats, policy: str) -> Floats:
    return (SPIKE if policy == "auto" else IGNORED) ** 2 / np.maximum(errors**2, 1e-100)


def _most_isolated(n_rows: int) -> int:
    """More wild values than this are a tail that recurs, and part of the mean."""
    return max(int(min(n_rows**0.25, n_rows / 100)), 1)


def _find_wild(sizes: Floats, most: int) -> Mask:
    """The few values, if any, that lie far beyond where the others' tail ends."""
    tail = min(TAIL_SIZE, len(sizes) // 3)
    if tail < 3:
        return np.zeros(len(sizes), bool)
    first = max(len(sizes) - most - tail - 1, 0)
    top = np.sort(np.partition(sizes, first)[first:])[::-1]
    logs = np.log(top[top > 0])
    counts = np.arange(1, len(logs) - tail)
    before = np.append(0, np.cumsum(logs))
    excess = (before[counts + tail] - before[counts]) / tail - logs[counts + tail]
    breaks = logs[counts - 1] - logs[counts] > BREAK * np.maximum(excess, LIGHTEST_TAIL)
    return sizes > (top[counts[breaks][-1]] if breaks.any() else np.inf)


def robust_deviation(z: Floats) -> float:
    return float(np.median(np.abs(z)) / MEDIAN_SIZE)


def weigh_tails(z: Floats, freedom: Floats) -> Floats | None:
    """Lower weights for far residuals, if that gains precision and keeps the mean.

    A row that is set aside has no freedom.
    """
    core = robust_deviation(z[freedom > 0])
    if not core:
        return None
    shares = freedom / freedom.sum()
    weights = (CORE * core / np.maximum(np.abs(z), CORE * core)) ** 2
    response = max(shares @ np.where(weights < 1, -weights, 1), LEAST_RESPONSE)
    variance = shares @ (weights * z) ** 2 / response**2  # of an M-estimate, per row
    dropped = z * (1 - weights) * (freedom > 0)
    is_lopsided = any(
        part.sum() ** 2 > LOPSIDED**2 * (part @ part)
        for part in (dropped, dropped.clip(-FAR * core, FAR * core))
    )
    if is_lopsided or variance > WORTHWHILE * (shares @ z**2):
        return None
    return weights / (shares @ weights) / variance
