"""What a partition search is given: weighted rows, and the cuts that it may make."""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Integers


@dataclass(frozen=True, eq=False)
class CutRules:
    """The arrays have one row per feature."""

    box: Floats  # the (low, high) to partition
    core: Floats  # cuts fall strictly within this (low, high)
    depth: Integers  # the most cuts on the way to any region
    step: Floats  # if above 0, cuts fall midway between values of a lattice
    anchor: Floats  # a value of that lattice
    n_cuts: int  # equally spaced candidates per side

    @property
    def n_choices(self) -> int:
        return max(int(np.count_nonzero(self.depth)), 1) * self.n_cuts

    @property
    def most_gain(self) -> float:
        """A bound on a cut's gain per row: a lattice may halve the narrowest half."""
        return float(np.log(2 * (self.n_cuts + 1)))


@dataclass(frozen=True, eq=False)
class WeightedRows:
    X: Floats
    weights: Floats
    worth: float  # in independent observations, which gains and penalties count

    @property
    def unit(self) -> float:
        """The worth of a weight of 1."""
        return self.worth / float(self.weights.sum())

    def sample(self, size: int, rng: np.random.Generator) -> WeightedRows:
        """At most ``size`` rows, one from each equal stretch of the total weight."""
        if len(self.X) <= size:
            return self
        marks = (np.arange(size) + rng.random(size)) / size
        if self.weights.min() == self.weights.max():
            chosen = np.minimum(marks * len(self.X), len(self.X) - 1).astype(int)
        else:
            ends = np.cumsum(self.weights)
            chosen = np.searchsorted(ends[:-1], marks * ends[-1])
        rows, times = np.unique(chosen, return_counts=True)
        return WeightedRows(self.X[rows], times.astype(float), min(self.worth, size))
