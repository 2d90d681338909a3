"""Each stage that no other test needs, switched off on a case that it serves."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine

from skpartition import AdaptivePartitionDensity as Density
from skpartition._density.boosted.learning import observations, selection, stages
from skpartition._density.boosted.learning.corrections import boxes, scored
from skpartition._density.boosted.learning.margins import candidates, smooth
from skpartition._density.boosted.learning.mixtures import ensemble
from skpartition._density.recording import RowGroups

N_FRESH = 5000


@pytest.fixture
def gain(monkeypatch):
    """The nats a held-out row that the fit loses when ``owner.name`` is replaced."""

    def measure(tables, n_rows, owner, name, replacement):
        def score():
            scores = [
                Density().fit(X[:n_rows]).score_samples(X[n_rows:]) for X in tables
            ]
            return np.mean(scores)

        whole = score()
        monkeypatch.setattr(owner, name, replacement)
        return whole - score()

    return measure


def unchanged(first, *_):
    return first


def clusters(rng, n, n_clusters, d):
    which = rng.integers(n_clusters, size=n)
    roots = rng.normal(0, d**-0.5, (n_clusters, d, d)) + 0.3 * np.eye(d)
    noise = np.einsum("nij,nj->ni", roots[which], rng.standard_normal((n, d)))
    return rng.normal(0, 2, (n_clusters, d))[which] + noise


def board(rng, n):
    """Its edges are not at halves or quarters, where the search cuts."""
    squares = np.argwhere(np.indices((5, 6)).sum(axis=0) % 2 == 0)
    return rng.choice(squares, n) + rng.random((n, 2))


def n_components(model):
    return sum(len(mixture.weights) for mixture in model._model.warp.mixtures)


def test_a_tree_of_pairs(gain, chain, rng):
    tables = [chain(rng, 1000 + N_FRESH, 6)]
    assert gain(tables, 1000, selection, "MIN_ROWS_FOR_LINKS", np.inf) > 0.2


def test_bumps_in_a_margin(gain, rng):
    shape = 3, 2000 + N_FRESH, 1
    is_bump = rng.random(shape) < 0.3
    tables = np.where(is_bump, rng.normal(2, 0.2, shape), rng.exponential(1, shape))
    extend = smooth.BinnedRegression, "extend", lambda self, fit: fit
    assert gain(tables, 2000, *extend) > 0.005


def test_evening_out_levels_before_a_mild_warp(gain, rng):
    sizes = 2.0 ** rng.choice(7, (2, 2000 + N_FRESH))
    tables = np.dstack([sizes, rng.normal(np.log2(sizes), 0.7), rng.normal(sizes, 5)])
    tables[:, 2000:, 0] += rng.uniform(-0.5, 0.5, (2, N_FRESH))
    assert gain(tables, 2000, candidates, "_declumped", unchanged) > 0.03


def test_point_masses_do_not_blur_a_tight_relation(rng):
    parts = rng.exponential(size=(1000, 3)) * (rng.random((1000, 3)) < 0.7)
    draws = (
        Density()
        .fit(np.c_[parts, rng.normal(parts.sum(axis=1), 0.001)])
        .sample(2000, 0)
    )
    assert np.median(np.abs(draws @ [1, 1, 1, -1])) < 0.01


def test_an_exact_relation_has_one_width_whatever_the_rows(rng):
    parts = rng.standard_normal((4000, 2))
    X = np.c_[parts, parts.sum(axis=1)]
    few, many = (Density().fit(X[:n]) for n in (250, 4000))
    assert few.score(X) / 4000 == pytest.approx(many.score(X) / 4000, abs=0.2)
    errors = np.abs(many.sample(2000, 0) @ [1, 1, -1])
    assert np.median(errors) == pytest.approx(3e-4, rel=0.4)


def test_many_copies_are_merged(monkeypatch, chain, rng):
    X = rng.permutation(chain(rng, 150, 3).repeat(rng.integers(50, 200, 150), axis=0))
    fresh = chain(rng, N_FRESH, 3)
    merged = Density().fit(X).score(fresh)
    monkeypatch.setattr(RowGroups, "merge", lambda _, *table: table)
    assert merged > Density().fit(X).score(fresh) + 0.1 * N_FRESH


def test_one_small_mixture_is_kept_where_it_is_enough(rng):
    X = rng.normal(rng.choice([0.25, 0.75], (1000, 1)), 0.05, (1000, 2))
    assert n_components(Density().fit(X)) == 3  # with the broad one


def test_overgrown_clusters_are_pruned(gain, rng):
    tables = [clusters(rng, 10_000 + N_FRESH, 12, 6) for _ in range(2)]
    assert gain(tables, 10_000, ensemble, "PRUNABLE_SIZE", 0) > 0.005


def test_an_average_bears_larger_mixtures(gain, rng):
    tables = [rng.permutation(load_wine().data) for _ in range(4)]
    assert gain(tables, 130, ensemble, "_size_bonus", lambda sizes, _: 1) > 0.03


def test_each_fold_ends_on_all_the_rows(gain, rng):
    tables = rng.standard_normal((1, 100_000 + 10 * N_FRESH, 4))
    tables[..., 1:] *= np.exp(0.75 * tables[..., :1])
    no_step = ensemble, "improve", lambda fit, *_, **__: (fit, 0)
    assert gain(tables, 100_000, *no_step) > 0.001


def test_components_are_widened_for_new_rows(gain, chain, rng):
    tables = [chain(rng, 190 + N_FRESH, 3) for _ in range(3)]
    assert gain(tables, 190, ensemble, "_widening", lambda counts, _: counts**0) > 0.01


def test_corrections_are_judged_by_a_stand_in(gain, rng):
    def corrector(data, warp, _stand_in, *settings, own=stages.Corrector):
        return own(data, warp, warp, *settings)

    tables = [rng.permutation(load_breast_cancer().data) for _ in range(2)]
    assert gain(tables, 450, stages, "Corrector", corrector) > 0.2


def test_a_few_hundred_rows_can_vouch_for_a_regression(gain, rng):
    codes, effects = rng.integers(6, size=(280 + N_FRESH, 3)), rng.normal(size=(3, 6))
    table = pd.DataFrame(codes).astype("category")
    table[3] = rng.normal(effects[[0, 1, 2], codes].sum(axis=1), 0.2)
    assert gain([table], 280, scored, "MIN_HELD_OUT", 40) > 0.5


def test_cuts_move_to_the_edges_of_the_boxes(gain, rng):
    tables = [board(rng, 5000 + N_FRESH) for _ in range(2)]
    assert gain(tables, 5000, boxes, "refine_cuts", unchanged) > 0.005


def test_boxes_are_still_found_in_very_many_rows(monkeypatch, rng):
    monkeypatch.setattr(scored, "MAX_ROWS", 400_000)
    X = board(rng, 400_000)
    assert Density().fit(X).score(X) / len(X) == pytest.approx(-np.log(15), abs=0.01)


def test_tolerances_fall_with_more_rows(gain, rng):
    n = 1_500_000
    points = rng.normal(1, 0.08, n + 10**5) * np.exp(2j * np.pi * rng.random(n + 10**5))
    tables = [np.c_[points.real, points.imag]]
    assert gain(tables, n, observations, "MAX_EFFORT", 1.0) > 4e-4
