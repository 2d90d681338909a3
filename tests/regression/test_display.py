"""RegressionDisplay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skpartition import (
    RegressionDisplay,
    WarpedWaveletClassifier,
    WarpedWaveletRegressor,
)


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
    assert [ax.get_xlabel() for ax in display.axes_] == ["x4", "x3", "x2", "x1", "x0"]
    x, partial = np.asarray(display.scatters_[1].get_offsets()).T
    assert_allclose(partial - model.components_[3](x), y - model.predict(X))


@pytest.fixture
def table(rng):
    X = pd.DataFrame(
        {
            "cost in $ or $": np.where(rng.random(600) < 0.1, np.nan, rng.random(600)),
            "shop": rng.choice(["a $x^$", "b", "c"], 600),
            "day": pd.date_range("2024", periods=600),
        }
    )
    cost = X["cost in $ or $"].fillna(0.5)
    return X, (8 * cost * (X["shop"] == "b") + 5 * cost + rng.normal(0, 0.2, 600))


def test_each_kind_of_term_is_drawn_by_importance_with_plain_labels(table):
    X, y = table
    model = WarpedWaveletRegressor().fit(X, y)
    display = RegressionDisplay.from_estimator(model, X, y, interval=True)
    display.figure_.canvas.draw()  # which fails if a label is read as mathematics
    assert display.features_ == [(0,), (1,), (0, 1), (2,)]
    labels = [label.get_text() for label in display.axes_[1].get_xticklabels()]
    assert labels[-1] == "b"
    assert_allclose(display.lines_[1].get_ydata(), model.components_[1](labels))
    cost, (curve, shops, _) = X.iloc[:, 0].max(), model.components_
    corner = model.interactions_[0, 1](cost, "b") + curve(cost) + shops("b")
    assert display.lines_[2].get_array()[-1, -1] == pytest.approx(corner)
    assert display.lines_[3].get_xdata().dtype.kind == "M"
    few = RegressionDisplay.from_estimator(model, X, y, max_panels=2)
    assert few.features_ == [(0,), (1,)]


def test_ticks_are_as_short_as_a_densitys_and_leave_the_limits_free(rng):
    shop = rng.choice(["a name that is too long", "b"], 200)
    X = pd.DataFrame({"cost": 5e4 * rng.random(200), "shop": shop})
    y = X["cost"] / 1e4 + (shop == "b") + rng.normal(0, 0.1, 200)
    model = WarpedWaveletRegressor().fit(X, y)
    cost, shops = RegressionDisplay.from_estimator(model, X, y).axes_
    assert "20k" in [label.get_text() for label in cost.get_xticklabels()]
    assert shops.get_xticklabels()[0].get_text() == "a name that i…"
    cost.plot([9e4], [0])
    assert cost.get_xlim()[1] > 9e4
    unseen = RegressionDisplay.from_estimator(model, X.assign(shop="new"), y)
    assert len(unseen.lines_[1].get_xdata()) == 0


@pytest.mark.parametrize("n_features", [1, 3])
def test_wild_rows_are_marked_and_the_legend_covers_nothing(n_features, table):
    X, y = table[0].iloc[:, :n_features], table[1].mask(table[1].index == 3, 1e6)
    display = RegressionDisplay.from_estimator(WarpedWaveletRegressor().fit(X, y), X, y)
    display.figure_.canvas.draw()
    ax = display.axes_[0]
    (marks,) = (line for line in ax.lines if line.get_label() == "Set aside")
    assert_allclose(marks.get_xdata(), X.iloc[3, 0])
    assert ax.get_ylim()[1] < 30
    legend = ax.get_legend().get_window_extent()
    assert not any(legend.overlaps(other.bbox) for other in display.axes_)


def test_one_feature_is_drawn_on_the_scale_of_y_with_its_interval(rng):
    X = rng.random((500, 1))
    y = rng.poisson(np.exp(3 * X[:, 0]))
    model = WarpedWaveletRegressor(link="log").fit(X, y)
    fit, low, high = RegressionDisplay.from_estimator(
        model, X, y, interval=True
    ).ax_.lines
    knots = fit.get_xdata()[:, None]
    assert_allclose(fit.get_ydata(), model.predict(knots))
    assert_allclose(
        [low.get_ydata(), high.get_ydata()], model.predict_interval(knots).T
    )
    X = np.c_[X, X**2]
    with pytest.raises(ValueError, match="log scale"):
        RegressionDisplay.from_estimator(model.fit(X, y), X, y, interval=True)


def test_a_search_and_a_frozen_estimator_are_drawn_as_their_model(rng):
    X = rng.random((90, 1))
    y = rng.normal(X[:, 0], 0.1)
    search = GridSearchCV(WarpedWaveletRegressor(), {"wavelet": ["haar", "db4"]}, cv=2)
    model = search.fit(X, y).best_estimator_
    for wrapped in search, FrozenEstimator(model), FrozenEstimator(search):
        knots, fit = (
            RegressionDisplay.from_estimator(wrapped, X, y).lines_[0].get_data()
        )
        assert_allclose(fit, model.predict(knots[:, None]))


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


def test_an_array_of_axes_in_a_dark_style(rng, plt):
    X = rng.uniform(-1, 1, (400, 2))
    y = X[:, 0] * X[:, 1] + X.sum(axis=1) + rng.normal(0, 0.1, 400)
    model = WarpedWaveletRegressor(interactions=[(0, 1)]).fit(X, y)
    with plt.style.context("dark_background"):
        figure, axes = plt.subplots(2, 2)
        display = RegressionDisplay.from_estimator(model, X, y, axes)
    assert list(display.axes_) == list(axes.flat[:3])
    assert display.figure_ is figure
    assert not axes[1, 1].axison
    lines = dict(zip(display.features_, display.lines_, strict=True))
    assert lines[0,].get_color() == "#8dd3c7"
    assert_allclose(lines[0, 1].get_cmap()(0.5)[:3], 0, atol=0.01)
    with pytest.raises(ValueError, match="each of the 3"):
        display.plot(axes[0])


def test_chosen_panels_come_in_order_and_may_have_their_own_scales(table):
    X, y = table
    model = WarpedWaveletRegressor().fit(X, y)
    features = ["day", ("shop", 0), 1, ("day", "shop")]
    display = RegressionDisplay.from_estimator(
        model, X, y, features=features, sharey=False
    )
    display.figure_.canvas.draw()
    assert display.features_ == [(2,), (1, 0), (1,), (2, 1)]
    assert display.axes_[1].get_xlabel() == "shop"
    assert display.axes_[0].get_ylim() != display.axes_[2].get_ylim()
    for bad in "shop", [], [(0, 0)], [(0, 1, 2)]:
        with pytest.raises(ValueError, match="features must be"):
            RegressionDisplay.from_estimator(model, X, y, features=bad)
    with pytest.raises(ValueError, match="Unknown feature 'age'"):
        RegressionDisplay.from_estimator(model, X, y, features=["age"])


def test_a_pair_is_masked_far_from_the_data(rng):
    X = rng.random((500, 2))
    X[:, 1] *= X[:, 0]
    y = rng.normal(X.sum(axis=1), 0.01)
    model = WarpedWaveletRegressor().fit(X, y)
    display = RegressionDisplay.from_estimator(model, X, y, features=[(0, 1)])
    values = display.lines_[0].get_array()
    assert values.mask[-1, 0]
    assert 0.3 < values.mask.mean() < 0.5
    assert values[0, -1] == pytest.approx(1 - y.mean(), abs=0.03)


@pytest.mark.parametrize(("n_features", "scale"), [(1, "Chance"), (2, "Log odds")])
def test_a_classifier_is_drawn_with_its_labels(n_features, scale, rng):
    X = rng.normal(size=(200, n_features))
    y = pd.Series(np.where(rng.normal(X[:, 0]) > 0, "Yes", "No"), name="left")
    model = WarpedWaveletClassifier().fit(X, y)
    display = RegressionDisplay.from_estimator(model, X, y)
    assert display.axes_[0].get_ylabel() == f"{scale} of left = Yes"
    with pytest.raises(ValueError, match="label 'yes'"):
        RegressionDisplay.from_estimator(model, X, y.replace("Yes", "yes"))
    with pytest.raises(ValueError, match="no interval"):
        RegressionDisplay.from_estimator(model, X, y, interval=True)
