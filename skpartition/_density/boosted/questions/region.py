"""A box: ranges of numbers, perhaps with holes, and sets of categories' codes."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from skpartition._persistence import require_array, stored
from skpartition._typing import Floats, Mask


@stored("region")
@dataclass(frozen=True, eq=False)
class Region:
    bounds: Floats  # (n_features, 2); an open side is infinite
    allowed: dict[int, Mask] = field(default_factory=dict)
    # (n_holes, 2): sorted intervals that do not overlap, and are left out of a range.
    holes: dict[int, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_array("bounds", self.bounds, np.float64, (None, 2))
        for codes in self.allowed.values():
            require_array("allowed", codes, np.bool_, (None,))
        for holes in self.holes.values():
            require_array("holes", holes, np.float64, (None, 2))

    @classmethod
    def everywhere(cls, n_features: int) -> Self:
        return cls(np.tile([-np.inf, np.inf], (n_features, 1)))

    @cached_property
    def is_ranged(self) -> Mask:
        return (self.bounds[:, 0] > -np.inf) | (self.bounds[:, 1] < np.inf)

    @cached_property
    def has_holes(self) -> Mask:
        return np.isin(np.arange(len(self.bounds)), [*self.holes])

    @cached_property
    def is_confined(self) -> Mask:
        is_listed = np.isin(np.arange(len(self.bounds)), [*self.allowed])
        return self.is_ranged | self.has_holes | is_listed

    @property
    def is_empty(self) -> bool:
        is_flat = (self.bounds[:, 0] >= self.bounds[:, 1]).any()
        return bool(is_flat) or not all(map(np.any, self.allowed.values()))

    def __and__(self, other: Region) -> Region:
        lower = np.maximum(self.bounds[:, 0], other.bounds[:, 0])
        upper = np.minimum(self.bounds[:, 1], other.bounds[:, 1])
        allowed = {
            j: self.allowed.get(j, True) & other.allowed.get(j, codes)
            for j, codes in (self.allowed | other.allowed).items()
        }
        holes = {
            j: _union(np.r_[self.holes.get(j, own), other.holes.get(j, own)])
            for j, own in (self.holes | other.holes).items()
        }
        return Region(np.column_stack([lower, upper]), allowed, holes)

    def select(self, features: list[int]) -> Region:
        allowed = {features.index(j): codes for j, codes in self.allowed.items()}
        holes = {features.index(j): own for j, own in self.holes.items()}
        return Region(self.bounds[features], allowed, holes)

    def excludes(self, X: Floats) -> Mask:
        """Which rows have a value outside it. A gap is not outside."""
        outside = (self.bounds[:, 0] > X) | (self.bounds[:, 1] < X)
        return outside.any(axis=1) | self.forbids(X) | self.in_holes(X)

    def in_holes(self, X: Floats) -> Mask:
        inside = np.zeros(len(X), dtype=bool)
        for j, holes in self.holes.items():
            inside |= np.searchsorted(holes.ravel(), X[:, j]) % 2 == 1
        return inside

    def forbids(self, X: Floats) -> Mask:
        """The same, for the categories alone."""
        outside = np.zeros(len(X), dtype=bool)
        for j, codes in self.allowed.items():
            outside |= ~np.isin(X[:, j], np.flatnonzero(codes)) & ~np.isnan(X[:, j])
        return outside


def _union(intervals: Floats) -> Floats:
    lows, highs = np.sort(intervals, axis=0).T
    is_apart = lows[1:] > highs[:-1]
    return np.c_[lows[np.r_[True, is_apart]], highs[np.r_[is_apart, True]]]
