"""What one column's repeated values mean: a step, levels, heaps or point masses."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..._typing import Floats, Integers, Mask

MAX_LEVELS = 49  # a column with more distinct values is smooth, however they repeat
MAX_LONE_SHARE = 0.25  # of a column's levels' rows, whose value no other row has
# The lattice of the commonest values wins, so that a few finer readings in a
# column of whole numbers do not turn the rest into a comb.
POPULAR_SHARE = 0.8
MIN_POPULAR_VALUES = 5
MAX_POINT_MASSES = 3  # inside the range; more such values are heaps
DOMINANCE = 4  # a point mass has this many times the rows of the values it is set by
CHANCE_TIES = 3  # rows that may share a value of a lattice without making a heap
HEAP_LAYER = 1.5  # the ratio of the heights of one layer of heaps and the next
MAX_COPIES = 32  # rows to one observation; a larger knot is a narrow peak
VALUES_PER_NAME = 2.4  # at most, on average, if a category is to explain the repeats
EVEN_GAPS = 0.4  # the typical log ratio of adjacent gaps; it is 1.1 for random values
MEDIAN_SQUARE = 0.455  # of a standard normal


@dataclass(frozen=True, eq=False)
class Tally:
    values: Floats  # distinct and sorted
    counts: Integers

    @classmethod
    def of(cls, x: Floats) -> Self:
        return cls(*np.unique(x[~np.isnan(x)], return_counts=True))

    @cached_property
    def has_levels(self) -> bool:
        """Whether the values are few, and a new row would most likely repeat one."""
        rest = self.counts.sum() - self.counts.max()
        return len(self.values) <= MAX_LEVELS and bool(
            np.sum(self.counts == 1) <= MAX_LONE_SHARE * rest
            or len(self.values) <= min(3, int(self.counts.max()))
        )

    @cached_property
    def spread(self) -> float:
        """The distance between the quartiles of the distinct values."""
        quartile = (len(self.values) - 1) // 4
        return float(self.values[-1 - quartile] - self.values[quartile])

    def find_step(self) -> float:
        """The spacing of the lattice that the values lie on, or 0."""
        values, counts = self.values, self.counts
        tied = counts.max() > 1
        if len(values) < (2 if tied else 6):
            return 0.0
        if self.has_levels:  # rare finer readings apart, each level needs its own cell
            common = values[counts >= min(0.01 * counts.sum(), np.sort(counts)[-2])]
            return _lattice_step(common) or float(np.diff(common).min())
        if tied and len(values) > MIN_POPULAR_VALUES:
            ranked = np.sort(counts)[-2::-1]  # the commonest value may be a point mass
            covering = np.searchsorted(ranked.cumsum(), POPULAR_SHARE * ranked.sum())
            popular = counts >= ranked[max(covering, MIN_POPULAR_VALUES - 2)]
            if not popular.all() and (step := _lattice_step(values[popular])):
                return step
        return _lattice_step(values)

    @cached_property
    def point_masses(self) -> Mask:
        """Values that tower over all others, or at an end over those beside them."""
        counts, found = self.counts, np.zeros(len(self.counts), dtype=bool)
        if self.has_levels or len(counts) < 2:
            return found
        for end, beside in (0, counts[1:4]), (-1, counts[-4:-1]):
            found[end] = counts[end] >= DOMINANCE * beside.max()
        top = np.sort(counts)[::-1][: MAX_POINT_MASSES + 1]
        for count in top[:-1][top[:-1] >= DOMINANCE * top[1:] + CHANCE_TIES]:
            found |= counts >= count
        return found

    def mass_widths(self, step: float) -> Floats:
        """The width of each point mass. It narrows as the evidence for it grows."""
        counts = self.counts[self.point_masses]
        share = np.clip(4.0 / counts**2, 0 if step else 1e-3, 0.05)
        return np.maximum(step, share * self.spread)

    def heap_widths(self, owners: Integers, heights: Integers, step: float) -> Floats:
        """How far each row may have been rounded. ``heights`` count up each heap.

        Heaps are layers of ever coarser rounding. So a row at some height in its heap
        stands for as wide a range as lies between the heaps that are about as high.
        """
        counts = np.where(self.point_masses, 0, self.counts)
        widths = np.full(len(owners), step)
        height = CHANCE_TIES if step else 0
        while (layer := (heights >= height) & (counts[owners] > max(height, 1))).any():
            rivals = self.values[counts >= max(height - 2 * np.sqrt(height), 1)]
            if len(rivals) < 2:
                break
            gaps = np.r_[np.inf, np.diff(rivals), np.inf]
            nearest = np.minimum(gaps[:-1], gaps[1:]).clip(max=self.spread / 2)
            places = np.searchsorted(rivals, self.values[owners[layer]])
            widths[layer] = nearest[places].clip(step)
            height = max(int(height * HEAP_LAYER), height + 2)
        return widths

    def repeats(self, step: float) -> float:
        """How many rows typically share one observation of the column.

        It is how much more the counts of neighbouring values vary than chance allows.
        """
        if self.has_levels or len(self.values) < 3:
            return 1.0
        beside = self._beside(step)
        squares = (self.counts - beside) ** 2 / (self.counts + beside / 2)
        repeats = float(np.median(squares)) / MEDIAN_SQUARE
        repeats = min(repeats, float(np.median(self.counts)), MAX_COPIES)
        return repeats if repeats >= 2 else 1.0

    def excess_ties(self, step: float) -> float:
        """By what share a row's ties exceed those that rounding explains."""
        if self.has_levels or len(self.values) < 3:
            return 0.0
        expected, counts = 1 + self._beside(step), self.counts * ~self.point_masses
        return float(counts @ counts / (counts @ expected) - 1) if counts.any() else 0.0

    def _beside(self, step: float) -> Floats:
        """The mean count of the two places on the lattice next to each value."""
        gaps, counts = np.diff(self.values), np.where(self.point_masses, 0, self.counts)
        # Logarithms of counts lie on a lattice too, whose step changes slowly.
        is_even = np.median(np.abs(np.diff(np.log(gaps)))) < EVEN_GAPS
        touching = gaps < 1.5 * step if step else is_even
        return (np.r_[0, counts[:-1] * touching] + np.r_[counts[1:] * touching, 0]) / 2

    def is_fixed_by(self, x: Floats, codes: Floats) -> bool:
        """Whether codes that repeat all but fix x, as a route fixes its length."""
        known = ~np.isnan(x + codes)
        pairs = np.searchsorted(self.values, x[known]) + len(self.values) * codes[known]
        n_names, n_pairs = len(np.unique(codes[known])), len(np.unique(pairs))
        return n_pairs <= min(VALUES_PER_NAME * n_names, len(pairs) / 2)


