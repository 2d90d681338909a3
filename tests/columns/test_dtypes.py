"""Each kind of frame and dtype goes through a fit, and comes back as it was."""

import pickle
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityImputer

N_ROWS = 40
START, PARIS = datetime(2024, 3, 1), "Europe/Paris"
# Each turns a whole number below 100 into a value.
VALUES = {
    "small": int,
    "large": lambda k: 10**18 + 1001 * k,
    "float": lambda k: k / 4,
    "bool": lambda k: k % 2 == 0,
    "decimal": lambda k: Decimal(7 * k).scaleb(-2),
    "text": lambda k: "cab"[k % 3],
    "code": lambda k: k % 3,
    "date": lambda k: date(2024, 3, 1) + timedelta(k),
    "time": lambda k: START + timedelta(hours=17 * k),
    "zoned": lambda k: START.replace(tzinfo=UTC) + timedelta(hours=17 * k),
    "local": lambda k: START.replace(tzinfo=ZoneInfo(PARIS)) + timedelta(k),
    "duration": lambda k: timedelta(minutes=k),
}
ARROW = [
    ("small", pa.uint8()),
    ("large", pa.int64()),
    ("float", pa.float32()),
    ("float", pa.float64()),
    ("bool", pa.bool_()),
    ("decimal", pa.decimal128(3, 2)),
    ("text", pa.string()),
    ("text", pa.large_string()),
    ("text", pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    ("code", pa.dictionary(pa.int32(), pa.int64())),
    ("date", pa.date32()),
    ("date", pa.date64()),
    ("time", pa.timestamp("s")),
    ("zoned", pa.timestamp("ns", PARIS)),
    ("zoned", pa.timestamp("us", "+05:30")),
    ("duration", pa.duration("ms")),
]
PANDAS = [
    *((kind, object) for kind in VALUES),
    ("small", "Int8"),
    ("large", "Int64"),
    ("large", "UInt64"),
    ("float", "float16"),
    ("float", "float32"),
    ("float", "Float64"),
    ("float", "Sparse[float64]"),
    ("bool", "boolean"),
    ("text", "str"),
    ("text", "string"),
    ("text", pd.StringDtype("python")),
    ("text", pd.CategoricalDtype(["c", "z", "b", "a"], ordered=True)),
    ("text", pd.CategoricalDtype(pd.Index(list("abc"), dtype="string"))),
    *(
        (kind, "category")
        for kind in ["code", "bool", "date", "time", "zoned", "duration"]
    ),
    ("time", "M8[s]"),
    ("time", "M8[ns]"),
    ("zoned", pd.DatetimeTZDtype("us", PARIS)),
    ("zoned", pd.DatetimeTZDtype("s", tz.gettz(PARIS))),
    ("zoned", pd.DatetimeTZDtype("ns", timezone(timedelta(hours=-3)))),
    ("duration", "m8[ms]"),
]
POLARS = [
    ("small", pl.UInt8),
    ("large", pl.Int64),
    ("large", pl.Int128),
    ("float", pl.Float32),
    ("bool", pl.Boolean),
    ("decimal", pl.Decimal(3, 2)),
    ("text", pl.String),
    ("text", pl.Categorical),
    ("text", pl.Categorical(pl.Categories("letters"))),
    ("text", pl.Enum(["c", "z", "b", "a"])),
    ("date", pl.Date),
    ("time", pl.Datetime("ms")),
    ("zoned", pl.Datetime("ns", PARIS)),
    ("duration", pl.Duration("us")),
]


def in_pandas(values, dtype, x):
    if isinstance(dtype, pa.DataType):
        return in_arrow(values, dtype, x).to_pandas(types_mapper=pd.ArrowDtype)
    frame = pd.DataFrame({"v": pd.Series(values, dtype=dtype), "x": x})
    return frame.set_axis(np.arange(N_ROWS) % 7)


def in_arrow(values, dtype, x):
    return pa.table({"v": pa.array(values, dtype), "x": x})


def in_polars(values, dtype, x):
    return pl.DataFrame({"v": pl.Series(values, dtype=dtype), "x": x})


CASES = [
    pytest.param(
        kind, partial(build, dtype=dtype), id=f"{build.__name__}-{kind}-{dtype}"
    )
    for build, dtypes in {
        in_pandas: PANDAS + ARROW,
        in_polars: POLARS,
        in_arrow: ARROW,
    }.items()
    for kind, dtype in dtypes
]


def dtypes(table):
    return list(table.dtypes) if hasattr(table, "dtypes") else table.schema.types


def first_column(table):
    if isinstance(table, np.ndarray):
        return table[:, 0].tolist()
    return nw.from_native(table)[:, 0].to_list()


def draw(kind, rng):
    """Some values are missing, and another column tells roughly what they were."""
    counts = rng.integers(0, 100, N_ROWS)
    values = [VALUES[kind](k) for k in counts.tolist()]
    for row in rng.choice(N_ROWS, 6, replace=False):
        values[row] = None
    return values, counts + rng.normal(size=N_ROWS)


def assert_only_filled(filled, values):
    for new, old in zip(first_column(filled), values, strict=True):
        assert not pd.isna(new)
        assert old is None or new == old


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "build"), CASES)
def test_draws_have_the_dtype_and_filling_changes_no_value(kind, build, rng):
    values, x = draw(kind, rng)
    table = build(values, x=x)
    imputer = DensityImputer(Density(max_partitions=0), random_state=0).fit(table)
    imputer = pickle.loads(pickle.dumps(imputer))
    rows = imputer.density_.sample(30, 0, as_recorded=True)
    assert type(rows) is type(table)
    assert dtypes(rows) == dtypes(table)
    assert np.isfinite(imputer.density_.score_samples(rows)).all()
    seen = [value for value in values if value is not None]
    drawn = [value for value in first_column(rows) if not pd.isna(value)]
    if kind != "large":  # whose neighbours are one float
        assert min(seen) <= min(drawn) < max(drawn) <= max(seen)

    density = imputer.density_
    written = density._layout.write(density._schema, density._schema.read(table))
    assert dtypes(written) == dtypes(table)
    assert list(map(pd.isna, first_column(written))) == [v is None for v in values]

    assert_only_filled(imputer.transform(table), values)
    filled = imputer.set_params(sample_posterior=True).transform(table)
    assert_only_filled(filled, values)
    assert isinstance(filled, np.ndarray) or dtypes(filled) == dtypes(table)
    blank = build([None] * N_ROWS, x=x)
    assert_only_filled(imputer.transform(blank), [None] * N_ROWS)
    assert first_column(table) == first_column(build(values, x=x)) or kind == "float"


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        *((kind, object) for kind in VALUES),
        ("float", np.float32),
        ("text", np.dtypes.StringDType(na_object=None)),
        ("date", "M8[D]"),
        ("duration", "m8[s]"),
    ],
)
def test_the_same_holds_for_arrays(kind, dtype, rng):
    values = draw(kind, rng)[0]
    X = np.array(values, dtype)[:, None]
    density = Density(categorical_features=[0] if kind == "text" else None)
    imputer = DensityImputer(density).fit(X)
    rows = imputer.density_.sample(30, 0, as_recorded=True)
    assert rows.dtype == X.dtype
    assert np.isfinite(imputer.density_.score_samples(rows)).all()
    assert_only_filled(imputer.transform(X), values)
    schema, layout = imputer.density_._schema, imputer.density_._layout
    written = layout.write(schema, schema.read(X))
    assert written.dtype == X.dtype
    assert np.array_equal(schema.read(written), schema.read(X), equal_nan=True)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_large_integers_with_nothing_missing_are_left_alone(dtype):
    X = 10**18 + np.arange(60, dtype=dtype).reshape(30, 2)
    assert DensityImputer().fit_transform(X).tolist() == X.tolist()
    frame = pd.DataFrame(X)
    assert DensityImputer().fit_transform(frame).equals(frame)


