"""Find the orders and the structural zeros that every row of a table keeps.

A rule counts if independent columns would have broken it too often for chance.
"""

import numpy as np
from scipy import sparse

from skpartition._typing import Floats, Integers, Mask

from ..constraints import Constraints, states_of
from .corrections.scored import chance_evidence
from .observations import Observations

SCREENING_ROWS = 32  # which rule out nearly all orders at once
COMMON_SHARE = 0.03  # of the rows, for a value of a smooth number to be a state
MAX_STATES = 2000  # Time and memory grow with their square.


def find_constraints(data: Observations, order: list[int]) -> Constraints | None:
    """``order`` is that in which the model draws the columns."""
    X, worth = data.recorded, data.weights.sum() / len(data.weights)
    is_number = np.array([not feature.n_categories for feature in data.features])
    orders = _orders(X, is_number, worth)
    values = [
        tally.values
        if feature.n_categories or len(feature.levels)
        else tally.values[tally.counts > max(COMMON_SHARE * len(X), 1)]
        for feature, tally in zip(data.features, data.tallies, strict=True)
    ]
    sizes = np.array([len(own) + 1 for own in values])
    columns = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 1) :]
    columns = columns[sizes[columns].cumsum() <= MAX_STATES]
    columns = np.compress(np.isin(order, columns), order)
    never_meet, counts = np.zeros((0, 0), bool), np.zeros(0)
    if len(columns):
        never_meet, counts = _never_meet(
            X[:, columns], [values[j] for j in columns], worth
        )
    owners = columns.repeat(sizes[columns])
    columns = columns[np.isin(columns, owners[never_meet.any(axis=1)])]
    kept = np.isin(owners, columns)
    if not (len(orders) or len(columns)):
        return None
    never_meet = np.ascontiguousarray(never_meet[kept][:, kept])
    listed = columns.tolist()
    return Constraints(
        orders, listed, [values[j] for j in listed], never_meet, counts[kept]
    )


def _orders(X: Floats, is_number: Mask, worth: float) -> np.ndarray:
    """``worth`` is the observations in one row."""
    possible = np.outer(is_number, is_number) & ~np.eye(len(is_number), dtype=bool)
    possible &= np.fmax.reduce(X)[:, None] > np.fmin.reduce(X)
    for row in X[:SCREENING_ROWS]:
        possible &= ~(row[:, None] > row)
    orders, least = [], chance_evidence(len(is_number) ** 2)
    for j in np.flatnonzero(possible.any(axis=1)).tolist():
        others = np.flatnonzero(possible[j])
        for k in others[~(X[:, [j]] > X[:, others]).any(axis=0)].tolist():
            lower, upper = X[:, [j, k]][~np.isnan(X[:, [j, k]]).any(axis=1)].T
            expected = np.searchsorted(np.sort(upper), lower).sum() / max(len(lower), 1)
            if worth * expected > least:
                orders.append([j, k])
    return np.array(orders, np.int32).reshape(-1, 2)


def _never_meet(X: Floats, values: list[Floats], worth: float) -> tuple[Mask, Floats]:
    """The empty cells of each two-way table that are structural, and each state's rows.

    Such a cell would be well filled by chance. Or the empty cells together would be,
    and no cell holds a single row, so that by Good and Turing's estimate a new row
    would hardly ever fill one. That is how a town fixes its county.
    """
    sizes = np.array([len(own) + 1 for own in values])
    firsts, owners = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
    states = firsts + np.transpose(list(map(states_of, X.T, values, strict=True)))
    rows, columns = np.nonzero(~np.isnan(X))
    members = sparse.csr_array(
        (np.ones(len(rows)), (rows, states[rows, columns])), (len(X), sizes.sum())
    )
    counts = (members.T @ members).toarray()

    def across(cells: np.ndarray | Integers) -> Floats:
        """Each cell's total over the row of its own two-way table."""
        return np.add.reduceat(cells, firsts, axis=1, dtype=np.float64)[:, owners]

    def by_table(cells: np.ndarray) -> Floats:
        return across(across(cells).T)

    margins = across(counts)
    expected = worth * margins * margins.T / by_table(counts).clip(1)
    # A state that was seen once says nothing of what it goes with.
    is_judged = (margins > 1) & (margins.T > 1) & (owners[:, None] != owners)
    is_empty, least = is_judged & (counts == 0), chance_evidence(counts.size)
    is_closed = by_table(is_judged & (counts == 1)) == 0
    is_closed &= by_table(is_empty * expected) > least
    return is_empty & ((expected > least) | is_closed), counts.diagonal()
