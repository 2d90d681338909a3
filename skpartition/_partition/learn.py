"""Learn a partition from any number of rows, with its size given or chosen."""

from dataclasses import dataclass, replace

import numpy as np

from .._parallel import ordered_map, row_chunks
from .._typing import Integers
from ._select import assemble
from ._traverse import Walker
from .limits import QUICK_WORK, check_exact_cost
from .problem import CutRules, WeightedRows
from .search import cost_at, search_penalised, search_size
from .tree import LEAF, Tree

CHUNK_ROWS = 2**16
# What the lookahead may spend on better cuts, in about nanoseconds.
WORK_PER_VALUE = 2000
MIN_WORK, MAX_WORK = 2e7, 6e7
# A given size is searched on a sample that pins each region's mass to 3%.
ROWS_PER_REGION = 1000
MIN_SAMPLE_ROWS = 2**17
# More rows than this are split into blocks, by the clearest cuts of a sample.
MAX_UNBLOCKED_ROWS = 2**16
OUTLINE_ROWS = 2**13
OUTLINE_PENALTY = 40
LIBERAL = [2.0, 0.7]


def learn_tree(
    rows: WeightedRows,
    rules: CutRules,
    n_regions: int | None,
    search: str,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Tree:
    work = float(np.clip(WORK_PER_VALUE * rows.X.size, MIN_WORK, MAX_WORK))
    if n_regions is None:
        return choose_size(rows, rules, search, work, rng, n_jobs)
    if search != "exact" and cost_at(1, rows, rules, n_regions)[0] > QUICK_WORK:
        rows = rows.sample(max(ROWS_PER_REGION * n_regions, MIN_SAMPLE_ROWS), rng)
    return search_size(rows, rules, n_regions, search, work)


def choose_size(
    rows: WeightedRows,
    rules: CutRules,
    search: str,
    work: float,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Tree:
    """Search twice: for the cuts that are beyond doubt, then for all that help.

    The first penalty is one that noise rarely pays. The second predicts best where
    the density is smooth, but would cut noise too, so it applies only to features
    that the first search cut, and only if it does clearly better.
    """
    strict = np.log(len(rules.box) * rules.n_cuts) + np.log1p(rows.worth) / 2 + 2
    cost = cost_at(liberal_penalty(rules), rows, rules, None)
    if search == "exact":
        check_exact_cost(*cost)
    elif search == "auto":
        search = "exact" if cost[0] <= QUICK_WORK else "lookahead"
    blocks = Blocks.outline(rows, rules, search, rng, n_jobs)
    sure, sure_gain = blocks.search(rules, strict, search, work / 8)
    was_cut = np.isin(np.arange(len(rules.box)), sure.feature)
    if not was_cut.any():
        return sure
    rules = replace(rules, depth=rules.depth * was_cut)
    liberal = min(liberal_penalty(rules), strict)
    fine, fine_gain = blocks.search(rules, liberal, search, work)
    surplus = fine_gain - sure_gain - liberal * (fine.n_leaves - sure.n_leaves)
    return fine if surplus > strict - liberal else sure


def liberal_penalty(rules: CutRules) -> float:
    n_choices = max(np.count_nonzero(rules.depth), 1) * rules.n_cuts
    return float(LIBERAL[0] + LIBERAL[1] * np.log(n_choices))


@dataclass(frozen=True, eq=False)
class Blocks:
    """Rows divided among the leaves of a coarse tree, to be searched apart.

    A block fits in the cache, and on a thread of its own.
    """

    rows: WeightedRows
    top: Tree
    labels: Integers | None  # each row's leaf; None if there is only one
    n_jobs: int | None

    @classmethod
    def outline(
        cls,
        rows: WeightedRows,
        rules: CutRules,
        search: str,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> "Blocks":
        top = assemble(len(rules.box), [(LEAF, 0, 0)])
        if len(rows.X) > MAX_UNBLOCKED_ROWS and search != "exact":
            sample = rows.sample(OUTLINE_ROWS, rng)
            top, _ = search_penalised(sample, rules, OUTLINE_PENALTY, search, MIN_WORK)
        if top.n_leaves == 1:
            return cls(rows, top, None, n_jobs)
        walker, dtype = Walker(top), np.min_scalar_type(top.n_leaves)
        labels = ordered_map(
            lambda chunk: walker.apply(rows.X[chunk]).astype(dtype),
            row_chunks(len(rows.X), CHUNK_ROWS),
            n_jobs,
        )
        return cls(rows, top, np.concatenate(labels), n_jobs)

    def search(
        self, rules: CutRules, penalty: float, search: str, work: float
    ) -> tuple[Tree, float]:
        """The whole tree, and the gain of its cuts within the blocks."""
        if self.labels is None:
            return search_penalised(self.rows, rules, penalty, search, work)
        lower, upper, depth = Walker(self.top).cells(rules.box)
        unit = self.rows.unit

        def search_block(leaf: int) -> tuple[Tree, float]:
            members = np.flatnonzero(self.labels == leaf)
            if len(members) == 0:
                return assemble(len(rules.box), [(LEAF, 0, 0)]), 0
            X, weights = self.rows.X.take(members, 0), self.rows.weights.take(members)
            del members
            return search_penalised(
                WeightedRows(X, weights, unit * weights.sum()),
                replace(
                    rules,
                    box=np.column_stack([lower[leaf], upper[leaf]]),
                    depth=rules.depth - depth[leaf],
                ),
                penalty,
                search,
                work * len(X) / len(self.rows.X),
            )

        found = ordered_map(search_block, range(self.top.n_leaves), self.n_jobs)
        trees, gains = zip(*found, strict=True)
        return graft(self.top, trees), sum(gains)


def graft(top: Tree, trees: tuple[Tree, ...]) -> Tree:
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
