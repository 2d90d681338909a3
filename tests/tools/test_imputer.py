import pickle
from datetime import timedelta

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks as checks

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityImputer


@checks.parametrize_with_checks([DensityImputer()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_checks_on_frames(check):
    check("DensityImputer", DensityImputer())


def test_the_mean_and_the_draws_of_a_normal(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 3000)
    X[rng.random(X.shape) < 0.2] = np.nan
    imputer, rows = DensityImputer().fit(X), np.array([[1, np.nan], [np.nan, np.nan]])
    assert_allclose(imputer.transform(rows), [[1, 0.8], [0, 0]], atol=0.06)
    assert np.isnan(rows).sum() == 3
    imputer.set_params(sample_posterior=True, random_state=0)
    given, free = imputer.transform(rows.repeat(3000, axis=0)).reshape(2, 3000, 2)
    assert_allclose(given.std(axis=0), [0, 0.6], atol=0.04)
    assert np.corrcoef(free.T)[0, 1] == pytest.approx(0.8, abs=0.04)
    assert_array_equal(imputer.transform(rows), imputer.transform(rows))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    big = rng.random(200) < 0.5
    columns = {
        "grade": pd.Categorical(
            np.where(big, "high", "low"), ["low", "x", "high"], True
        ),
        "name": np.where(big, "a", "b"),
        "count": pd.array(rng.poisson(2 + 9 * big), "UInt8"),
        "flag": pd.array(big, "boolean"),
        "weight": rng.normal(9 * big).astype(np.float32),
        "when": pd.date_range("2024", periods=200, tz="Asia/Tokyo"),
    }
    return pd.DataFrame(columns).set_axis(rng.permutation(200))


@pytest.mark.parametrize("draws", [False, True])
def test_a_frame_keeps_all_but_its_gaps(draws, frame, rng):
    holes = frame.mask(gaps := rng.random(frame.shape) < 0.1)
    before = holes.copy()
    filled = DensityImputer(sample_posterior=draws, random_state=0).fit_transform(holes)
    assert_frame_equal(holes, before)
    assert not filled.isna().any(axis=None)
    assert_frame_equal(filled.mask(gaps).astype(holes.dtypes), holes)
    assert (filled[["grade", "name"]] == frame[["grade", "name"]]).mean(
        axis=None
    ) > 0.99
    # A mean is seldom a whole number, but a draw is.
    whole = [] if draws else ["count", "flag"]
    assert filled.dtypes.equals(frame.astype(dict.fromkeys(whole, float)).dtypes)


def test_columns_of_only_gaps_and_unseen_categories(frame):
    imputer = pickle.loads(pickle.dumps(DensityImputer().fit(frame)))
    rows = frame[:3].assign(grade=np.nan, when=None, name=["new", None, "a"])
    filled = imputer.transform(rows)
    assert list(filled.grade) == list(frame.grade[:3])
    assert list(filled.name) == ["new", frame.name.iloc[1], "a"]
    assert filled.when.dt.year.eq(2024).all()


def test_every_container_gets_the_same_values(frame, rng):
    holes = frame[["name", "weight"]].astype({"weight": float})
    holes = holes.mask(rng.random(holes.shape) < 0.1)
    expected = DensityImputer().fit_transform(holes)
    polar = pl.from_pandas(holes).cast({"name": pl.Enum(["b", "a"])})
    filled = DensityImputer().fit_transform(polar)
    assert filled.schema == polar.schema
    assert filled.to_dict(as_series=False) == expected.to_dict("list")
    named = DensityImputer(Density(categorical_features=[0]))
    assert_array_equal(named.fit_transform(holes.to_numpy()), expected.to_numpy())
    coded = holes.assign(name=holes.name.map({"a": 10.0, "b": 20.0})).to_numpy()
    assert_array_equal(named.fit_transform(coded)[:, 0] == 10, expected.name == "a")


def test_a_cycle_gets_its_mean_direction_and_keeps_its_values(rng):
    X = np.c_[rng.normal(48, 1.5, 300), rng.normal(size=300)]
    imputer = DensityImputer(Density(periods={0: 24})).fit(X)
    hours = imputer.transform([[np.nan, 0], [49, np.nan]])[:, 0]
    assert min(hours[0], 24 - hours[0]) < 0.5
    assert hours[1] == 49


def test_a_drawn_gap_keeps_an_exact_sum(rng):
    X = rng.poisson([30, 60], (300, 2)) @ [[1.0, 0, 1], [0, 1, 1]]
    holes = np.where(np.eye(3)[rng.integers(0, 3, 300)], np.nan, X)
    imputer = DensityImputer(sample_posterior=True, random_state=0).fit(X)
    assert_array_equal(imputer.transform(holes), X)


@pytest.mark.parametrize("draws", [False, True])
def test_filled_parts_add_up_to_their_total(draws, rng):
    parts = rng.lognormal([0, 2, 4], 0.7, (400, 3)).round(2)
    X = np.c_[parts, parts.sum(axis=1)]
    imputer = DensityImputer(sample_posterior=draws, random_state=0).fit(X)
    filled = imputer.transform(np.where(rng.random(X.shape) < 0.4, np.nan, X))
    assert_allclose(filled[:, :3].sum(axis=1), filled[:, 3])
    assert np.mean(filled < 0) <= 0.002 * draws


def test_a_flag_gets_its_chance_and_an_amount_keeps_its_sign(rng):
    x = rng.normal(size=1000)
    flag, grade = x + 0.3 * rng.normal(size=1000) > 1, x.round().clip(-1, 1)
    X = np.c_[x, flag, grade, np.maximum(x + 0.2 * rng.normal(size=1000), 0)]
    rows = np.c_[np.linspace(-3, 3, 61), np.full((61, 3), np.nan)]
    filled = DensityImputer().fit(X).transform(rows)
    assert (filled[:, 1:] >= [0, -1, 0]).all()
    assert (filled[:, 1:3] <= 1).all()
    assert_allclose(filled[[15, 40, 50], 1], [0, 0.5, 1], atol=0.2)


def test_a_category_is_filled_as_predictive_would(rng):
    code = rng.integers(0, 60, 900)
    table = pd.DataFrame({"code": code, "name": rng.permutation(60)[code]})
    table = table.map("v{}".format).assign(x=rng.normal(size=900))
    imputer = DensityImputer().fit(table)
    for name in "code", "name":
        for rows in table[:100], table[:100].assign(x=np.nan):
            law = imputer.density_.predictive(rows, name)
            filled = imputer.transform(rows.assign(**{name: None}))[name]
            assert list(filled) == list(
                law.categories[law.probabilities.argmax(axis=1)]
            )
            assert np.mean(filled == rows[name]) > 0.95


def test_in_a_grid_search_of_a_pipeline(frame, rng):
    holes, y = frame.mask(rng.random(frame.shape) < 0.1), frame["flag"].astype(float)
    steps = make_column_transformer((DensityImputer(), ["count", "weight"]))
    grid = {"columntransformer__densityimputer__density__max_partitions": [0, 5]}
    search = GridSearchCV(
        make_pipeline(steps, Ridge()), grid, cv=2, error_score="raise"
    )
    assert search.fit(holes, y).best_score_ > 0.8


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"density": Density(bandwidth=1)}, "default method"),
        ({"density": Ridge()}, "density must be"),
        ({"sample_posterior": "yes"}, "sample_posterior"),
    ],
)
def test_a_bad_setting_names_the_cause_and_leaves_no_fit(params, cause, rng):
    imputer = DensityImputer().fit(X := rng.random((20, 2)))
    with pytest.raises(ValueError, match=cause):
        imputer.set_params(**params).fit(X)
    with pytest.raises(NotFittedError):
        imputer.transform(X)


