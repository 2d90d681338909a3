"""Learn a partition from any number of rows, with its size given or chosen."""

from dataclasses import replace

import numpy as np

from .._typing import Mask
from .blocks import divide, uncut
from .limits import QUICK_WORK, check_exact_cost, exact_is_quick
from .problem import CutRules, WeightedRows
from .search import search_size
from .tree import Tree

# What the lookahead may spend beyond its first pass, in visits to a row. At a given
# size the likelihood is the aim; at a chosen size, more search only fits the noise.
WORK_FOR_GIVEN_SIZE = 1.5e8
WORK_FOR_CHOSEN_SIZE = 1e7
# A given size is searched on a sample that pins each region's mass to about 3%.
ROWS_PER_REGION = 1000
MIN_SAMPLE_ROWS = 2**17


def learn_tree(
    rows: WeightedRows,
    rules: CutRules,
    n_regions: int | None,
    search: str,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Tree:
    if n_regions is None:
        return choose_size(rows, rules, search, rng, n_jobs)
    if n_regions == 1:
        return uncut(len(rules.box))
    if search != "exact" and not exact_is_quick(rows, rules, 1, n_regions):
        rows = rows.sample(max(ROWS_PER_REGION * n_regions, MIN_SAMPLE_ROWS), rng)
    work = QUICK_WORK if search == "auto" else WORK_FOR_GIVEN_SIZE
    return search_size(rows, rules, n_regions, search, work)


def choose_size(
    rows: WeightedRows,
    rules: CutRules,
    search: str,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Tree:
    """Maximise the likelihood less a penalty per cut, which is strict or liberal.

    The liberal penalty predicts best where the density is smooth, but it would cut
    noise too. So it applies only to the features that the strict one cuts, and only
    if its tree is clearly the better.
    """
    if search == "exact":
        check_exact_cost(rows, rules, liberal_penalty(rules), None)
    elif search == "auto":
        quick = exact_is_quick(rows, rules, liberal_penalty(rules), None)
        search = "exact" if quick else "lookahead"
    strict = strict_penalty(rules, rows.worth)
    blocks = divide(rows, rules, search, rng, n_jobs)
    if not cut_features(blocks.top).all():
        sure, _ = blocks.best_trees(rules, [strict], WORK_FOR_CHOSEN_SIZE / 4)[0]
        if sure.n_leaves == 1:
            return sure
        rules = replace(rules, depth=rules.depth * cut_features(sure))
    liberal = min(liberal_penalty(rules), strict)
    (fine, fine_gain), (sure, sure_gain) = blocks.best_trees(
        rules, [liberal, strict], WORK_FOR_CHOSEN_SIZE
    )
    surplus = fine_gain - sure_gain - liberal * (fine.n_leaves - sure.n_leaves)
    return fine if surplus > strict - liberal else sure


def strict_penalty(rules: CutRules, n_rows: float) -> float:
    """BIC, plus the cost of naming the cut, plus a margin for small samples."""
    return float(np.log1p(n_rows) / 2 + np.log(rules.n_choices) + 2)


def liberal_penalty(rules: CutRules) -> float:
    """Tuned for Hellinger error and held-out likelihood, in 1 to 12 dimensions."""
    return float(2.3 + 0.7 * np.log(rules.n_choices))


def cut_features(tree: Tree) -> Mask:
    return np.isin(np.arange(tree.n_features), tree.feature)
