"""Many rows, many columns, threads and progress."""

import pickle
from unittest import mock

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from skpartition import WarpedWaveletRegressor as Regressor
from skpartition import _parallel
from skpartition._regression.terms import curve, runs, term

N = 100_000
NOISES = {
    "normal": lambda rng: rng.normal(size=N),
    "heavy": lambda rng: rng.standard_t(3, N),
    "skewed": lambda rng: rng.lognormal(0, 1.5, N),
    "rare": lambda rng: 1.0 * (rng.random(N) < 0.01),
    "varying": lambda rng: rng.normal(0, np.geomspace(0.01, 1, N)),
    "none": lambda rng: np.zeros(N),
}


def chirp(x):
    return np.sin(2 / (x + 0.02)) + (x > 0.6)


def run_lengths(y):
    """That of the run in which each value lies."""
    firsts = runs.find_runs(np.arange(N * 1.0), y, np.ones(N))
    lengths = np.diff(firsts, append=N)
    return np.repeat(lengths, lengths)


@pytest.mark.parametrize("noise", NOISES)
def test_a_line_in_any_noise_makes_long_runs(noise, rng):
    lengths = run_lengths(np.linspace(0, 5, N) + NOISES[noise](rng))
    assert np.mean(lengths == 16) > 0.97
    assert lengths[0] == lengths[-1] == 1


def test_runs_are_short_at_a_jump_a_peak_and_a_faint_burst(rng):
    y, ranks = rng.normal(size=N), np.arange(N)
    y[20_007:] += 3
    y[40_004:40_009] += [4, 10, 16, 10, 4]
    y[60_000:70_000] += 0.5 * np.sin(ranks[:10_000] / 4)
    lengths = run_lengths(y)
    assert lengths[[20_006, 20_007, 40_006]].max() <= 2
    assert np.mean(lengths[60_000:70_000] <= 2) > 0.8
    assert np.mean(lengths == 16) > 0.7


def test_a_wave_of_two_rows_is_not_merged_away(rng):
    assert run_lengths(rng.normal(size=N) + (-1) ** np.arange(N)).max() == 1


@pytest.mark.parametrize("design_cdf", [None, stats.uniform()])
def test_merging_sites_saves_space_and_loses_nothing(design_cdf, rng, fit, error):
    x, fresh = rng.random((2, N))
    y = chirp(x) + rng.normal(0, 0.3, N)
    merged = fit(x, y, design_cdf=design_cdf)
    with mock.patch.object(curve, "LEAST_RUNS", N):
        whole = fit(x, y, design_cdf=design_cdf)
    assert error(merged, fresh, chirp(fresh)) < error(whole, fresh, chirp(fresh))
    assert len(pickle.dumps(merged)) < len(pickle.dumps(whole)) / 5
    coarse = [
        np.concatenate(m.components_[0].coefficients[:4]) for m in (merged, whole)
    ]
    assert_allclose(*coarse, atol=0.01)


def test_jumps_are_found_between_runs_of_unequal_length(rng, fit, error):
    x, edges = rng.random(N), np.sort(rng.random(11))
    truth = np.arange(12)[np.searchsorted(edges, x)] % 2
    model = fit(x, truth + rng.normal(0, 0.2, N))
    assert error(model, x, truth) < 0.006


def test_merged_sites_keep_the_effect_of_a_gap(rng):
    X = rng.random((20_000, 2))
    truth = np.where(np.arange(20_000) % 9, chirp(X[:, 0]), 3) + X[:, 1]
    X[::9, 0] = np.nan
    model = Regressor().fit(X, truth + rng.normal(0, 0.2, 20_000))
    assert np.std(model.predict(X) - truth) < 0.03


def test_a_wide_table_is_fitted_alike_by_its_rows_and_by_its_columns(rng):
    X, queries = rng.normal(size=(2, 60, 300))
    y = 2 * X[:, 0] - X[:, 1] + rng.normal(0, 0.5, 60)
    answers = Regressor().fit(X, y).predict(queries, return_std=True)
    with mock.patch.object(term, "WIDE", np.inf):
        twin = Regressor().fit(X, y).predict(queries, return_std=True)
    assert_allclose(answers, twin, atol=1e-3)
    assert np.std(answers[0] - 2 * queries[:, 0] + queries[:, 1]) < 0.5


@pytest.mark.parametrize("interactions", [0, "auto"])
def test_results_do_not_depend_on_n_jobs(interactions, rng):
    X, queries = rng.random((9000, 3)), rng.random((40_000, 3))
    y = rng.normal(np.sin(5 * X[:, 0] * X[:, 1]), 0.1 + X[:, 2])

    def answers(n_jobs):
        with mock.patch.object(
            _parallel, "ThreadPoolExecutor", wraps=_parallel.ThreadPoolExecutor
        ) as pool:
            model = Regressor(interactions=interactions, n_jobs=n_jobs).fit(X, y)
            counts, mean = [pool.call_count], model.predict(queries)
            assert (0 < counts[0] < pool.call_count) == (n_jobs != 1)
        return np.c_[
            mean, model.predict(queries, True)[1], model.predict_interval(queries)
        ]

    alone = answers(1)
    assert_array_equal(answers(3), alone)
    with joblib.parallel_config(n_jobs=2):
        assert_array_equal(answers(None), alone)


def test_blas_has_one_thread_during_a_fit_and_its_own_after(rng):
    def threads():
        return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}

    X, seen = rng.random((50, 1)), []
    model = Regressor(design_cdf=lambda x: seen.append(threads()) or x)
    with threadpool_limits(2, "blas"):
        if threads() != {2}:
            pytest.skip("this BLAS has no threads to limit")
        model.fit(X, X[:, 0])
        assert threads() == {2}
    assert seen[0] == {1}


def test_verbose_reports_the_link_the_rounds_and_the_pairs(rng, capsys):
    X = rng.normal(size=(300, 2))
    Regressor().fit(X, X.prod(axis=1))
    assert not capsys.readouterr().out
    Regressor(verbose=1).fit(X, X.prod(axis=1))
    text = capsys.readouterr().out
    assert all(word in text for word in ("300 rows", "identity", "round 1", "pairs"))


@pytest.mark.parametrize("bad", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"verbose": -1}])
def test_bad_threads_and_verbosity_are_refused(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        Regressor(**bad).fit([[0], [1]], [0, 1])
