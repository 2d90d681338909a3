"""The training rows in a standard form: sorted, distinct and free of units."""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Integers

LEAST_WEIGHT = 1e-30  # of the heaviest row; lighter ones could not affect the fit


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
    unit = _power_of_two(weights.max())
    kept = np.flatnonzero(weights / unit > LEAST_WEIGHT)
    order = kept[np.argsort(X[kept, 0])]
    if np.any(X[order[1:], 0] == X[order[:-1], 0]):
        order = kept[np.lexsort((y[kept], *X[kept].T[::-1]))]
    X, y = X[order], y[order]
    new_x = np.append(True, np.any(X[1:] != X[:-1], axis=1))
    starts = np.flatnonzero(new_x | np.append(True, y[1:] != y[:-1]))
    X, y = X[starts], y[starts]
    totals = np.add.reduceat(weights[order] / unit, starts)

    _, level, sizes = np.unique(y, return_inverse=True, return_counts=True)
    counts = np.ones(len(y))
    if _are_replicates(weights, totals, np.cumsum(new_x)[starts], sizes[level]):
        counts = totals * unit
    shares = np.bincount(level, counts / counts.sum())
    centre = float(np.partition(y, len(y) // 2)[len(y) // 2])
    scale = _power_of_two(np.abs(y / 2 - centre / 2).max())
    return Table(
        X,
        y / scale - centre / scale,
        totals / totals.max(),
        counts,
        centre,
        scale,
        unit * float(totals.max()),
        float(
            shares @ shares - np.sum((counts / counts.sum()) ** 2) * (counts.max() == 1)
        ),
    )


def _power_of_two(value: float) -> float:
    """A divisor of about that size which rounds nothing."""
    return float(np.ldexp(1.0, min(np.frexp(value)[1], 1023)))


def _are_replicates(
    weights: Floats, totals: Floats, site: Integers, n_with_same_y: Integers
) -> bool:
    """Whether identical rows are separate observations rather than copies.

    They are when x and y both take few values, as with counts at fixed doses. When
    either is continuous they can only be copies, which say nothing about the noise.
    """
    if weights.max() > 2**53 or np.any(weights % 1):
        return False
    common = (np.bincount(site)[site] > 1) & (n_with_same_y > 1)
    return bool(totals @ common > totals.sum() / 4)
