"""Each part of the default fit, against a slow twin or on the data that it is for."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from skpartition import WarpedWaveletRegressor
from skpartition._regression import outliers
from skpartition._regression.posterior import Equations, WideEquations, times_triangle
from skpartition._regression.terms import _steady, pair, priors, term
from skpartition._regression.terms.smooth import smooth_term


@pytest.mark.parametrize("frequency", [0.0, 0.8])
def test_the_filters_are_a_gaussian_process(frequency, rng):
    t, y = np.cumsum(rng.exponential(size=25)), rng.normal(size=25)
    t -= t[0]
    precision, drift, bend, vague = rng.uniform(1, 9, 25), 0.2, 0.1, 3.0
    precision[4] = 0

    def swing(lag):  # of the value, after a unit kick to the slope
        return lag * np.sinc(frequency * lag / np.pi) * (lag > 0)

    kicks = swing(t[:, None] - (np.arange(20_000) + 0.5) * t[-1] / 20_000)
    curving = swing(t / 2) ** 2 * 2 * frequency
    prior = bend * kicks @ kicks.T * t[-1] / 20_000 + drift * np.minimum.outer(t, t)
    prior += vague * (1 + np.outer(swing(t), swing(t)) + np.outer(curving, curving))
    system = np.eye(25) + precision[:, None] * prior
    gain = np.linalg.solve(system, np.diag(precision))
    assert_allclose(
        _steady.smooth(t, y, precision, drift, bend, frequency, vague),
        [prior @ gain @ y, np.diag(prior - prior @ gain @ prior)],
        atol=1e-5,
    )
    lanes = np.full((2, _steady.N_PRIORS), [[drift], [bend]])
    found = _steady.misfits(t, y, precision, *lanes, frequency, vague)
    assert_allclose(found[:, -1], [y @ gain @ y, np.linalg.slogdet(system)[1]], 1e-5)


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_joint_solve_matches_dense_algebra(is_wide, rng):
    rows, y, variances = rng.normal(size=(20, 4)), rng.normal(size=20), rng.random(4)
    equations = (
        WideEquations(rows, y) if is_wide else Equations(rows.T @ rows, y @ rows)
    )
    posterior = equations.solve(variances)
    covariance = np.linalg.inv(rows.T @ rows + np.diag(1 / variances))
    assert_allclose(posterior.mean, covariance @ rows.T @ y)
    assert_allclose(posterior.times(rows[0]), covariance @ rows[0])
    left, right = posterior.spreader([0, 2])(rows[:, ::2], slice(None))
    assert_allclose(
        left @ right.T, rows[:, ::2] @ covariance[::2, ::2] @ rows[:, ::2].T
    )
    part = posterior.root_of([1, 3])
    assert_allclose(part @ part.T, covariance[1::2, 1::2])
    marginal = np.eye(20) + (rows * variances) @ rows.T
    assert posterior.log_occam + stats.norm.logpdf(y - rows @ posterior.mean).sum() == (
        pytest.approx(stats.multivariate_normal.logpdf(y, cov=marginal))
    )
    for k, reading in enumerate(np.transpose(posterior.readings())):
        others = marginal - variances[k] * np.outer(rows[:, k], rows[:, k])
        assert_allclose(
            reading, np.linalg.solve(others, rows[:, k]) @ np.c_[rows[:, k], y]
        )


def test_a_learnt_prior_shrinks_as_its_candidates_do_on_average():
    precision, pull = np.array([400.0]), np.array([50.0])
    prior = priors.Prior.among(np.ones((1, 1)), "line")
    (learnt,) = priors.PriorLearner([prior], 1e-9).learn(precision, pull)
    amplitudes = priors.AMPLITUDES[:9]
    odds = np.minimum(1, amplitudes**-priors.COLLINEAR_DECAY)
    candidates, odds = np.append(0, amplitudes), np.append(odds.sum(), odds)
    odds = odds * stats.norm.pdf(50 / 400, scale=np.sqrt(candidates + 1 / 400))
    shrinkage = np.average(candidates / (candidates + 1 / 400), weights=odds)
    assert learnt / (learnt + 1 / 400) == pytest.approx(shrinkage)


def test_blocks_of_a_kind_share_their_chance_of_being_idle(rng):
    shapes, precision = priors.curve_shapes(13), rng.uniform(100, 900, (3, 13))
    pull = np.sqrt(precision) * rng.normal(size=(3, 13)) * np.c_[[1, 1.5, 3]]
    learner = priors.PriorLearner(
        [priors.Prior.among(shapes, "bends") for _ in pull], 1e-9
    )
    learnt = learner.learn(precision.ravel(), pull.ravel()).reshape(3, 13)
    amplitudes = priors.AMPLITUDES[:9]
    odds = np.repeat(np.minimum(1, amplitudes**-priors.COLLINEAR_DECAY), len(shapes))
    variances = np.multiply.outer(amplitudes, shapes).reshape(-1, 1, 13)
    spreads = 1 + variances * precision
    factors = np.exp(np.sum(variances * pull**2 / spreads - np.log(spreads), 2) / 2)
    factors *= odds[:, None] / odds.sum()
    rate = 0.5
    for _ in range(8):
        evidence = rate * factors.sum(axis=0) + 1 - rate
        rate = (np.sum(1 - (1 - rate) / evidence) + 0.5) / 4
    chances = rate * factors / (rate * factors.sum(axis=0) + 1 - rate)
    shrinkage = np.einsum("cb,cbk->bk", chances, 1 - 1 / spreads)
    assert_allclose(1 - 1 / (1 + learnt * precision), shrinkage, atol=1e-6)


def test_a_triangle_is_multiplied_in_panels(rng):
    block, lower = rng.random((5, 230)), np.tril(rng.random((230, 230)))
    assert_allclose(times_triangle(block, lower), block @ lower)


def test_a_product_is_its_factors_less_their_main_effects(rng):
    X = rng.random((40, 2))
    sides = [pair.make_side(X, smooth_term(X, j, 0.0, 5), None) for j in range(2)]
    product = pair.pair_term(*sides, 5).basis
    first, second = product.first.at(X[:, 0]), product.second.at(X[:, 1])
    expected = first[:, product.factors[0]] * second[:, product.factors[1]]
    expected -= np.c_[np.ones(40), first, second] @ product.mains
    found = np.empty((40, product.width))
    product.fill(product.locate(X), slice(None), found)
    assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("least_wide", [0, 1000])
@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_blocks_of_rows_add_up_to_generalised_least_squares(
    correlation, least_wide, rng
):
    X, y, precision = rng.random((50, 2)), rng.random(50), rng.uniform(1, 4, 50)
    terms = [smooth_term(X, j, 0.0, 3) for j in range(2)]
    design = np.hstack(
        [np.ones((50, 1)), *(t.basis.at(x) for t, x in zip(terms, X.T, strict=True))]
    )
    noise = linalg.toeplitz(correlation ** np.arange(50)) / np.sqrt(
        np.outer(precision, precision)
    )
    small = {"BLOCK_VALUES": 1, "LEAST_ROWS": 7, "MOST_TASKS": 3}
    with mock.patch.multiple(term, **small, WIDE=0, LEAST_WIDE=least_wide):
        equations = term.normal_equations(terms, y, precision, correlation)
        used = np.ones(design.shape[1], bool)
        posterior = equations.solve(1.0 * used)
        doubt, lagged = term.fitted_covariances(terms, posterior, used, 50, 1, 2)
    assert isinstance(equations, Equations if least_wide else WideEquations)
    assert_allclose(
        np.c_[equations.gram, equations.pull],
        design.T @ np.linalg.solve(noise, np.c_[design, y]),
    )
    covariance = design @ np.linalg.solve(equations.gram + np.diag(used), design.T)
    assert_allclose(doubt, covariance.diagonal())
    assert_allclose(lagged[1:], covariance.diagonal(1))


def test_only_a_few_values_past_the_end_of_the_tail_are_wild(rng):
    def count(y):
        return outliers.find_outliers(y - np.median(y), "auto", y[:, None]).sum()

    assert sum(count(rng.lognormal(0, 2, 1000)) for _ in range(50)) == 0
    assert count(np.append(rng.normal(size=1000), [40, -50])) == 2
    assert count(np.append(rng.normal(size=1000), np.full(30, 40))) == 0


def test_one_far_value_does_not_hide_a_lopsided_tail(rng):
    z, freedom = rng.normal(size=1000), np.ones(1000)
    z[0], z[1:41] = -300, 8 * (-1) ** np.arange(40)
    assert outliers.weigh_tails(z, freedom)[0] < 0.01
    z[1:41] = 8
    assert outliers.weigh_tails(z, freedom) is None


def noisy(signal, n=1024, noise=0.15, design=None):
    def draw(rng):
        x = np.sort(rng.random(n)) if design is None else design(rng, n)
        return x, signal(x), signal(x) + noise * rng.standard_normal(n)

    return draw


def lattice(rng, n):
    return np.arange(n) / n


def cusps(x):
    return sum(
        4 / (1 + abs(x - at) / 0.01) ** 4 for at in np.linspace(0.1, 0.9, 9) ** 2
    )


def walk(rng):
    truth = np.cumsum(rng.normal(size=600))
    return np.arange(600.0), truth, truth + rng.normal(size=600)


def spiky(rng):
    x = rng.random(1000)
    truth = 1.0 * (x > 0.5)
    return (
        x,
        truth + 0.1,
        truth + rng.normal(0, 0.1, 1000) + 5 * (rng.random(1000) < 0.02),
    )


# Each signal, and the share of the noise that a fit may leave
SIGNALS = {
    "chirp": (noisy(lambda x: np.sin(2 / (x + 0.03))), 0.45),
    "cusps": (noisy(cusps), 0.55),
    "steps": (noisy(lambda x: np.floor(7 * x) % 2), 0.2),
    "random walk": (walk, 0.8),
    "fast wave": (noisy(lambda x: np.sin(700 * x), 600, 0.5, lattice), 0.3),
    "spikes": (spiky, 0.1),
    "long tail": (
        noisy(
            lambda x: np.sin(np.log(x)), 300, design=lambda r, n: r.lognormal(0, 2, n)
        ),
        0.3,
    ),
}


@pytest.mark.parametrize("kind", SIGNALS)
def test_each_kind_of_signal_is_told_from_its_noise(kind, rng, fit, error):
    draw, share = SIGNALS[kind]
    draws = [draw(rng) for _ in range(5)]
    left = [error(fit(x, y), x, truth) / np.std(y - truth) for x, truth, y in draws]
    assert np.median(left) < share


def test_crowded_peaks_vouch_for_one_that_a_single_row_shows(rng, fit):
    x = np.delete(np.repeat(np.arange(100.0), 10), np.s_[500:509])
    y = 5 * (x % 20 == 10) + rng.normal(0, 0.2, len(x))
    assert_allclose(fit(x, y).predict([[49], [50], [70]]), [0, 5, 5], atol=0.5)


def test_a_jump_is_placed_exactly_among_many_rows(rng, fit):
    x = np.arange(50_000.0)
    model = fit(x, np.sin(x / 9000) + (x > 12_345) + rng.normal(0, 0.1, 50_000))
    assert np.diff(model.predict([[12_345], [12_346]])) == pytest.approx(1, abs=0.02)


def test_a_rough_curve_is_found_beside_a_correlated_column(rng):
    X = rng.random((2000, 3))
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    truth = np.sin(2 / (X[:, 0] + 0.03)) + X[:, 1]
    mean, std = (
        WarpedWaveletRegressor()
        .fit(X, truth + rng.normal(0, 0.2, 2000))
        .predict(X, True)
    )
    assert np.std(mean - truth) < 0.07
    assert np.mean(np.abs(mean - truth) < 1.96 * std) > 0.9
