from itertools import combinations, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skpartition._density.boosted._steps import best_runs
from skpartition._density.boosted.learning.dependence import (
    collinear_columns,
    linked_groups,
    pairwise_dependence,
    strongest_links,
)
from skpartition._density.boosted.learning.mixtures.components import Components, Rows
from skpartition._density.boosted.learning.mixtures.em import (
    STEP_REACH,
    improve,
    log_densities,
    moments_of,
    single_normal,
)
from skpartition._density.boosted.learning.mixtures.sizing import pruned_mixture


@pytest.mark.parametrize("d", [1, 2, 7])
def test_em_step_matches_a_direct_one(d, rng):
    Z, weights = rng.standard_normal((9000, d)), rng.uniform(0.5, 1.5, 9000)
    roots = rng.standard_normal((3, d, d)) / d
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(d)
    start = Components.normal(
        np.array([1.0, 2, 5]), rng.normal(0, 0.3, (3, d)), covariances
    )
    normals = map(stats.multivariate_normal, start.means, covariances, strict=True)
    joint = [normal.logpdf(Z) for normal in normals] + np.log(start.counts / 8)[:, None]
    rows = Rows.of(Z, weights, n_jobs=2)
    assert_allclose(log_densities(start, rows), special.logsumexp(joint, axis=0))

    step = improve(start, rows, 1, discount=0)[0]
    for k, share in enumerate(special.softmax(joint, axis=0) * weights):
        assert step.counts[k] == pytest.approx(share.sum())
        assert_allclose(step.means[k], np.average(Z, 0, share))
        assert_allclose(
            step.covariances[k], np.cov(Z.T, aweights=share, ddof=0), 0, 1e-8
        )


@pytest.mark.parametrize(("d", "size"), [(0, 3), (2, 9), (3, 1), (8, 11), (20, 17)])
def test_moments_match_direct_sums_over_the_components_within_reach(d, size, rng):
    n, sizes = 333, np.array([2, 5])
    codes = np.where(rng.random((n, 2)) < 0.2, np.nan, rng.integers(sizes, size=(n, 2)))
    Z, weights = rng.normal(0, 2, (n, d)), rng.uniform(0.5, 1.5, n)
    table = np.hstack([rng.dirichlet(np.ones(own), size) for own in sizes])
    means, covariances = rng.normal(0, 2, (size, d)), np.tile(np.eye(d), (size, 1, 1))
    fit = Components(rng.uniform(1, 9, size), means, covariances, table, sizes)
    ones = np.hstack([codes[:, [j]] == np.arange(own) for j, own in enumerate(sizes)])
    joint = stats.norm.logpdf(Z, means[:, None]).sum(axis=2) + np.log(table) @ ones.T
    joint += np.log(fit.counts / fit.counts.sum())[:, None]
    rows = Rows.of(np.c_[codes, Z], weights, sizes)
    assert_allclose(log_densities(fit, rows), special.logsumexp(joint, 0), atol=1e-12)

    joint[joint < joint.max(axis=0) - STEP_REACH] = -np.inf
    down, across = np.tril_indices(d + 1)
    terms = np.c_[(rows.Z[down] * rows.Z[across]).T, ones]
    expected = special.softmax(joint, axis=0) * weights @ terms
    assert_allclose(moments_of(fit, rows), expected, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_narrow_rows_have_the_moments_that_a_wider_table_gives(d, rng):
    """A category of one level changes nothing, but for the way that shares are kept."""
    Z, weights = rng.normal(0, 2, (333, d)), rng.uniform(0.5, 1.5, 333)
    arrays = np.ones(9), rng.normal(0, 2, (9, d)), np.tile(np.eye(d), (9, 1, 1))
    wider = Components(*arrays, np.ones((9, 1)), np.array([1]))
    expected = moments_of(wider, Rows.of(np.c_[np.zeros(333), Z], weights, [1]))
    narrow = moments_of(Components.normal(*arrays), Rows.of(Z, weights))
    assert_allclose(narrow, expected[:, :-1])


def test_pruning_finds_the_number_of_clusters(rng):
    Z = rng.normal(rng.choice([-1.0, 1.0], (3000, 1)), 0.2, (3000, 2))
    rows = Rows.of(Z, np.ones(3000))
    components = single_normal(rows)
    for n_splits in (1, 2, 2):
        components = improve(components.split(n_splits, rng), rows, 20)[0]
    assert len(pruned_mixture(components, rows)) == 2


@pytest.mark.parametrize("seed", range(10))
def test_best_runs_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    observed = np.r_[0.0, rng.poisson(rng.choice([20, 45], 9)).cumsum()]
    expected = np.linspace(0, observed[-1], 10)

    def score(edges):
        runs = [
            np.ptp([observed[[a, b]], expected[[a, b]]], axis=1)
            for a, b in pairwise(edges)
        ]
        gains = [n * np.log((n + 0.5) / (mean + 0.5 / (1 + n**4))) for n, mean in runs]
        return sum(gains) - 3 * (len(runs) - 1)

    choices = [(0, *cuts, 9) for k in range(9) for cuts in combinations(range(1, 9), k)]
    edges, gain = best_runs(observed, expected, 3)
    assert tuple(edges) == max(choices, key=score)
    assert gain == pytest.approx(score(edges))


def test_dependence_links_a_chain_and_leaves_noise_alone(chain, rng):
    X = np.column_stack([chain(rng, 3000), rng.random((3000, 2))])
    X[rng.random(X.shape) < 0.2] = np.nan
    dependence = pairwise_dependence(X, np.ones(3000), np.ones(6), np.zeros(6, bool))[0]
    assert linked_groups(dependence) == [[0, 1, 2, 3], [4], [5]]
    assert strongest_links(dependence[:4, :4]) == [[0, 1], [1, 2], [2, 3]]


def test_collinear_columns_are_found_and_not_faked_by_an_outlier(rng):
    X = rng.standard_normal((500, 4))
    X[0] = 1e12
    assert not collinear_columns(X).any()
    X[:, 3] = X[:, 0] - 2 * X[:, 1] + 1
    assert collinear_columns(X).tolist() == [True, True, False, True]
