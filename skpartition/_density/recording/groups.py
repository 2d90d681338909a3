"""Groups of rows that are not independent: copies, subjects and runs of a chain.

The rows of a group could vouch for each other. So a group is held out whole, and what
its rows share is one observation.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, spatial

from ..._typing import Floats, Integers, Mask
from .values import MAX_COPIES

MAX_SEARCHED_ROWS = 200_000
MIN_COPIED_SHARE = 0.3
N_PROBES = 32
# The volume from a knot's rim to the next row over the knot's own, and the least ratio
# of their radii, which counts in many columns.
KNOT_VOLUMES = 300
KNOT_RADII = 3


@dataclass(frozen=True, eq=False)
class RowGroups:
    labels: Integers  # (n_rows,): from 0, with none unused

    @classmethod
    def of(cls, keys: np.ndarray) -> Self:
        """Rows with equal keys. A missing key equals no other."""
        return cls(np.unique(keys, return_inverse=True, equal_nan=False)[1])

    @classmethod
    def of_near_copies(cls, X: Floats) -> Self:
        """Small knots of whole rows with empty space around them, if they are common.

        A few rows are probed for the distance that parts a knot from the rest.
        """
        keys, whole = np.arange(len(X)), np.flatnonzero(~np.isnan(X).any(axis=1))
        if not (X.shape[1] and 2 * MAX_COPIES < len(whole) <= MAX_SEARCHED_ROWS):
            return cls(keys)
        X = X[whole]
        low, middle, high = np.quantile(
            X[:: len(X) // 500 + 1], [0.1, 0.5, 0.9], axis=0
        )
        with np.errstate(all="ignore"):
            Z = np.nan_to_num(np.arcsinh((X - middle) / (high - low))).clip(-99, 99)
        if reach := _knot_reach(Z):
            near = spatial.KDTree(Z).query(Z, MAX_COPIES + 1, 0, 2, reach)[1]
            rows, ranks = np.nonzero(near < len(Z))
            links = sparse.coo_array(
                (ranks >= 0, (rows, near[rows, ranks])), (len(Z),) * 2
            )
            knots = cls(sparse.csgraph.connected_components(links, directed=False)[1])
            keys[whole] = whole[knots.split(knots.sizes > MAX_COPIES).firsts]
        return cls.of(keys)

    @property
    def counts(self) -> Integers:
        """The rows in each group."""
        return np.bincount(self.labels)

    @property
    def sizes(self) -> Integers:
        """The rows in each row's group."""
        return self.counts[self.labels]

    @property
    def firsts(self) -> Integers:
        """The first row of each row's group."""
        return np.unique(self.labels, return_index=True)[1][self.labels]

    def split(self, rows: Mask) -> Self:
        """With each of these rows in a group of its own."""
        return self.of(np.where(rows, np.nan, self.labels))

    def in_runs(self, times: Integers) -> Self:
        """Only rows that follow each other stay together, and labels rise with time."""
        changes = np.diff(self.labels[np.argsort(times)]) != 0
        return type(self)(np.r_[0, changes.cumsum()][times])

    def merge(self, X: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The first row of each group, in order, with the weight of them all."""
        rows = np.unique(self.firsts)
        totals = np.bincount(self.labels, weights).astype(np.float64)
        return X[rows], totals[self.labels[rows]]


def _knot_reach(Z: Floats) -> float:
    """The typical distance between a knot's rim and the next row; 0 if few have one."""
    nearest = [
        np.partition(spatial.distance.cdist([probe], Z)[0], MAX_COPIES)[
            : MAX_COPIES + 1
        ].copy()
        for probe in Z[:: len(Z) // N_PROBES]
    ]
    radii = np.sort(nearest)[:, 1:]
    jumps = radii[:, 1:] / np.where(radii > 0, radii, np.inf)[:, :-1]
    knotted = jumps.max(axis=1) > max(KNOT_VOLUMES ** (1 / Z.shape[1]), KNOT_RADII)
    if knotted.mean() < MIN_COPIED_SHARE:
        return 0.0
    rims = jumps.argmax(axis=1)[knotted]
    return float(np.median(np.sqrt(radii[knotted, rims] * radii[knotted, rims + 1])))
