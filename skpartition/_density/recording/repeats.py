"""Rows that are not independent of each other: near copies, chains and subjects."""

import numpy as np
from scipy import fft, ndimage, sparse, spatial

from ..._typing import Floats, Integers
from .values import MAX_COPIES, Tally

MAX_SNAPPED_ROWS = 200_000
MIN_COPIED_SHARE = 0.3
NEAR = 0.02  # of the gaps around it, for a gap to join two values of a column
N_PROBES = 32
# The volume from a knot's rim to the next row over the knot's own, and the least ratio
# of their radii, which counts in many columns.
KNOT_VOLUMES = 300
KNOT_RADII = 3

CHAIN_ROWS = 20_000  # that the autocorrelations are read from
# A chain rises as often as it falls. This many standard errors off, rows were sorted.
SORTED_ERRORS = 4
MIN_WANDER = 1.25  # how much farther a chain moves in four steps than in one
MIN_RUNS = 40
MAX_GROUP_SHARE = 0.2


def snap_near_copies(X: Floats, smooth: Integers) -> Floats:
    """X, with values of the ``smooth`` columns that all but repeat made equal.

    It is X itself if there are none.
    """
    if not (len(smooth) and 2 * MAX_COPIES < len(X) <= MAX_SNAPPED_ROWS):
        return X
    snapped = np.column_stack([_snap_values(X[:, j]) for j in smooth])
    whole = ~np.isnan(snapped).any(axis=1)
    if len(smooth) > 1 and whole.sum() > 2 * MAX_COPIES:
        snapped[whole] = _snap_rows(snapped[whole])
    if np.array_equal(snapped, X[:, smooth], equal_nan=True):
        return X
    X = X.copy()
    X[:, smooth] = snapped
    return X


def _snap_values(x: Floats) -> Floats:
    values = np.unique(x[~np.isnan(x)])
    gaps = np.diff(values / 2)
    before, after = (
        ndimage.maximum_filter1d(gaps, MAX_COPIES + 1, origin=side * MAX_COPIES // 2)
        for side in (1, -1)
    )
    joined = gaps < NEAR * np.minimum(before, after)
    if joined.sum() < MIN_COPIED_SHARE * len(values):
        return x
    firsts = values[np.r_[True, ~joined]]
    return np.where(np.isnan(x), x, firsts[np.searchsorted(firsts, x, "right") - 1])


def _snap_rows(X: Floats) -> Floats:
    """Look round a few rows for a knot of others with empty space beyond it."""
    low, middle, high = np.quantile(X[:: len(X) // 500 + 1], [0.1, 0.5, 0.9], axis=0)
    with np.errstate(all="ignore"):
        Z = np.nan_to_num(np.arcsinh((X - middle) / (high - low))).clip(-99, 99)
    nearest = [
        np.partition(spatial.distance.cdist([probe], Z)[0], MAX_COPIES)[
            : MAX_COPIES + 1
        ].copy()
        for probe in Z[:: len(Z) // N_PROBES]
    ]
    radii = np.sort(nearest)[:, 1:]
    jumps = radii[:, 1:] / np.where(radii > 0, radii, np.inf)[:, :-1]
    knotted = jumps.max(axis=1) > max(KNOT_VOLUMES ** (1 / X.shape[1]), KNOT_RADII)
    if knotted.mean() < MIN_COPIED_SHARE:
        return X
    rims = jumps.argmax(axis=1)[knotted]
    reach = np.median(np.sqrt(radii[knotted, rims] * radii[knotted, rims + 1]))
    near = spatial.KDTree(Z).query(Z, MAX_COPIES + 1, distance_upper_bound=reach)[1]
    rows, ranks = np.nonzero(near < len(Z))
    links = sparse.coo_array((ranks >= 0, (rows, near[rows, ranks])), (len(Z),) * 2)
    labels = sparse.csgraph.connected_components(links, directed=False)[1]
    _, firsts, sizes = np.unique(labels, return_index=True, return_counts=True)
    is_copy, originals = sizes[labels, None] <= MAX_COPIES, X[firsts[labels]]
    return np.where(is_copy, originals, X)


def run_lengths(X: Floats, smooth: Integers) -> Floats:
    """For each column, how many rows in a row are worth one observation.

    Sorted rows also resemble their neighbours, but they do not wander as a chain does.
    """
    lengths, X = np.ones(X.shape[1]), X[:CHAIN_ROWS]
    if len(X) < 2 * MIN_RUNS:
        return lengths
    with np.errstate(over="ignore", invalid="ignore"):
        moves = np.diff(X[:2000, smooth], axis=0)
    rises, falls = (moves > 0).sum(axis=0), (moves < 0).sum(axis=0)
    if (np.abs(rises - falls) > SORTED_ERRORS * np.sqrt(rises + falls)).any():
        return lengths
    for j in smooth:
        x = X[~np.isnan(X[:, j]), j] / 2
        if len(x) >= 2 * MIN_RUNS and _wanders(x[:2000]):
            lengths[j] = _run_length(np.clip(x, *np.quantile(x, [0.01, 0.99])))
    return lengths


def _wanders(x: Floats) -> bool:
    near, far = np.abs(x[1:] - x[:-1]), np.abs(x[4:] - x[:-4])
    most = np.partition(far, len(far) * 9 // 10)[len(far) * 9 // 10]
    if most == 0:  # only the rare jumps between sorted classes
        return False
    near, far = (np.minimum(moves, most) / most for moves in (near, far))
    return bool(far.mean() > MIN_WANDER * near.mean())


def _run_length(x: Floats) -> float:
    """Half the autocorrelation time: a density's shape is forgotten before its mean."""
    x = (x - x[0]) / (np.ptp(x) or 1)
    spectrum = np.abs(fft.rfft(x - x.mean(), 2 * len(x))) ** 2
    covariances = fft.irfft(spectrum)[: len(x)]
    positive = covariances[: np.argmax(covariances <= 0)]
    length = positive.sum() / (covariances[0] or 1) - 0.5
    return float(np.clip(length, 1, len(x) / MIN_RUNS))


def fold_places(
    key: Floats, order: Integers | None, rng: np.random.Generator
) -> Integers:
    """Each row's place, of which folds are runs. Rows with equal keys share a place.

    Given each row's place in a chain's ``order``, only rows that follow each other do.
    """
    n, tally = len(key), Tally.of(key)
    is_mass = np.isin(key, tally.values[tally.point_masses])
    groups = np.unique(key, return_inverse=True, equal_nan=False)[1]
    if order is not None:
        groups = np.r_[0, np.diff(groups[np.argsort(order)]) != 0].cumsum()[order]
    # No fit could do without these, so every fold has some of them.
    is_shared = is_mass | (np.bincount(groups)[groups] > MAX_GROUP_SHARE * n)
    places = np.arange(n) if order is None else order.copy()
    kinds, groups = np.unique(groups[~is_shared], return_inverse=True)
    turns = rng.permutation(len(kinds)) if order is None else np.arange(len(kinds))
    places[~is_shared] = turns[groups] * n // max(len(kinds), 1)
    return places