def _lattice_step(values: Floats) -> float:
    gaps = np.diff(values / 2)[:: len(values) // 2000 + 1]  # halved against overflow
    gaps = gaps[gaps >= 1e-3 * np.quantile(gaps, 0.75)]  # less is arithmetic's noise
    # A loose lattice, such as seconds printed as minutes to three decimals.
    step = np.partition(gaps, len(gaps) // 10)[len(gaps) // 10]
    step = gaps[(gaps >= 0.8 * step) & (gaps <= 1.2 * step)].mean()
    short = gaps[gaps < 12.5 * step] / step
    if len(short) >= 12 and np.mean(np.abs(short - short.round()) < 0.15) >= 0.9:
        return float(2 * step)
    # An exact lattice, perhaps too sparsely filled for any gap to be a single step.
    if 0 < gaps.max() < 1e6 * gaps.min():
        multiples = np.arange(1, 11)[:, None] * (gaps[:50] / gaps.min())
        fits = np.abs(multiples - multiples.round()).max(axis=1) < 1e-3
        if fits.any():
            return float(2 * gaps.min() / (1 + fits.argmax()))
    return 0.0


def constant_step(value: float) -> float:
    """For a constant column: its last decimal place, to three figures at most."""
    step = 1.0
    while step > abs(value) / 100 and abs(np.sin(np.pi * (value / step))) > 1e-9 * min(
        abs(value) / step, 1
    ):
        step /= 10
    return max(step, 1e-9 * abs(value))
