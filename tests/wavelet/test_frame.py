"""The translation-invariant transform and the interpolations."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from skpartition._wavelet._lookup import add_interpolated
from skpartition._wavelet.design import Interpolation
from skpartition._wavelet.frame import BLURS, Frame, grid_size
from skpartition._wavelet.shrink import conjugate_gradients


def make_frame(least, name="sym8"):
    return Frame(grid_size(least), np.array(pywt.Wavelet(name).filter_bank[:2]))


@pytest.mark.parametrize("name", ["haar", "sym8", "coif17"])
@pytest.mark.parametrize("least", [1, 37, 1500])
def test_analysis_matches_rolled_sums(name, least, rng):
    frame = make_frame(least, name)
    signal = rng.standard_normal(frame.size)
    coarse, levels = np.append(signal, signal[::-1]), []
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
    frame = make_frame(256)
    signal = rng.standard_normal(256)
    levels = np.split(frame.analyse(signal), np.cumsum(frame.lengths))
    full = pywt.swt(np.append(signal, signal[::-1]), "sym8", 5, trim_approx=True)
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
        ranks = np.arange(len(blur) // 2)
        centres = [np.average(ranks, weights=w[ranks]) for w in (square, blur)]
        assert np.ptp(centres) < 2  # half a step of the orthogonal transform


def test_interpolation_agrees_with_its_matrix(rng):
    places = rng.uniform(-1, 10, 30)
    at, values, others = Interpolation.at(places, 9), rng.random(9), rng.random(30)
    assert_allclose(at(values), np.interp(places, np.arange(9), values))
    assert_allclose(at.matrix() @ values, at(values))
    assert_allclose(at.transpose(others), at.matrix().T @ others)


@pytest.mark.parametrize("n_knots", [2, 3, 40, 1000])
@pytest.mark.parametrize("n_queries", [1, 9, 5000])
def test_lookup_matches_numpy(n_knots, n_queries, rng):
    knots, values = np.sort(rng.random(n_knots)), rng.random(n_knots)
    x = np.append(rng.uniform(-0.1, 1.1, n_queries), knots)
    for queries in x, np.sort(x), np.sort(x)[::-1]:
        out = np.ones(len(x))
        assert add_interpolated(queries, knots, values, out)
        assert_allclose(out, 1 + np.interp(queries, knots, values))


def test_conjugate_gradients_solve_a_small_system(rng):
    root, target = rng.standard_normal((9, 5)), rng.random(5)
    matrix = root.T @ root
    x = conjugate_gradients(
        matrix.dot, lambda r: r / np.diag(matrix), target, target, 9
    )
    assert_allclose(matrix @ x, target, atol=1e-5)
