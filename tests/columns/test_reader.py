import pickle
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from skpartition._columns import in_feature_order, read_query, read_training
from skpartition._persistence import _decode, _encode

NAN = np.nan


def read(X, categorical_features="from_dtype", periods=None):
    return read_training(BaseEstimator(), X, categorical_features, periods)


@pytest.mark.parametrize(
    "X",
    [
        np.array([[1], [NAN], [0]], np.float32),
        np.ma.array([[1], [7], [0]], mask=[0, 1, 0]),
        np.ma.masked_invalid([[1], [np.inf], [0]]),
        [[1], [None], [0]],
        np.array([[1], [pd.NA], [0]]),
        pd.DataFrame({"a": [1, None, 0]}, index=[5, 5, 2], dtype="Int64"),
        pd.DataFrame({"a": [True, None, False]}, dtype="boolean"),
        pd.DataFrame({"a": [True, None, False]}),
        pd.DataFrame({7: [Decimal(1), None, Decimal(0)]}),
        pl.DataFrame({"a": [1, None, 0]}),
        pl.DataFrame({"a": [1, NAN, 0]}, strict=False),
        pl.DataFrame({"a": [True, None, False]}),
    ],
)
def test_every_kind_of_gap_is_nan(X):
    schema, rows = read(X)
    assert schema.is_plain
    assert_array_equal(rows, [[1], [NAN], [0]])


TEXT = ["b", None, "a", "b"]


@pytest.mark.parametrize(
    ("X", "named"),
    [
        (pd.DataFrame({"c": TEXT}), "from_dtype"),
        (pd.DataFrame({"c": TEXT}, dtype=object), "from_dtype"),
        (pd.DataFrame({"c": pd.Categorical(TEXT, ["z", "b", "a"])}), "from_dtype"),
        (pl.DataFrame({"c": TEXT}), "from_dtype"),
        (pl.DataFrame({"c": TEXT}, {"c": pl.Categorical}), "from_dtype"),
        (pl.DataFrame({"c": TEXT}, {"c": pl.Enum(["z", "b", "a"])}), ["c"]),
        ([[value] for value in TEXT], [0]),
        (np.array(TEXT)[:, None], [True]),
    ],
)
def test_codes_do_not_depend_on_the_container(X, named):
    schema, rows = read(X, named)
    assert schema.columns[0].categories == ["a", "b"]
    assert_array_equal(rows[:, 0], [1, NAN, 0, 1])
    assert_array_equal(schema.read([["z"], ["a"], [NAN]])[:, 0], [2, 0, NAN])


def test_numbers_as_categories_match_across_dtypes():
    schema, rows = read(np.array([[10, 1], [9, 2]]), [0])
    assert_array_equal(rows, [[1, 1], [0, 2]])
    assert_array_equal(schema.read([[9.0, 0], [3, 0]])[:, 0], [0, 2])
    frame = pd.DataFrame({"a": pd.Categorical([10, None, 9])})
    assert read(frame)[0].columns[0].categories == [9, 10]
    assert_array_equal(read(frame, None)[1][:, 0], [10, NAN, 9])


def test_a_list_keeps_its_numbers_beside_text():
    assert_array_equal(read([["a", 1.5], ["b", NAN]], [0])[1], [[0, 1.5], [1, NAN]])


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_dates_are_read_in_the_unit_of_the_fit(unit):
    days = pd.Series(pd.to_datetime(["2024-03-01", None, "2024-03-03"]))
    frame = pd.DataFrame({"t": days.astype(f"M8[{unit}]"), "v": 1.0})
    schema, rows = read(frame)
    assert rows[2, 0] - rows[0, 0] == np.timedelta64(2, "D") / np.timedelta64(1, unit)
    dates = [date(2024, 3, 1), None, date(2024, 3, 3)]
    for query in (
        frame.astype({"t": "M8[us]"}),
        frame.assign(t=dates),
        frame.to_numpy(),
        pl.DataFrame({"t": dates, "v": 1.0}),
        rows,
    ):
        assert_array_equal(schema.read(query), rows)
    assert schema.columns[0].encode([date(2024, 3, 3)]) == rows[2, 0]
    with pytest.raises(ValueError, match="holds dates, but got durations"):
        schema.read(frame.assign(t=days - days[0]))


def test_months_and_days_convert():
    months = np.array([["2024-01"], ["2024-03"]], "M8[M]")
    days = months.astype("M8[D]")
    assert np.ptp(read(months)[0].read(days)) == 2
    assert np.ptp(read(days)[0].read(months)) == 60


