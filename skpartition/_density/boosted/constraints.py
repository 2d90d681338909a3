"""Rules between two columns that every training row keeps, and chance would not.

They bound the support of the recorded rows, as an exact sum does. A smooth density
always leaks a little past such a bound. A value that the earlier ones fix is set, and a
draw that still breaks a rule is made again.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask

FIXED_SHARE = 0.9  # of the rows in the permitted states, for one of them to be fixed


def states_of(x: Floats, values: Floats) -> Integers:
    """Each entry's place in the sorted ``values``, or else their number."""
    places = np.searchsorted(values, x)
    return np.where(np.append(values, np.nan)[places] == x, places, len(values))


@stored("constraints")
@dataclass(frozen=True, eq=False)
class Constraints:
    orders: NDArray[np.int32]  # (n_orders, 2): the first column never passes the second
    # Columns with structural zeros, in the model's order. Each has a state for each of
    # its ``values``, and one more for all others.
    columns: list[int]
    values: list[Floats]
    never_meet: Mask  # (n_states, n_states), with each column's states in turn
    counts: Floats  # (n_states,): the training rows in each

    def __post_init__(self) -> None:
        require_array("orders", self.orders, np.int32, (None, 2))
        for own in self.values:
            require_array("values", own, np.float64, (None,))
        require(len(self.columns) == len(self.values), "constraints lack values")
        n_states = int(self._firsts[-1])
        require_array("never_meet", self.never_meet, np.bool_, (n_states, n_states))
        require_array("counts", self.counts, np.float64, (n_states,))

    @property
    def features(self) -> set[int]:
        return {*self.orders.ravel().tolist(), *self.columns}

    @cached_property
    def _firsts(self) -> Integers:
        return np.cumsum([0, *(len(own) + 1 for own in self.values)])

    def _states(self, X: Floats) -> Integers:
        """(n_rows, n_columns), with -1 for a missing value."""
        states = np.empty((len(X), len(self.columns)), np.intp)
        for k, (x, values) in enumerate(
            zip(X.T[self.columns], self.values, strict=True)
        ):
            states[:, k] = np.where(
                np.isnan(x), -1, self._firsts[k] + states_of(x, values)
            )
        return states

    @cached_property
    def _padded(self) -> Mask:
        return np.pad(self.never_meet, (0, 1))

    def settle(self, X: Floats, known: Mask) -> None:
        """Set in place each wrong value that the earlier columns all but fix.

        To draw such rows again would thin out just those that the density blurs, such
        as the schools of one large district, which share several exact values.
        """
        states = self._states(X)
        for k, j in enumerate(self.columns):
            is_wrong = self._padded[states[:, [k]], states[:, :k]].any(axis=1)
            rows, own = (
                np.flatnonzero(is_wrong & ~known[:, j]),
                slice(*self._firsts[k : k + 2]),
            )
            counts = self.counts[own] * ~self._padded[:, own][states[rows, :k]].any(
                axis=1
            )
            best = counts[:, :-1].argmax(axis=1)
            is_fixed = counts[range(len(rows)), best] > FIXED_SHARE * counts.sum(axis=1)
            X[rows[is_fixed], j] = self.values[k][best[is_fixed]]
            states[rows[is_fixed], k] = own.start + best[is_fixed]

    def hold(self, X: Floats) -> Mask:
        """Which rows keep them all. A missing value breaks none."""
        broken, states = np.zeros(len(X), dtype=bool), self._states(X)
        for lower, upper in self.orders.tolist():
            broken |= X[:, lower] > X[:, upper]
        for k in range(len(self.columns)):
            broken |= self._padded[states[:, [k]], states[:, :k]].any(axis=1)
        return ~broken

    def select(self, features: Integers) -> Self:
        """Those among these features, numbered by their place in that list."""
        places = {j: k for k, j in enumerate(features.tolist())}
        orders = [
            [places[j] for j in pair]
            for pair in self.orders.tolist()
            if set(pair) <= places.keys()
        ]
        kept = [k for k, j in enumerate(self.columns) if j in places]
        states = np.isin(self.columns, features).repeat(np.diff(self._firsts))
        return type(self)(
            np.array(orders, np.int32).reshape(-1, 2),
            [places[self.columns[k]] for k in kept],
            [self.values[k] for k in kept],
            np.ascontiguousarray(self.never_meet[states][:, states]),
            self.counts[states],
        )
