import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpartition._density.boosted.boosting import gentle_style, sharp_style
from skpartition._partition.flow import Flow, grow_tree
from skpartition._partition.tree import LEAF


def slow_map(tree, image, point):
    """Find the point's leaf, and map that box affinely onto its image."""
    source = np.array([[0.0, 1.0]] * len(point))
    target, node = source.copy(), 0
    while (feature := tree.feature[node]) != LEAF:
        right = int(point[feature] > tree.threshold[node])
        source[feature, 1 - right] = tree.threshold[node]
        target[feature, 1 - right] = image[node]
        node = tree.child[node] + right
    stretch = np.ptp(target, axis=1) / np.ptp(source, axis=1)
    return target[:, 0] + stretch * (point - source[:, 0]), np.log(stretch).sum()


@pytest.fixture(params=[1, 2, 5])
def flow(request, rng):
    U, weights = rng.beta(2, 4, (2000, request.param)), rng.uniform(0.5, 1.5, 2000)
    styles = [sharp_style(2000, request.param), gentle_style(0.5), gentle_style(0.1)]
    trees, images, _ = zip(
        *(grow_tree(U, weights, s, rng) for s in styles), strict=True
    )
    assert min(tree.n_leaves for tree in trees) > 2
    return Flow(request.param, list(trees), list(images))


def test_push_matches_the_map_of_each_leaf(flow, rng):
    U = rng.random((300, flow.n_features))
    expected, expected_log = U.copy(), np.zeros(300)
    for tree, image in zip(flow.trees, flow.images, strict=True):
        for row in range(300):
            expected[row], change = slow_map(tree, image, expected[row])
            expected_log[row] += change
    log_jacobian = np.zeros(300)
    flow.forward.push(U, log_jacobian)
    assert_allclose(U, expected, atol=1e-10)
    assert_allclose(log_jacobian, expected_log, atol=1e-10)


def test_inverse_undoes_forward(flow, rng):
    start = rng.random((1000, flow.n_features))
    U, log_jacobian = start.copy(), np.zeros(1000)
    flow.forward.push(U, log_jacobian)
    flow.inverse.push(U, log_jacobian)
    assert_allclose(U, start, atol=1e-8)
    assert_allclose(log_jacobian, 0, atol=1e-8)


def test_reported_gain_is_the_weighted_log_likelihood(rng):
    U, weights = rng.beta(2, 4, (3000, 3)), rng.uniform(0.5, 1.5, 3000)
    tree, image, gains = grow_tree(U, weights, gentle_style(0.3), rng)
    log_density = np.zeros(3000)
    Flow(3, [tree], [image]).forward.push(U, log_density)
    assert gains.sum() == pytest.approx(weights @ log_density)


def test_uniform_points_earn_no_sharp_cut(rng):
    U = rng.random((5000, 3))
    assert grow_tree(U, np.ones(5000), sharp_style(5000, 3), rng)[0].n_leaves == 1


def test_many_steep_trees_do_not_overflow(rng):
    U = np.full((500, 2), 0.3)
    tree, image, _ = grow_tree(U, np.ones(500), sharp_style(500, 2), rng)
    log_density = np.zeros(500)
    Flow(2, [tree] * 200, [image] * 200).forward.push(U, log_density)
    assert np.isfinite(log_density).all()
