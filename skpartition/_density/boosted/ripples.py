"""Reweigh a mixture's components, where they ripple a column's margin.

Rows along one curve, as in a time series, need many narrow components. Each weighs what
chance put in its short stretch, so together they draw an even column as a comb. Their
weights can be mended without moving any row off the curve.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from ..._typing import Floats
from .mixture import Mixture
from .spline import Spline

N_BINS = 200  # of equal probability under the column's own estimate
# The margin must pass this far to either side of that estimate, this many times. Fewer
# swings are more often real than not.
RIPPLE, MIN_SWINGS = 0.15, 20
N_SWEEPS = 25


def without_ripples(
    mixture: Mixture, splines: list[Spline], flats: dict[int, Spline]
) -> Mixture:
    """``flats`` take some columns to normal scores by their own estimates."""
    if mixture.n_given or len(mixture.weights) < MIN_SWINGS:
        return mixture
    scores = ndtri(np.arange(1, N_BINS) / N_BINS)
    tables = [
        _bin_masses(
            mixture.margin([j]), splines[j].forward(flats[j].inverse(scores))[0]
        )
        for j in mixture.columns.tolist()
        if j in flats
    ]
    weights = mixture.weights
    # Only the worst: the other columns follow the curve, and so have real ripples too.
    table = max(tables, key=lambda table: _swings(weights @ table), default=None)
    if table is None or _swings(weights @ table) < MIN_SWINGS:
        return mixture
    for _ in range(N_SWEEPS):
        weights = weights * (table @ (1 / (N_BINS * weights @ table + 1e-12)))
    return replace(mixture, weights=weights / weights.sum())


def _bin_masses(margin: Mixture, edges: Floats) -> Floats:
    """(n_components, n_bins)."""
    below = ndtr((edges - margin.means) * margin.whitening[:, :, 0])
    return np.diff(below, prepend=0, append=1)


def _swings(masses: Floats) -> int:
    excess = N_BINS * masses - 1
    return int(np.count_nonzero(np.diff(np.sign(excess[np.abs(excess) > RIPPLE]))))
