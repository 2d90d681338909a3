"""The tree type of all three density models."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._persistence import require, require_array, stored
from .._typing import Floats

LEAF = -1


@stored("tree")
@dataclass(frozen=True, eq=False)
class Tree:
    """A binary partition, as parallel arrays over its nodes. Node 0 is the root.

    A branch sends ``x[feature] <= threshold`` to node ``child`` and the rest to
    ``child + 1``; children come after their parent. A leaf has ``feature == LEAF``,
    and its ``child`` is its number among the leaves. What a model knows about a
    node or a leaf, it keeps in arrays of its own.
    """

    n_features: int
    feature: NDArray[np.int32]
    threshold: Floats
    child: NDArray[np.int32]

    def __post_init__(self) -> None:
        require_array("feature", self.feature, np.int32, (None,))
        require_array("threshold", self.threshold, np.float64, self.feature.shape)
        require_array("child", self.child, np.int32, self.feature.shape)
        n_nodes = len(self.feature)
        require(n_nodes % 2 == 1, "a tree has an even number of nodes")
        require(
            self.feature.min() >= LEAF and self.feature.max() < self.n_features,
            "a tree cuts a feature that does not exist",
        )
        branches = np.flatnonzero(self.feature != LEAF)
        first = self.child[branches]
        require(
            (first > branches).all()
            and np.array_equal(np.sort(first), np.arange(1, n_nodes, 2)),
            "a tree's nodes do not each have one earlier parent",
        )
        numbers = np.sort(self.child[self.feature == LEAF])
        require(
            np.array_equal(numbers, np.arange(self.n_leaves)),
            "a tree's leaves are misnumbered",
        )

    @property
    def n_leaves(self) -> int:
        return (len(self.feature) + 1) // 2
