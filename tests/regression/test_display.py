"""RegressionDisplay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from skpartition import RegressionDisplay, WarpedWaveletRegressor


@pytest.fixture(autouse=True)
def plt():
    plt = pytest.importorskip("matplotlib.pyplot")
    plt.switch_backend("agg")
    yield plt
    plt.close("all")


def test_one_feature_shows_data_curve_and_band(rng, plt):
    X = pd.DataFrame({"dose": rng.random(100)})
    y = pd.Series(X["dose"] ** 2 + rng.normal(0, 0.1, 100), name="response")
    model, ax = WarpedWaveletRegressor().fit(X, y), plt.subplots()[1]
    display = RegressionDisplay.from_estimator(model, X, y, ax)
    assert display.ax_ is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("dose", "response")
    assert_allclose(display.scatters_[0].get_offsets(), np.column_stack([X, y]))
    knots, values = display.lines_[0].get_data()
    mean, std = model.predict(pd.DataFrame({"dose": knots}), return_std=True)
    assert_allclose(values, mean)
    top = display.bands_[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(np.max(mean + 1.959964 * std))


def test_several_features_show_partial_residuals(rng):
    X = rng.random((80, 5))
    y = X @ np.arange(5) + rng.normal(0, 0.1, 80)
    model = WarpedWaveletRegressor().fit(X, y)
    display = RegressionDisplay.from_estimator(model, X, y)
    display.figure_.canvas.draw()
    assert [ax.get_xlabel() for ax in display.axes_] == ["x0", "x1", "x2", "x3", "x4"]
    x, partial = np.asarray(display.scatters_[3].get_offsets()).T
    assert_allclose(partial - model.components_[3](x), y - model.predict(X))


def test_refusals(rng):
    X, y = rng.random((20, 1)), rng.random(20)
    with pytest.raises(NotFittedError):
        RegressionDisplay.from_estimator(WarpedWaveletRegressor(), X, y)
    with pytest.raises(TypeError, match="not a Ridge"):
        RegressionDisplay.from_estimator(Ridge().fit(X, y), X, y)
    model = WarpedWaveletRegressor().fit(X, y)
    with pytest.raises(ValueError, match="level"):
        RegressionDisplay.from_estimator(model, X, y, level=95)
    with pytest.raises(ValueError, match="expecting 1 features"):
        RegressionDisplay.from_estimator(model, np.hstack([X, X]), y)
