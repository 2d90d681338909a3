"""What a table's rows are worth: rounded, copied, chained, or binned with counts."""

from dataclasses import dataclass

import numpy as np

from ..._counts import total_count
from ..._typing import Floats, Integers, Mask
from ..model import TrainingData
from .chains import run_lengths
from .groups import RowGroups
from .values import MAX_LEVELS, VALUES_PER_NAME, Tally

INSPECTED_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Recording:
    resolution: Floats  # the step, or else the width given to point masses
    steps: Floats  # 0 where the values lie on no lattice
    spreads_ties: bool  # False when the user stated the resolution
    smooth: Integers  # the columns that are numbers with many values
    # Those of them that a category fixes. Their repeats are a fact about the things
    # that it names, which new rows will share, and so are no sign of a row group.
    named: Integers
    copied: bool  # equal rows are one observation, not chance ties
    binned: bool  # the weights count observations
    n_effective: float  # how many independent observations the rows are worth
    n_runs: Floats  # how many the order of the rows leaves each column, or infinity


def read_recording(data: TrainingData, stated_steps: Floats | None) -> Recording:
    X, weights, is_number = data.X, data.weights, data.n_categories == 0
    if len(X) > INSPECTED_ROWS:
        X = X[np.random.default_rng(0).choice(len(X), INSPECTED_ROWS, replace=False)]
    # Zero stands in for a column that the inspected rows all lack.
    tallies = [Tally.of(x if not np.isnan(x).all() else np.zeros(1)) for x in X.T]
    found = stated_steps is None
    steps = np.array([t.find_step() for t in tallies]) if found else stated_steps
    assert steps is not None
    steps = np.where(is_number, steps, 1)
    smooth = np.flatnonzero(is_number & [not tally.has_levels for tally in tallies])
    names = X.T[data.n_categories > MAX_LEVELS / VALUES_PER_NAME]
    is_named = [any(tallies[j].is_fixed_by(X[:, j], c) for c in names) for j in smooth]
    named = smooth[np.array(is_named, bool)]
    free = np.setdiff1d(smooth, named)

    n_effective = kish_size(weights)
    copied = binned = False
    if all(len(tally.values) < len(X) for tally in tallies) or weights.min() < 1:
        repeats, adjacent = _occupancy(X, steps)
        # Rounding makes a cell's neighbour about as likely to be filled as the cell
        # is to be filled twice. Copying fills only the cell. Levels repeat anyway.
        copied = found and len(free) > 0
        copied &= bool(np.mean(repeats > 1) > 2 * adjacent + 0.1)
        if copied:
            n_effective *= kish_size(repeats[~is_point_mass(repeats)]) / len(X)
            n_effective += repeats[is_point_mass(repeats)].sum()
        elif repeats.max() == 1 and adjacent > 0.5:
            total = total_count(weights)
            binned, n_effective = total > len(weights), max(total, n_effective)
    lengths = run_lengths(data.X, free[: 0 if binned else None])
    n_runs = np.where(lengths > 1, len(data.X) / lengths, np.inf)
    n_effective = min(n_effective, n_runs.max())

    steps *= is_number
    resolution = steps.copy()
    for j in smooth[steps[smooth] == 0] if found else ():
        if tallies[j].point_masses.any():
            resolution[j] = np.median(tallies[j].mass_widths(0))
    return Recording(
        resolution, steps, found, smooth, named, copied, binned, n_effective, n_runs
    )


def copies_of(X: Floats) -> RowGroups:
    """Equal rows, unless they are so many as to be a point mass."""
    codes = np.column_stack([np.unique(x, return_inverse=True)[1] for x in X.T])
    groups = RowGroups.of(codes @ _hash_units(X.shape[1]))
    return groups.split(is_point_mass(groups.counts)[groups.labels])


def snap_near_copies(X: Floats, recording: Recording) -> Floats:
    """X with its near copies made equal, or X itself if there are none.

    Rounded columns are left alone: had their values been the same, they would tie.
    """
    columns = recording.smooth[recording.steps[recording.smooth] == 0]
    snapped = X[:, columns]
    snapped = snapped[RowGroups.of_near_copies(snapped).firsts]
    if np.array_equal(snapped, X[:, columns], equal_nan=True):
        return X
    X = X.copy()
    X[:, columns] = snapped
    return X


def _hash_units(n_features: int) -> Integers:
    return np.random.default_rng(0).integers(2**63, size=n_features) | 1


def kish_size(weights: Floats | Integers) -> float:
    return float(weights.sum() ** 2 / np.dot(weights, weights))


def is_point_mass(repeats: Integers) -> Mask:
    """Which of these copied rows repeat far more often than copying explains."""
    return repeats > 10 * np.quantile(repeats, 0.9)


def _occupancy(X: Floats, steps: Floats) -> tuple[Integers, float]:
    """Each distinct row's repeats, and the share with a filled neighbouring cell."""
    codes = np.empty(X.shape, dtype=np.int64)
    for feature, step in enumerate(steps):
        values, rank = np.unique(X[:, feature], return_inverse=True)
        touching = np.diff(values / 2) < 0.75 * step
        codes[:, feature] = np.r_[0, np.cumsum(np.where(touching, 1, 2))][rank]
    # A linear hash of the rows, so that a neighbour's key is one unit away.
    units = _hash_units(len(steps))
    keys, repeats = np.unique(codes @ units, return_counts=True)
    probes = keys[:: len(keys) // 1000 + 1, None]
    neighbours = np.hstack([probes + units, probes - units])
    filled = keys[np.searchsorted(keys[:-1], neighbours)] == neighbours
    return repeats, float(filled.any(axis=1).mean())
