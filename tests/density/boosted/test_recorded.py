"""Draws as recorded are rows that could exist."""

import numpy as np
import pandas as pd
import pytest

from skpartition import AdaptivePartitionDensity as Density


def synthetic(table, size=4000, **options):
    return Density().fit(table).sample(size, 0, as_recorded=True, **options)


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


def test_values_that_never_meet_stay_apart(rng):
    works = rng.random(800) < 0.6
    hours = works * rng.gamma(9, 4, 800).round()
    rows = synthetic(np.c_[works, hours, rng.normal(hours, 20)])
    assert ((rows[:, 0] == 1) == (rows[:, 1] > 0)).all()


def test_an_exact_sum_of_values_with_different_steps_holds(rng):
    before = rng.normal(70, 15, 800).round(2)
    after = (rng.normal(before + 2, 7) / 0.4536).round() * 0.4536
    assert (
        np.abs(synthetic(np.c_[before, after, after - before]) @ [1, -1, 1]).max()
        < 1e-6
    )
