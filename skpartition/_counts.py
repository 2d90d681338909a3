"""Weights that count observations."""

import numpy as np

from ._typing import Floats

MAX_TOTAL_COUNT = 1e9


def total_count(weights: Floats) -> float:
    """The smallest total that makes the weights whole numbers, or 0 if none does.

    Only ratios are used, since scaling all the weights must change nothing.
    """
    unit = weights.min()
    while weights.sum() < MAX_TOTAL_COUNT * unit and unit > 1e-7:
        counts = weights / unit
        remainders = np.abs(counts - counts.round())
        if remainders.max() < 1e-6:
            return float(counts.round().sum())
        unit *= remainders[remainders >= 1e-6].min()  # Euclid's algorithm
    return 0.0
