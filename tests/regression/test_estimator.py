"""The scikit-learn interface, its errors, and the additive model."""

import numpy as np
import pandas as pd
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks, get_tags

from skpartition import WarpedWaveletRegressor

SHRINKAGES = ["adaptive", "large_variance", "small_variance", "universal"]


@pytest.fixture
def data(rng):
    X = rng.random((200, 1))
    return X, np.sin(6 * X[:, 0]) + rng.normal(0, 0.2, 200)


@estimator_checks.parametrize_with_checks(
    [WarpedWaveletRegressor(shrinkage=name) for name in SHRINKAGES]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_and_tags():
    model = WarpedWaveletRegressor()
    estimator_checks.check_dataframe_column_names_consistency("regressor", model)
    assert not get_tags(model).regressor_tags.poor_score


def test_parallel_search_over_a_pipeline_with_a_scipy_design(data):
    model = WarpedWaveletRegressor(design_cdf=stats.uniform(0, 2))
    pipeline = make_pipeline(FunctionTransformer(lambda X: 2 * X), model)
    grid = {"warpedwaveletregressor__shrinkage": SHRINKAGES}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(
        *data
    )
    assert search.cv_results_["mean_test_score"].min() > 0.8
    assert search.best_estimator_[-1].shrinkage == "adaptive"


@pytest.mark.parametrize("wavelet", ["haar", "db4", "db38", pywt.Wavelet("coif2")])
def test_other_wavelets_shape_a_rough_curve(wavelet, rng):
    X = rng.random((1000, 1))
    truth = np.sin(2 / (X[:, 0] + 0.03))
    y = rng.normal(truth, 0.15)
    mean = clone(WarpedWaveletRegressor(wavelet=wavelet)).fit(X, y).predict(X)
    assert np.std(mean - truth) < 0.08
    assert np.std(mean - WarpedWaveletRegressor().fit(X, y).predict(X)) > 0.003


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelet": "sym88"}, "Unknown wavelet 'sym88'"),
        ({"wavelet": "morl"}, "Unknown wavelet"),
        ({"wavelet": 8}, "Unknown wavelet 8"),
        ({"wavelet": "bior2.2"}, "must be orthogonal"),
        ({"wavelet": "dmey"}, "must be orthogonal"),
        ({"link": "probit"}, "link must be one of"),
        ({"link": "log"}, "needs y of at least 0"),
        ({"link": "logit"}, "needs y from 0 to 1"),
        ({"outliers": None}, "outliers must be one of"),
        ({"interactions": -1}, "interactions must be"),
        ({"interactions": [(0, 0)]}, "different features"),
        ({"interactions": [(0, 3)]}, "Unknown feature 3"),
        ({"shrinkage": "universal", "link": "log"}, "needs the default"),
        ({"shrinkage": "universal", "noise": "correlated"}, "needs the default"),
        ({"shrinkage": "universal", "interactions": 1}, "need the default"),
        ({"shrinkage": "universal", "periods": {0: 1}}, "the default"),
        ({"shrinkage": "soft"}, "shrinkage must be one of"),
        ({"coefficients": "empirical"}, "for the paper's rules"),
        ({"shrinkage_params": {"w": 1}}, "takes no constants"),
        ({"shrinkage_params": [1]}, "must be a dict"),
        ({"shrinkage": "small_variance", "shrinkage_params": {"w": 1}}, "takes c1"),
        ({"shrinkage": "large_variance", "shrinkage_params": {"w": 0}}, "above 0"),
        ({"noise": "loud"}, "noise"),
        ({"noise": np.nan}, "noise must be a finite number"),
        ({"design_cdf": "uniform"}, "design_cdf must be None"),
        ({"design_cdf": [None, None]}, "lists 2 CDFs"),
        ({"design_cdf": lambda x: 1 - x}, "must not decrease"),
        ({"design_cdf": lambda x: 2 * x}, r"stay in \[0, 1\]"),
        ({"design_cdf": lambda x: x * np.nan}, "returned NaN"),
        ({"design_cdf": lambda x: 0.5}, "one value for each x"),
    ],
)
def test_bad_parameters(options, message, data):
    with pytest.raises(ValueError, match=message):
        WarpedWaveletRegressor(**options).fit(*data)


