"""Rules between two columns that every training row keeps, and chance would not.

They bound the support of the recorded rows, as an exact sum does. A smooth density
always leaks a little past such a bound, so a draw that breaks one is made again.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask


def states_of(x: Floats, values: Floats) -> Integers:
    """Each entry's place in the sorted ``values``, or else their number."""
    places = np.searchsorted(values, x)
    return np.where(np.append(values, np.nan)[places] == x, places, len(values))


@stored("constraints")
@dataclass(frozen=True, eq=False)
class Constraints:
    orders: NDArray[np.int32]  # (n_orders, 2): the first column never passes the second
    # Columns with structural zeros. Each has a state for each of its ``values``, and
    # one more for all others.
    columns: list[int]
    values: list[Floats]
    never_meet: Mask  # (n_states, n_states), with each column's states in turn

    def __post_init__(self) -> None:
        require_array("orders", self.orders, np.int32, (None, 2))
        for own in self.values:
            require_array("values", own, np.float64, (None,))
        require(len(self.columns) == len(self.values), "constraints lack values")
        n_states = int(self._firsts[-1])
        require_array("never_meet", self.never_meet, np.bool_, (n_states, n_states))

    @property
    def features(self) -> set[int]:
        return {*self.orders.ravel().tolist(), *self.columns}

    @cached_property
    def _firsts(self) -> Integers:
        return np.cumsum([0, *(len(own) + 1 for own in self.values)])

    def hold(self, X: Floats) -> Mask:
        """Which rows keep them all. A missing value breaks none."""
        broken = np.zeros(len(X), dtype=bool)
        for lower, upper in self.orders.tolist():
            broken |= X[:, lower] > X[:, upper]
        if self.columns:
            X, firsts = X[:, self.columns], self._firsts[:-1]
            states = firsts + np.transpose(
                list(map(states_of, X.T, self.values, strict=True))
            )
            states[np.isnan(X)] = -1
            never_meet = np.pad(self.never_meet, (0, 1))
            for own in states.T:
                broken |= never_meet[own[:, None], states].any(axis=1)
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
        )
