"""Each stage of the fit to a table, on data that needs it, with it and without it."""

from itertools import combinations
from unittest import mock

import numpy as np
import pytest

from skpartition import WarpedWaveletRegressor as Regressor
from skpartition._regression import interactions, learn, spread


def table(signal, n, d, law="normal", noise=0.5):
    """Draws training rows, their y, and fresh rows with their true mean."""

    def draw(rng):
        X, fresh = (getattr(rng, law)(size=(size, d)) for size in (n, 2000))
        return X, rng.normal(signal(X), noise), fresh, signal(fresh)

    return draw


def all_pairs(size):
    return lambda X: size * sum(a * b for a, b in combinations(X.T, 2))


def one_by_one(gains, n_found, n_pairs):
    return sum(gain > interactions._price(n_found, n_pairs) for gain in gains)


def step_under_a_pair(X):
    return 0.3 * (X[:, 0] > 0.4) + X[:, 0] + 27 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5)


def two_far_groups(rng):
    X = rng.random((300, 2))
    X[:, 0] += 50 * (rng.random(300) < 0.5)
    truth = np.sin(8 * (X[:, 0] % 50))
    return X, rng.normal(truth, 0.5), X, truth


def many_steps(n, count, noise):
    edges = np.linspace(0, 1, count + 2)[1:-1] ** 1.3
    return table(lambda X: np.searchsorted(edges, X[:, 0]) % 2, n, 1, "random", noise)


def skewed_doses(rng):
    X = np.repeat(np.arange(60.0), 8)[:, None]
    curve = np.sin(X[:, 0] / 9)
    return X, rng.normal(curve + 5 * (rng.random(480) < 0.1), 0.2), X, curve + 0.5


def heavy_tails(rng):
    X = rng.random((1000, 1))
    truth = np.sin(12 * X[:, 0]) + 0.7 * (X[:, 0] > 0.3)
    return X, truth + 0.12 * rng.standard_t(2, 1000), X, truth


# For each stage: data that needs it, and what to patch so as to do without it
STAGES = {
    "weak pairs pay together": (
        table(all_pairs(0.06), 400, 6),
        "interactions._count_paying",
        one_by_one,
    ),
    "pairs make more likely": (
        table(all_pairs(0.07), 400, 6),
        "interactions.COMMON",
        0,
    ),
    "more searches": (table(all_pairs(0.3), 300, 5), "interactions.MOST_STAGES", 1),
    "tame bends for pairs": (
        table(lambda X: 3 * np.exp(-(X[:, :2] ** 2).sum(axis=1)), 400, 5),
        "terms.curve.TAME",
        5,
    ),
    "a second search for steps": (
        table(step_under_a_pair, 600, 3, "random", 0.05),
        "fit.SAME_RESIDUALS",
        np.inf,
    ),
    "narrowing a hole": (two_far_groups, "terms.straighten.WIDEST_GAP", 1e9),
    "votes within a site": (skewed_doses, "terms.sites.VOTES", 0),
    "steps that cancel": (
        heavy_tails,
        "terms.steps._in_idle_pair",
        lambda steps, *_: np.zeros(len(steps), bool),
    ),
    "finer runs at a jump": (many_steps(70_000, 6, 0.5), "terms.runs.FINER_IF_LONE", 3),
}


def total_error(draw):
    total = 0
    for seed in range(4):
        X, y, fresh, truth = draw(np.random.default_rng(seed))
        total += np.sqrt(np.mean((Regressor().fit(X, y).predict(fresh) - truth) ** 2))
    return total


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_earns_its_place(stage):
    draw, target, replacement = STAGES[stage]
    whole = total_error(draw)
    with mock.patch(f"skpartition._regression.{target}", replacement):
        assert total_error(draw) > 1.05 * whole


def test_a_pair_that_only_mimics_another_is_dropped(rng):
    X = rng.normal(size=(1000, 3))
    X[:, 2] = X[:, 1] + 0.5 * X[:, 2]
    model = Regressor().fit(X, rng.normal(X[:, 0] * X[:, 1], 0.5))
    assert list(model.interactions_) == [(0, 1)]


def test_a_column_that_lost_to_its_twin_keeps_a_wide_band(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.995], [0.995, 1]], 300)
    y = rng.normal(X[:, 0], 0.5)

    def band():
        return min(part.deviation(2.0) for part in Regressor().fit(X, y).components_)

    with mock.patch.object(learn, "with_rivals", lambda posterior, *_: posterior):
        alone = band()
    assert band() > 1.2 * alone


@pytest.mark.parametrize("seed", range(3))
def test_two_hills_on_a_grid_get_their_pair_under_a_log_link(seed):
    modes = np.repeat([[0.12, 0.2], [0.8, 0.7]], [30, 60], axis=0)
    X = np.indices((35, 35)).reshape(2, -1).T / 34
    centres = np.random.default_rng(seed).normal(modes, 0.07)
    y = sum(np.exp(-np.sum((X - at) ** 2, axis=1) / 0.008) for at in centres)
    assert np.std(Regressor(link="log").fit(X, y).predict(X) - y) < 0.1 * y.std()


def test_a_lone_curve_stays_near_the_range_of_y():
    for seed in range(10):
        x = np.random.default_rng(seed).lognormal(0, 1, 20)
        y, between = np.sin(3 * x), np.linspace(x.min(), x.max(), 200)
        mean = Regressor().fit(x[:, None], y).predict(between[:, None])
        assert max(mean.max() - y.max(), y.min() - mean.min()) < 0.251 * np.ptp(y)


def test_the_interval_has_a_margin_that_shrinks_with_the_rows():
    def width(n_errors):
        scatter, one = spread.Scatter(1.0, n_errors=n_errors), np.ones(1)
        return np.ptp(scatter.interval(one, 0 * one, one, 0.9))

    assert width(np.inf) == pytest.approx(2 * 1.644854)
    assert width(50) > 1.05 * width(5000) > 1.05 * width(np.inf)
