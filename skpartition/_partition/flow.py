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
from ._grow_flow import Grower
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


@dataclass(frozen=True)
class TreeStyle:
    """How one tree is grown. Weights are in units of observations."""

    max_depth: int
    choosing_rows: int  # the rows of a cell that choose its cut
    zooms: int  # finer searches around the chosen cut
    rate: float  # how far a cut's mass moves from uniform toward the observed share
    prior: float  # weight that holds a light cell's mass near uniform
    penalty: float  # nats that each cut must earn
    tries: int = 1  # trees to grow, at different offsets, of which the best is kept


def grow_tree(
    U: Floats, weights: Floats, style: TreeStyle, rng: np.random.Generator
) -> tuple[Tree, Floats, Floats]:
    """A tree on rows in random order, its moved cuts, and each cut's gain."""
    feature, threshold, child, image, gain = max(
        (Grower(U, weights, rng.random(256), style).grow() for _ in range(style.tries)),
        key=lambda nodes: nodes[-1].sum() - style.penalty * (len(nodes[-1]) // 2),
    )
    child[feature == LEAF] = np.arange((len(feature) + 1) // 2)
    return Tree(U.shape[1], feature, threshold, child), image, gain
