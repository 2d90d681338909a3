"""What the model owns: the mean, the link, the noise, the evidence and the bands."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression, RidgeCV

from skpartition import WarpedWaveletRegressor as Regressor


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def coverage(model, X, truth):
    mean, std = model.predict(X, return_std=True)
    return np.mean(np.abs(mean - truth) < 1.96 * std)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_labels_give_probabilities_that_add_up_to_the_events(order, rate, rng):
    X = np.c_[rng.normal(size=3000), rng.integers(0, 2, 3000)]
    truth = special.expit(special.logit(rate) + X[:, 0])
    y = rng.random(3000) < truth
    model = Regressor().fit(X[:, order], y)
    assert model.link_ == "logit"
    assert model.predict(X[:, order]).sum() == pytest.approx(y.sum())
    logistic = LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    assert rmse(model.predict(X[:, order]), truth) < 1.5 * rmse(logistic, truth)
    far = model.predict([[-1e9, -1e9], [1e9, 1e9]])
    assert np.all((far >= 0) & (far <= 1))
    assert set(model.predict_interval(X).ravel()) == {0, 1}


@pytest.mark.parametrize("n", [60, 2000])
def test_labels_that_x_decides_are_predicted_as_sure(n, rng):
    X = rng.integers(0, 2, (n, 2))
    assert rmse(Regressor().fit(X, X[:, 0]).predict(X), X[:, 0]) < 0.005


def test_a_power_law_is_followed_between_sparse_rows(rng):
    X, Q = rng.lognormal(size=(2, 150, 2))
    Q = Q.clip(X.min(axis=0), X.max(axis=0))
    predictions = Regressor().fit(X, X.prod(axis=1)).predict(Q)
    assert_allclose(predictions, Q.prod(axis=1), rtol=2e-3, atol=5e-3)


def test_claims_that_recur_are_part_of_the_mean_and_are_no_peaks(rng, fit, error):
    errors, misses = [], []
    for x in rng.random((5, 2000)):
        y = rng.normal(100 + (rng.random(2000) < 0.05) * rng.gamma(4, 250, 2000), 10)
        model = fit(x, y)
        mean, std = model.predict([[0.5]], return_std=True)
        errors.append(error(model, x, y.mean()))
        misses.append(abs(mean - 150) / std)
        assert not model.outliers_.any()
    assert np.median(errors) < 8
    assert np.median(misses) < 2


def test_a_claim_rate_that_grows_is_followed(rng, fit, error):
    x = rng.random(5000)
    y = rng.normal(100, 10, 5000) + 1000 * (rng.random(5000) < 0.15 * x)
    assert error(fit(x, y), x, 100 + 150 * x) < 15


def test_symmetric_heavy_tails_buy_precision_and_keep_the_mean(rng, fit, error):
    x = rng.random(2000)
    truth = np.sin(25 * x)
    y = truth + 0.2 * rng.standard_t(2, 2000)
    model = fit(x, y, outliers="keep")
    least_squares = np.polynomial.Legendre.fit(x, y, 20)
    assert error(model, x, truth) < 0.7 * rmse(least_squares(x), truth)
    assert model.predict(x[:, None]).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("wild", [9999, 12])  # the second is ordinary but for its x
def test_a_lone_wild_value_is_named_and_can_be_kept(wild, rng):
    X = rng.random((1000, 2))
    X[7, 0] = 0.1
    truth = 20 * X[:, 0] + np.sin(8 * X[:, 1])
    y = truth + rng.normal(0, 0.2, 1000)
    y[7] = wild
    X, y, weights = np.r_[X[:2], X], np.r_[y[:2], y], np.r_[0, np.ones(1001)]
    model = Regressor().fit(X, y, weights)
    assert np.flatnonzero(model.outliers_).tolist() == [9]
    assert rmse(model.predict(X[2:]), truth) < 0.05
    model.set_params(outliers="keep").fit(X, y)
    assert not model.outliers_.any()
    assert model.predict(X).mean() == pytest.approx(y.mean())


def test_many_spikes_are_ignored_on_request(rng, fit, error):
    x, is_spike = np.linspace(0, 1, 1000), rng.random(1000) < 0.15
    truth = 5 * np.exp(-(((x - 0.5) / 0.03) ** 2))
    y = truth + rng.normal(0, 0.1, 1000) + is_spike * rng.uniform(2, 30, 1000)
    model = fit(x, y, outliers="ignore")
    assert error(model, x, truth) < 0.06
    assert np.mean(model.outliers_ == is_spike) > 0.99


def test_weights_are_relative(rng):
    X = rng.integers(18, 80, (600, 1))
    y = rng.normal(X[:, 0] / 30).round().clip(1, 5)
    answers = []
    for weight in 1, 1000, 1e-3:
        model = Regressor().fit(X, y, np.full(600, weight))
        answers.append([*model.predict(X, True), *model.predict_interval(X).T])
    assert_allclose(answers[1:], [answers[0]] * 2, rtol=1e-8)


def test_the_order_of_the_columns_and_of_the_rows_is_immaterial(rng):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    rows = rng.permutation(len(y))
    other = Regressor().fit(X[rows, ::-1], y[rows])
    assert_allclose(other.predict(X[:, ::-1]), Regressor().fit(X, y).predict(X))


def test_the_order_of_columns_that_take_turns_is_immaterial(rng):
    X = rng.random((500, 1)) + 0.3 * rng.random((500, 3))
    y = rng.normal(
        np.sin(2 / (X[:, 0] + 0.03)) + (X[:, 1] > 0.5) + (X[:, 2] > 0.7), 0.1
    )
    other = Regressor().fit(X[:, ::-1], y).predict(X[:, ::-1])
    assert_allclose(other, Regressor().fit(X, y).predict(X), atol=1e-9)


def test_collinear_columns_cost_about_a_ridges_error(rng):
    """Populations that grow at their own rates: ten years predict the next."""
    errors = []
    for _ in range(4):
        rates = rng.normal(0.01, 0.01, (800, 1)) + rng.normal(0, 0.001, (800, 11))
        table = rng.lognormal(2, 1.5, (800, 1)) * np.exp(rates.cumsum(axis=1))
        X, y = table[:, :-1], table[:, -1]
        models = Regressor().fit(X[:600], y[:600]), RidgeCV().fit(X[:600], y[:600])
        errors.append([rmse(model.predict(X[600:]), y[600:]) for model in models])
    assert np.median(np.divide(*np.transpose(errors))) < 1.5


def test_counts_that_multiply_get_a_log_link_and_those_that_add_do_not(rng):
    X = rng.random((2000, 3))
    truth = np.exp(np.sin(5 * X[:, 0]) + 2 * X[:, 1] - X[:, 2] - 1)
    model = Regressor().fit(X, rng.poisson(truth))
    assert (model.link_, model.interactions_) == ("log", {})
    assert rmse(model.predict(X), truth) < 0.12
    assert coverage(model, X, truth) > 0.85
    assert np.diff(model.components_[1]([0.25, 0.75])) == pytest.approx(1, abs=0.1)
    assert model.predict_interval(X).min() == 0
    assert 0 < model.predict([[0.3, 1000, 0.5]])[0] < 1e5  # a trend, not an explosion
    assert model.fit(X, rng.poisson(X @ [9, 6, 3] + 1)).link_ == "identity"


def test_beyond_the_range_a_supported_trend_goes_on_and_the_band_widens(rng, fit):
    x, noise = rng.random(500), rng.normal(0, 0.2, 500)
    assert_allclose(fit(x, 2 * x + noise).predict([[-0.5], [1.5]]), [-1, 3], atol=0.15)
    assert fit(x, np.tanh(9 * x) * 3 + noise).predict([[2]]) == pytest.approx(
        3, abs=0.3
    )
    mean, std = fit(x, np.sin(5 * x) + noise).predict([[1], [1.5], [3]], True)
    assert abs(mean[1] - np.sin(7.5)) < 3 * std[1]
    assert std[0] < std[1] < std[2]


def test_correlated_columns_widen_each_curves_band_but_not_the_sums(rng):
    inside, widths = [], []
    for _ in range(20):
        X = rng.multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], 500)
        model = Regressor().fit(X, np.sin(X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, 500))
        curve, truth = model.components_[0], np.sin(X[:, 0]) - np.sin(X[:, 0]).mean()
        inside.append(np.abs(curve(X[:, 0]) - truth) < 1.96 * curve.deviation(X[:, 0]))
        widths.append([model.predict(X, True)[1], curve.deviation(X[:, 0])])
    assert np.mean(inside) > 0.8
    assert np.divide(*np.mean(widths, axis=(0, 2))) < 0.6


def test_idle_columns_take_their_variance_with_them(rng):
    X = rng.random((500, 30))
    truth = np.sin(6 * X[:, 0])
    model = Regressor().fit(X, truth + rng.normal(0, 0.5, 500))
    mean, std = model.predict(X, return_std=True)
    assert rmse(mean, truth) < 0.1
    assert 0.04 < std.mean() < 0.1
    assert model.feature_importances_[0] > 0.98


@pytest.mark.parametrize("n_features", [1, 3])
def test_intervals_follow_the_local_size_and_the_skew(n_features, rng):
    X = rng.random((4000, n_features))
    x = X[:, 0]
    y, new = np.sin(4 * x) + (0.1 + x) * (rng.exponential(size=(2, 4000)) - 1)
    low, high = Regressor().fit(X, y).predict_interval(X, 0.9).T
    for part in x < 0.25, x > 0.75:
        assert np.mean(((low < new) & (new < high))[part]) == pytest.approx(
            0.9, abs=0.05
        )
    assert_allclose([np.mean(new < low), np.mean(new > high)], 0.05, atol=0.02)


@pytest.mark.parametrize("n_features", [1, 2])
def test_correlated_noise_is_not_fitted_as_signal(n_features, rng):
    X = np.c_[np.linspace(0, 1, 1000), rng.random(1000)][:, :n_features]
    truth, errors, inside = np.sin(6 * X[:, 0]), [], []
    rows = rng.permutation(1000) if n_features == 1 else slice(None)
    for _ in range(8):
        y = truth + signal.lfilter([1], [1, -0.6], rng.normal(0, 0.32, 1000))
        model = Regressor(noise="correlated").fit(X[rows], y[rows])
        errors.append(rmse(model.predict(X), truth))
        inside.append(coverage(model, X, truth))
    assert np.mean(errors) < 0.085
    assert np.mean(inside) > 0.85
    assert model.noise_std_ == pytest.approx(0.4, rel=0.1)


def test_the_callers_arrays_are_left_alone(rng):
    table = rng.random((300, 4))
    table[::7, 0] = np.nan
    before = table.copy()
    model = Regressor(periods={1: 0.5}).fit(table[:, :2], table[:, 2], table[:, 3])
    model.predict_interval(table[:, :2])
    assert_array_equal(table, before)


@pytest.mark.parametrize("values", [[1, 1, 1, 1, 1, 5], [310, 420, 95, 1200]])
def test_the_few_rows_that_differ_from_a_constant_are_the_mean(values, rng):
    X, y = rng.random((1500, 3)), np.zeros(1500)
    y[: len(values)] = values
    model = Regressor().fit(X, y)
    assert model.predict(X).mean() > 0.39 * y.mean()
    assert not model.outliers_[y < 4 * min(values)].any()


def test_the_interval_holds_the_band_where_x_decides_y(rng):
    X, queries = rng.lognormal(0, 0.6, (2, 80, 3))
    model = Regressor().fit(X, np.log(X[:, 0]))
    width = np.ptp(model.predict_interval(queries, 0.9), axis=1)
    assert np.all(width > 2 * 1.64 * model.predict(queries, return_std=True)[1])


def test_a_lone_curve_stays_near_the_range_of_y(rng):
    for _ in range(10):
        x = rng.lognormal(0, 1, 20)
        y, between = np.sin(3 * x), np.linspace(x.min(), x.max(), 200)
        mean = Regressor().fit(x[:, None], y).predict(between[:, None])
        assert max(mean.max() - y.max(), y.min() - mean.min()) < 0.251 * np.ptp(y)
