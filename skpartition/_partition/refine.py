"""Move a partition's cuts off the search's grid, onto the edges that the rows show."""

from dataclasses import replace

import numpy as np

from .._typing import Floats, Integers
from ._locate import Locator
from ._traverse import Walker
from .tree import LEAF, Tree

SWEEPS = 3
CLEARANCE = 1e-3  # of the room to move in, which is left to the regions on each side
TEMPER = 0.6  # a row on the empty side of a cut costs more than a little spare room
REACH = 12  # nats below the likeliest place, past which no place counts
N_PLACES = 100
STRAY_WEIGHT = 0.5  # observations in each region, so that none is impossible


def refine_cuts(tree: Tree, U: Floats, weights: Floats) -> Tree:
    """Each cut in turn goes where these points of the unit cube are likeliest."""
    tree = replace(tree, threshold=tree.threshold.copy())
    for _ in range(SWEEPS):
        members = {0: np.arange(len(U))}
        leaves = Locator(tree).apply(U)
        for node in np.flatnonzero(tree.feature != LEAF).tolist():
            rows, j = members.pop(node), tree.feature[node]
            tree.threshold[node] = _best_cut(tree, node, U, weights, rows, leaves)
            leaves[rows] = Locator(tree).apply(U[rows])
            is_left = U[rows, j] <= tree.threshold[node]
            members[tree.child[node]] = rows[is_left]
            members[tree.child[node] + 1] = rows[~is_left]
    return tree


def _leaves_below(tree: Tree, node: int) -> Integers:
    nodes, leaves = [node], []
    for at in nodes:  # grows as it is read
        if tree.feature[at] == LEAF:
            leaves.append(tree.child[at])
        else:
            nodes += [tree.child[at], tree.child[at] + 1]
    return np.array(leaves)


def _best_cut(
    tree: Tree, node: int, U: Floats, weights: Floats, rows: Integers, leaves: Integers
) -> float:
    """At fixed intensities, the log-likelihood is a sum over rows less a line."""
    j, cut = tree.feature[node], tree.threshold[node]
    lower, upper, _ = Walker(tree).cells(np.tile([0.0, 1.0], (U.shape[1], 1)))
    totals = np.bincount(leaves, weights, tree.n_leaves) + STRAY_WEIGHT
    left, right = (_leaves_below(tree, tree.child[node] + side) for side in (0, 1))
    left, right = left[upper[left, j] == cut], right[lower[right, j] == cut]
    low, high = lower[left, j].max(), upper[right, j].min()
    low, high = low + CLEARANCE * (cut - low), high - CLEARANCE * (high - cut)
    rows = rows[(low < U[rows, j]) & (U[rows, j] < high)]
    rows = rows[np.argsort(U[rows, j])]
    # What each row scores on either side, and the weight that a unit of width holds.
    log_intensity = np.log(totals) - np.log(upper - lower).sum(axis=1)
    per_width, points, locator = totals / (upper - lower)[:, j], U[rows], Locator(tree)
    places = np.r_[low, points[:, j], high]
    points[:, j] = cut
    gains = log_intensity[locator.apply(points)]
    points[:, j] = np.nextafter(cut, 1)
    gains -= log_intensity[locator.apply(points)]
    slope = per_width[left].sum() - per_width[right].sum()
    sums = np.r_[0, np.cumsum(weights[rows] * gains)]
    heights = np.maximum(np.r_[sums[0], sums], np.r_[sums, sums[-1]]) - slope * places
    # The peak grazes the last row, so take the likelihood's mean around it.
    near = np.flatnonzero(heights > heights.max() - REACH)
    first, last = places[near[[0, -1]]]
    start, stop = places[np.clip(near[[0, -1]] + np.array([-1, 1]), 0, len(places) - 1)]
    reach = REACH / max(abs(slope), REACH)
    grid = np.linspace(max(first - reach, start), min(last + reach, stop), N_PLACES)
    scores = sums[np.searchsorted(places[1:-1], grid, "right")] - slope * grid
    return float(np.average(grid, weights=np.exp(TEMPER * (scores - scores.max()))))
