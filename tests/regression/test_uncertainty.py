"""The bands of single terms, and the interval for a new y."""

import numpy as np
import pytest
from scipy import signal, special

from skpartition import WarpedWaveletRegressor as Regressor
from skpartition._regression.spread import Scatter

WEAK_TERMS = {
    "flag": (lambda x: 1.0 * (x > 0.5), lambda x: 0.25 * x, None),
    "factor": (lambda x: np.floor(4 * x), lambda x: 0.3 * (x == 2), [1]),
    "line": (lambda x: x, lambda x: 0.4 * x, None),
    "bend": (lambda x: x, lambda x: 0.15 * np.cos(2 * np.pi * x), None),
}


@pytest.mark.parametrize("kind", WEAK_TERMS)
def test_the_band_of_a_weak_term_covers_it(kind, rng):
    (values, effect, categories), inside, widths = WEAK_TERMS[kind], [], []
    for _ in range(40):
        X = rng.random((300, 4))
        x = X[:, 1] = values(X[:, 1])
        y = rng.normal(3 * X[:, 0] + effect(x))
        term = Regressor(categorical_features=categories).fit(X, y).components_[1]
        misses = np.abs(term(x) - effect(x) + effect(x).mean())
        inside.append(misses < 1.96 * term.deviation(x))
        widths.append(term.deviation(x))
    assert np.mean(inside) > 0.85
    assert np.mean(widths) < 2.5 / np.sqrt(300)  # least squares has 1 for one parameter


@pytest.mark.parametrize("categories", [None, [0]])
def test_weak_confounders_give_a_treatment_no_effect(categories, rng):
    alarms = 0
    for _ in range(30):
        Z = rng.normal(size=(500, 8))
        treated = rng.normal(0.6 * Z.sum(axis=1)) > 0
        model = Regressor(categorical_features=categories, interactions=0)
        term = model.fit(
            np.c_[treated, Z], rng.normal(0.1 * Z.sum(axis=1))
        ).components_[0]
        alarms += abs(term([1.0])[0]) > 1.96 * term.deviation([1.0])[0]
    assert alarms <= 5


def test_a_column_that_lost_to_its_twin_keeps_a_wide_band(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.995], [0.995, 1]], 300)
    model = Regressor().fit(X, rng.normal(X[:, 0], 0.5))
    least_squares = 2 * 0.5 / np.sqrt(300 * (1 - 0.995**2))
    assert min(part.deviation(2.0) for part in model.components_) > 0.7 * least_squares


def test_the_band_of_the_mean_is_wide_where_twins_part(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.995], [0.995, 1]], 300)
    model = Regressor().fit(X, rng.normal(X[:, 0], 0.5))
    together, apart = model.predict([[1, 1], [1, -1]], return_std=True)[1]
    assert together < 0.1
    assert apart > 0.7 * 2 * 0.5 / np.sqrt(300 * (1 - 0.995**2))  # of least squares


def test_zeros_at_low_means_leave_the_interval_of_a_high_one_alone(rng):
    X = rng.random((200, 1))
    model = Regressor().fit(X, rng.poisson(np.exp(7 * X[:, 0] - 2)))
    low, high = model.predict_interval([[0.05], [0.9]], 0.9)[:, 0]
    assert low == 0
    assert 45 < high < 70


def test_the_band_spans_a_step_where_its_place_is_unknown(rng):
    X = np.r_[rng.uniform(0, 0.49, 100), rng.uniform(0.51, 1, 100)][:, None]
    model = Regressor().fit(X, rng.normal(X[:, 0] > 0.5, 0.1))
    beside, across = model.predict([[0.3], [0.5]], return_std=True)[1]
    assert beside < 0.04
    assert across == pytest.approx(0.5, abs=0.15)


