"""Many rows, divided among the leaves of a coarse tree and searched apart.

A block fits in the cache, and on a thread of its own. Few rows make one block.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._parallel import ordered_map, row_chunks
from .._typing import Integers
from ._locate import Locator
from ._select import assemble
from ._traverse import Walker
from .problem import CutRules, WeightedRows
from .search import search_penalised
from .tree import LEAF, Tree

CHUNK_ROWS = 2**16
MAX_UNDIVIDED_ROWS = 2**16
# The coarse tree is final, so it has only the cuts that a sample puts beyond doubt.
OUTLINE_ROWS = 2**13
OUTLINE_PENALTY = 20
OUTLINE_WORK = 1e7


@dataclass(frozen=True, eq=False)
class Blocks:
    rows: WeightedRows
    top: Tree
    labels: Integers | None  # each row's leaf of ``top``; None if it has only one
    search: str
    n_jobs: int | None

    def best_trees(
        self, rules: CutRules, penalties: Sequence[float], work: float
    ) -> list[tuple[Tree, float]]:
        """For each penalty, the whole tree and the gain of its cuts within blocks."""
        if self.labels is None:
            return search_penalised(self.rows, rules, penalties, self.search, work)
        lower, upper, depth = Walker(self.top).cells(rules.box)
        unit = self.rows.unit

        def search_block(leaf: int) -> list[tuple[Tree, float]]:
            members = np.flatnonzero(self.labels == leaf)
            if len(members) == 0:
                return [(uncut(len(rules.box)), 0.0)] * len(penalties)
            X, weights = self.rows.X.take(members, 0), self.rows.weights.take(members)
            del members  # the search makes an index of its own
            box = np.column_stack([lower[leaf], upper[leaf]])
            return search_penalised(
                WeightedRows(X, weights, unit * weights.sum()),
                replace(rules, box=box, depth=rules.depth - depth[leaf]),
                penalties,
                self.search,
                work * len(X) / len(self.rows.X),
            )

        by_block = ordered_map(search_block, range(self.top.n_leaves), self.n_jobs)
        return [
            (graft(self.top, [tree for tree, _ in found]), sum(g for _, g in found))
            for found in zip(*by_block, strict=True)
        ]


def divide(
    rows: WeightedRows,
    rules: CutRules,
    search: str,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Blocks:
    top = uncut(len(rules.box))
    if len(rows.X) > MAX_UNDIVIDED_ROWS and search != "exact":
        sample = rows.sample(OUTLINE_ROWS, rng)
        top, _ = search_penalised(
            sample, rules, [OUTLINE_PENALTY], search, OUTLINE_WORK
        )[0]
    if top.n_leaves == 1:
        return Blocks(rows, top, None, search, n_jobs)
    locator, dtype = Locator(top), np.min_scalar_type(top.n_leaves)
    labels = ordered_map(
        lambda chunk: locator.apply(rows.X[chunk]).astype(dtype),
        row_chunks(len(rows.X), CHUNK_ROWS),
        n_jobs,
    )
    return Blocks(rows, top, np.concatenate(labels), search, n_jobs)


def uncut(n_features: int) -> Tree:
    return assemble(n_features, [(LEAF, 0, 0)])


def graft(top: Tree, trees: Sequence[Tree]) -> Tree:
    """Put one tree in the place of each leaf of ``top``."""
    head = np.column_stack([top.feature, top.threshold, top.child])
    parts, n_nodes = [head], len(head)
    for node in np.flatnonzero(top.feature == LEAF):
        tree = trees[top.child[node]]
        part = np.column_stack([tree.feature, tree.threshold, tree.child + n_nodes - 1])
        head[node] = part[0]
        parts.append(part[1:])
        n_nodes += len(part) - 1
    return assemble(top.n_features, np.concatenate(parts))
