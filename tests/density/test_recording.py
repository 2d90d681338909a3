import numpy as np
import pytest

from skpartition._density.model import TrainingData
from skpartition._density.recording import read_recording


def read(X, weights=None):
    X = np.reshape(X, (len(X), -1)).astype(float)
    weights = np.ones(len(X)) if weights is None else weights / weights.max()
    return read_recording(TrainingData(X, weights, None), None)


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
