"""Fit the sieve: choose the box, learn a partition of it, and weigh its regions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._parallel import ordered_map, row_chunks
from ..._partition._locate import Locator
from ..._partition.blocks import CHUNK_ROWS
from ..._partition.learn import learn_tree
from ..._partition.partition import Partition
from ..._partition.problem import WeightedRows
from ..._partition.tree import Tree
from ..._typing import Floats
from ..model import TrainingData
from .model import SieveModel
from .rules import choose_rules

__all__ = ["Recount", "SieveModel", "fit_sieve"]

# Sums a function of (rows, weights) over every block of data too large to hold.
type Recount = Callable[[Callable[[Floats, Floats], Floats]], Floats]

MAX_REGIONS = 100_000  # the time to share out a given size grows with its square
MAX_CUTS = 1000


def fit_sieve(
    data: TrainingData,
    resolution: Floats,
    n_effective: float,
    *,
    n_regions: int | None,
    search: str,
    n_cuts: int,
    max_depth: int | None,
    pseudocount: float,
    rng: np.random.Generator,
    n_jobs: int | None,
    recount: Recount | None = None,
) -> SieveModel:
    """``n_effective`` is the worth of ``data``, even where that is only a sample."""
    check_size(n_regions, n_cuts, max_depth, data.X.shape[1])
    rows = WeightedRows(data.X, data.weights, n_effective)
    rules = choose_rules(
        rows, data.bounds, resolution, n_regions, n_cuts, max_depth, rng
    )
    tree = learn_tree(rows, rules, n_regions, search, rng, n_jobs)
    if recount is None:
        tallies = tally_rows(tree, rows, n_jobs)
    else:
        tallies = recount(partial(tally_leaves, tree))
    counts, n_rows = tallies[:-1], tallies[-1]
    observations = counts / counts.sum() * (n_effective * n_rows / len(data.X))
    masses = (observations + pseudocount) / max(pseudocount, 1)
    if counts.sum() != n_rows or data.weights.min() < 1:
        counts = observations
    partition = Partition(tree, rules.box, counts, masses / masses.sum())
    return SieveModel(partition, rules.core)


def check_size(
    n_regions: int | None, n_cuts: int, max_depth: int | None, n_features: int
) -> None:
    if n_cuts > MAX_CUTS:
        raise ValueError(f"n_cuts is limited to {MAX_CUTS}; got {n_cuts}.")
    if n_regions is None:
        return
    if n_regions > MAX_REGIONS:
        raise ValueError(
            f"n_regions is limited to {MAX_REGIONS}; got {n_regions}. With "
            "method='sieve' and n_regions=None the size has no limit."
        )
    if max_depth is not None and np.log2(n_regions) > int(max_depth) * n_features:
        raise ValueError(
            f"max_depth={max_depth} allows at most {2 ** (max_depth * n_features)} "
            f"regions on {n_features} feature(s), but n_regions={n_regions}. Raise "
            "max_depth or lower n_regions."
        )


def tally_leaves(tree: Tree, X: Floats, weights: Floats) -> Floats:
    """The weight in each leaf, followed by the number of rows."""
    totals = np.bincount(Locator(tree).apply(X), weights, tree.n_leaves)
    return np.append(totals, float(len(X)))


def tally_rows(tree: Tree, rows: WeightedRows, n_jobs: int | None) -> Floats:
    chunks = row_chunks(len(rows.X), max(CHUNK_ROWS, 8 * tree.n_leaves))
    parts = ordered_map(
        lambda chunk: tally_leaves(tree, rows.X[chunk], rows.weights[chunk]),
        chunks,
        n_jobs,
    )
    return np.sum(parts, axis=0)
