"""The translation-invariant transform, the warp and the interpolations."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose
from scipy import stats

from skpartition._regression._lookup import add_interpolated, blend_rows, locate
from skpartition._regression.wavelets.design import Interpolation
from skpartition._regression.wavelets.frame import BLURS, Frame, grid_size
from skpartition._regression.wavelets.levels import smooth_logs
from skpartition._regression.wavelets.shrink import conjugate_gradients
from skpartition._regression.wavelets.warp import estimate_cdf


def make_frame(least, name="sym8"):
    return Frame(grid_size(least), np.array(pywt.Wavelet(name).filter_bank[:2]))


@pytest.mark.parametrize("name", ["haar", "sym8", "coif17"])
@pytest.mark.parametrize("least", [1, 37, 1500])
def test_analysis_matches_rolled_sums(name, least, rng):
    frame = make_frame(least, name)
    signal = rng.standard_normal(frame.size)
    coarse, levels = signal, []
    for length, spacing, *shifts in frame.plan:
        coarse = coarse[:: len(coarse) // length]
        coarse, details = (
            sum(
                tap * np.roll(coarse, -shift - t * spacing)
                for t, tap in enumerate(taps)
            )
            for taps, shift in zip(frame.taps, shifts, strict=True)
        )
        levels.append(details)
    assert_allclose(
        frame.analyse(signal), np.concatenate([*levels, coarse]), atol=1e-10
    )


def test_each_level_samples_the_undecimated_transform(rng):
    frame = make_frame(512)
    signal = rng.standard_normal(512)
    levels = np.split(frame.analyse(signal), np.cumsum(frame.lengths))
    full = pywt.swt(signal[::-1], "sym8", 5, trim_approx=True)
    for level, reference in zip(levels, full[:0:-1], strict=False):
        distances = np.abs(level[:, None] - reference).min(axis=1)
        assert distances.max() < 1e-10


@pytest.mark.parametrize("least", [1, 37, 1500])
def test_scaling_is_symmetric_and_unit_gains_change_little(least, rng):
    frame = make_frame(least)
    a, b = rng.standard_normal((2, frame.size))
    gains = rng.random(sum(frame.lengths))
    assert a @ frame.scale(b, gains) == pytest.approx(b @ frame.scale(a, gains))
    assert np.std(frame.scale(a, np.ones_like(gains)) - a) < 0.01


def test_shrinkage_commutes_with_shifts():
    frame = make_frame(1024)
    bump = np.exp(-np.abs(np.arange(1024) - 500) / 10)

    def shrunk(shift):
        signal = np.roll(bump, shift)
        squares = frame.analyse(signal) ** 2
        return np.roll(frame.scale(signal, squares / (squares + 0.1)), -shift)

    effect = np.abs(shrunk(0) - bump).max()
    assert max(np.abs(shrunk(s) - shrunk(0)).max() for s in (1, 3, 13)) < effect / 5


def test_blurs_lie_over_their_wavelets():
    frame = make_frame(1024)
    spike = 1.0 * (np.arange(1024) == 400)
    edges = np.cumsum(frame.lengths)
    squares = np.split(frame.analyse(spike) ** 2, edges)
    blurs = np.split(Frame(1024, BLURS).analyse(spike), edges)
    for square, blur in zip(squares[:6], blurs, strict=False):
        ranks = np.arange(len(blur))
        centres = [np.average(ranks, weights=w[ranks]) for w in (square, blur)]
        assert np.ptp(centres) < 2  # half a step of the orthogonal transform


def test_interpolation_agrees_with_its_matrix(rng):
    places = rng.uniform(-1, 10, 30)
    at, values, others = Interpolation.at(places, 9), rng.random(9), rng.random(30)
    assert_allclose(at(values), np.interp(places, np.arange(9), values))
    assert_allclose(at.matrix() @ values, at(values))
    assert_allclose(at.transpose(others), at.matrix().T @ others)
    assert_allclose(at.gram(others)(values), at.transpose(others * at(values)))


@pytest.mark.parametrize("n_knots", [2, 3, 40, 1000])
@pytest.mark.parametrize("n_queries", [1, 9, 5000])
def test_lookup_matches_numpy(n_knots, n_queries, rng):
    knots, values = np.sort(rng.random(n_knots)), rng.random(n_knots)
    x = np.append(rng.uniform(-0.1, 1.1, n_queries), knots)
    for queries in x, np.sort(x), np.sort(x)[::-1]:
        out = np.ones(len(x))
        assert add_interpolated(queries, knots, values, out)
        assert_allclose(out, 1 + np.interp(queries, knots, values))


def test_lookup_rises_beyond_the_ends_by_widths_of_the_range():
    knots, values, x = np.array([1.0, 3]), np.array([5.0, 7]), np.array([-3.0, 2, 9])
    for logarithmic, above in (False, 12), (True, np.log(13)):
        out = np.zeros(3)
        add_interpolated(x, knots, values, out, -0.5, 4, logarithmic)
        assert_allclose(out, [4, 6, 7 + above])


@pytest.mark.parametrize("n_knots", [2, 3, 40])
def test_rows_are_blended_as_numpy_would_and_a_gap_takes_the_last(n_knots, rng):
    knots, table = np.sort(rng.random(n_knots)), rng.random((n_knots + 1, 3))
    x = np.concatenate([rng.uniform(-0.1, 1.1, 50), knots, [np.nan]])
    out = np.empty((len(x), 3))
    blend_rows(*locate(x, knots), table, out)
    assert_allclose(out[:-1].T, [np.interp(x[:-1], knots, v) for v in table[:-1].T])
    assert_allclose(out[-1], table[-1])


def test_smooth_logs_earn_their_wiggles(rng):
    errors, wave = rng.normal(0, 0.3, 200), np.sin(np.arange(200) / 15)
    assert np.ptp(smooth_logs(errors, 0.09, 5)) == 0
    assert np.std(smooth_logs(wave + errors, 0.09, 5) - wave) < 0.15


def test_the_estimated_warp_is_smooth_and_follows_the_design(rng):
    x = np.sort(rng.random(1000))
    assert np.abs(np.diff(estimate_cdf(x)) / np.diff(x) - 1).max() < 0.2
    assert np.abs(estimate_cdf(stats.lognorm(2).ppf(x)) - x).max() < 0.05


def test_conjugate_gradients_solve_a_small_system(rng):
    root, target = rng.standard_normal((9, 5)), rng.random(5)
    matrix = root.T @ root
    x = conjugate_gradients(
        matrix.dot, lambda r: r / np.diag(matrix), target, target, 9
    )
    assert_allclose(matrix @ x, target, atol=1e-5)
