"""The density is that of the quantity, however it was written down."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from sklearn.datasets import load_iris

from skpartition import AdaptivePartitionDensity as Density
from skpartition._density.boosted.learning.observations import observe
from skpartition._density.model import TrainingData
from skpartition._density.recording import read_recording


def divergence(model, law, rng):
    fresh = law.rvs(size=(10_000, model.n_features_in_), random_state=rng)
    return np.mean(law.logpdf(fresh).sum(axis=1) - model.score_samples(fresh))


def count_peaks(model, low, high):
    masses = np.diff(model.cdf(np.linspace(low, high, 400)))
    return len(signal.find_peaks(masses, prominence=0.3 * masses.mean())[0])


def reported(x, rng):
    step = rng.choice([1, 10, 50, 100], x.shape)
    return np.round(x / step) * step


def test_heaps_on_round_numbers_are_smoothed(rng):
    law = stats.gamma(5, scale=130)
    model = Density().fit(reported(law.rvs((4000, 1), random_state=rng), rng))
    assert abs(divergence(model, law, rng)) < 0.01
    assert np.ptp(model.score_samples([[600], [604]])) < 0.05


def test_heaps_are_smoothed_beside_other_columns(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 3000)
    model = Density().fit(reported(1000 + 250 * X, rng))
    assert [count_peaks(model.marginal(j), 400, 1600) for j in (0, 1)] == [1, 1]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("n_repeated", [1, 2])
def test_subjects_count_once(n_repeated, shuffled, rng):
    subjects = rng.normal(size=(150, n_repeated)).repeat(12, axis=0)
    X = np.c_[subjects, rng.normal(size=1800)]
    model = Density().fit(rng.permutation(X) if shuffled else X)
    assert divergence(model, stats.norm, rng) < 0.06


def test_components_do_not_settle_on_subjects(rng):
    """Pupils of one school share three columns, and their own follow a tight rule."""
    school = rng.integers(0, 70, 1500)
    shared = np.c_[:70, rng.normal(size=(70, 2))][school]
    X = np.c_[shared, rng.uniform(-3, 3, 1500)]
    X = np.c_[X, rng.normal(np.sin(2 * X[:, 3]) + X[:, 1], 0.03)]
    model = Density(max_partitions=0).fit(X)
    assert max(count_peaks(model.marginal(j), -2, 2) for j in (1, 2)) <= 4


def test_a_category_that_names_the_subjects_keeps_their_values(rng):
    lengths, route = rng.integers(100, 3000, 80), rng.integers(0, 80, 4000)
    X = np.c_[route, lengths[route], rng.normal(size=4000)]
    model = Density(categorical_features=[0]).fit(X)
    on, off = (model.score_samples(X[:200] + np.array([0, k, 0])) for k in (0, 40))
    assert np.median(on - off) > 3


def test_a_slow_chain_is_no_worse_than_its_thinned_self(rng):
    excess = []
    for _ in range(3):
        X = signal.lfilter([0.2], [1, -0.98], rng.normal(size=(5500, 2)), axis=0)[500:]
        whole, thinned = (Density().fit(rows) for rows in (X, X[::50]))
        excess.append(
            np.subtract(*(divergence(m, stats.norm, rng) for m in (whole, thinned)))
        )
    assert np.mean(excess) < 0.02


def test_near_copies_are_one_row(rng):
    X = rng.normal(rng.normal(size=(250, 3)).repeat(4, axis=0), 1e-5)
    assert divergence(Density().fit(rng.permutation(X)), stats.norm, rng) < 0.08


@pytest.mark.parametrize("method", ["boosted", "sieve"])
@pytest.mark.parametrize("values", [[1, 2, 5, 10, 20, 50], [25, 33, 50, 66, 75, 100]])
def test_each_of_few_values_keeps_its_probability(values, method, rng):
    x = rng.choice(values, 3000)
    model = Density(method=method).fit(x[:, None])
    masses = [model.probability(value - 0.5, value + 0.5) for value in values]
    assert_allclose(masses, [np.mean(x == value) for value in values], atol=0.004)


def test_few_values_keep_their_probability_beside_other_columns(rng):
    x = rng.choice([0, 1, 2, 3, 4, 8, 12], 600, p=[0.4, 0.05, 0.2, 0.05, 0.1, 0.1, 0.1])
    model = Density(max_partitions=0).fit(np.c_[x, rng.normal(x, 3)]).marginal(0)
    cuts = np.arange(-0.5, 13)
    assert_allclose(model.cdf(cuts), np.mean(x[:, None] < cuts, axis=0), atol=0.01)


def test_a_constant_holds_all_the_mass(rng):
    model = Density().fit(np.c_[np.full(150, 1999), rng.normal(size=150)])
    assert model.marginal(0).probability(1998.5, 1999.5) > 0.99


def test_a_point_mass_does_not_leak_past_its_edge(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 2000)
    X[:, 0] = X[:, 0].clip(-0.5)
    below, through = Density().fit(X).marginal(0).cdf([-0.5001, -0.495])
    assert below < 0.01
    assert through == pytest.approx(np.mean(X[:, 0] == -0.5), abs=0.01)


def test_a_rare_far_cluster_is_one_place(rng):
    X = rng.normal(size=(20_000, 3))
    X[rng.choice(20_000, 30)] += 20
    cluster, empty = Density().fit(X).score_samples([[20, 20, 20], [20, 0, 0]])
    assert cluster == pytest.approx(np.log(30 / 20_000) - 2.76, abs=1.2)
    assert cluster > empty + 5


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_values_piled_near_zero(bounds, rng):
    law = stats.gamma(0.05)
    model = Density(bounds=bounds).fit(law.rvs((1000, 2), random_state=rng))
    assert -0.05 < divergence(model, law, rng) < 0.25


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: load_iris().data,
        lambda rng: rng.lognormal(rng.normal(size=(100, 1)), 1, (100, 3)),
        lambda rng: np.r_[rng.normal(size=(300, 2)), [[1e3, 0]]],
        lambda rng: np.c_[rng.random(500) < 0.02, rng.normal(size=500)],
    ],
    ids=["iris", "skewed", "outlier", "rare flag"],
)
def test_draws_are_about_as_spread_as_the_data(draw, rng):
    X = draw(rng)
    ratios = Density().fit(X).sample(200_000, 0).std(axis=0) / X.std(axis=0)
    assert ratios.max() < 1.35


def test_parity_of_three_columns(rng):
    X = rng.random((20_000, 5))
    train, fresh = np.split(X[(X[:, ::2] > 0.5).sum(axis=1) % 2 == 1], [7000])
    assert np.log(2) - Density().fit(train).score_samples(fresh).mean() < 0.03


def test_the_sieve_ignores_an_offset(rng):
    X = rng.normal(0, [0.4, 3, 20], (1000, 3)).round(1)
    a, b = (Density(method="sieve").fit(Z).score_samples(Z) for Z in (X, X + 273.15))
    assert_allclose(a, b, atol=1e-6)


def test_a_far_cluster_that_the_first_rows_miss():
    rng = np.random.default_rng(21)
    X = rng.normal(size=(100_000, 3))
    X[:100] += 20
    model = Density().fit(rng.permutation(X))
    assert np.subtract(*model.score_samples([[20, 20, 20], [20, 0, 0]])) > 5


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("unevenness", [0, 1.5])
@pytest.mark.parametrize("seed", [0, 1, 2, 6])
def test_a_subject_is_held_out_whole_and_corrected_once(seed, unevenness, is_shuffled):
    """Three columns that each village shares, and one of a villager's own."""
    rng = np.random.default_rng(seed)
    law = stats.multivariate_normal(np.zeros(4), 0.5 + 0.5 * np.eye(4))
    shared, fresh = np.split(law.rvs(5060, random_state=rng), [60])
    sizes = 3 + rng.lognormal(2.2, unevenness, 60).astype(int).clip(0, 80)
    shared = shared[:, :3].repeat(sizes, axis=0)
    X = np.c_[shared, rng.normal(shared.sum(axis=1) / 4, 0.625**0.5)]
    model = Density().fit(rng.permutation(X) if is_shuffled else X)
    loss = np.mean(law.logpdf(fresh) - model.score_samples(fresh))
    assert loss < (0.7 if unevenness else 0.3)


