"""A large category, which the solve eliminates, against the same one kept in it."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpartition import WarpedWaveletRegressor as Regressor
from skpartition._regression.terms import main_effects, term
from skpartition._regression.terms.category import category_term
from skpartition._regression.terms.smooth import smooth_term


def test_the_eliminated_posterior_is_the_dense_one(monkeypatch, rng):
    monkeypatch.setattr(term, "LEAST_ROWS", 50)
    monkeypatch.setattr(term, "BLOCK_VALUES", 1)
    X = np.c_[rng.random(200), rng.integers(0, 30, 200), rng.random(200)]
    y, precision = rng.normal(size=200), rng.uniform(0.5, 2, 200)
    terms = [smooth_term(X, 0, 0, 4), category_term(X, 1, 30, True)]
    terms.append(smooth_term(X, 2, 0, 3))
    indicators = np.eye(terms[1].basis.width)[terms[1].places]
    design = np.c_[
        np.ones(200), terms[0].basis.at(X[:, 0]), indicators, terms[2].basis.at(X[:, 2])
    ]
    variances = rng.uniform(0.1, 2, design.shape[1])
    hessian = design.T * precision @ design + np.diag(1 / variances)
    covariance = np.linalg.inv(hessian)

    equations = term.normal_equations(terms, y, precision)
    posterior = equations.solve(variances)
    assert_allclose(posterior.mean, covariance @ (precision * y @ design), atol=1e-8)
    assert_allclose(posterior.unlearnt * variances, covariance.diagonal())
    assert_allclose(posterior.times(variances), covariance @ variances, atol=1e-8)
    assert_allclose(term.design_sums(terms, y, 1), y @ design)
    cost = np.linalg.slogdet(hessian * variances)[1] + posterior.mean**2 @ variances**-1
    assert posterior.log_occam == pytest.approx(-cost / 2)
    used = np.ones(len(variances), bool)
    used[equations.span] = False
    assert_allclose(
        term.fitted_covariances(terms, posterior, used, 200, 0, 1)[0],
        np.sum(design @ covariance * design, axis=1),
    )


@pytest.mark.parametrize("link", ["identity", "log"])
@pytest.mark.parametrize("n_features", [1, 3])
def test_a_fit_is_the_same_either_way(n_features, link, monkeypatch, rng):
    group = rng.integers(0, 90, 1200)
    X = np.c_[group, rng.random(1200), rng.random(90)[group]][:, :n_features]
    y = rng.poisson(np.exp(1 + rng.normal(0, 0.3, 90)[group] + X[:, 1:].sum(axis=1)))
    X[:20, 0] = np.nan
    queries = np.r_[X[15:200], np.full((1, n_features), 999)]
    queries[:, 1:] = queries[:, 1:].clip(0, 1)

    def answers():
        model = Regressor(categorical_features=[0], link=link, noise="constant")
        model = pickle.loads(pickle.dumps(model.set_params(interactions=0).fit(X, y)))
        effects, line = model.components_[0], model.summary().terms[0]
        figures = [effects.gap_effect, effects.gap_std, effects.new_std, line.edf]
        return *model.predict(queries, True), effects.values, effects.std, figures

    # The room for collinear terms depends on whether the indicators are centred.
    monkeypatch.setattr("skpartition._regression.model.TAKEOVER", 0)
    eliminated = answers()
    monkeypatch.setattr(main_effects, "FEW_LEVELS", np.inf)
    for ours, dense in zip(eliminated, answers(), strict=True):
        assert_allclose(ours, dense, rtol=0.05, atol=0.02 * np.std(dense))


def test_thousands_of_groups_are_shrunk_as_by_a_mixed_model(rng):
    effects, group = rng.normal(size=6000), rng.integers(0, 6000, 24_000)
    X = np.c_[group, rng.random(24_000)]
    truth = effects[group] + np.sin(6 * X[:, 1])
    model = Regressor(categorical_features=[0]).fit(X, rng.normal(truth))
    mean, std = model.predict(X, return_std=True)
    best = np.mean(1 / (1 + np.bincount(group)[group]))
    assert np.mean((mean - truth) ** 2) == pytest.approx(best, rel=0.1)
    assert np.mean(np.abs(mean - truth) < 1.96 * std) == pytest.approx(0.95, abs=0.02)
    assert model.predict([[-1, 0.5]], True)[1] == pytest.approx(1, rel=0.1)


def test_the_commonest_groups_can_have_slopes_of_their_own(rng):
    group = np.where(rng.random(3000) < 0.3, 0, rng.integers(0, 200, 3000))
    X = np.c_[group, rng.normal(size=3000)]
    truth = X[:, 1] * (group == 0)
    model = Regressor(categorical_features=[0]).fit(X, rng.normal(truth, 0.3))
    assert np.std(model.predict(X) - truth) < 0.06
