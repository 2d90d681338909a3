"""A query typed otherwise than the fit gets the same answer, or names the column."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityImputer, DensityOutlierDetector, WarpedWaveletRegressor
from skpartition._columns import read_query, read_training

pytestmark = pytest.mark.filterwarnings("error")

NAIVE = pd.date_range("2024-03-01", periods=3)
ZONED = NAIVE.tz_localize("Asia/Tokyo")


def ask(fitted, asked):
    estimator = BaseEstimator()
    schema = read_training(estimator, pd.DataFrame({"v": fitted}), "from_dtype", None)[
        0
    ]
    return read_query(estimator, schema, pd.DataFrame({"v": asked}))[:, 0]


@pytest.mark.parametrize(
    ("fitted", "asked", "meant"),
    [
        (["4", "6", "rotary"], [6, 4, 5], ["6", "4", "5"]),
        (["4", "6.5", "rotary"], [6.5, 4, np.nan], ["6.5", "4", None]),
        (["02134", "10001"], [2134], ["02134"]),
        (["TRUE", "FALSE", "unsure"], [True, False], ["TRUE", "FALSE"]),
        (pd.Categorical([4, 6]), ["6", "4", "5"], [6, 4, 5]),
        ([1.5, 2.5], ["2.5"], [2.5]),
        (ZONED, ZONED.tz_convert("America/Lima"), ZONED),
        (ZONED, pd.Series(list(ZONED), dtype=object), ZONED),
        (pd.Categorical(ZONED), ZONED.tz_convert("UTC"), pd.Categorical(ZONED)),
    ],
)
def test_what_is_certain_gets_the_same_answer(fitted, asked, meant):
    assert_array_equal(ask(fitted, asked), ask(fitted, meant))


@pytest.mark.parametrize(
    ("fitted", "asked", "cause"),
    [
        (["a", "b"], [0, 1], "got 0"),
        (["04", "4"], [4], "'04', '4'"),
        (pd.Categorical([4, 6]), ["four"], "got 'four'"),
        (["2024-03-01", "2024-03-02"], NAIVE, "got datetime"),
        ([2023.0, 2024.0], NAIVE, "holds numbers, but got dates"),
        ([1.0, 2.0], NAIVE - NAIVE[0], "holds numbers, but got durations"),
        ([1.0, 2.0], ["1", "?"], r"'\?'"),
        (NAIVE, [2024], "holds dates, but got numbers"),
        (NAIVE, ["2024"], "holds dates, but got text"),
        (NAIVE - NAIVE[0], [1], "holds durations, but got numbers"),
        (NAIVE, ZONED, "had no time zone"),
        (ZONED, NAIVE, "had a time zone"),
    ],
)
def test_all_else_names_the_column(fitted, asked, cause):
    with pytest.raises(ValueError, match=f"'v' .*{cause}"):
        ask(fitted, asked)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_label_is_filled_into_a_column_that_was_parsed_as_numbers(library):
    table = library.DataFrame({"v": ["4", "rotary"] * 20, "x": [0.0, 9.0] * 20})
    query = library.DataFrame({"v": [4, None], "x": [0.0, 9.0]})
    first, second = DensityImputer().fit(table).transform(query)["v"]
    assert (float(first), second) == (4, "rotary")


def test_labels_that_are_integers_must_keep_their_order(rng):
    X = rng.random((30, 2))
    model = WarpedWaveletRegressor().fit(pd.DataFrame(X), X[:, 0])
    assert_allclose(model.predict(X), model.predict(pd.DataFrame(X)))
    with pytest.raises(ValueError, match=r"\[1, 0\], but fit saw \[0, 1\]"):
        model.predict(pd.DataFrame(X)[[1, 0]])
    model.fit(X, X[:, 0])  # an array has no labels to disagree with
    assert_allclose(model.predict(X), model.predict(pd.DataFrame(X, columns=[1, 2])))


@pytest.fixture(scope="module")
def hours():
    return pd.DataFrame({"t": pd.date_range(ZONED[0], periods=200, freq="h")})


def test_every_question_reads_a_zone_alike(hours):
    model, middle = Density().fit(hours), hours.t[100]
    questions = [
        lambda t: model.probability(None, t),
        lambda t: model.cdf([t])[0],
        lambda t: model.cdf(pl.Series([t.to_pydatetime()]))[0],
        lambda t: model.cdf(pl.DataFrame({"t": [t.to_pydatetime()]}))[0],
        lambda t: model.predictive(hours[:1], "t").cdf(pd.Series([t]))[0],
        lambda t: 1 - model.conditional({"t": (t, None)}).cdf([hours.t[150]])[0],
    ]
    for question in questions:
        for time in middle, middle.tz_convert("America/Lima"):
            assert question(time) == pytest.approx(0.5, abs=0.05)
        with pytest.raises(ValueError, match="'t' had a time zone"):
            question(middle.tz_localize(None))


def test_bounds_read_a_zone_too(hours):
    first = hours.t[0]
    model = Density(bounds=(first, None)).fit(hours)
    assert model.probability(None, first) == 0
    with pytest.raises(ValueError, match="'t' had a time zone"):
        Density(bounds=(first.tz_localize(None), None)).fit(hours)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_cycle_follows_the_local_clock_through_summer_time(library, rng):
    start = datetime(2024, 1, 1, 9, tzinfo=ZoneInfo("America/New_York"))
    minutes = rng.normal(0, 5, 365).round().tolist()
    times = [start + timedelta(day, minutes=m) for day, m in enumerate(minutes)]
    table = library.DataFrame({"t": times})
    model = Density(periods={"t": timedelta(1)}).fit(table)
    drawn = model.sample(500, 0, as_recorded=True)["t"]
    assert_allclose([t.hour + t.minute / 60 for t in drawn], 9, atol=0.5)
    elsewhere = pd.DataFrame({"t": pd.to_datetime(times, utc=True)})
    assert_allclose(model.score_samples(elsewhere), model.score_samples(table))
    assert clone(model.marginal("t")).fit(table).periods == model.periods


def test_a_dask_frame_keeps_its_labels_in_every_method(rng):
    table = pd.DataFrame({"a": rng.random(60), "b": 50 + rng.random(60)})
    table = table.assign(c=["x", "y"] * 30)
    lazy = dd.from_pandas(table, 3)
    imputer, detector = DensityImputer().fit(lazy), DensityOutlierDetector().fit(lazy)
    for method in [
        detector.score_samples,
        detector.explain,
        lambda X: imputer.transform(X).a,
        lambda X: imputer.density_.predictive(X, "a").mean(),
        lambda X: np.asarray(imputer.density_.score_samples(X)),
    ]:
        assert_allclose(method(lazy), method(table))
        with pytest.raises(ValueError, match="same order"):
            method(lazy[["b", "a", "c"]])


def test_a_dask_series_may_give_the_weights(rng):
    table = pd.DataFrame({"a": rng.random(60), "w": rng.random(60)})
    lazy = dd.from_pandas(table, 3)
    expected = Density(n_regions=4).fit(table[["a"]], sample_weight=table.w)
    for X in lazy[["a"]], table[["a"]]:
        model = Density(n_regions=4).fit(X, sample_weight=lazy.w)
        assert model.score(X, sample_weight=lazy.w) == pytest.approx(
            expected.score(table[["a"]], sample_weight=table.w)
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [["a", "b", "c"], [0, 1, 2], None])
def test_predictive_does_not_need_the_features_own_column(labels, rng):
    X = rng.normal(size=(200, 3)).cumsum(axis=1)
    table = pd.DataFrame(X, columns=labels) if labels else X
    model = Density().fit(table)
    expected = model.predictive(table, 1).mean()
    others = table.iloc[:, [0, 2]] if labels else X[:, [0, 2]]
    np.testing.assert_array_equal(model.predictive(others, 1).mean(), expected)
    if labels:
        table[labels[1]] = "?"
        np.testing.assert_array_equal(model.predictive(table, 1).mean(), expected)
        for wrong in [0, 1], [2, 0]:
            with pytest.raises(ValueError, match=r"missing|same order"):
                model.predictive(table.iloc[:, wrong], 1)
