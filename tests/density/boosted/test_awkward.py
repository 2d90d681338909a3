import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from skpartition import AdaptivePartitionDensity

LAW = stats.gamma(9, loc=-3, scale=1 / 3)


def fit(X, weights=None, **params):
    return AdaptivePartitionDensity(**params).fit(X, sample_weight=weights)


@pytest.fixture
def data(rng):
    return LAW.rvs((2, 1000, 2), random_state=rng)


@pytest.mark.parametrize(
    "x", [[1.5], [0], [1.5, 2.25], [1.5, 2.25, -0.5], [3.0] * 100, [0, 1] * 50]
)
def test_few_values_integrate_to_one(x):
    model = fit(np.array(x)[:, None])
    grid = model._model.ppf(np.linspace(1e-4, 1 - 1e-4, 400_001))  # within the cells
    heights = np.exp(model.score_samples(grid[:, None]))
    assert integrate.trapezoid(heights, grid) == pytest.approx(1, abs=5e-3)


def test_more_columns_than_rows(rng):
    model, fresh = fit(rng.standard_normal((10, 30))), rng.standard_normal((100, 30))
    assert (model.score_samples(fresh) > model.score_samples(fresh + 10)).all()


@pytest.mark.parametrize(
    "embed",
    [
        lambda t: np.c_[t, np.full(len(t), 7.0)],
        lambda t: np.c_[t, t],
        lambda t: np.c_[t, 32 + 1.8 * t],
    ],
    ids=["constant", "repeated", "converted"],
)
def test_degenerate_columns_keep_the_density_along_their_line(embed, data):
    t, fresh = data[:, :, 0]
    model, (grid, step) = fit(embed(t)), np.linspace(-8, 10, 1801, retstep=True)
    log_mass = special.logsumexp(model.score_samples(embed(grid))) + np.log(step)
    scores = model.score_samples(embed(fresh)) - log_mass
    assert np.mean(LAW.logpdf(fresh) - scores) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("units", [[1e-200, 1e-200], [1e200, 1e200], [1e-6, 1e6]])
def test_extreme_units(units, data):
    X, fresh = data
    scores = fit(X * units).score_samples(fresh * units) + np.log(units).sum()
    assert_allclose(scores, fit(X).score_samples(fresh), atol=1e-6)


def test_timestamps(data):
    X, fresh = (data * 1e4).round()
    scores = fit(X + 1e15).score_samples(fresh + 1e15)
    assert_allclose(scores, fit(X).score_samples(fresh), atol=1e-9)


@pytest.mark.parametrize("outlier", [1e3, 1e12, -1e90])
def test_one_outlier_spoils_nothing(outlier, data):
    X, fresh = data
    scores = fit(np.r_[X, [[outlier, outlier]]]).score_samples(fresh)
    assert np.mean(LAW.logpdf(fresh).sum(axis=1) - scores) < 0.1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.poisson(2, 1000),
        lambda rng: rng.gamma(4, size=1000) * (rng.random(1000) > 0.6),
        lambda rng: np.clip(rng.normal(4, 3, 1000), 0, 8),
    ],
    ids=["counts", "zero-inflated", "saturated"],
)
def test_repeated_values_keep_their_mass(draw, rng):
    x, cuts = draw(rng), np.arange(-0.5, 9)
    observed = (x[:, None] <= cuts).mean(axis=0)
    assert_allclose(fit(x[:, None]).cdf(cuts), observed, atol=0.04)


def test_importance_weights_reshape_the_density(data, rng):
    X, fresh = rng.uniform(-3, 9, (2000, 1)), data[1, :, :1]
    model = fit(X, LAW.pdf(X[:, 0]) + 1e-12)
    assert np.mean(LAW.logpdf(fresh[:, 0]) - model.score_samples(fresh)) < 0.03


def test_row_order_matters_little(data):
    X, fresh = data
    change = fit(X[X[:, 0].argsort()]).score(fresh) - fit(X).score(fresh)
    assert abs(change) / len(fresh) < 0.02


COLUMNS = [
    lambda rng, n: rng.standard_normal(n),
    lambda rng, n: rng.exponential(size=n),
    lambda rng, n: rng.standard_cauchy(n),
    lambda rng, n: rng.lognormal(0, 10, n),
    lambda rng, n: rng.beta(0.1, 0.1, n),
    lambda rng, n: rng.poisson(rng.choice([0.05, 1, 30]), n),
    lambda rng, n: rng.pareto(0.3, n).round(),
    lambda rng, n: np.full(n, rng.choice([0, 1.5, 1e15])),
    lambda rng, n: rng.gamma(2, size=n) * (rng.random(n) < rng.choice([0.02, 0.5])),
    lambda rng, n: rng.choice(rng.standard_normal(5), n),
    lambda rng, n: np.r_[rng.standard_normal(n - 1), 1e30],
]


@pytest.mark.parametrize("seed", range(80))
def test_any_table_gives_a_usable_density(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([1, 2, 5, 26, 60, 300]), rng.choice([1, 1, 2, 3, 5])
    X = np.column_stack([rng.choice(COLUMNS)(rng, n) for _ in range(d)])
    X = X * rng.choice([1, 1, 1e-150, 1e150], d)
    if rng.random() < 0.3:
        X[:, -1] += X[:, 0]
    weights = [None, rng.lognormal(0, 6, n), rng.integers(1, 999, n)][rng.integers(3)]
    bounds = [(low, None) for low in X.min(axis=0)] if rng.random() < 0.3 else None
    before = X.copy()
    model = fit(X, weights, bounds=bounds)
    assert np.array_equal(X, before)
    assert np.isfinite(model.score_samples(X)).all()
    assert np.isfinite(model.score_samples(model.sample(300, random_state=0))).all()
    assert model.feature_importances_.min() >= 0


def test_partitions_do_not_learn_a_normals_overfitting(rng):
    X = rng.standard_normal((3000, 160)) @ rng.standard_normal((160, 160))
    train, fresh = X[:600], X[600:]
    assert fit(train).score(fresh) >= fit(train, max_partitions=0).score(fresh)


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="limited to 2000 features"):
        fit(np.zeros((2, 2001)))


def test_a_step_wider_than_the_bounds_spreads_over_them(rng):
    model = fit(rng.random((200, 1)) * 1e-30, bounds=(0, 1e-30), resolution=0.1)
    assert_allclose(model.ppf([0.25, 0.75]) * 1e30, [0.25, 0.75], atol=0.1)


def test_rounding_error_in_the_weights_does_not_reorder_the_columns(rng):
    X = rng.normal(rng.standard_normal((150, 1)), 1, (150, 12))
    weights = rng.uniform(0.5, 2, 150)
    first, *others = (
        AdaptivePartitionDensity().fit(X, sample_weight=weights * factor)
        for factor in (1, 1e-3, 7, 1e3, 1e300)
    )
    for other in others:
        assert other._model.warp.order == first._model.warp.order
        assert_allclose(other.score_samples(X), first.score_samples(X), atol=1e-6)
