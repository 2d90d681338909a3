"""Categories, gaps, dates, cycles and pairs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skpartition import WarpedWaveletRegressor as Regressor


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def test_rare_categories_are_shrunk_and_a_new_one_has_a_wide_band(rng):
    effects, codes = rng.normal(0, 0.5, 300), rng.integers(0, 300, 1500)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    model = Regressor().fit(X, effects[codes] + rng.normal(size=1500))
    mean, std = model.predict(X, return_std=True)
    assert rmse(mean, effects[codes]) < 0.37  # plain means have 0.45
    assert np.mean(np.abs(mean - effects[codes]) < 1.96 * std) > 0.9
    mean, new_std = model.predict(pd.DataFrame({"shop": ["new"]}), return_std=True)
    assert mean == pytest.approx(model.intercept_)
    assert new_std == pytest.approx(0.5, rel=0.2)
    part = model.components_[0]
    assert_allclose(part(part.categories), part.values)


def test_gaps_have_effects_of_their_own(rng):
    x, shop = rng.random(2000), rng.choice(["a", "b", None], 2000)
    X = pd.DataFrame({"x": np.where(rng.random(2000) < 0.2, np.nan, x), "shop": shop})
    truth = np.where(X["x"].isna(), 3, np.sin(5 * x) + (x > 0.5)) - 2 * X["shop"].isna()
    model = Regressor().fit(X, truth + rng.normal(0, 0.3, 2000))
    assert rmse(model.predict(X), truth) < 0.04
    assert np.diff(model.components_[1](["a", None])) == pytest.approx(-2, abs=0.05)


@pytest.mark.parametrize("n_features", [1, 2])
def test_a_gap_that_fit_never_saw_gets_the_mean_and_the_whole_spread(n_features, rng):
    X = rng.random((500, n_features))
    y = 6 * X[:, 0] + rng.normal(0, 0.1, 500)
    mean, std = Regressor().fit(X, y).predict([[np.nan, 0.5][:n_features]], True)
    assert_allclose([mean[0], std[0]], [y.mean(), y.std()], atol=0.05)


def test_a_cycle_is_smooth_across_the_seam(rng):
    X = rng.uniform(0, 24 * 50, (300, 1))
    y = np.cos(X[:, 0] * np.pi / 12) + rng.normal(0, 0.4, 300)
    model = Regressor(periods={0: 24}).fit(X, y)
    ends = model.predict([[1e-3], [23.999], [4800], [-24]])
    assert np.ptp(ends) < 1e-3
    assert ends[0] == pytest.approx(1, abs=0.15)
    assert model.components_[0](30) == pytest.approx(model.components_[0](6))


@pytest.mark.parametrize("shrinkage", ["adaptive", "universal"])
def test_dates_are_read_in_any_unit(shrinkage, rng):
    X = pd.DataFrame({"t": pd.date_range("2024", periods=500, unit="ns")})
    X["v"], y = rng.random(500), np.sin(np.arange(500) / 50)
    model, seconds = Regressor(shrinkage=shrinkage).fit(X, y), X.astype({"t": "M8[s]"})
    assert model.score(seconds, y) > 0.99
    assert_allclose(model.components_[0](seconds["t"]), model.components_[0](X["t"]))


def test_pandas_polars_and_codes_agree(rng):
    x, codes = rng.random(300), rng.integers(0, 3, 300)
    y, names = x * codes + rng.normal(0, 0.1, 300), np.array(["a", "b", "c"])[codes]
    coded = np.c_[x, codes]
    expected = Regressor(categorical_features=[1]).fit(coded, y).predict(coded)
    for frame in pd.DataFrame, pl.DataFrame:
        X = frame({"x": x, "kind": names})
        assert_allclose(Regressor().fit(X, y).predict(X), expected)


def test_one_pair_among_six_is_found_and_leaves_the_curves_their_effects(rng):
    X, Q = rng.uniform(-1, 1, (2, 2000, 6))

    def truth(Z):
        return np.sin(3 * Z[:, 1] * Z[:, 4]) + Z[:, 1] + (Z[:, 2] > 0.3)

    model = Regressor().fit(X, truth(X) + rng.normal(0, 0.3, 2000))
    mean, std = model.predict(Q, return_std=True)
    assert list(model.interactions_) == [(1, 4)]
    assert rmse(mean, truth(Q)) < 0.08
    assert np.mean(np.abs(mean - truth(Q)) < 1.96 * std) > 0.88
    surface, a, b = model.interactions_[1, 4], Q[:, 1], Q[:, 4]
    assert (
        np.mean(np.abs(surface(a, b) - np.sin(3 * a * b)) < 2 * surface.deviation(a, b))
        > 0.75
    )
    assert rmse(model.components_[1](a), a) < 0.06
    curves = sum(part(x) for part, x in zip(model.components_, Q.T, strict=True))
    assert_allclose(mean, model.intercept_ + curves + surface(a, b))
    shares = np.array([0, 1 / 3 + 0.175, 0.2275, 0, 0.175, 0])
    assert_allclose(model.feature_importances_, shares / shares.sum(), atol=0.04)


def test_a_surface_is_centred_on_correlated_columns_too(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 4000)
    model = Regressor().fit(X, X.prod(axis=1) + rng.normal(0, 0.3, 4000))
    values = model.interactions_[0, 1](*X.T)
    for x in X.T:
        assert (
            np.abs(np.reshape(values[x.argsort()], (8, -1)).mean(axis=1)).max() < 0.05
        )


KINDS = {
    "a slope for each category": lambda X: X["x"] * (X["kind"] == "b"),
    "two categories": lambda X: 1.0 * (X["kind"] == "b") * (X["side"] == "l"),
    "a cycle that grows": lambda X: X["x"] * np.cos(X["hour"] * np.pi / 12),
    "a sharp corner": lambda X: 1.0 * (X["x"] > 0.3) * (X["z"] > 0.6),
    "a slope where there is a gap": lambda X: X["x"] * X["z"].isna(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_two_kinds_of_column_interact(kind, rng):
    X = pd.DataFrame(rng.random((2000, 3)) * [1, 1, 24], columns=["x", "z", "hour"])
    X["kind"], X["side"] = rng.choice(list("abcd"), 2000), rng.choice(list("lr"), 2000)
    X.loc[::5, "z"] = np.nan
    truth = 3 * KINDS[kind](X)
    model = Regressor(periods={"hour": 24}).fit(X, truth + rng.normal(0, 0.3, 2000))
    assert len(model.interactions_) == 1
    assert rmse(model.predict(X), truth) < 0.09


def test_additive_data_stays_a_sum_of_curves(rng):
    for _ in range(10):
        X = rng.normal(size=(500, 5)) + rng.normal(size=(500, 1))
        y = np.sin(X[:, 0]) + np.abs(X[:, 1]) + rng.normal(0, 0.3 + 0.2 * (X[:, 2] > 0))
        assert not Regressor().fit(X, y).interactions_


def test_pairs_can_be_counted_or_named(rng):
    X = pd.DataFrame(rng.normal(size=(500, 4)), columns=list("abcd"))
    y = X["a"] * X["c"] + rng.normal(0, 0.3, 500)

    def pairs(interactions):
        return list(Regressor(interactions=interactions).fit(X, y).interactions_)

    assert (pairs(0), pairs(1)) == ([], [(0, 2)])
    assert (len(pairs(3)), len(pairs(99))) == (3, 6)
    assert pairs([("d", "b"), (2, 0)]) == [(0, 2), (1, 3)]


def test_a_dask_frame_is_predicted_lazily_and_not_fitted(rng):
    dd = pytest.importorskip("dask.dataframe")
    X = pd.DataFrame({"x": rng.random(90), "kind": rng.choice(["a", "b"], 90)})
    y, lazy = X["x"] + (X["kind"] == "a") + rng.normal(0, 0.1, 90), dd.from_pandas(X, 3)
    model = Regressor().fit(X, y)
    assert_allclose(model.predict(lazy).compute(), model.predict(X))
    assert_allclose(model.predict(lazy, True)[1].compute(), model.predict(X, True)[1])
    assert_allclose(model.predict_interval(lazy).compute(), model.predict_interval(X))
    with pytest.raises(TypeError, match="needs all rows"):
        model.fit(lazy, y)


def test_a_pair_that_only_mimics_another_is_dropped(rng):
    X = rng.normal(size=(1000, 3))
    X[:, 2] = X[:, 1] + 0.5 * X[:, 2]
    model = Regressor().fit(X, rng.normal(X[:, 0] * X[:, 1], 0.5))
    assert list(model.interactions_) == [(0, 1)]
