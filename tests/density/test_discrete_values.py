"""A boolean, a level of a discrete number and a point mass are each one value."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skpartition import AdaptivePartitionDensity as Density


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    return pd.DataFrame(
        {
            "x": x,
            "flag": rng.normal(x) > 0,
            "grade": np.clip(rng.normal(3 + x).round(), 1, 5).astype(int),
            "cost": (rng.random(2000) < 0.7) * rng.lognormal(size=2000),
        }
    )


@pytest.fixture(scope="module", params=[1000, 0], ids=["default", "closed"])
def model(request, table):
    return Density(max_partitions=request.param).fit(table)


@pytest.mark.parametrize(
    ("lower", "upper", "rule"),
    [
        ({"flag": [True]}, None, "flag"),
        ({"flag": False}, {"flag": False}, "~flag"),
        ({"grade": 1}, {"grade": 5}, "grade > 0"),
        ({"grade": 2}, {"grade": 2}, "grade == 2"),
        ({"grade": 0.5}, {"grade": 3.5}, "grade <= 3"),
        ({"grade": 2.2}, {"grade": 3.9}, "grade == 3"),
        ({"grade": [1, 2, 5]}, None, "grade in [1, 2, 5]"),
        ({"grade": [5, 1], "x": 0}, None, "grade in [1, 5] and x > 0"),
        ({"grade": [1, 3, 5]}, {"flag": 0}, "grade in [1, 3, 5] and ~flag"),
        (None, {"cost": 0}, "cost == 0"),
        ({"cost": [0]}, None, "cost == 0"),
    ],
)
def test_a_bound_takes_the_whole_value(lower, upper, rule, model, table):
    assert model.probability(lower, upper) == pytest.approx(
        table.eval(rule).mean(), abs=0.025
    )


def test_cdf_steps_at_each_value_and_ppf_returns_it(model, table):
    grade, cost = model.marginal("grade"), model.marginal("cost")
    x = np.array([0.9, 1, 1.9, 2, 2.1, 5, 9])
    assert_allclose(grade.cdf(x), [np.mean(table.grade <= v) for v in x], atol=0.02)
    assert_array_equal(grade.ppf([0, 0.05, 0.5, 0.95, 1]), [1, 1, 3, 5, 5])
    assert_allclose(cost.cdf([-1e-9, 0]), [0, np.mean(table.cost == 0)], atol=0.02)
    assert_array_equal(cost.ppf([0.05, 0.25]), 0)
    assert (np.diff(cost.cdf(np.linspace(-0.01, 0.01, 999))) >= 0).all()


@pytest.mark.parametrize("listed", [[1, 5], [2, 3], [4]], ids=str)
def test_a_list_of_values_is_a_condition(listed, model, table):
    given, rows = model.conditional({"grade": listed}), table[table.grade.isin(listed)]
    draws = given.sample(3000, 0, as_recorded=True)
    assert set(draws.grade) == set(listed)
    assert draws.x.std() == pytest.approx(rows.x.std(), rel=0.12)
    assert given.marginal("x").cdf([0]) == pytest.approx(np.mean(rows.x < 0), abs=0.05)
    shares = [given.marginal("grade").probability(v, v) for v in range(1, 6)]
    assert_allclose(
        shares, np.bincount(rows.grade, minlength=6)[1:] / len(rows), atol=0.04
    )
    law = given.predictive(rows[:20], "grade")
    assert law.probabilities[:, np.isin(law.categories, listed)].sum(
        axis=1
    ) == pytest.approx(1, abs=0.01)
    assert np.isneginf(given.score_samples(table[~table.grade.isin(listed)][:5])).all()


@pytest.mark.parametrize(
    "given", [{"grade": [1, 7]}, {"x": [0.5]}, {"grade": []}], ids=str
)
def test_a_list_of_values_with_no_probability_is_refused(given, model):
    for ask in model.conditional, lambda box: model.probability(box, None):
        with pytest.raises(
            ValueError, match="list of values that each have a probability"
        ):
            ask(given)


def test_the_distribution_of_a_discrete_number_in_each_row(model, table):
    flag, grade = (model.predictive(table[:300], name) for name in ("flag", "grade"))
    assert flag.categories.tolist() == [False, True]
    assert flag.categories.dtype == bool
    assert_allclose(flag.mean(), flag.probabilities[:, 1])
    assert np.mean((flag.mean() > 0.5) == table.flag[:300]) > 0.68
    assert_allclose(grade.probabilities.sum(axis=1), 1)
    assert_allclose(
        grade.cdf([[1, 2, 3, 4, 5]]), grade.probabilities.cumsum(axis=1), atol=1e-9
    )
    assert set(grade.sample(20, 0).ravel()) == {1, 2, 3, 4, 5}
    assert not hasattr(model.predictive(table[:3], "x"), "probabilities")


@pytest.mark.parametrize("name", ["x", "flag"])
def test_a_predictive_distribution_can_be_pickled(name, model, table):
    law = model.predictive(table[:5], name)
    means, loaded = law.mean(), pickle.loads(pickle.dumps(law))
    assert_array_equal(loaded.mean(), means)
    assert_array_equal(loaded.cdf(0.2), law.cdf(0.2))