def test_a_dominant_heap_makes_no_spike(rng):
    for _ in range(8):
        x = rng.gamma(6, 170, 3000)
        x = np.where(rng.random(3000) < 0.7, x.round(-2), (x / 50).round() * 50)
        x += rng.integers(-25, 25, 3000) * (rng.random(3000) < 0.1)
        x[(np.abs(x - 1000) < 150) & (rng.random(3000) < 0.25)] = 1000
        assert np.diff(Density().fit(x[:, None]).score_samples([[880], [1000]])) < 0.15


def test_blocks_of_identifiers_are_not_traced(rng):
    ids = 1000 * rng.integers(10, 40, 1500) + rng.integers(0, 400, 1500)
    assert count_peaks(Density().fit(ids[:, None]), 10_000, 40_000) <= 6


def test_a_column_beside_its_logarithm_is_smooth(rng):
    x = rng.gamma(3, size=300)
    model = Density().fit(np.c_[x, np.log(x), x**2])
    assert count_peaks(model.marginal(0), 0.5, 7) <= 2


def test_a_heap_comes_back_in_the_rows_that_have_it(rng):
    """Owners report to the nearest 20, and tenants exactly."""
    is_owner, x = rng.random(3000) < 0.5, rng.normal(200, 50, 3000)
    X = np.c_[is_owner, np.where(is_owner, (x / 20).round() * 20, x.round())]
    rows = Density().fit(X).sample(5000, 0, as_recorded=True)
    assert np.mean(rows[rows[:, 0] == 1, 1] % 20 == 0) > 0.9
    assert np.mean(rows[:, 1] % 20 == 0) == pytest.approx(0.525, abs=0.04)


