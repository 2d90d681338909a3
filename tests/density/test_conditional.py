"""conditional and predictive, as a user calls them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skpartition import AdaptivePartitionDensity as Density


@pytest.fixture(scope="module")
def pets():
    rng = np.random.default_rng(0)
    kind = rng.choice(3, 4000, p=[0.5, 0.3, 0.2])
    a = rng.normal(size=4000)
    b = rng.normal(0.8 * a + 3 * (kind == 2), 0.6)
    return pd.DataFrame({"a": a, "b": b, "kind": np.array(["cat", "dog", "emu"])[kind]})


@pytest.fixture(scope="module")
def model(pets):
    return Density(bounds={"a": (-20, 20)}).fit(pets)


def test_a_value_is_left_out_and_a_range_is_kept(model):
    line = model.conditional({"a": 1, "kind": "cat"})
    assert list(line.feature_names_in_) == ["b"]
    assert_allclose(line.ppf([0.16, 0.5, 0.84]), [0.2, 0.8, 1.4], atol=0.08)
    tail = model.conditional({"a": (2, None), "kind": ["cat", "dog"]})
    rows = tail.sample(5000, 0)
    assert rows.a.min() >= 2
    assert set(rows.kind) == {"cat", "dog"}
    assert rows.b.mean() == pytest.approx(0.8 * 2.373, abs=0.12)
    outside = pd.DataFrame({"a": [1, 3, 3], "b": 2, "kind": ["cat", "emu", "yak"]})
    assert np.isneginf(tail.score_samples(outside)).all()
    assert tail.probability({"kind": "emu"}, None) == 0


def test_questions_compose_and_survive_a_pickle(model, pets):
    at_once = model.conditional({"a": (0, 1), "kind": "emu"})
    in_turn = model.conditional({"a": (0, 5)}).conditional({"kind": "emu", 0: (-1, 1)})
    rows = pd.DataFrame({"a": [0.3, np.nan], "b": [3.0, 4]})
    in_turn = pickle.loads(pickle.dumps(in_turn))
    assert_array_equal(at_once.score_samples(rows), in_turn.score_samples(rows))
    law = at_once.predictive(rows, "b")
    assert_allclose(law.mean(), [3.24, 3 + 0.8 * 0.46], atol=0.1)
    assert law.cdf(3.5)[1] == pytest.approx(at_once.marginal("b").cdf(3.5)[0], abs=0.03)
    margin = model.marginal(["b", "a"])
    expected = model.score_samples(pets[:5].assign(kind=None))
    assert_allclose(margin.score_samples(pets[["b", "a"]][:5]), expected)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"c": 1}, "Unknown feature"),
        ({"kind": "yak"}, "Unknown category"),
        ({"kind": ["cat", "yak"]}, "Unknown category"),
        ({"kind": []}, "probability zero"),
        ({"a": 21}, "probability zero"),
        ({"a": (25, None)}, "probability zero"),
        ({"b": (1, 1)}, "probability zero"),
        ({"b": (2, 1)}, "probability zero"),
        ({"b": (1e200, None)}, "probability zero"),
        ({"b": np.nan}, "must be given a value"),
        ({"b": [1, 2]}, "must be given a value"),
        ({"b": np.inf}, "infinite"),
        ({"b": "tall"}, "read as numbers"),
        ({"a": 0, "b": 0, "kind": "cat"}, "every feature"),
        ([1, 2], "must be a dict"),
    ],
)
def test_a_bad_condition_names_the_cause(given, cause, model):
    with pytest.raises(ValueError, match=cause):
        model.conditional(given)


@pytest.mark.parametrize(
    "params", [{"n_regions": 4}, {"bandwidth": 1}, {"metric": "haversine"}]
)
def test_other_methods_point_to_the_default(params, rng):
    other = Density(**params).fit(X := rng.random((30, 2)))
    for ask in (lambda: other.conditional({0: 0.5})), (lambda: other.predictive(X, 0)):
        with pytest.raises(ValueError, match="needs the default method"):
            ask()


def test_predictive_shapes_and_errors(model, pets):
    rows = pets[:3]
    law = model.predictive(rows, "b")
    assert_array_equal(law.mean(), model.predictive(rows.assign(b=None), 1).mean())
    assert_array_equal(law.ppf([[0.1, 0.9]]).T, [law.ppf(0.1), law.ppf([0.9] * 3)])
    assert law.sample(4, 0).shape == (3, 4)
    assert_array_equal(law.cdf([-np.inf, np.inf, np.inf]), [0, 1, 1])
    assert np.isneginf(law.logpdf(np.inf)).all()
    kinds = model.predictive(rows.assign(a=0, b=[-1, 3.5, np.nan]), "kind")
    assert list(kinds.categories) == ["cat", "dog", "emu"]
    expected = [[0.625, 0.375, 0], [0, 0, 1], [0.5, 0.3, 0.2]]
    assert_allclose(kinds.probabilities, expected, atol=0.04)
    for ask, cause in [
        (lambda: law.ppf(2), "between 0 and 1"),
        (lambda: law.ppf([0.1, 0.9]), "each of the 3 rows"),
        (lambda: law.cdf(np.nan), "NaN"),
        (lambda: model.predictive(rows, "c"), "Unknown feature"),
        (lambda: model.predictive(rows.assign(a=30), "b"), "probability zero"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ask()


def test_moments_of_few_uneven_values(rng):
    x = rng.choice([1.0, 2, 5, 10, 20, 50], 3000)
    law = Density().fit(x[:, None]).predictive([[0]], 0)
    assert_allclose([law.mean()[0], law.std()[0]], [x.mean(), x.std()], rtol=0.01)


def test_cycles_as_given_and_as_asked(rng):
    hour = rng.uniform(0, 24, 3000)
    X = np.c_[hour, rng.normal(np.cos(hour * np.pi / 12), 0.3)]
    model = Density(periods={0: 24}).fit(X)
    hours = np.arange(0.5, 24, 0.5)
    law = model.predictive(np.c_[hours, hours], 1)
    assert_allclose(law.mean(), np.cos(hours * np.pi / 12), atol=0.1)
    grid = (np.arange(2400) + 0.5) / 100
    heights = np.exp(model.score_samples(np.c_[grid, np.full(2400, 0.9)]))
    law, levels = model.predictive([[0, 0.9]], 0), heights.cumsum() / heights.sum()
    assert_allclose(law.cdf(grid[None] + 0.005)[0], levels, atol=2e-3)
    assert law.logpdf(grid[9]) == pytest.approx(
        np.log(100 * heights[9] / heights.sum()), abs=0.01
    )
    night = model.conditional({0: (22, 26)})
    draws = night.sample(4000, 0)
    assert (np.abs(draws[:, 0] - 12) >= 10).all()
    assert draws[:, 1].mean() == pytest.approx(0.955, abs=0.05)
    for j in 0, 1:
        assert stats.kstest(draws[:, j], night.marginal(j).cdf).statistic < 0.03
    share = np.mean((draws[:, 0] < 1) & (draws[:, 1] > 1))
    assert night.probability([0, 1], [1, None]) == pytest.approx(share, abs=0.02)
    assert night.marginal(0).probability(-1, 1) == pytest.approx(0.5, abs=0.06)


def test_dates_as_given_and_as_asked(rng):
    days = pd.date_range("2024", periods=400, unit="s")
    frame = pd.DataFrame({"t": days, "v": rng.normal(np.arange(400), 20)})
    model = Density().fit(frame)
    assert model.conditional({"t": days[200]}).ppf(0.5) == pytest.approx(200, abs=10)
    assert (
        model.conditional({"t": (days[300], None)}).sample(99, 0, True).t.min()
        >= days[300]
    )
    law = model.predictive(frame[:2].assign(v=200), "t")
    assert_allclose(law.cdf(pd.Series(days[[100, 200]])), [0, 0.5], atol=0.15)
    assert_allclose(law.cdf(days[200]), 0.5, atol=0.15)


def test_recorded_draws_keep_the_condition_and_an_exact_sum(rng):
    X = rng.poisson([30, 60], (500, 2)) @ [[1, 0, 1], [0, 1, 1]]
    rows = Density().fit(X).conditional({2: 95, 0: (25, 33)}).sample(500, 0, True)
    assert (rows.sum(axis=1) == 95).all()
    assert 25 <= rows[:, 0].min() < rows[:, 0].max() <= 33


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_change_no_answer(unit, rng):
    X = rng.gamma(3, size=(200, 2)) @ [[1, 1], [0, 1]]
    answers = []
    for scale in 1, unit:
        model = Density().fit(X * scale)
        law, tail = (
            model.predictive(X[:3] * scale, 1),
            model.conditional({0: (4 * scale, None)}),
        )
        values = (
            law.mean(),
            law.std(),
            law.ppf(0.9),
            tail.marginal(1).ppf([0.1, 0.5, 0.9]),
        )
        answers.append(np.divide(values, scale))
    assert_allclose(*answers, rtol=1e-3)
