"""Find how the data was recorded: rounded, copied, or binned with counts.

A likelihood rewards a spike on a repeated value without limit, and held-out rows
share the repeats. So the adaptive methods first need to know why values repeat.
"""

from dataclasses import dataclass

import numpy as np

from .._typing import Floats, Integers, Mask
from .model import TrainingData

INSPECTED_ROWS = 100_000
# The lattice of the commonest values wins, so that a few finer readings in a
# column of whole numbers do not turn the rest into a comb.
POPULAR_SHARE = 0.8
MIN_POPULAR_VALUES = 5
MAX_TOTAL_COUNT = 1e9


@dataclass(frozen=True, eq=False)
class Recording:
    resolution: Floats  # the step, or else the width given to point masses
    steps: Floats  # 0 where the values lie on no lattice
    spreads_ties: bool  # False when the user stated the resolution
    copied: bool  # equal rows are one observation, not chance ties
    binned: bool  # the weights count observations
    n_effective: float  # how many independent observations the rows are worth


def read_recording(data: TrainingData, stated_steps: Floats | None) -> Recording:
    X, weights = data.X, data.weights
    if len(X) > INSPECTED_ROWS:
        X = X[np.random.default_rng(0).choice(len(X), INSPECTED_ROWS, replace=False)]
    tallies = [np.unique(column, return_counts=True) for column in X.T]
    found = stated_steps is None
    steps = np.array([find_step(*t) for t in tallies]) if found else stated_steps
    assert steps is not None

    n_effective = kish_size(weights)
    copied = binned = False
    if all(len(values) < len(X) for values, _ in tallies) or weights.min() < 1:
        repeats, adjacent = _occupancy(X, steps)
        # Rounding makes a cell's neighbour about as likely to be filled as the cell
        # is to be filled twice. Copying fills only the cell.
        copied = found and bool(np.mean(repeats > 1) > 2 * adjacent + 0.1)
        if copied:
            n_effective *= kish_size(repeats[~is_point_mass(repeats)]) / len(X)
            n_effective += repeats[is_point_mass(repeats)].sum()
        elif repeats.max() == 1 and adjacent > 0.5:
            total = _total_count(weights)
            binned, n_effective = total > len(weights), max(total, n_effective)

    resolution = steps.copy()
    for feature in np.flatnonzero(steps == 0) if found and not copied else ():
        values, counts = tallies[feature]
        if counts.max() > 1:
            resolution[feature] = np.median(tie_widths(values, counts, 0)[counts > 1])
    return Recording(resolution, steps, found, copied, binned, n_effective)


def kish_size(weights: Floats | Integers) -> float:
    return float(weights.sum() ** 2 / np.dot(weights, weights))


def is_point_mass(repeats: Integers) -> Mask:
    """Which of these copied rows repeat far more often than copying explains."""
    return repeats > 10 * np.quantile(repeats, 0.9)


def find_step(values: Floats, counts: Integers) -> float:
    """The spacing of the lattice that these sorted distinct values lie on, or 0."""
    tied = counts.max() > 1
    if len(values) < (2 if tied else 6):
        return 0.0
    if tied and len(values) > MIN_POPULAR_VALUES:
        ranked = np.sort(counts)[-2::-1]  # the commonest value may be a point mass
        covering = np.searchsorted(ranked.cumsum(), POPULAR_SHARE * ranked.sum())
        popular = counts >= ranked[max(covering, MIN_POPULAR_VALUES - 2)]
        if not popular.all() and (step := _lattice_step(values[popular])):
            return step
    return _lattice_step(values)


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


def tie_widths(values: Floats, counts: Integers, step: float) -> Floats:
    """The width of the interval that each sorted distinct value stands for."""
    if len(values) == 1:
        return np.array([step])
    if step == 0 and np.mean(counts > 1) > 0.5:  # an uneven lattice: logs of counts
        gaps = np.diff(values)
        return (np.r_[gaps[0], gaps] + np.r_[gaps, gaps[-1]]) / 2
    # A point mass narrows as the evidence for it grows.
    spread = np.subtract(*np.quantile(values, [0.75, 0.25]))
    share = np.clip(4.0 / counts**2, 0 if step else 1e-3, 0.05)
    is_mass = counts > (4 * np.median(counts) + 3 if step else 1)
    return np.maximum(step, np.where(is_mass, share * spread, 0))


def _occupancy(X: Floats, steps: Floats) -> tuple[Integers, float]:
    """Each distinct row's repeats, and the share with a filled neighbouring cell."""
    codes = np.empty(X.shape, dtype=np.int64)
    for feature, step in enumerate(steps):
        values, rank = np.unique(X[:, feature], return_inverse=True)
        touching = np.diff(values / 2) < 0.75 * step
        codes[:, feature] = np.r_[0, np.cumsum(np.where(touching, 1, 2))][rank]
    # A linear hash of the rows, so that a neighbour's key is one unit away.
    units = np.random.default_rng(0).integers(2**63, size=len(steps)) | 1
    keys, repeats = np.unique(codes @ units, return_counts=True)
    probes = keys[:: len(keys) // 1000 + 1, None]
    neighbours = np.hstack([probes + units, probes - units])
    filled = keys[np.searchsorted(keys[:-1], neighbours)] == neighbours
    return repeats, float(filled.any(axis=1).mean())


def _total_count(weights: Floats) -> float:
    """The smallest total that makes the weights whole numbers, or 0 if none does.

    Only ratios are used, since scaling all the weights must change nothing.
    """
    unit = weights.min()
    while weights.sum() < MAX_TOTAL_COUNT * unit and unit > 1e-7:
        counts = weights / unit
        remainders = np.abs(counts - counts.round())
        if remainders.max() < 1e-6:
            return float(counts.round().sum())
        unit *= remainders[remainders >= 1e-6].min()  # Euclid's algorithm
    return 0.0
