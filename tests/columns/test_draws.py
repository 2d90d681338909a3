"""Draws keep whole dates whole, and keep the names of rows to themselves."""

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pytest

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityDisplay, DensityImputer


@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Asia/Kolkata"])
@pytest.mark.parametrize("step", ["YS", "MS", "D", "h", "min", "s"])
def test_sparse_dates_stay_whole_in_their_unit(step, zone, rng):
    size = 200 if step == "YS" else 1200
    grid = pd.date_range("1960", periods=size, freq=step, tz=zone)
    table = pd.DataFrame({"when": grid[rng.choice(size, 25)], "x": rng.normal(size=25)})
    imputer = DensityImputer().fit(table)
    drawn = imputer.density_.sample(300, 0, as_recorded=True).when
    assert drawn.isin(grid).all()
    assert drawn.nunique() > 50
    assert imputer.transform(table.assign(when=None)).when.isin(grid).all()


def test_durations_stay_whole_days(rng):
    table = pd.DataFrame({"stay": pd.to_timedelta(rng.integers(-9000, 9000, 30), "D")})
    drawn = Density().fit(table).sample(200, 0, as_recorded=True).stay
    assert (drawn == drawn.dt.floor("D")).all()


def test_blocks_that_begin_at_midnight_keep_their_hours():
    table = pd.DataFrame({"when": pd.date_range("2024", periods=96, freq="h")})
    drawn = Density().fit(dd.from_pandas(table, 4)).sample(200, 0, as_recorded=True)
    assert drawn.when.dt.hour.nunique() > 20


@pytest.fixture
def staff(rng):
    names = [f"person {k}" for k in rng.choice(500, 120)]  # a few are namesakes
    towns = [f"town {k}" for k in rng.integers(30, size=120)]
    return pd.DataFrame({"name": names, "town": towns, "pay": rng.lognormal(size=120)})


@pytest.mark.parametrize(
    "library", [pd.DataFrame, pl.from_pandas, lambda table: dd.from_pandas(table, 3)]
)
def test_names_are_not_disclosed(library, staff):
    model = Density().fit(library(staff))
    for own in model, model.conditional({"pay": (1, None)}), model.marginal([1, 0]):
        rows = own.sample(300, 0)
        assert len(set(rows["name"]) - set(staff.name)) == 300
        assert set(rows["town"]) <= set(staff.town)


def test_nor_are_those_among_many_unknowns(staff):
    staff.loc[:80, "name"] = "unknown"
    assert not Density().fit(staff).sample(300, 0).name.isin(staff.name[81:]).any()


def test_a_declared_category_and_a_frequency_table_keep_their_labels(staff):
    for model in (
        Density().fit(staff.astype({"name": "category"})),
        Density(categorical_features=["name", "town"]).fit(staff),
        Density().fit(staff[["name"]], sample_weight=staff.pay),
    ):
        assert model.sample(100, 0).name.isin(staff.name).all()


def test_a_column_of_names_can_be_drawn(staff):
    model = Density().fit(staff[:20])
    axes = DensityDisplay.from_estimator(model, features=["name"]).figure_.axes[0]
    assert {tick.get_text() for tick in axes.get_xticklabels()} & set(staff.name)
