"""The paper's estimators against their definitions."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

from skpartition._regression.paper import coefficients as paper
from skpartition._regression.paper import rules
from skpartition._regression.wavelets import basis

RULES = list(rules.RULES)


def median_by_quadrature(b, gamma, tau, odds):
    def slab(beta):
        return odds * np.exp(-0.5 * ((beta / tau) ** 2 + ((b - beta) / gamma) ** 2))

    def mass(high):
        return integrate.quad(slab, -20, high, points=[0, min(b, high)], epsabs=0)[0]

    atom = np.exp(-0.5 * (b / gamma) ** 2) * tau * np.sqrt(2 * np.pi)
    half = (mass(20) + atom) / 2
    if mass(0) + atom >= half:
        return 0.0
    return optimize.brentq(lambda beta: mass(beta) + atom - half, 0, 20)


@pytest.mark.parametrize("b", [0.3, 1.5, 2.5, 6.0])
@pytest.mark.parametrize(("gamma", "tau", "odds"), [(1, 3, 0.2), (0.5, 0.4, 5)])
def test_posterior_median_matches_quadrature(b, gamma, tau, odds):
    expected = median_by_quadrature(b, gamma, tau, odds)
    medians = rules.posterior_median(np.array([b, -b]), gamma**2, tau**2, np.log(odds))
    assert_allclose(medians, [expected, -expected], atol=1e-7)


def test_rules_use_the_papers_constants(rng):
    b, gamma2, j = (
        rng.normal(0, 0.05, 50),
        rng.uniform(1, 2, 50) / 1e4,
        np.arange(50) % 8,
    )
    tau2 = 20 * 0.1 / np.sqrt(1024 * np.log(1024))
    assert_allclose(
        rules.large_variance(b, gamma2, j, 1024, 0.1),
        rules.posterior_median(b, gamma2, tau2, np.log(20 / 32)),
    )
    small = rules.small_variance(b, gamma2, j, 1024, 0.1)
    assert_allclose(small[j == 0], (b / (1 + gamma2))[j == 0])  # pi = 1 is linear
    assert_allclose(
        small[j == 4], rules.posterior_median(b, gamma2, 0.25, np.log(1 / 7))[j == 4]
    )
    kept = np.abs(b) > np.sqrt(gamma2 * 2 * np.log(1024))
    assert_allclose(rules.universal(b, gamma2, j, 1024, 0.1), b * kept)


def psi(j, u, size=2**15):
    """The wavelets of level j at u, one in each row."""
    levels = [np.zeros(1)] + [np.zeros(2**k) for k in range(size.bit_length() - 1)]
    levels[j + 1][0] = np.sqrt(size)
    table = pywt.waverec(levels, "sym8", "periodization")
    shifted = u - np.arange(2**j)[:, None] / 2**j
    return np.interp(shifted, (np.arange(size) + 0.5) / size, table, period=1)


@pytest.mark.parametrize("rule", RULES)
def test_empirical_coefficients_are_the_printed_sum(rule, rng, fit):
    n, sigma = 200, 0.3
    x = np.sqrt(rng.random(n))
    y = 1 + np.sin(9 * x) + sigma * rng.standard_normal(n)
    model = fit(
        x,
        y,
        design_cdf=np.square,
        shrinkage=rule,
        coefficients="empirical",
        noise=sigma,
    )
    scale, expected = y.std(), np.full(n, y.mean())
    levels = model.components_[0].coefficients
    assert len(levels) == 6  # 2^j <= n / log n
    for j, level in enumerate(levels):
        wavelets = psi(j, x**2)
        b = wavelets @ y / n / scale
        gamma2 = (sigma / scale / n) ** 2 * np.sum(wavelets**2, axis=1)
        shrunk = scale * rules.RULES[rule](b, gamma2, j, n, (sigma / scale) ** 2)
        assert_allclose(level, shrunk, atol=1e-8)
        expected += shrunk @ wavelets
    assert_allclose(model.predict(x[:, None]), expected, atol=1e-7)


@pytest.mark.parametrize("name", ["haar", "db2", "sym8", "coif5"])
@pytest.mark.parametrize(("n", "size"), [(2, 2), (5, 64), (100, 128)])
def test_coefficient_variances_match_the_dense_transform(name, n, size, rng):
    wavelet = pywt.Wavelet(name)
    u, noise = np.sort(rng.random(n) ** 3), rng.uniform(1, 9, n)
    taps = np.array([wavelet.dec_lo, wavelet.dec_hi])
    for matrix in paper.resampling(u, size), paper.point_masses(u, noise, size):
        dense = np.array([basis.decompose(c, wavelet) for c in matrix.toarray().T])
        variances = paper.coefficient_variances(matrix, noise, taps)
        assert_allclose(variances[1:], (noise @ dense**2)[1:], atol=1e-12)


def test_spread_variances_match_the_dense_basis(rng):
    wavelet, variances = pywt.Wavelet("sym8"), rng.random(32)
    dense = np.array([basis.reconstruct(unit, wavelet) for unit in np.eye(32)])
    assert_allclose(dense @ dense.T / 32, np.eye(32), atol=1e-9)
    assert_allclose(basis.spread_variances(variances, wavelet), variances @ dense**2)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("design_cdf", [None, stats.beta(2, 4)])
def test_rules_denoise_and_ignore_the_units_of_y(rule, design_cdf, rng, fit, error):
    x = rng.beta(2, 4, 1000)
    truth = np.sin(12 * x)
    y = truth + 0.3 * rng.standard_normal(1000)
    model = fit(x, y, shrinkage=rule, design_cdf=design_cdf)
    assert error(model, x, truth) < 0.15
    assert model.noise_std_ == pytest.approx(0.3, rel=0.1)
    moved = fit(x, 1e6 * y + 5, shrinkage=rule, design_cdf=design_cdf)
    assert error(moved, x, 1e6 * model.predict(x[:, None]) + 5) < 1e-3


def test_constants_can_be_overridden(rng, fit):
    x, y = rng.random(256), rng.standard_normal(256)

    def n_kept(rule, **constants):
        model = fit(x, y, shrinkage=rule, shrinkage_params=constants)
        return np.count_nonzero(model.components_[0].details)

    assert n_kept("large_variance", w=1e-9) == 0
    assert n_kept("large_variance", w=1e9, tau2=1) == 255
    assert n_kept("small_variance") < 20
    assert n_kept("small_variance", beta=0) == 255