@pytest.mark.filterwarnings("ignore:Skipping features", "ignore:The features")
@pytest.mark.parametrize("add_indicator", [False, True])
@pytest.mark.parametrize("keep_empty_features", [False, True])
def test_indicators_and_empty_features_are_as_in_scikit_learn(
    add_indicator, keep_empty_features, rng
):
    train, fresh = rng.normal(size=(2, 40, 4))
    train[:, 1] = train[::5, 3] = fresh[::3] = np.nan
    options = {
        "add_indicator": add_indicator,
        "keep_empty_features": keep_empty_features,
    }
    ours, theirs = (
        kind(**options).fit(train) for kind in (DensityImputer, SimpleImputer)
    )
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_allclose(ours.transform(fresh), theirs.transform(fresh), atol=0.3)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_an_empty_column_may_later_hold_anything(library, frame):
    table = frame.assign(name=frame.name.mask(frame.weight < 0))
    density = Density(
        periods={"when": timedelta(7)}, bounds={"when": (None, table.when.max())}
    )
    imputer = DensityImputer(density, add_indicator=True)
    imputer.fit(library(table.assign(grade=None, when=None)))
    assert list(imputer.density_.feature_names_in_) == [
        "name",
        "count",
        "flag",
        "weight",
    ]
    with pytest.warns(UserWarning, match=r"\['grade', 'when'\] had no value"):
        filled = imputer.transform(library(table))
    assert list(filled.columns) == list(imputer.get_feature_names_out())
    assert list(filled["missingindicator_name"]) == list(frame.weight < 0)
    assert set(filled["name"]) == {"a", "b"}
    holes = table.mask(frame.weight < 0)
    kept = imputer.set_params(keep_empty_features=True).transform(library(holes))
    assert set(kept["grade"]) == {"low", "high", "0"}
    assert list(kept["missingindicator_when"]) == list(frame.weight < 0)


