"""Partitions as maps of the unit cube onto itself.

Moving each cut to where its left child's mass says it belongs gives a bijection
whose Jacobian is the partition's density (Awaya and Ma, 2024). Maps compose, so
log densities add, and the inverse maps turn uniform points into exact draws.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._persistence import require, require_array, stored
from .._typing import Floats
from ._flow import Moves
from ._locate import Locator
from .tree import LEAF, Tree


@stored("flow")
@dataclass(frozen=True, eq=False)
class Flow:
    n_features: int
    trees: list[Tree]
    images: list[Floats]  # where each node's cut moves to

    def __post_init__(self) -> None:
        for tree, image in zip(self.trees, self.images, strict=True):
            require(tree.n_features == self.n_features, "a flow's trees differ")
            require_array("image", image, np.float64, tree.feature.shape)
        require(self.forward.invertible, "a flow's cuts are out of order")

    @cached_property
    def forward(self) -> Moves:
        cuts = [tree.threshold for tree in self.trees]
        return Moves(self.n_features, self.trees, cuts, self.images)

    @cached_property
    def inverse(self) -> Moves:
        trees = self.trees[::-1]
        cuts = [tree.threshold for tree in trees]
        return Moves(self.n_features, trees, self.images[::-1], cuts)


def moved_cuts(
    tree: Tree, U: Floats, weights: Floats, prior: float
) -> tuple[Floats, Floats]:
    """Where each cut moves to for these points, and its gain in nats.

    ``prior`` is a weight in each region that is spread evenly.
    """
    leaves = np.bincount(Locator(tree).apply(U), weights, tree.n_leaves)
    branches = np.flatnonzero(tree.feature != LEAF).tolist()
    totals = np.zeros(len(tree.feature))
    totals[tree.feature == LEAF] = leaves[tree.child[tree.feature == LEAF]]
    for node in branches[::-1]:
        totals[node] = totals[tree.child[node]] + totals[tree.child[node] + 1]
    image, gains = np.zeros((2, len(totals)))
    # Each node's box, before the move and after it.
    boxes = {0: np.tile([0.0, 1.0], (2, tree.n_features, 1))}
    for node in branches:
        box, j, child = boxes.pop(node), tree.feature[node], tree.child[node]
        (low, high), (start, stop) = box[:, j]
        fraction = (tree.threshold[node] - low) / (high - low)
        mass = (totals[child] + prior * fraction) / (totals[node] + prior)
        image[node] = start + mass * (stop - start)
        ratios = mass / fraction, (1 - mass) / (1 - fraction)
        gains[node] = totals[child : child + 2] @ np.log(ratios)
        for side in (0, 1):
            boxes[child + side] = box.copy()
            boxes[child + side][:, j, 1 - side] = tree.threshold[node], image[node]
    return image, gains
