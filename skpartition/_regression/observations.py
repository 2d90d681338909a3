"""The training rows as independent observations, in a standard order."""

from dataclasses import dataclass

import numpy as np

from .._counts import total_count
from .._typing import Floats, Integers
from .copies import find_copies

DISCRETE = 0.05  # the chance of two equal y, above which y is a count or a label
MOST_REPEATS = 2**15  # rows that a table of counts is written out to


@dataclass(frozen=True)
class ObservedRows:
    X: Floats  # (n, n_features), with NaN for gaps
    y: Floats
    weights: Floats  # relative precisions, with a mean of 1
    weight_unit: float  # the caller's weight of a row whose weight here is 1
    multiplicity: float  # above 1 if the counts were too many to write out
    source: Integers  # the observation of each of the caller's rows; -1 for none
    is_discrete: bool


def observe(X: Floats, y: Floats, weights: Floats, keep_order: bool) -> ObservedRows:
    """Copies of a row become one observation with all their weight, and a cell of a
    contingency table as many observations as it counts."""
    comparable = np.where(np.isnan(X), np.inf, X)
    copies = find_copies(comparable, y, weights)
    rows = copies.order
    group: Integers = np.arange(len(rows))
    if keep_order:
        rows = np.sort(rows)
        if X.shape[1] == 1:
            rows = rows[np.argsort(comparable[rows, 0], kind="stable")]
    elif not copies.are_observations:
        group = np.repeat(
            group[: len(copies.starts)], np.diff(copies.starts, append=len(rows))
        )
    firsts = rows[np.unique(group, return_index=True)[1]]
    totals = np.bincount(group, weights[rows] / copies.unit)
    source = np.full(len(y), -1)
    source[rows] = group

    unit, multiplicity = copies.unit, 1.0
    if copies.is_contingency_table and not keep_order:
        count = total_count(totals / totals.max())
        if count > len(totals):
            counts = np.round(totals * (count / totals.sum()))
            share = min(MOST_REPEATS / count, 1)
            repeats = np.ceil(share * counts).astype(np.intp)
            unit, totals = unit * totals.sum() / count, counts
            source[rows] = np.cumsum(repeats) - 1
            firsts, totals = firsts.repeat(repeats), (totals / repeats).repeat(repeats)
            multiplicity = max(count / len(firsts), 1)
    return ObservedRows(
        X[firsts],
        y[firsts],
        totals / totals.mean(),
        float(unit * totals.mean()),
        multiplicity,
        source,
        copies.discreteness > DISCRETE,
    )
