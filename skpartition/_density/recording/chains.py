"""How many consecutive rows of a chain or a time series are worth one observation."""

import numpy as np
from scipy import fft

from ..._typing import Floats, Integers

CHAIN_ROWS = 20_000  # that the autocorrelations are read from
TESTED_ROWS = 2000
# A chain rises as often as it falls. This many standard errors off, it is an index.
INDEX_ERRORS = 4
# In four times the steps, noise moves no farther, a random walk twice as far, and a
# smooth trend four times as far.
MIN_WANDER, MAX_WANDER = 1.25, 2.6
TREND_LAG = 8  # at which a trend stands out from the noise on it
MIN_RUNS = 40


def run_lengths(X: Floats, smooth: Integers) -> Floats:
    """For each column, how many consecutive rows are worth one observation.

    Sorted rows also resemble their neighbours. So where some column is an index, such
    as a step number or a sort key, a smooth trend in another is no sign of a chain.
    """
    lengths, X = np.ones(X.shape[1]), X[:CHAIN_ROWS]
    if len(X) < 2 * MIN_RUNS:
        return lengths
    with np.errstate(over="ignore", invalid="ignore"):
        moves = np.diff(X[:TESTED_ROWS, smooth], axis=0)
    rises, falls = (moves > 0).sum(axis=0), (moves < 0).sum(axis=0)
    is_index = np.abs(rises - falls) > INDEX_ERRORS * np.sqrt(rises + falls)
    for j in smooth[~is_index]:
        x = X[~np.isnan(X[:, j]), j] / 2
        if len(x) < 2 * MIN_RUNS or _wander(x[:TESTED_ROWS], 1) <= MIN_WANDER:
            continue
        if not is_index.any() or _wander(x[:TESTED_ROWS], TREND_LAG) < MAX_WANDER:
            lengths[j] = _run_length(np.clip(x, *np.quantile(x, [0.01, 0.99])))
    # An index tells apart no more observations than the other columns have.
    lengths[smooth[is_index]] = min(lengths[smooth[~is_index]], default=1)
    return lengths


def _wander(x: Floats, lag: int) -> float:
    """How much farther x moves in four times ``lag`` steps than in ``lag``."""
    near, far = (np.abs(x[k:] - x[:-k]) for k in (lag, 4 * lag))
    most = np.partition(far, len(far) * 9 // 10)[len(far) * 9 // 10]
    if most == 0:  # There are only the rare jumps between sorted classes.
        return 1.0
    near, far = (np.minimum(moves, most) / most for moves in (near, far))
    return float(far.mean() / (near.mean() + 1e-300))


def _run_length(x: Floats) -> float:
    """Half the autocorrelation time: a density's shape is forgotten before its mean."""
    x = (x - x[0]) / (np.ptp(x) or 1)
    spectrum = np.abs(fft.rfft(x - x.mean(), 2 * len(x))) ** 2
    covariances = fft.irfft(spectrum)[: len(x)]
    positive = covariances[: np.argmax(covariances <= 0)]
    length = positive.sum() / (covariances[0] or 1) - 0.5
    return float(np.clip(length, 1, len(x) / MIN_RUNS))