def test_heaps_keep_their_shares(rng):
    sizes = [120, 214, 250, 340, 420, 528, 1000]
    x = rng.choice(sizes, 3000, p=[0.05, 0.3, 0.03, 0.2, 0.07, 0.25, 0.1])
    x = np.r_[x, rng.integers(80, 1200, 100)][:, None]
    rows = Density().fit(np.c_[x, rng.normal(x, 100)]).sample(100_000, 0, True)
    shares = [np.mean(values == sizes, axis=0) for values in (rows[:, :1], x)]
    assert_allclose(*shares, atol=0.006)


def test_a_large_heap_is_in_every_fold(rng):
    x = np.r_[rng.normal(size=300).repeat(5), np.repeat([-1.0, -0.5, 0, 0.5, 1], 90)]
    X, bounds = (
        rng.permutation(np.c_[x, rng.random(len(x))]),
        np.tile([-np.inf, np.inf], (2, 1)),
    )
    data = TrainingData(X, np.ones(len(X)), bounds, np.zeros(2, int))
    seen = observe(data, read_recording(data, None), rng)
    x, is_held = seen.recorded[:, 0], seen.places < len(x) // 10
    assert set(x[is_held]) & set(x[~is_held]) == {-1, -0.5, 0, 0.5, 1}


@pytest.mark.parametrize("n_rounded", [100, 400])
def test_a_long_tail_beside_heaps_is_recorded_as_it_is(n_rounded, rng):
    x = rng.lognormal(9, 0.8, 2000).round()
    x[:n_rounded] = np.minimum(x[:n_rounded], 12_000).round(-3)
    rows = Density().fit(x[:, None]).sample(50_000, 0, as_recorded=True)
    levels = [0.01, 0.1, 0.5, 0.9, 0.99]
    assert_allclose(np.quantile(rows, levels), np.quantile(x, levels), rtol=0.15)