def test_periods_wrap_and_leave_the_input_alone():
    X = np.array([[25.0, 25], [-1, -1], [-1e-20, NAN]])
    assert_array_equal(read(X, periods={0: 24})[1], [[1, 25], [23, -1], [0, NAN]])
    assert X[0, 0] == 25
    times = np.array([["2024-01-05T06"]], "M8[h]")
    assert read(times, periods={0: timedelta(days=1)})[1] == 6


def test_labels_come_before_positions():
    assert in_feature_order("x", [1, 0], pd.Series({0: "p", 1: "q"})) == ["q", "p"]
    assert in_feature_order("x", ["a", "b"], {1: "p"}, None) == [None, "p"]
    assert in_feature_order("x", ["a", "b"], frozendict(b=1, a=2)) == [2, 1]
    with pytest.raises(ValueError, match="Unknown feature 'b'"):
        in_feature_order("x", [0, 1], frozendict(b=1, a=2))
    assert in_feature_order("x", [0, 1], pd.Series({"b": 1, "a": 2})) == [1, 2]
    with pytest.raises(ValueError, match=r"x must have a value for .*'a'"):
        in_feature_order("x", ["a", "b"], {"b": 1})


FRAME = pd.DataFrame({"a": [1.0, 2], "c": ["x", "y"]})
DAYS = pd.date_range("2024", periods=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((FRAME.assign(a=np.inf),), "infinity in feature 'a'"),
        ((np.array([[0, -np.inf]]),), "infinity in feature 1"),
        ((FRAME.assign(c=None),), "'c' has no value"),
        ((np.array([[0, NAN]]),), "1 has no value"),
        ((pd.DataFrame({"id": map(str, range(1001))}),), "'id' has 1001 .* Drop it"),
        ((FRAME, None), "'c' is read as numbers"),
        ((FRAME, "c"), "categorical_features must be"),
        ((FRAME, ["d"]), "Unknown feature 'd'"),
        ((FRAME, ["c"], {"c": 3}), "cannot be in periods"),
        ((FRAME, ["c"], {"a": 0}), "above 0"),
        ((FRAME, ["c"], {"a": timedelta(1)}), "durations for dates"),
        ((FRAME, ["c"], 24), "must be a dict"),
        ((pd.DataFrame({"t": DAYS}), None, {"t": 7}), "'t' .* must be a duration"),
        ((pd.DataFrame({"t": DAYS - DAYS[0]}), None, {"t": 7}), "must be a duration"),
        ((pd.DataFrame({"t": [DAYS[0], DAYS[1].tz_localize("UTC")]}),), "'t' .* zone"),
        ((FRAME[:0],), "0 sample"),
        ((FRAME.assign(a=1j),), "Complex"),
        ((np.ones(3),), "Reshape your data"),
    ],
)
def test_bad_input_names_the_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        read(*arguments)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (pd.DataFrame({"t": DAYS.to_period("D")}), "'t' .*Period"),
        (pd.DataFrame({"t": pd.interval_range(0, 2)}), "'t' .*Interval"),
        (pd.DataFrame({"t": DAYS.time}), "'t' .*datetime.time"),
        (pl.DataFrame({"t": DAYS.time.tolist()}), "'t' .*datetime.time"),
        (pl.DataFrame({"t": [[1], [2, 3]]}), "'t' is a List"),
        (pl.LazyFrame({"t": [1, 2]}), r"LazyFrame.* X.collect\(\)"),
    ],
)
def test_a_type_that_is_not_read_is_named(X, cause):
    with pytest.raises(TypeError, match=cause):
        read(X)


def test_sparse_input_is_refused():
    with pytest.raises(TypeError, match="parse"):
        read(sparse.eye(3).tocsr())


def test_names_are_set_only_on_success_and_checked_in_queries():
    estimator = BaseEstimator()
    schema, rows = read_training(estimator, FRAME, "from_dtype", None)
    with pytest.raises(ValueError, match="infinity"):
        read_training(estimator, FRAME.assign(d=np.inf), "from_dtype", None)
    assert_array_equal(read_query(estimator, schema, FRAME), rows)
    with pytest.raises(ValueError, match="same order"):
        read_query(estimator, schema, FRAME[["c", "a"]])


def test_schema_is_stored_as_plain_values():
    schema, _ = read(FRAME, periods={"a": 3})
    saved = pickle.dumps(_encode(schema))
    assert b"pandas" not in saved
    assert _decode(pickle.loads(saved)) == schema
