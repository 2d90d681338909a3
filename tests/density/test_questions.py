import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from skpartition import AdaptivePartitionDensity as Density


def integral(model, lower, upper, size=1000):
    """The midpoint rule over a box of two features."""
    edges = np.linspace(lower, upper, size + 1)
    axes = ((edges[:-1] + edges[1:]) / 2).T
    points = np.dstack(np.meshgrid(*axes)).reshape(-1, 2)
    return np.exp(model.score_samples(points)).mean() * np.prod(edges[-1] - edges[0])


@pytest.mark.parametrize("bounds", [None, (0, None), (0, 30)])
def test_cdf_and_ppf_agree_with_density_and_draws(bounds, method, rng):
    x = np.r_[rng.exponential(size=600), rng.normal(6, 0.5, 400)]
    model = Density(bounds=bounds, **method).fit(x[:, None])
    grid = np.linspace(0, 10, 100_001)
    heights = np.exp(model.score_samples(grid[:, None]))
    area = integrate.cumulative_trapezoid(heights, grid, initial=0)
    assert_allclose(model.cdf(grid[::99]) - model.cdf(0), area[::99], atol=2e-4)
    levels = np.linspace(0, 1, 41)
    assert_allclose(model.cdf(model.ppf(levels)[:, None]), levels, atol=1e-8)
    assert model.probability(1, 6) == pytest.approx(np.ptp(model.cdf([1, 6])))
    assert model.probability(None, None) == pytest.approx(1)
    assert stats.kstest(model.sample(5000, 0)[:, 0], model.cdf).pvalue > 1e-3


@pytest.fixture(params=["boxes", "curve", "bounded"])
def planar(request, checkerboard, chain, rng):
    """Boosted models with partitions, with none, and with bounds."""
    if request.param == "boxes":
        return Density().fit(checkerboard(rng, 3000) - 2)
    bounds = (-4, 4) if request.param == "bounded" else None
    return Density(bounds=bounds).fit(chain(rng, 300, 2))


def test_planar_density_agrees_with_probability_and_draws(planar):
    assert integral(planar, [-6, -4], [6, 4], 600) == pytest.approx(1, abs=5e-3)
    lower, upper = np.array([-1.3, -0.6]), np.array([0.4, 1.2])
    mass = integral(planar, lower, upper, 400)
    assert planar.probability(lower, upper) == pytest.approx(mass, abs=1e-3)
    draws = planar.sample(40_000, 0)
    inside = ((draws > lower) & (draws < upper)).all(axis=1)
    assert inside.mean() == pytest.approx(mass, abs=0.01)


def test_marginal_agrees_with_draws(planar):
    draws = planar.sample(20_000, 0)
    assert stats.kstest(draws[:, 1], planar.marginal([1]).cdf).statistic < 0.015


def test_columns_may_be_named(method, chain, rng):
    frame = pd.DataFrame(chain(rng, 300, 3), columns=["a", "b", "c"])
    model = Density(**method).fit(frame)
    margin = model.marginal(["c", "a"])
    assert list(margin.feature_names_in_) == ["c", "a"]
    assert np.isfinite(margin.score_samples(frame[["c", "a"]])).all()
    below = model.probability(None, {"b": 0})
    assert below == model.probability(-np.inf, [None, 0, np.inf])
    assert model.marginal("b").cdf(0) == pytest.approx(below, abs=0.01)


def test_marginal_can_be_refitted(rng):
    X = rng.random((200, 2)) * [1, 5]
    model = Density(bounds=[(0, 1), (0, 5)], resolution=[0.1, 0.2]).fit(X)
    assert model.marginal(1).fit(X[:, 1:]).resolution_ == [0.2]


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda model: model.cdf([0]), "marginal"),
        (lambda model: model.marginal(0).ppf(1.5), "between 0 and 1"),
        (lambda model: model.marginal(0).cdf([np.nan]), "NaN"),
        (lambda model: model.marginal([0, 0]), "distinct"),
        (lambda model: model.marginal(2), "Unknown feature"),
        (lambda model: model.marginal("age"), "Unknown feature"),
        (lambda model: model.probability(1, 0), "exceed"),
        (lambda model: model.probability([0, 0, 0], 1), "each of the 2"),
        (lambda model: model.sample(-1), "n_samples"),
    ],
)
def test_bad_questions_name_the_cause(ask, cause, method, rng):
    with pytest.raises(ValueError, match=cause):
        ask(Density(**method).fit(rng.standard_normal((50, 2))))
