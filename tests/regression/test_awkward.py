"""Awkward but ordinary data. The noise has a deviation of 0.3 unless stated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

GRID = np.linspace(0.02, 0.98, 300)


def wave(x):
    return np.sin(6 * x) + x


@pytest.fixture
def data(rng):
    x = rng.random(500)
    return x, wave(x) + rng.normal(0, 0.3, 500)


DESIGNS = {
    "random": lambda rng: rng.random(500),
    "even, 511": lambda rng: np.linspace(0, 1, 511),
    "even, 513": lambda rng: np.linspace(0, 1, 513),
    "heavy ties": lambda rng: rng.integers(0, 21, 500) / 20,
    "some ties": lambda rng: rng.random(500).round(3),
    "near ties": lambda rng: np.repeat(rng.random(250), 2) + [0, 1e-12] * 250,
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    ("n_outliers", "policy"), [(0, "auto"), (1, "auto"), (4, "auto"), (15, "ignore")]
)
def test_designs_and_outliers(design, n_outliers, policy, rng, fit, error):
    x = DESIGNS[design](rng)
    y = wave(x) + rng.normal(0, 0.3, len(x))
    y[rng.choice(len(x), n_outliers, replace=False)] += 300
    model = fit(x, y, outliers=policy)
    assert error(model, GRID, wave(GRID)) < 0.08
    assert model.noise_std_ == pytest.approx(0.3, rel=0.2)


@pytest.mark.parametrize("value", [10, -3.4e38, 1e200])
def test_one_outlier_of_any_size_is_ignored(value, data, fit, error):
    x, y = data
    y[7] = value
    assert error(fit(x, y), x, wave(x)) < 0.06


@pytest.mark.parametrize(
    "warp",
    [
        lambda u: 1.7e9 + 3e7 * u,
        lambda u: 1e-200 * u,
        lambda u: 1e300 * (2 * u - 1),
        stats.lognorm(2).ppf,
        lambda u: u + 100 * (u > 0.5),
    ],
)
def test_any_spacing_of_x(warp, data, fit, error):
    x, y = data
    assert error(fit(warp(x), y), warp(x), wave(x)) < 0.08


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-200, 0), (1e200, 0)])
def test_any_units_of_y(scale, offset, data, fit):
    x, y = data
    mean, std = fit(x, y).predict(GRID[:, None], return_std=True)
    moved = fit(x / scale, scale * y + offset).predict(GRID[:, None] / scale, True)
    assert_allclose((moved[0] - offset) / scale, mean, atol=1e-4)
    assert_allclose(moved[1] / scale, std, atol=1e-4)


@pytest.mark.parametrize("n", [1, 2, 3, 5, 10])
def test_few_rows_follow_a_clear_trend(n, rng, fit, error):
    x = (np.arange(n) + rng.random(n)) / n
    y = 10 * x + rng.normal(0, 0.3, n)
    assert error(fit(x, y), x, y) <= 0.6 * y.std()


def test_constant_x_and_constant_y(data, fit):
    x, y = data
    mean, std = fit(0 * x, y).predict([[0], [9]], return_std=True)
    assert_allclose(mean, y.mean())
    assert_allclose(std, stats.sem(y), rtol=1e-3)
    assert_allclose(fit(x, 0 * y + 4.2).predict(GRID[:, None]), 4.2)


def test_noise_free_data_is_reproduced(data, fit, error):
    x, _ = data
    assert error(fit(x, wave(x)), GRID, wave(GRID)) < 1e-4
    assert error(fit(x, 3.0 * (x > 0.4)), x, 3.0 * (x > 0.4)) < 0.01


def test_the_ends_do_not_wrap(rng, fit, error):
    x = rng.random(500)
    model = fit(x, 10 * x + np.sin(200 * x**4) + rng.normal(0, 0.3, 500))
    edge = np.linspace(x.min(), 0.03, 30)
    assert error(model, edge, 10 * edge) < 0.3


def test_a_wide_gap_is_bridged_within_bounds(data, fit):
    x, y = data
    bridge = fit(x + 100 * (x > 0.5), y).predict(np.linspace(0.5, 100.5, 200)[:, None])
    assert np.abs(bridge - wave(0.5)).max() < 1


def test_noise_that_varies(rng, fit, error):
    x = rng.random(1000)
    y = wave(x) + rng.normal(0, np.where(x < 0.5, 0.03, 1))
    model, quiet, loud = fit(x, y), GRID[GRID < 0.45], GRID[GRID > 0.55]
    assert error(model, quiet, wave(quiet)) < 0.01
    assert error(model, loud, wave(loud)) < 0.2


def test_a_loud_patch_is_not_fitted_as_signal(rng, fit, error):
    x = rng.random(1000)
    y = wave(x) + rng.normal(0, np.where(np.abs(x - 0.6) < 0.1, 1, 0.1))
    assert error(fit(x, y), x, wave(x)) < 0.06


def test_the_band_and_the_interval_follow_the_noise_unless_it_is_constant(rng, fit):
    x = rng.random(1000)
    y, ends = x + rng.normal(0, 0.1 + 0.4 * x), [[0.1], [0.9]]
    std = fit(x, y + np.sin(20 * x)).predict(ends, return_std=True)[1]
    assert std[1] > 1.5 * std[0]
    for noise, widening in ("auto", 0.46 / 0.14), ("constant", 1):
        quiet, loud = np.diff(fit(x, y, noise=noise).predict_interval(ends))
        assert loud / quiet == pytest.approx(widening, rel=0.2)


def test_a_known_noise_level_sets_the_band(data, fit):
    model, doubled = fit(*data, noise=0.3), fit(*data, np.full(500, 4), noise=0.6)
    assert (model.noise_std_, doubled.noise_std_) == (0.3, 0.6)
    assert_allclose(doubled.components_[0].std, model.components_[0].std)
    assert fit(*data, noise=1).components_[0].std.mean() > (
        2 * model.components_[0].std.mean()
    )


def test_weights_are_precisions(rng, fit, error):
    x, deviation = rng.random(1000), np.tile([0.3, 9], 500)
    y = wave(x) + rng.normal(0, deviation)
    model = fit(x, y, deviation**-2)
    assert error(model, GRID, wave(GRID)) < 0.08
    assert model.noise_std_ == pytest.approx(1, rel=0.1)


def test_copies_of_rows_are_not_new_evidence(data, fit):
    x, y = data
    copied = fit(np.tile(x, 5), np.tile(y, 5))
    assert_allclose(
        copied.predict(x[:, None]), fit(x, y).predict(x[:, None]), atol=1e-6
    )


def test_repeated_labels_at_two_doses_are_evidence(fit):
    x, y, counts = (
        np.array([0.0, 0, 1, 1]),
        np.array([0, 1, 0, 1]),
        [700, 300, 400, 600],
    )
    for model in fit(x.repeat(counts), y.repeat(counts)), fit(x, y, counts, noise=0.5):
        mean, std = model.predict([[0], [1]], return_std=True)
        assert_allclose(mean, [0.3, 0.6], atol=0.01)
        assert_allclose(std, 0.015, rtol=0.2)


@pytest.mark.parametrize("decimals", [2, 3, 15])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, mean: rng.random(len(mean)) < mean,
        lambda rng, mean: rng.poisson(mean),
        lambda rng, mean: mean * rng.lognormal(-0.5, 1, len(mean)),
    ],
    ids=["rare labels", "counts", "lognormal"],
)
def test_skewed_noise_gives_the_mean(draw, decimals, rng, fit, error):
    x = rng.random(3000).round(decimals)
    mean = 0.04 * np.exp(wave(x))
    y = draw(rng, mean)
    model = fit(x, y)
    assert model.predict(x[:, None]).mean() == pytest.approx(y.mean())
    assert error(model, x, mean) < 0.6 * mean.std()


def test_adjacent_rare_events_are_no_peak(rng, fit, error):
    x = np.arange(1000.0)
    for y in rng.random((8, 1000)) < 0.02:
        y[[200, 201, 500, 501, 800, 801]] = True
        assert error(fit(x, y), x, y.mean()) < 0.02


def test_an_outlier_among_counts_is_no_rare_event(rng, fit, error):
    x, y = rng.random(500), rng.poisson(1, 500)
    y[0] = 10**6
    assert error(fit(x, y), x, 1) < 0.15


def test_a_coarsely_sampled_oscillation_is_not_noise(rng, fit, error):
    x = np.arange(128.0)
    truth = np.sin(2 * np.pi * x / 6.3)
    assert error(fit(x, truth + rng.normal(0, 0.05, 128)), x, truth) < 0.08


@pytest.mark.parametrize(
    "signal", [wave, lambda x: np.floor(5 * x) % 2, lambda x: np.sin(3 / (x + 0.1))]
)
def test_bands_cover(signal, rng, fit):
    covered = []
    for _ in range(15):
        x = rng.random(400)
        model = fit(x, signal(x) + rng.normal(0, 0.3, 400))
        mean, std = model.predict(GRID[:, None], return_std=True)
        covered.append(np.abs(mean - signal(GRID)) < 1.96 * std)
    assert 0.9 < np.mean(covered) < 0.99
