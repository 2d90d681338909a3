"""The training rows in a standard form: sorted, distinct and free of units."""

from dataclasses import dataclass

import numpy as np

from ..._typing import Floats
from ..copies import find_copies, power_of_two


@dataclass(frozen=True)
class Table:
    X: Floats
    y: Floats  # (y - centre) / scale, from -2 to 2
    weights: Floats  # relative precisions, at most 1
    counts: Floats  # how many independent observations each row stands for
    centre: float
    scale: float
    weight_unit: float  # the caller's weight of a row whose weight here is 1
    discreteness: float  # the chance that two rows have the same y


def make_table(X: Floats, y: Floats, weights: Floats) -> Table:
    """Merge identical rows, so that a weight and a repeat give the same fit."""
    copies = find_copies(X, y, weights)
    firsts, totals = copies.order[copies.starts], copies.totals
    X, y = X[firsts], y[firsts]
    whole = weights.max() < 2**53 and not np.any(weights % 1)
    centre = float(np.partition(y, len(y) // 2)[len(y) // 2])
    scale = power_of_two(np.abs(y / 2 - centre / 2).max())
    return Table(
        X,
        y / scale - centre / scale,
        totals / totals.max(),
        totals * copies.unit if whole and copies.coarse else np.ones(len(y)),
        centre,
        scale,
        copies.unit * float(totals.max()),
        copies.discreteness,
    )