def test_bad_data(data):
    (X, y), model = data, WarpedWaveletRegressor()
    for arguments, message in [
        ((X * np.nan, y), "NaN"),
        ((X, y + np.inf), "infinity"),
        ((X, [None, *y[1:]]), "NaN"),
        ((X, y[1:]), "inconsistent numbers"),
        ((X, y, -np.ones(200)), "Negative"),
        ((X, y, np.zeros(200)), "non-zero"),
        ((X, y, np.ones(3)), "sample_weight has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    model.fit(X, y)
    with pytest.raises(ValueError, match="infinity"):
        model.predict(np.vstack([X, [-np.inf]]))
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(X, 95)
    model.set_params(shrinkage="universal", coefficients="empirical").fit(X, y)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.vstack([X, [np.nan]]))
    with pytest.raises(ValueError, match="takes one feature"):
        model.fit(np.hstack([X, X]), y)


def test_a_failed_fit_leaves_nothing_fitted(rng):
    X = pd.DataFrame(rng.random((50, 2)), columns=["a", "b"])
    model = WarpedWaveletRegressor().fit(X, X["a"])
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[["b", "a"]], np.full(50, np.nan))
    assert vars(model) == vars(WarpedWaveletRegressor())
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_too_many_categories_are_refused_at_once():
    X = np.arange(6000.0)[:, None] * [1, 2]
    model = WarpedWaveletRegressor(categorical_features=[0, 1])
    with pytest.raises(ValueError, match=r"6000 levels of its largest.*limit is 3333"):
        model.fit(X, X[:, 0])
    with pytest.raises(ValueError, match="the limit is 5000"):
        model.set_params(noise="correlated").fit(X, X[:, 0])


@pytest.mark.filterwarnings("error")
def test_only_a_contradicted_design_warns(data):
    X, y = data
    WarpedWaveletRegressor(design_cdf=stats.uniform()).fit(X, y)
    WarpedWaveletRegressor(design_cdf=stats.uniform()).fit(X.round(1), y)
    with pytest.warns(UserWarning, match="contradicts design_cdf"):
        WarpedWaveletRegressor(design_cdf=lambda x: x**3).fit(X, y)
    far = WarpedWaveletRegressor(design_cdf=stats.uniform(5, 1))
    with (
        pytest.warns(UserWarning, match="contradicts"),
        pytest.raises(ValueError, match="constant"),
    ):
        far.fit(X, y)


def test_coefficients_are_those_of_the_curve_in_the_given_warp(rng):
    x = np.sqrt(rng.random(1000))
    model = WarpedWaveletRegressor(design_cdf=np.square, wavelet="haar")
    levels = model.fit(x[:, None], x**2).components_[0].coefficients
    assert [len(level) for level in levels] == [2**j for j in range(10)]
    for j in range(3):  # the Haar coefficients of f(u) = u
        assert_allclose(levels[j], -(2 ** (-1.5 * j)) / 4, rtol=0.02)


def test_additive_model_recovers_each_curve(rng):
    X = stats.norm.cdf(
        rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 4)), 0, 2**0.5
    )
    X[:, 3] = 7
    parts = [2.0 * (X[:, 0] > 0.3), np.sin(7 * X[:, 1]), np.zeros(1000), np.zeros(1000)]
    y = 5 + sum(parts) + rng.normal(0, 0.3, 1000)
    y[0] = 1e4
    model = WarpedWaveletRegressor(design_cdf=[stats.uniform(), None, None, None])
    mean, std = model.fit(X, y).predict(X, return_std=True)
    fitted = [curve(x) for curve, x in zip(model.components_, X.T, strict=True)]
    assert_allclose(mean, model.intercept_ + sum(fitted))
    for estimate, part in zip(fitted, parts, strict=True):
        assert abs(estimate.mean()) < 1e-9
        assert np.std(estimate - part) < 0.06
    assert np.mean(np.abs(mean - 5 - sum(parts)) < 1.96 * std) > 0.9
    assert model.noise_std_ == pytest.approx(0.3, rel=0.1)


def test_one_row_may_hold_nearly_all_the_weight(rng):
    X, y = rng.random((6, 2)), rng.random(6)
    model = WarpedWaveletRegressor().fit(X, y, [1e25, 1, 1, 1, 1, 1])
    assert model.predict(X[:1]) == pytest.approx(y[0], abs=1e-3)


def test_frames_lists_and_layouts_predict_alike(data):
    X, y = data
    expected = WarpedWaveletRegressor().fit(X, y).predict(X)
    frame = pd.DataFrame({"x": X[:, 0]}, dtype="Float64")
    assert_array_equal(WarpedWaveletRegressor().fit(frame, y).predict(frame), expected)
    model = WarpedWaveletRegressor().fit(X.tolist(), y.tolist())
    assert_array_equal(model.predict(X[::-3]), expected[::-3])
    assert_array_equal(model.predict(X.astype(">f8")), expected)


def test_dask_predictions_stay_lazy_and_fit_refuses(data):
    da = pytest.importorskip("dask.array")
    X, y = data
    model, lazy = WarpedWaveletRegressor().fit(X, y), da.from_array(X, chunks=64)
    results = [model.predict(lazy), *model.predict(lazy, return_std=True)]
    expected = [model.predict(X), *model.predict(X, return_std=True)]
    interval, expected_interval = (
        model.predict_interval(lazy),
        model.predict_interval(X),
    )
    model.fit(X, -y)  # which must not reach back into the lazy results
    assert_array_equal(interval.compute(), expected_interval)
    for result, values in zip(results, expected, strict=True):
        assert result.chunks == (lazy.chunks[0],)
        assert_array_equal(result.compute(), values)
    for arguments in (lazy, y), (X, da.from_array(y)):
        with pytest.raises(TypeError, match="needs all rows"):
            model.fit(*arguments)
