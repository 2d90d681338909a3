"""A number's regression on the earlier columns, and questions of such a model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skpartition import AdaptivePartitionDensity as Density
from skpartition._density.boosted import sketch


def bills(rng, n):
    """A product of the effects of eight categories, with 3% noise."""
    codes = rng.integers(0, 3, (n, 8))
    effects = np.random.default_rng(1).normal(0, 0.3, (8, 3))[range(8), codes]
    frame = pd.DataFrame(codes).astype("category").add_prefix("c")
    return frame.assign(bill=np.exp(rng.normal(effects.sum(axis=1), 0.03)))


@pytest.fixture(scope="module")
def model():
    return Density().fit(bills(np.random.default_rng(0), 2000))


def test_effects_that_multiply_are_found(model, rng):
    fresh = bills(rng, 300)
    assert np.std(np.log(model.predictive(fresh, "bill").ppf(0.5) / fresh.bill)) < 0.05


def test_a_sharp_law_still_adds_up_to_one(rng):
    """The last column is all but the sum of the one before and of eight effects."""
    codes, x = rng.integers(0, 3, (1500, 8)), rng.normal(size=1500)
    effects = rng.normal(0, 0.3, (8, 3))[range(8), codes].sum(axis=1)
    X = np.c_[codes, x, rng.normal(x + effects, 1e-3)]
    model = Density(categorical_features=range(8)).fit(X)
    for j in 8, 9:
        grid = X[:30, [j]] + np.linspace(-0.2, 0.2, 601)
        heights = np.exp(model.predictive(X[:30], j).logpdf(grid))
        assert 0.4 * heights.mean(axis=1) == pytest.approx(np.ones(30), abs=0.05)


def test_margins_agree_with_draws_where_the_mixture_is_a_poor_guide(model):
    draws = model.sample(20_000, 0, as_recorded=False)
    assert stats.kstest(draws[:, 8], model.marginal("bill").cdf).statistic < 0.015
    is_given = (draws[:, 0] == 1) & (draws[:, 8] > 1)
    given = model.conditional({"c0": 1, "bill": (1, None)})
    shares = np.exp(given.marginal("c1").score_samples(pd.DataFrame({"c1": [0, 1, 2]})))
    expected = np.bincount(draws[is_given, 1].astype(int)) / is_given.sum()
    assert shares == pytest.approx(expected, abs=0.03)
    assert (
        stats.ks_2samp(given.sample(3000, 0).bill, draws[is_given, 8]).statistic < 0.04
    )
    assert model.probability({"c0": 1, "bill": 1}, None) == pytest.approx(
        is_given.mean(), abs=0.01
    )


def test_a_sketch_is_close_to_its_view(model):
    pair = model.marginal(["bill", "c0"])._model
    quick, draws = sketch(pair), pair.sample(4000, np.random.default_rng(0))
    assert not quick.warp.corrections
    levels = np.linspace(0.05, 0.95, 9)
    for code in range(3):
        quantiles = np.quantile(draws[draws[:, 1] == code, 0], levels)
        line = quick.view.conditional(np.array([np.nan, code]), quick.query.region)
        assert line.cdf(quantiles) == pytest.approx(levels, abs=0.04)


def test_smooth_data_keeps_its_closed_form(rng):
    X = rng.multivariate_normal(np.zeros(4), 0.5 + 0.5 * np.eye(4), 3000)
    assert not Density().fit(X)._model.warp.corrections


def test_many_rows_do_not_cost_smooth_data_its_closed_form(rng):
    X = rng.standard_normal((100_000, 6))
    X[:, 1:] *= np.exp(0.75 * X[:, :1])
    assert not Density(random_state=0).fit(X)._model.warp.corrections
