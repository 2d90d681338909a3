"""Models that 0.2.0 fitted to frames. It stored no zone, and only a dtype's name."""

import pickle
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

TABLE = pd.DataFrame(
    {
        "when": pd.date_range("2024-03", periods=60, freq="19h", tz="Europe/Paris"),
        "grade": pd.Categorical(list("abc") * 20, list("cab"), ordered=True),
        "count": pd.array(np.arange(60) % 7, "UInt8"),
        "price": [Decimal(k * k % 97) / 100 for k in range(60)],
    }
)
DAILY = {"when": timedelta(1)}


@pytest.fixture(scope="module")
def saved():
    return pickle.loads(Path(__file__).with_name("format_2.pkl").read_bytes())


def test_a_regressor_reads_zoned_and_naive_dates_in_utc_as_it_did(saved):
    model, expected = saved["regressor"]
    assert model.periods == DAILY
    assert_allclose(model.predict(TABLE), expected)
    naive = TABLE.assign(when=TABLE.when.dt.tz_convert(None))
    assert_allclose(model.predict(naive), expected)


def test_draws_have_the_dtypes_of_pandas(saved):
    rows = saved["pandas"].sample(50, 0)
    assert rows.dtypes.equals(TABLE.dtypes)
    assert rows.when.between(TABLE.when.min(), TABLE.when.max()).all()


def test_draws_have_the_dtypes_of_polars(saved):
    rows = saved["polars"].sample(50, 0)
    assert rows.drop("price").schema == pl.from_pandas(TABLE).drop("price").schema
    assert 0.1 < rows["price"].cast(float).median() < 0.9