RESPONSES = {
    "claims": lambda rng, s: (
        (rng.random(len(s)) < special.expit(s - 2)) * rng.gamma(3, 30, len(s))
    ),
    "counts": lambda rng, s: rng.poisson(np.exp(s)),
    "proportions": lambda rng, s: rng.binomial(12, special.expit(s)) / 12,
    "amounts piled beside 0": lambda rng, s: rng.gamma(0.15, 5 + np.tanh(s)),
    "skew that turns": lambda rng, s: (
        s + np.sign(s) * (rng.exponential(size=len(s)) - 1)
    ),
}


@pytest.mark.parametrize("kind", RESPONSES)
def test_intervals_cover_where_the_mean_is_low_and_where_it_is_high(kind, rng):
    X = rng.normal(size=(13_000, 2))
    y = RESPONSES[kind](rng, 1.5 * X[:, 0])
    low, high = Regressor().fit(X[:3000], y[:3000]).predict_interval(X[3000:], 0.9).T
    order = np.argsort(X[3000:, 0])
    for outside in y[3000:] < low, y[3000:] > high:
        assert outside[order].reshape(4, -1).mean(axis=1).max() < 0.09
    # A value on an end is wholly inside, so the open interval is held to a limit.
    assert np.mean((low < y[3000:]) & (y[3000:] < high)) < 0.97


def test_a_mean_that_follows_the_noise_does_not_shape_the_interval(rng):
    X, inside = np.arange(2000.0)[:, None], []
    for _ in range(4):
        y = rng.normal(
            0, np.exp(signal.lfilter([0.2], [1, -0.95], rng.normal(size=2000)))
        )
        is_new = rng.random(2000) < 0.25
        model = Regressor().fit(X[~is_new], y[~is_new])
        low, high = model.predict_interval(X[is_new], 0.9).T
        inside.append(np.mean((low < y[is_new]) & (y[is_new] < high)))
    assert np.mean(inside) > 0.85


def test_the_interval_has_a_margin_that_shrinks_with_the_rows():
    def width(n_errors):
        scatter, one = Scatter(1.0, 1.0, n_errors=n_errors), np.ones(1)
        return np.ptp(scatter.interval(one, 0 * one, one, 0.9, 1.0))

    assert width(np.inf) == pytest.approx(2 * 1.644854)
    assert width(50) > 1.05 * width(5000) > 1.05 * width(np.inf)


@pytest.mark.parametrize("kind", ["rates", "proportions"])
def test_intervals_cover_for_small_and_large_exposures(kind, rng):
    X, size = rng.random((8000, 2)), rng.choice([4, 80], 8000)
    if kind == "rates":
        y = rng.poisson(size * np.exp(X[:, 0])) / size
    else:
        y = rng.binomial(size, special.expit(2 * X[:, 0] - 1)) / size
    model = Regressor().fit(X[:2000], y[:2000], size[:2000])
    low, high = model.predict_interval(X, 0.9, size).T
    inside = (low <= y) & (y <= high)
    assert 0.86 < inside[size == 4].mean() < 0.985
    assert 0.86 < inside[size == 80].mean() < 0.95


@pytest.mark.parametrize(
    "options", [{}, {"noise": 3.0}, {"noise": "constant"}, {"shrinkage": "universal"}]
)
def test_the_weights_of_new_rows_are_on_the_scale_of_the_training_ones(options, rng):
    X, weights = rng.random((2000, 1)), rng.uniform(50, 150, 2000)
    model = Regressor(**options).fit(X, rng.normal(0, 3 / np.sqrt(weights)), weights)
    widths = np.ptp(model.predict_interval([[0.5]] * 2, 0.9, [1, 100]), axis=1)
    assert widths == pytest.approx(3.29 * np.array([3, 0.3]), rel=0.2)
    for bad, message in (0, "non-zero"), ([0, 1], "is 0"), ([1], "shape"):
        with pytest.raises(ValueError, match=message):
            model.predict_interval([[0.5]] * 2, 0.9, bad)