@pytest.mark.parametrize("draws", [False, True])
def test_a_dask_frame_may_have_an_empty_column(draws, rng):
    table = pd.DataFrame({"none": np.nan, "x": [np.nan, *rng.normal(5, 0.1, 99)]})
    imputer = DensityImputer(sample_posterior=draws, keep_empty_features=True)
    filled = imputer.fit(dd.from_pandas(table, 3)).transform(table)
    assert_allclose(filled[0], [0, 5], atol=0.6)


def test_weights_move_the_filled_values(rng):
    X = rng.normal(size=(2000, 1))
    imputer = DensityImputer().fit(X, sample_weight=np.exp(0.5 * X[:, 0]))
    assert imputer.transform([[np.nan]]) == pytest.approx(0.5, abs=0.1)


def test_rows_filled_one_at_a_time_get_their_own_noise(rng):
    X = rng.normal(size=(500, 2))
    imputer = DensityImputer(sample_posterior=True, random_state=0).fit(X)
    drawn = [imputer.transform([[x, np.nan]])[0, 1] for x in X[:100, 0]]
    assert np.std(drawn) == pytest.approx(1, abs=0.3)


def test_each_seeds_fit_carries_the_uncertainty_of_the_sample(rng):
    """The mean of very many draws varies as much as the mean of the sample would."""
    X, blank = rng.normal(size=(100, 1)), np.full((5000, 1), np.nan)
    fits = (DensityImputer(sample_posterior=True, random_state=s) for s in range(40))
    means = [fit.fit(X).transform(blank).mean() for fit in fits]
    assert np.std(means) == pytest.approx(X.std() / 10, rel=0.4)


def test_draws_are_unbiased_when_most_values_are_missing_at_random(rng):
    """A regression on the complete rows is right. Their own mean is 0.35 too low."""
    errors = []
    for seed in range(60):
        x, noise = rng.normal(size=(2, 200))
        y, is_known = 0.6 * x + 0.8 * noise, rng.logistic(size=200) > 0.5 + x
        line = np.polynomial.Polynomial.fit(x[is_known], y[is_known], 1)
        imputer = DensityImputer(sample_posterior=True, random_state=seed)
        filled = imputer.fit_transform(np.c_[x, np.where(is_known, y, np.nan)])
        errors.append(filled[:, 1].mean() - line(x).mean())
    assert abs(np.mean(errors)) < 0.09
