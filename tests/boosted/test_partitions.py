"""Partitions of the earlier columns, and the one query that sums over gaps."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import load_diabetes

from skpartition import AdaptivePartitionDensity as Density
from skpartition._density.boosted import BoostedModel, ensemble, selection
from skpartition._density.boosted.correction import Correction
from skpartition._density.boosted.mixture import Mixture
from skpartition._density.boosted.spline import identity, tabulate
from skpartition._density.boosted.warp import Warp
from skpartition._partition._select import assemble
from skpartition._partition.flow import Flow
from skpartition._partition.forest import (
    CUT_PENALTY,
    RIDGE,
    Binning,
    Forest,
    newton_tree,
)
from skpartition._partition.tree import LEAF

ENDS = np.array([-50.0, 50])
LINE = tabulate(ENDS, ENDS, np.ones(2), np.ones(2))
GRID, STEP = np.arange(-7 + 0.01, 7, 0.02), 0.02


def stump(feature, threshold, values):
    tree = assemble(4, [(feature, threshold, 1), (LEAF, 0, 0), (LEAF, 0, 0)])
    return Forest([tree], np.array(values, dtype=float))


@pytest.fixture(params=list(product([False, True], repeat=2)), ids=str)
def model(request, rng):
    """Two categories and two numbers, with or without corrections and bounds."""
    corrected, bounded = request.param
    roots = 0.5 * rng.standard_normal((4, 2, 2))
    covariances = roots @ roots.transpose(0, 2, 1) + 0.2 * np.eye(2)
    normals = rng.dirichlet(np.full(4, 5)), rng.normal(size=(4, 2))
    whitening = np.linalg.inv(np.linalg.cholesky(covariances))
    table = np.hstack([rng.dirichlet(np.full(size, 2), 4) for size in (2, 3)])
    mixture = Mixture.of([2, 3], 0, *normals, whitening, [0, 1], [2, 3], table)
    corrections = [
        Correction(
            1, np.array([0.5, 1.5]), odds=stump(0, 0.5, [[1, 0, -1], [0, 0.5, 0]])
        ),
        Correction(2, np.empty(0), stump(1, 0.5, [[0.5, -0.3], [-0.2, 0.1]])),
        Correction(
            3,
            np.array([0.0]),
            stump(2, 0.2, [[-0.4, 0], [0.3, -0.2]]),
            stump(0, 0.5, [[0.7, 0], [0, 0.4]]),
        ),
    ]
    bounds = np.tile([-np.inf, np.inf], (4, 1))
    if bounded:  # a column that meets a bound is never shifted
        bounds[2] = -1, 2
        del corrections[1]
    splines = [identity(2), identity(3), LINE, LINE]
    warp = Warp(splines, [mixture], bounds, corrections[: 3 * corrected])
    return BoostedModel(warp, Flow(4, [], []), np.zeros(4))


def on_grid(model, *axes):
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).astype(float)
    return np.exp(model.log_density(mesh.reshape(-1, 4))).reshape(mesh.shape[:-1])


def test_density_adds_up_to_one_and_matches_the_draws(model, rng):
    masses = on_grid(model, range(2), range(3), GRID, GRID) * STEP**2
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    expected = masses.reshape(2, 3, 14, 50, 14, 50).sum(axis=(3, 5))
    edges = [np.arange(3) - 0.5, np.arange(4) - 0.5, *[np.arange(-7, 8)] * 2]
    observed = np.histogramdd(model.sample(60_000, rng), edges)[0]
    common = expected > 2e-4
    result = stats.chisquare(
        observed[common],
        observed[common].sum() * expected[common] / expected[common].sum(),
    )
    assert result.pvalue > 1e-3


@pytest.mark.parametrize(
    "gaps", [[0], [1], [2], [3], [0, 2], [1, 3], [2, 3], [0, 1, 2]]
)
def test_gaps_match_a_sum_over_a_grid(gaps, model):
    row, axes = np.array([1, 2, 0.5, -0.3]), [range(2), range(3), GRID, GRID]
    axes = [axes[j] if j in gaps else [row[j]] for j in range(4)]
    expected = on_grid(model, *axes).sum() * STEP ** len({2, 3} & set(gaps))
    row[gaps] = np.nan
    is_closed = not model.warp.is_changed.any()
    assert model.log_density(row[None]) == pytest.approx(
        np.log(expected), abs=1e-4 if is_closed else 0.03
    )


@pytest.mark.parametrize("kind", ["pairs", "boxes"])
def test_gaps_in_trees_of_pairs_and_in_boxes(kind, chain, checkerboard, rng):
    X = chain(rng, 400, 5) if kind == "pairs" else checkerboard(rng, 3000)
    model = Density().fit(X)
    assert model._model.flow.trees or model._model.warp.mixtures[-1].n_given
    for j, row in enumerate(X[: X.shape[1]]):
        rows = np.tile(row, (len(GRID) + 1, 1))
        rows[:, j] = np.r_[np.nan, GRID]
        gap, *scores = model.score_samples(rows)
        assert gap == pytest.approx(special.logsumexp(scores) + np.log(STEP), abs=0.1)


def test_a_correction_may_cut_only_earlier_columns(model):
    backward = Correction(2, np.empty(0), stump(3, 0, [[0, 0], [1, 0]]))
    with pytest.raises(ValueError, match="not earlier"):
        replace(model.warp, corrections=[backward])


@pytest.mark.parametrize("width", [2, 5])
def test_newton_tree_matches_a_direct_greedy_search(width, rng):
    X, cuts = rng.random((400, 3)), np.linspace(0.1, 0.9, 9)
    gradients = rng.normal(np.sin(5 * X[:, :1]) * (X[:, 1:2] > 0.4), 0.5, (400, width))
    slopes, chosen = np.c_[gradients, rng.uniform(0.5, 1, (400, width))], np.arange(300)

    def worth(rows):
        gradient, curvature = np.split(slopes[rows].sum(axis=0), 2)
        return 0.5 * np.sum(gradient**2 / (curvature + RIDGE))

    def best(rows, depth):
        sides = [X[rows, j] <= cut for j in range(3) for cut in cuts]
        left = max(sides, key=lambda s: worth(rows[s]) + worth(rows[~s]))
        gain = worth(rows[left]) + worth(rows[~left]) - worth(rows)
        if depth == 0 or gain < np.log(3):  # what the luckiest idle cut gains
            return worth(rows)
        halves = best(rows[left], depth - 1) + best(rows[~left], depth - 1)
        return max(worth(rows), halves - CUT_PENALTY)

    tree, leaves, steps = newton_tree(
        Binning.of(X, [cuts] * 3), np.ones(400), slopes, chosen
    )
    members = [np.flatnonzero(leaves[:300] == leaf) for leaf in range(tree.n_leaves)]
    value = sum(map(worth, members)) - CUT_PENALTY * (tree.n_leaves - 1)
    assert value == pytest.approx(best(chosen, 4))
    sums = np.array([slopes[rows].sum(axis=0) for rows in members])
    assert_allclose(steps, sums[:, :width] / (sums[:, width:] + RIDGE))


def gain_of_partitions(X, **params):
    train, fresh = np.split(X, [3000])
    models = [Density(**params, max_partitions=cap).fit(train) for cap in (1000, 0)]
    return np.subtract(*(m.score_samples(fresh).mean() for m in models)), models[0]


def prices(rng):
    codes = rng.integers(0, 4, (4500, 5))
    effects = rng.normal(size=(5, 4))[range(5), codes]
    return np.c_[codes, rng.normal(effects.sum(axis=1), 0.2)]


def test_partitions_shift_a_number_by_many_categories(rng):
    gain, model = gain_of_partitions(prices(rng), categorical_features=range(5))
    assert gain > 0.1
    assert model._model.warp.corrections[-1].shape.trees


def test_partitions_learn_a_rule_between_categories(rng):
    codes = rng.integers(0, 2, (4500, 9))
    X = np.c_[codes, codes.sum(axis=1) > 4]
    assert gain_of_partitions(X, categorical_features=range(10))[0] > 0.05


def test_the_cap_and_the_rate_are_kept(rng):
    X, scores = prices(rng)[:3000], []
    for rate in (0.1, 0.3):
        params = {"max_partitions": 8, "learning_rate": rate}
        model = Density(categorical_features=range(5), **params).fit(X)
        assert max(len(c.shape.trees) for c in model._model.warp.corrections) == 8
        scores.append(model.score(X))
    assert scores[1] > scores[0]


def test_averaging_over_folds_earns_its_place(chain, monkeypatch, rng):
    X, fresh = chain(rng, 190, 3), chain(rng, 3000, 3)
    averaged = Density().fit(X).score(fresh)
    monkeypatch.setattr(ensemble, "MAX_FOLDS", 1)
    assert averaged > Density().fit(X).score(fresh) + 0.05 * 3000


def test_each_column_gets_the_warp_that_suits_the_joint_fit(monkeypatch, rng):
    fresh, train = np.split(rng.permutation(load_diabetes().data), [147])
    chosen = Density().fit(train).score(fresh)
    monkeypatch.setattr(selection, "MAX_RECHOSEN", 0)
    assert chosen > Density().fit(train).score(fresh) + 0.05 * len(fresh)
