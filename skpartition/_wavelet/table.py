"""The training rows in a standard form: sorted, distinct and free of units."""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats

LEAST_WEIGHT = 1e-30  # of the heaviest row; lighter ones could not affect the fit
DISCRETE = 0.05  # the chance of two equal y, above which y is a count or a label
RECURRING_SHARE = 0.25  # of rows whose x and y both recur, in a table of replicates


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

    @property
    def is_discrete(self) -> bool:
        return self.discreteness > DISCRETE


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

    _, value, sizes = np.unique(y, return_inverse=True, return_counts=True)
    shares = totals / totals.sum()
    discreteness = max(np.sum(np.bincount(value, shares) ** 2) - shares @ shares, 0)
    # Identical rows are separate observations when x and y both take few values, as
    # with counts at fixed doses. If either is continuous they can only be copies,
    # which say nothing about the noise.
    site = np.cumsum(new_x)[starts]
    recurring = shares @ ((np.bincount(site)[site] > 1) & (sizes[value] > 1))
    whole = weights.max() < 2**53 and not np.any(weights % 1)
    replicated = whole and recurring > RECURRING_SHARE * (1 - discreteness)
    centre = float(np.partition(y, len(y) // 2)[len(y) // 2])
    scale = _power_of_two(np.abs(y / 2 - centre / 2).max())
    return Table(
        X,
        y / scale - centre / scale,
        totals / totals.max(),
        totals * unit if replicated else np.ones(len(y)),
        centre,
        scale,
        unit * float(totals.max()),
        float(discreteness),
    )


def _power_of_two(value: float) -> float:
    """A divisor of about that size which rounds nothing."""
    return float(np.ldexp(1.0, min(np.frexp(value)[1], 1023)))
