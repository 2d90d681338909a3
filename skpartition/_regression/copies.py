"""Which rows repeat one another, and whether a repeat is a new observation."""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Integers

LEAST_WEIGHT = 1e-30  # of the heaviest row; lighter ones could not affect the fit
RECURRING_SHARE = 0.25  # of rows whose x and y both recur, in a table of replicates
TALLY_REPEATS, TALLY_VALUES = 4, 10  # rows for each run, and values of y, in a tally


@dataclass(frozen=True)
class Copies:
    """The rows that have weight, sorted by X and then y, in runs of equal rows."""

    order: Integers
    starts: Integers  # of each run, within ``order``
    totals: Floats  # the weight of each run, in units of ``unit``
    unit: float
    discreteness: float  # the chance that two rows have the same y
    coarse: bool  # whether x and y take so few values that rows coincide by chance
    # That, or x decides a y of few values. No x then has a second y to show it by.
    are_observations: bool
    # The rows are distinct, and most have one with the same x and the next value of y.
    is_contingency_table: bool


def find_copies(X: Floats, y: Floats, weights: Floats) -> Copies:
    unit = power_of_two(weights.max())
    kept = np.flatnonzero(weights / unit > LEAST_WEIGHT)
    order = kept[np.argsort(X[kept, 0])]
    if np.any(X[order[1:], 0] == X[order[:-1], 0]):
        order = kept[np.lexsort((y[kept], *X[kept].T[::-1]))]
    X, y = X[order], y[order]
    new_x = np.append(True, np.any(X[1:] != X[:-1], axis=1))
    starts = np.flatnonzero(new_x | np.append(True, y[1:] != y[:-1]))
    totals = np.add.reduceat(weights[order] / unit, starts)

    _, value, sizes = np.unique(y[starts], return_inverse=True, return_counts=True)
    shares = totals / totals.sum()
    discreteness = max(np.sum(np.bincount(value, shares) ** 2) - shares @ shares, 0)
    # Equal rows are separate observations when x and y both take few values, as with
    # counts at fixed doses. If either is continuous they can only be copies.
    site = np.cumsum(new_x)[starts]
    recurring = shares @ ((np.bincount(site)[site] > 1) & (sizes[value] > 1))
    coarse = bool(recurring > RECURRING_SHARE * (1 - discreteness))
    is_tally = len(order) >= TALLY_REPEATS * len(starts) and len(sizes) <= TALLY_VALUES
    is_next = (np.diff(site) == 0) & (np.diff(value) == 1)
    adjacent = np.mean(np.append(is_next, False) | np.append(False, is_next))
    return Copies(
        order,
        starts,
        totals,
        unit,
        float(discreteness),
        coarse,
        coarse or is_tally,
        coarse and len(starts) == len(order) and bool(adjacent > 0.5),
    )


def power_of_two(value: float) -> float:
    """A divisor of about that size which rounds nothing."""
    return float(np.ldexp(1.0, min(int(np.frexp(value)[1]), 1023)))
