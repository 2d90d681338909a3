"""Monotonic constraints."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skpartition import WarpedWaveletRegressor as Regressor

GRID = np.linspace(0, 1, 400)


@pytest.mark.parametrize("link", ["identity", "log", "logit"])
@pytest.mark.parametrize("frequency", [3, 12, 150])
def test_the_whole_prediction_is_monotone_whatever_the_data(link, frequency, rng):
    X = rng.random((500, 4))
    sums = np.sin(frequency * X[:, 0]) + 4 * X[:, 1] * X[:, 2] - (X[:, 3] > 0.5)
    y = special.expit(rng.normal(sums - 1, 0.2))
    X[::11, 0] = np.nan
    model = Regressor(link=link, monotonic_cst=[1, -1, 0, 0]).fit(X, y)
    assert all(min(pair) > 1 for pair in model.interactions_)
    assert model.predict(X).mean() == pytest.approx(y[~model.outliers_].mean(), 0.01)
    for j, direction in (0, 1), (1, -1):
        for row in X[1:6]:
            queries = np.tile(row, (400, 1))
            queries[:, j] = 3 * GRID - 1
            assert np.min(direction * np.diff(model.predict(queries))) > -1e-12


def test_a_true_constraint_costs_no_accuracy_and_keeps_the_band(rng, fit, error):
    def truth(x):
        return special.expit(20 * (x - 0.5))

    errors, inside = [], []
    for _ in range(15):
        x = rng.random(80)
        y = rng.normal(truth(x), 0.15)
        models = fit(x, y, monotonic_cst=[1]), fit(x, y)
        errors.append([error(model, x, truth(x)) for model in models])
        mean, std = models[0].predict(x[:, None], return_std=True)
        inside.append(np.abs(mean - truth(x)) < 1.96 * std)
    assert np.divide(*np.mean(errors, axis=0)) < 1
    assert np.mean(inside) > 0.88


def test_a_constrained_curve_keeps_its_jump(rng, fit):
    x = rng.random(1000)
    model = fit(x, rng.normal(-x - 2 * (x > 0.6), 0.2), monotonic_cst=[-1])
    assert_allclose(model.predict([[0.59], [0.61]]), [-0.59, -2.61], atol=0.1)


@pytest.mark.parametrize("other", [0, 1])
def test_a_partner_is_refitted_around_a_flattened_curve(other, rng):
    X = pd.DataFrame(rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 2000))
    X.columns = ["wrong", "right"]
    y = rng.normal(2 * X["right"] - X["wrong"], 0.1)
    model = Regressor(monotonic_cst={"wrong": 1, "right": other}).fit(X, y)
    assert np.ptp(model.components_["wrong"].values) < 1e-9
    alone = np.polyval(np.polyfit(X["right"], y, 1), X["right"])
    assert np.std(model.predict(X) - alone) < 0.1
    low, high = model.predict_interval(X, 0.9).T
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.9, abs=0.03)
    assert model.noise_std_ == pytest.approx(np.std(y - alone), rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": [1, 0]}, "each of the 3"),
        ({"monotonic_cst": 1}, "each of the 3"),
        ({"monotonic_cst": {"dose": 2}}, "1, -1 or 0"),
        ({"monotonic_cst": {"dose": "up"}}, "1, -1 or 0"),
        ({"monotonic_cst": {"does": 1}}, "Unknown feature 'does'"),
        ({"monotonic_cst": {"site": 1}}, "'site', but it is a category"),
        ({"monotonic_cst": {"hour": -1}, "periods": {"hour": 1}}, "is a cycle"),
        ({"monotonic_cst": [1, 0, 0], "interactions": [(0, 1)]}, "'dose', so inter"),
        ({"monotonic_cst": [1, 0, 0], "shrinkage": "universal"}, "needs the default"),
    ],
)
def test_a_constraint_that_has_no_meaning_is_named(options, message, rng):
    X = pd.DataFrame(rng.random((20, 2)), columns=["dose", "hour"])
    with pytest.raises(ValueError, match=message):
        Regressor(**options).fit(X.assign(site=list("ab") * 10), X["dose"])
