import numpy as np
import pytest
from scipy import signal

from skpartition._density.model import TrainingData
from skpartition._density.recording import Tally, read_recording, snap_near_copies


def read(X, weights=None):
    X = np.reshape(X, (len(X), -1)).astype(float)
    weights = np.ones(len(X)) if weights is None else weights / weights.max()
    return read_recording(
        TrainingData(X, weights, None, np.zeros(X.shape[1], int)), None
    )


@pytest.mark.parametrize("n", [30, 1000, 150_000])
@pytest.mark.parametrize("step", [1e-200, 0.05, 3, 1e200])
def test_step_is_found(n, step, rng):
    x = (rng.normal(0, 8, n).round() + 1000.25) * step
    assert read(x).resolution == pytest.approx([step], rel=1e-6, abs=0)


@pytest.mark.parametrize("n", [2, 10, 1000])
def test_continuous_values_have_no_step(n, rng):
    recording = read(rng.standard_normal((n, 20)))
    assert not recording.resolution.any()
    assert recording.n_effective == n


def test_seconds_printed_as_minutes(rng):
    minutes = (rng.normal(200, 40, 300).round() / 60).round(3)
    assert read(minutes).steps == pytest.approx([1 / 60], rel=0.02)


def test_a_few_finer_readings_do_not_set_the_step(rng):
    x = rng.normal(57, 3, 5000)
    assert read(np.r_[x[:100].round(1), x[100:].round()]).steps == pytest.approx([1])


def test_single_precision_noise_is_not_a_step(rng):
    cents = rng.integers(0, 300, (2, 5000)).astype(np.float32) / np.float32(100)
    assert read(cents[0] + cents[1]).steps == pytest.approx([0.01], rel=1e-3)


def test_saturation_at_both_ends_is_not_a_lattice(rng):
    recording = read(np.clip(rng.normal(0.5, 5, 2000), 0, 1))
    assert recording.steps == [0]
    assert 0 < recording.resolution[0] < 0.01


def test_copies_are_told_from_rounding(rng):
    X = rng.standard_normal((200, 2))
    assert read(X.round(3).repeat(5, axis=0)).n_effective == pytest.approx(200)
    assert read(rng.standard_normal((1000, 2)).round()).n_effective == 1000


def test_counts_are_told_from_weights(rng):
    counts = 3 * rng.integers(5, 500, 40)
    assert read(np.arange(40), counts).n_effective == counts.sum() / 3
    assert read(rng.standard_normal(40), counts).n_effective < 40
    assert read(np.arange(40), rng.random(40)).n_effective < 40


def test_few_uneven_values_are_not_copies(rng):
    recording = read(rng.choice([1, 2, 5, 10, 20, 50], 5000))
    assert recording.n_effective == 5000
    assert recording.steps == [1]


def test_a_chain_is_worth_its_runs_and_sorted_rows_their_number(rng):
    X = signal.lfilter([1], [1, -0.95], rng.standard_normal((10_000, 2)), axis=0)
    assert 300 < read(X).n_effective < 800
    classes = rng.normal(np.repeat(rng.normal(0, 30, (50, 2)), 200, axis=0))
    partly = np.r_[rng.permutation(X[:1000]), X[1000:][X[1000:, 0].argsort()]]
    for rows in (X[X[:, 0].argsort()], classes, partly):
        assert read(rows).n_effective == 10_000


def test_a_step_number_does_not_hide_a_chain(rng):
    X = signal.lfilter([1], [1, -0.95], rng.standard_normal((10_000, 2)), axis=0)
    for index in np.arange(10_000), rng.exponential(size=10_000).cumsum():
        assert read(np.c_[index, X]).n_effective == read(X).n_effective < 1000


def test_a_smooth_curve_of_a_sorted_column_is_no_chain(rng):
    x = np.sort(rng.uniform(0, 10, 2000))
    assert read(np.c_[x, rng.normal(np.sin(x), 1e-3)]).n_effective == 2000


def test_close_rounded_values_are_not_copies(rng):
    """Dates written as month, day and year lie in knots."""
    X = 10_000.0 * rng.integers(1, 13, (700, 1)) + 100 * rng.integers(1, 8, (700, 1))
    assert snap_near_copies(X, read(X)) is X


@pytest.mark.parametrize(("noise", "d"), [(1e-7, 1), (1e-7, 3), (2e-3, 3)])
def test_near_copies_are_made_equal(noise, d, rng):
    X = rng.normal(np.repeat(rng.normal(size=(300, d)), 5, axis=0), noise)
    X = rng.permutation(X)
    snapped = snap_near_copies(X, read(X))
    assert 280 <= len(np.unique(snapped, axis=0)) <= 310


@pytest.mark.parametrize("d", [1, 2, 6])
def test_narrow_peaks_and_piles_are_not_copies(d, rng):
    peak = rng.normal(0, rng.choice([1, 1e-6], (2000, 1)), (2000, d))
    for X in (peak, rng.gamma(0.05, size=(2000, d)), rng.normal(size=(2000, d))):
        assert snap_near_copies(X, read(X)) is X


def test_point_masses_are_told_from_heaps(rng):
    x = rng.lognormal(6, 0.5, 3000)
    heaped = np.where(rng.random(3000) < 0.5, x.round(-2), x.round())
    assert not Tally.of(heaped).point_masses[1:-1].any()
    tally = Tally.of(np.r_[heaped, np.zeros(100), np.full(2000, 777.0)])
    assert {0, 777} <= set(tally.values[tally.point_masses])
