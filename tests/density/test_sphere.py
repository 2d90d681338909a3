import numpy as np
import pytest
from scipy import stats

from skpartition import AdaptivePartitionDensity as Density

CONCENTRATION = 20


def unit_vectors(X):
    lat, lon = X.T
    return np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]


def fisher(rng, n):
    """Von Mises and Fisher's distribution, centred on the date line."""
    along, turn = (
        1 + np.log(rng.random(n)) / CONCENTRATION,
        rng.uniform(0, 2 * np.pi, n),
    )
    across = np.sqrt(1 - along**2)
    return np.c_[
        np.arcsin(across * np.sin(turn)), np.arctan2(across * np.cos(turn), -along)
    ]


@pytest.mark.parametrize(("method", "loss"), [("boosted", 0.03), ("sieve", 0.25)])
def test_density_is_per_steradian_across_the_date_line(method, loss, rng):
    model = Density(metric="haversine", method=method).fit(fisher(rng, 3000))
    fresh = fisher(rng, 5000)
    truth = CONCENTRATION * (-unit_vectors(fresh)[:, 0] - 1)
    truth += np.log(CONCENTRATION / (2 * np.pi))
    assert 0 < np.mean(truth - model.score_samples(fresh)) + 0.005 < loss

    middles = (np.arange(500) + 0.5) / 250 - 1
    grid = np.dstack(np.meshgrid(np.arcsin(middles), np.pi * middles)).reshape(-1, 2)
    masses = np.exp(model.score_samples(grid)) * 4 * np.pi / len(grid)
    assert masses.sum() == pytest.approx(1, abs=0.01)
    quarter = model.probability([0, 0], [np.pi / 2, np.pi])
    assert quarter == pytest.approx(masses[(grid > 0).all(axis=1)].sum(), abs=0.01)
    draws = model.sample(20_000, 0)
    assert (np.abs(draws) <= [np.pi / 2, np.pi]).all()
    assert (draws > 0).all(axis=1).mean() == pytest.approx(quarter, abs=0.015)
    for j in (0, 1):
        assert stats.kstest(draws[:, j], model.marginal(j).cdf).statistic < 0.02
    assert model.score_samples(fresh + np.r_[0, 2 * np.pi]) == pytest.approx(
        model.score_samples(fresh)
    )


def test_bounds_confine_the_density(rng):
    X = rng.uniform([0, 1], [0.5, 2], (500, 2))
    model = Density(metric="haversine", bounds=[(0, 0.5), (1, 2)]).fit(X)
    scores = model.score_samples([[0.2, 1.5], [0.6, 1.5], [0.2, 0.5]])
    assert np.exp(scores) == pytest.approx([1 / np.sin(0.5), 0, 0], rel=0.1)


@pytest.mark.parametrize("X", [[[48.9, 2.3], [51.5, 0]], [[0.1, 0.2, 0.3]]])
def test_degrees_and_other_shapes_are_refused(X):
    with pytest.raises(ValueError, match="radians"):
        Density(metric="haversine").fit(X)
