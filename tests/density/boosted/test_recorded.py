"""Draws as recorded are rows that could exist."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skpartition import AdaptivePartitionDensity as Density


def synthetic(table, size=4000):
    return Density().fit(table).sample(size, 0, as_recorded=True)


def test_an_order_that_every_row_keeps_holds(rng):
    usual = rng.poisson(rng.gamma(1.5, 10, 500))
    most = usual + rng.poisson(8, 500) * (rng.random(500) < 0.5)
    model = Density().fit(
        pd.DataFrame({"usual": usual, "most": most, "age": rng.normal(20, 9, 500)})
    )
    for own in model, model.marginal(["most", "usual"]):
        rows = own.sample(4000, 0, as_recorded=True)
        assert (rows.usual <= rows.most).all()
        assert rows.most.mean() == pytest.approx(most.mean(), rel=0.15)


def test_an_order_that_chance_explains_is_no_rule(rng):
    assert (
        not Density().fit(rng.normal([0, 6], 1, (200, 2)))._model.recorder.constraints
    )


def test_a_large_district_keeps_its_share_and_its_exact_values(rng):
    district = np.where(rng.random(1500) < 0.2, 0, rng.integers(1, 400, 1500))
    shared = rng.normal(size=(400, 4))[district]
    rows = synthetic(np.c_[shared, rng.normal(district == 0)])
    matches = rows[:, :4] == shared[district.argmin()]
    assert matches.all(axis=1).mean() == pytest.approx(np.mean(district == 0), abs=0.04)
    assert (matches.all(axis=1) == matches.any(axis=1)).all()


def test_values_that_never_meet_stay_apart(rng):
    works = rng.random(800) < 0.6
    hours = works * rng.gamma(9, 4, 800).round()
    rows = synthetic(np.c_[works, hours, rng.normal(hours, 20)])
    assert ((rows[:, 0] == 1) == (rows[:, 1] > 0)).all()


@pytest.fixture(scope="module")
def survey():
    """Only the dead have a cause, and the old more often skip the question on pay."""
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 90, 1500).round()
    dead = rng.random(1500) < (age - 20) / 100
    table = pd.DataFrame({"age": age, "dead": dead, "pay": rng.lognormal(size=1500)})
    table["cause"] = pd.Series(rng.choice(["heart", "lung"], 1500)).where(dead)
    table["year"] = pd.Series(rng.integers(2000, 2010, 1500), dtype="Int64").where(dead)
    table.loc[rng.random(1500) < np.where(age > 60, 0.5, 0.1), "pay"] = np.nan
    return table, Density().fit(table)


def test_values_are_missing_as_often_and_in_the_same_circumstances(survey):
    table, model = survey
    rows = model.sample(10_000, 0)
    assert rows.dtypes.equals(table.dtypes)
    assert_allclose(rows.isna().mean(), table.isna().mean(), atol=0.03)
    assert np.mean(rows.dead != rows.cause.notna()) < 0.005
    assert rows.cause.isna().equals(rows.year.isna())
    real, drawn = (own.pay.isna().groupby(own.age > 60).mean() for own in (table, rows))
    assert_allclose(drawn, real, atol=0.06)


def test_complete_and_smooth_draws_have_every_value(survey):
    model = survey[1]
    rows = model.sample(2000, 0, complete=True)
    assert rows.notna().all(axis=None)
    assert rows.dead.mean() == pytest.approx(survey[0].dead.mean(), abs=0.05)
    assert not np.isnan(model.sample(200, 0, as_recorded=False)).any()
    with pytest.raises(ValueError, match="complete must be a bool"):
        model.sample(complete="no")


def test_a_marginal_or_a_conditional_keeps_the_circumstances(survey):
    table, model = survey
    pay = model.marginal("pay").sample(4000, 0, as_recorded=True).pay
    assert pay.isna().mean() == pytest.approx(table.pay.isna().mean(), abs=0.04)
    assert model.conditional({"dead": False}).sample(500, 0).cause.isna().mean() > 0.98
    assert model.conditional({"pay": (1, 2)}).sample(500, 0).pay.between(1, 2).all()


def test_values_missing_by_chance_are_drawn_so(rng):
    X = np.where(
        rng.random((600, 3)) < [0.1, 0.2, 0.3], np.nan, rng.normal(size=(600, 3))
    )
    missing = np.isnan(synthetic(X, 20_000))
    assert_allclose(missing.mean(axis=0), np.isnan(X).mean(axis=0), atol=0.015)
    assert_allclose(np.corrcoef(missing.T), np.eye(3), atol=0.15)


def test_an_exact_sum_of_values_with_different_steps_holds(rng):
    before = rng.normal(70, 15, 800).round(2)
    after = (rng.normal(before + 2, 7) / 0.4536).round() * 0.4536
    assert (
        np.abs(synthetic(np.c_[before, after, after - before]) @ [1, -1, 1]).max()
        < 1e-6
    )
