"""Each step of the default fit, against a slow twin or a known truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skpartition._wavelet import adaptive, chain, outliers, skew, smooth
from skpartition._wavelet.levels import smooth_logs
from skpartition._wavelet.pilot import fit_pilot
from skpartition._wavelet.sample import make_sample
from skpartition._wavelet.table import make_table
from skpartition._wavelet.warp import estimate_cdf


def pilot_of(y):
    t = np.arange(len(y), dtype=float)
    table = make_table(t[:, None], y, np.ones(len(y)))
    return fit_pilot(t, make_sample(t.astype(int), table.y, table, True), None, True)


@pytest.mark.parametrize(("bend", "drift"), [(0.1, 0.0), (0.01, 0.2)])
def test_one_regime_is_a_gaussian_process(bend, drift, rng):
    t = np.append(0, np.cumsum(rng.exponential(size=29)))
    y, noise, vague = (
        np.sin(t / 3) + rng.normal(0, 0.3, 30),
        rng.uniform(0.1, 1, 30),
        1e5,
    )
    share = np.append(np.full(15, 1 / 15), 1e-20)
    same = chain.Chain(
        np.tile(share, (16, 1)), share, np.full(16, bend), np.full(16, drift), vague
    )
    posterior, _ = chain.run_chain(same, t, y, noise, np.zeros(30))

    low, high = np.minimum.outer(t, t), np.maximum.outer(t, t)
    prior = (
        vague * (1 + low * high) + bend * low**2 * (3 * high - low) / 6 + drift * low
    )
    precision = np.linalg.inv(prior + np.diag(noise))
    own = np.diag(precision)
    assert_allclose(posterior.residual, noise * (precision @ y), atol=1e-4)
    assert_allclose(posterior.variance, noise - noise**2 * own, rtol=1e-3)
    assert_allclose(posterior.left_out_residual, precision @ y / own, atol=1e-3)
    assert_allclose(posterior.left_out_variance, 1 / own - noise, rtol=1e-3)
    evidence = (np.linalg.slogdet(precision / (2 * np.pi))[1] - y @ precision @ y) / 2
    assert posterior.log_likelihood.sum() == pytest.approx(evidence, abs=1e-3)


def test_the_chain_is_reversible(rng):
    made = chain.switching_chain(rng.random(15) + 0.003, 0.01, 1000, 0.1)
    flows = made.share[:, None] * made.transition
    assert_allclose(flows, flows.T)
    assert_allclose(made.transition.sum(axis=1), 1)


def test_stretches_join_up(rng, monkeypatch):
    y = np.sin(np.arange(2000) / 15) + rng.normal(0, 0.2, 2000)
    whole = pilot_of(y)
    monkeypatch.setattr(chain, "STRETCH", 600)
    monkeypatch.setattr(chain, "OVERLAP", 300)
    assert_allclose(pilot_of(y).values, whole.values, atol=1e-3)


def test_the_pilot_tells_a_jump_from_an_outlier(rng):
    y = np.sin(np.arange(500) / 80) + 2 * (np.arange(500) >= 300)
    y += rng.normal(0, 0.1, 500)
    y[100] += 5
    pilot = pilot_of(y)
    assert np.flatnonzero(pilot.posterior.jump > 0.2).tolist() == [300]
    assert np.flatnonzero(pilot.posterior.inlier < 0.01).tolist() == [100]
    assert np.flatnonzero(np.abs(np.diff(pilot.steps)) > 0.05).tolist() == [299]


def test_a_gap_on_a_steep_slope_is_no_jump(rng, fit, error):
    x = np.append(rng.uniform(0, 0.48, 200), rng.uniform(0.52, 1, 200))
    model = fit(x, 50 * np.sin(3 * x) + 100 * x + rng.normal(0, 0.3, 400))
    gap = np.linspace(0.48, 0.52, 50)
    assert error(model, gap, 50 * np.sin(3 * gap) + 100 * gap) < 0.1


def test_wavelets_improve_on_the_pilot_for_a_chirp(rng, fit, error, monkeypatch):
    x = rng.random(1000)
    truth = np.sin(150 * x**3)
    y = truth + rng.normal(0, 0.2, 1000)
    with_wavelets = error(fit(x, y), x, truth)
    monkeypatch.setattr(adaptive, "shrink", lambda pilot, _, at: pilot.curve(at))
    assert with_wavelets < 0.92 * error(fit(x, y), x, truth)


def test_prior_averaging_matches_dense_algebra(rng):
    rows, y = rng.standard_normal((20, 4)), rng.standard_normal(20)
    scales, log_priors = rng.random((3, 4)), np.log([0.2, 0.3, 0.5])
    evidence, mean, _ = smooth._average_priors(
        rows.T @ rows, rows.T @ y, scales, log_priors
    )
    marginals = [(rows * s**2) @ rows.T + np.eye(20) for s in scales]
    scores = log_priors + [
        stats.multivariate_normal.logpdf(y, cov=m) for m in marginals
    ]
    means = scales**2 * [rows.T @ np.linalg.solve(m, y) for m in marginals]
    null = stats.norm.logpdf(y).sum()
    assert evidence == pytest.approx(special.logsumexp(scores) - null)
    assert_allclose(mean, special.softmax(scores) @ means)


def test_segments_count_sure_and_doubtful_jumps():
    jump = np.zeros(30)
    jump[[5, 6, 20]] = 0.75, 0.25, 0.1
    assert_allclose(smooth.number_segments(jump, 0.5)[[4, 5, 6, 29]], [0, 0.75, 1, 1])
    assert_allclose(smooth.number_segments(jump, 0.04)[[19, 20]], [1, 2])


def test_smooth_logs_earn_their_wiggles(rng):
    errors, wave = rng.normal(0, 0.3, 200), np.sin(np.arange(200) / 15)
    assert np.ptp(smooth_logs(errors, 0.09, 5)) == 0
    assert np.std(smooth_logs(wave + errors, 0.09, 5) - wave) < 0.15


def test_the_estimated_warp_is_smooth_and_follows_the_design(rng):
    x = np.sort(rng.random(1000))
    assert np.abs(np.diff(estimate_cdf(x)) / np.diff(x) - 1).max() < 0.2
    assert np.abs(estimate_cdf(stats.lognorm(2).ppf(x)) - x).max() < 0.05


def test_outlier_rates(rng):
    noise, calm = np.ones(2000), np.zeros(2000)
    assert outliers.estimate_rate(rng.normal(size=2000), calm, noise) == outliers.RARE
    assert outliers.estimate_rate(rng.standard_t(2, 2000), calm, noise) >= 0.08


def test_peaks_have_shoulders_and_outliers_do_not(rng):
    y, tips = rng.standard_normal(300), np.arange(300) % 30 == 15
    assert not outliers.has_peaks(y + 20 * tips, np.ones(300))
    assert outliers.has_peaks(y + np.convolve(tips, [4, 20, 4], "same"), np.ones(300))


def test_a_long_tail_is_skew_and_contamination_is_not(rng):
    ones = np.ones(1000)
    assert skew.is_skewed(rng.exponential(size=1000) - 1, ones)
    contaminated = rng.standard_normal(1000) + 30 * (rng.random(1000) < 0.1)
    assert not skew.is_skewed(contaminated, ones)
    assert skew.end_of_tail(np.array([0, 6, 15, 1e3, 2e3]), 5) == 15
