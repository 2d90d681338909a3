"""Sums of partitions whose regions hold Newton steps, grown by the sieve's search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._persistence import require, require_array, stored
from .._typing import Floats, Integers, Mask
from ._explore import Explorer
from ._forest import PackedForest
from ._locate import Locator
from ._newton import NewtonCursor, NewtonRanker, sum_by_leaf
from ._select import best_penalised_tree
from .problem import CutRules, WeightedRows
from .tree import Tree

MAX_DEPTH = 5
RIDGE = 2.0  # curvature that holds a light region's step near 0
CUT_PENALTY = 1.0  # nats


@stored("forest")
@dataclass(frozen=True, eq=False)
class Forest:
    trees: list[Tree]
    values: Floats  # a row for each leaf of each tree in turn

    def __post_init__(self) -> None:
        require(all(isinstance(t, Tree) for t in self.trees), "a forest has no trees")
        n_leaves = sum(tree.n_leaves for tree in self.trees)
        require_array("values", self.values, np.float64, (n_leaves, None))

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.empty((0, 0)))

    @cached_property
    def packed(self) -> PackedForest:
        return PackedForest(self.trees, self.values)

    def sums(self, X: Floats) -> Floats | float:
        """(n_rows, n_outputs): the values of each row's leaves, added up."""
        firsts = np.cumsum([0, *(tree.n_leaves for tree in self.trees)])
        return sum(
            self.values[first + Locator(tree).apply(X)]
            for tree, first in zip(self.trees, firsts, strict=False)
        )

    @cached_property
    def features(self) -> set[int]:
        """Those that some tree cuts."""
        return {j for tree in self.trees for j in tree.feature.tolist() if j >= 0}


@dataclass(frozen=True, eq=False)
class Binning:
    """The cuts that a tree may make, and where each row lies among them."""

    X: Floats
    features: Integers  # the columns of X that may be cut
    bins: np.ndarray  # a byte for each row and each of those
    edges: Floats  # the upper edge of each bin, of each feature in turn
    starts: Integers  # each feature's first bin, and then the number of bins

    @classmethod
    def of(cls, X: Floats, cuts: list[Floats]) -> Self:
        """``cuts`` has up to 255 sorted thresholds for each feature."""
        bins = np.empty(X.shape, np.uint8)
        for j, own in enumerate(cuts):
            bins[:, j] = np.searchsorted(own, X[:, j])
        edges = np.concatenate([np.append(own, np.inf) for own in cuts])
        starts = np.cumsum([0] + [len(own) + 1 for own in cuts], dtype=np.intc)
        return cls(X, np.arange(X.shape[1]), bins, edges, starts)

    def select(self, rows: Mask, features: Integers) -> Binning:
        """Of a binning of every column: these rows, with only these features to cut."""
        X, bins = (self.X, self.bins) if rows.all() else (self.X[rows], self.bins[rows])
        edges = [self.edges[self.starts[j] : self.starts[j + 1]] for j in features]
        starts = np.cumsum([0, *map(len, edges)], dtype=np.intc)
        return Binning(
            X, features, bins.take(features, 1), np.concatenate(edges), starts
        )


@dataclass(frozen=True, eq=False)
class SlopedRows(WeightedRows):
    chosen: Integers  # the rows that count
    slopes: Floats  # weighted: the gradient for each output, then each curvature
    ridge: float = RIDGE


def newton_tree(
    binning: Binning, weights: Floats, slopes: Floats, chosen: Integers
) -> tuple[Tree, Integers, Floats]:
    """A tree grown on the chosen rows, every row's leaf, and each leaf's steps."""
    d, zeros = binning.X.shape[1], np.zeros(binning.X.shape[1])
    box = np.tile([-np.inf, np.inf], (d, 1))
    rows = SlopedRows(binning.X, weights, weights.sum(), chosen, slopes)
    rules = CutRules(box, box, np.full(d, MAX_DEPTH), zeros, zeros, 1)
    ranker = NewtonRanker(NewtonCursor(rows, rules), False)
    ranker.use(binning)
    explorer = Explorer(rows, rules, MAX_DEPTH, ranker)
    explorer.explore(CUT_PENALTY, 0, np.inf)
    tree = best_penalised_tree(explorer.graph, CUT_PENALTY, d)[0]
    leaves = Locator(tree).apply(binning.X)
    sums = sum_by_leaf(slopes, chosen, leaves, tree.n_leaves)
    width = slopes.shape[1] // 2
    return tree, leaves, sums[:, :width] / (sums[:, width:] + RIDGE)
