"""A dependence that the data clearly shows is in the model at about its full size."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.covariance import LedoitWolf

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityImputer


def slopes(y, X):
    return np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0][:-1]


def coded(score, kind):
    """A column of this kind that rises with the score, and its number of levels."""
    if kind == "number":
        return score, 0
    cuts = {"flag": [0], "grade": [-1.5, -0.5, 0.5, 1.5], "category": [-0.5, 0.5]}[kind]
    return np.searchsorted(cuts, score).astype(float), kind == "category"


@pytest.mark.parametrize(
    "kinds",
    [
        ("category", "category"),
        ("category", "number"),
        ("flag", "category"),
        ("grade", "flag"),
        ("number", "category"),
    ],
    ids="-".join,
)
def test_a_weak_pair_beside_tight_links(kinds, rng):
    """The mixture spends its components on the first five columns."""
    town = rng.integers(0, 12, 1500)
    tight = np.c_[town, town % 4, town // 4, rng.normal(town, 0.1, (2, 1500)).T]
    pair = rng.multivariate_normal([0, 0], [[1, 0.25], [0.25, 1]], 1500)
    pair += 0.1 * (town[:, None] - 5.5)
    columns, is_category = zip(*map(coded, pair.T, kinds, strict=True), strict=True)
    X = np.column_stack([tight, *columns])
    model = Density(categorical_features=np.r_[1, 1, 1, 0, 0, is_category] > 0).fit(X)
    rows = model.sample(10_000, 0, as_recorded=True)
    real, drawn = (slopes(own[:, 6], own[:, [5, 0]])[0] for own in (X, rows))
    assert drawn / real == pytest.approx(1, abs=0.3)


def test_an_effect_that_shows_only_given_the_rest(rng):
    X = rng.normal(size=(800, 15))
    y = 0.3 * X[:, 0] + 0.6 * X[:, 1:].sum(axis=1) + rng.normal(size=800)
    rows = Density().fit(np.c_[y, X]).sample(20_000, 0)
    kept = slopes(rows[:, 0], rows[:, 1:])[0] / slopes(y, X)[0]
    assert kept == pytest.approx(1, abs=0.25)


def test_many_weak_correlations(rng):
    X = rng.normal(size=(3500, 50)) + 0.25 * rng.normal(size=(3500, 1))
    ours = Density().fit(X[:2500]).score(X[2500:]) / 1000
    assert ours > LedoitWolf().fit(X[:2500]).score(X[2500:]) - 0.1


def test_each_of_many_levels_moves_a_number(rng):
    effects, level = rng.normal(0, 0.5, 300), rng.integers(300, size=9000)
    X = np.c_[level, rng.normal(effects[level])]
    law = Density(categorical_features=[0]).fit(X).predictive(np.c_[:300, :300], 1)
    assert np.std(law.mean() - effects) < 0.45 * effects.std()


def test_each_of_many_levels_moves_a_category(rng):
    chances, level = (
        special.expit(rng.normal(0, 1.5, 250)),
        rng.integers(250, size=7500),
    )
    X = np.c_[level, rng.random(7500) < chances[level]]
    law = (
        Density(categorical_features=[0, 1])
        .fit(X)
        .predictive(np.c_[:250, :250] % [250, 1], 1)
    )
    assert np.std(law.probabilities[:, 1] - chances) < 0.4 * chances.std()


@pytest.mark.parametrize("decimals", [0, 12])
def test_a_category_fixes_a_number(decimals, rng):
    distances, route = (
        rng.uniform(100, 3000, 90).round(decimals),
        rng.integers(0, 90, 2500),
    )
    table = pd.DataFrame({"route": pd.Categorical(route), "miles": distances[route]})
    filled = DensityImputer().fit(table).transform(table[:200].assign(miles=np.nan))
    assert np.std(filled.miles - table.miles[:200]) < 0.08 * table.miles.std()


def test_the_traits_of_a_named_subject_are_filled(rng):
    who = np.arange(150).repeat(5)
    smokes, height = (
        rng.choice(list("abc"), 150)[who],
        rng.normal(170, 9, 150).round()[who],
    )
    table = pd.DataFrame({"who": pd.Categorical(who), "smokes": smokes, "cm": height})
    one, two = (np.arange(750) % 5 > 0) & (rng.random((2, 750)) < 0.25)
    table.loc[one, "smokes"], table.loc[two, "cm"] = None, np.nan
    filled = DensityImputer().fit_transform(table)
    assert np.mean(filled.smokes[one] == smokes[one]) > 0.9
    assert np.std(filled.cm[two] - height[two]) < 3


def test_nested_categories_make_no_new_place(rng):
    town = rng.integers(0, 80, 1500)
    county = rng.integers(0, 15, 80)[town]
    X = np.c_[town, county, rng.normal(county % 3)]
    rows = Density(categorical_features=[0, 1]).fit(X).sample(3000, 0)
    assert set(map(tuple, rows[:, :2])) <= set(map(tuple, X[:, :2]))


def test_a_short_stay_in_a_long_year(rng):
    start = rng.integers(0, 400_000, 2000)
    stay = np.ceil(rng.lognormal(4.5, 0.8, 2000))
    rows = Density().fit(np.c_[start, start + stay]).sample(4000, 0, as_recorded=True)
    assert stats.ks_2samp(np.diff(rows)[:, 0], stay).statistic < 0.15


def test_independent_columns_stay_independent(rng):
    def draw():
        numbers = rng.normal(size=1000), rng.lognormal(size=1000), rng.random(1000)
        return np.column_stack(
            [*rng.integers(0, [[30], [3], [2], [5]], (4, 1000)), *numbers]
        )

    fits = [Density(categorical_features=[0, 1]).fit(draw()) for _ in range(6)]
    assert sum(len(fit.summary().groups) == 7 for fit in fits) >= 4
    for fit in fits:
        correlations = np.corrcoef(fit.sample(10_000, 0).T)
        assert_allclose(correlations, np.eye(7), atol=0.15)