@pytest.mark.parametrize(
    "values",
    [
        pd.period_range("2024", periods=4, freq="M"),
        pd.interval_range(0, 4),
        pd.date_range("2024", periods=4, freq="h").time,
    ],
)
def test_any_type_may_be_declared_a_category(values):
    table = pd.DataFrame({"v": values.repeat(10)})
    rows = Density(categorical_features=["v"]).fit(table).sample(99, 0)
    assert rows.dtypes.equals(table.dtypes)
    assert set(rows.v) == set(values)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("output", [pd, pl])
def test_set_output_keeps_the_dtypes_of_either_library(library, output, rng):
    table = library.DataFrame({"x": [None, *rng.random(39)], "kind": ["a", "b"] * 20})
    imputer = DensityImputer().set_output(transform=output.__name__)
    filled = imputer.fit_transform(table)
    assert isinstance(filled, output.DataFrame)
    assert nw.from_native(filled).schema == {"x": nw.Float64, "kind": nw.String}


def test_a_dask_frame_comes_back_as_the_frame_that_it_computes(rng):
    kinds = pd.Categorical(["a", "b"] * 20)
    times = pd.date_range("2024", periods=N_ROWS, tz=PARIS)
    lazy = dd.from_pandas(pd.DataFrame({"v": kinds, "w": ["c"] * 40, "t": times}), 3)
    assert Density().fit(lazy).sample(5, 0).dtypes.equals(lazy.compute().dtypes)
