"""Steps that lower one objective, the choice of link, outliers and counts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skpartition import WarpedWaveletRegressor as Regressor
from skpartition._regression import fit as fitting
from skpartition._regression import link as links
from skpartition._regression import observations
from skpartition._regression.objective import step_length


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def loss(link, sums, y):
    with np.errstate(over="ignore"):
        return np.sum(
            (np.exp(sums) if link == "log" else np.logaddexp(0, sums)) - y * sums
        )


@pytest.mark.parametrize("link", ["log", "logit"])
def test_a_halved_newton_step_never_raises_the_objective(link, rng):
    lengths = []
    for _ in range(200):
        design, start = rng.normal(size=(30, 3)), rng.normal(0, 3, 3)
        y, penalty = rng.integers(0, 2, 30), 10 ** rng.uniform(-4, 1)
        design[:, 0], start[0] = 1, rng.normal(0, 9)
        sums = design @ start
        mean = links.to_mean(link, sums)
        precision = links.working_slope(link, mean)
        hessian = design.T * precision @ design + penalty * np.eye(3)
        step = np.linalg.solve(hessian, (y - mean) @ design - penalty * start)
        lengths.append(step_length(link, sums, design @ step, precision))
        before, after = (
            loss(link, design @ b, y) + penalty * b @ b / 2
            for b in (start, start + lengths[-1] * step)
        )
        assert after < before
    assert min(lengths) < max(lengths) == 1


def labels_of_groups(rng):
    group = rng.integers(0, 130, 1500)
    X = np.c_[group, rng.integers(10, 40, 130)[group], rng.normal(size=(1500, 2))]
    return X, 1.0 * (rng.random(130) < 0.3)[group]


def test_each_joint_step_of_a_fit_lowers_the_penalised_deviance(monkeypatch, rng):
    descend, falls = fitting.Fit.descend, []

    def watched(fit):
        start = np.concatenate([[0], *(term.coefficients for term in fit.terms)])
        is_same_model = is_watched and len(start) == len(fit.coefficients)
        start[0], sums = fit.coefficients[0] if is_same_model else 0, fit.sums
        precision = descend(fit)
        if is_same_model:
            before, after = (
                loss("logit", s, fit.y) + np.sum(b**2 / fit.posterior.variances) / 2
                for s, b in ((sums, start), (fit.sums, fit.coefficients))
            )
            falls.append(before - after)
        return precision

    def start(fit, start=fitting.Fit.start):
        nonlocal is_watched
        descend(fit)
        is_watched = True
        start(fit)
        is_watched = False

    is_watched = False
    monkeypatch.setattr(fitting.Fit, "descend", watched)
    monkeypatch.setattr(fitting.Fit, "start", start)
    for _ in range(5):
        X = rng.standard_t(2, (300, 4))
        Regressor().fit(X, rng.random(300) < special.expit(4 * X[:, 0] - 3))
    assert len(falls) > 10
    assert min(falls) > -1e-9


def test_labels_that_many_groups_decide_do_not_derail_the_fit(rng):
    for _ in range(4):
        X, y = labels_of_groups(rng)
        y[:3] = 1 - y[:3]
        mean = Regressor().fit(X, y).predict(X)
        assert mean.mean() == pytest.approx(y.mean())
        assert rmse(mean, y) < 0.35
        assert np.abs(1 - y - mean).min() > 1e-6


def test_a_log_link_follows_counts_over_many_orders_of_magnitude(rng):
    errors = []
    for X in rng.lognormal(size=(7, 25, 3)):
        truth = X[:, 0] ** 4
        mean = Regressor(link="log").fit(X, rng.poisson(truth)).predict(X)
        assert np.std(mean - truth) < 0.3 * truth.std()
        errors.append(np.std(mean - truth) / np.sqrt(truth.mean()))
    assert np.median(errors) < 3


def test_two_hills_on_a_grid_get_their_pair_under_a_log_link(rng):
    modes = np.repeat([[0.12, 0.2], [0.8, 0.7]], [30, 60], axis=0)
    X = np.indices((35, 35)).reshape(2, -1).T / 34
    centres = rng.normal(modes, 0.07)
    y = sum(np.exp(-np.sum((X - at) ** 2, axis=1) / 0.008) for at in centres)
    assert np.std(Regressor(link="log").fit(X, y).predict(X) - y) < 0.15 * y.std()


@pytest.mark.parametrize("multiply", [False, True])
def test_seasons_get_the_link_on_which_they_are_steady(multiply, rng):
    time = np.arange(108) / 4
    X, season = np.c_[time, time % 1], np.resize([0.4, -0.1, -0.5, 0.2], 108)
    trend = 100 * np.exp(time / 12)
    truth = trend * (1 + season) if multiply else trend + 100 * season
    y = rng.normal(truth, 0.04 * truth if multiply else 8)
    model = Regressor(periods={1: 1}).fit(X[:100], y[:100])
    assert model.link_ == ("log" if multiply else "identity")
    assert rmse(model.predict(X[100:]), truth[100:]) < 0.12 * truth[100:].mean()


def test_proportions_that_saturate_get_the_logit(rng):
    X, trials = rng.normal(size=(500, 2)), rng.integers(5, 30, 500)
    truth = special.expit(1 + 2 * X.sum(axis=1))
    model = Regressor().fit(X, rng.binomial(trials, truth) / trials, trials)
    assert model.link_ == "logit"
    assert rmse(model.predict(X), truth) < 0.02


@pytest.mark.parametrize("top", [1, 40])
def test_answers_stay_where_y_can_be_unless_the_identity_link_is_named(top, rng):
    X, far = rng.random((300, 2)), [[-5, -5], [5, 5]]
    y = top * rng.binomial(40, X.mean(axis=1)) / 40
    model = Regressor().fit(X, y)
    for answers in model.predict(far), model.predict_interval(far):
        assert answers.min() == pytest.approx(0, abs=1e-3)
        assert answers.min() >= 0
        assert (answers.max() <= 1) == (top == 1)
    assert model.set_params(link="identity").fit(X, y).predict(far)[0] < 0


@pytest.mark.parametrize("categories", [None, [1]])
@pytest.mark.parametrize(("size", "effect"), [(5, 20), (2, -50), (3, 1000)])
def test_rows_that_share_a_cause_are_signal_and_a_lone_one_is_not(
    size, effect, categories, rng
):
    X = np.c_[rng.normal(size=1000), np.arange(1000) < size]
    truth = X @ [1, effect]
    y = rng.normal(truth, 0.3)
    y[-1] = effect
    model = Regressor(categorical_features=categories).fit(X, y)
    assert_allclose(model.predict(X), truth, atol=1)
    assert np.flatnonzero(model.outliers_).tolist() == [999]


def test_a_far_row_that_a_line_explains_is_no_spike(rng):
    X = rng.lognormal(0, 1.5, (400, 4))
    X[0] *= 300
    model = Regressor().fit(X[:300], X[:300].sum(axis=1))
    queries = X[300:].clip(X[:300].min(axis=0), X[:300].max(axis=0))
    assert_allclose(model.predict(queries), queries.sum(axis=1), atol=0.02)


def test_a_run_of_far_rows_is_not_ignored_with_the_spikes(rng, fit, error):
    x = np.linspace(0, 1, 1000)
    truth = 3.0 * (np.abs(x - 0.5) < 0.02)
    y = rng.normal(truth, 0.1) + (rng.random(1000) < 0.05) * rng.uniform(2, 30, 1000)
    assert error(fit(x, y, outliers="ignore"), x, truth) < 0.3  # a flat line has 0.59


@pytest.fixture(params=[2, 5], ids=["labels", "grades"])
def contingency_table(request, rng):
    rows = pd.DataFrame(rng.integers(0, [4, 2], (3000, 2)), columns=["a", "b"])
    rows["y"] = rng.binomial(request.param - 1, special.expit(rows.a * rows.b - 1))
    return rows, rows.value_counts().reset_index()


@pytest.mark.parametrize("unit", [1, 1 / 3000])
def test_a_contingency_table_is_fitted_as_the_rows_that_it_counts(
    unit, contingency_table
):
    rows, cells = contingency_table
    X = cells[["a", "b"]]
    counted = Regressor().fit(X, cells.y, unit * cells["count"])
    listed = Regressor().fit(rows[["a", "b"]], rows.y)
    assert_allclose(counted.predict(X, True), listed.predict(X, True), atol=1e-6)
    assert_allclose(counted.predict_interval(X), listed.predict_interval(X), atol=1e-6)
    assert counted.outliers_.shape == (len(cells),)


def test_counts_too_many_to_write_out_keep_their_evidence(
    contingency_table, monkeypatch
):
    cells = contingency_table[1]
    X, y, counts = cells[["a", "b"]], cells.y, cells["count"]
    mean, std = Regressor().fit(X, y, counts).predict(X, True)
    monkeypatch.setattr(observations, "MOST_REPEATS", 600)
    shorter = Regressor().fit(X, y, counts).predict(X, True)
    assert np.all(np.abs(shorter[0] - mean) < std)
    assert_allclose(shorter[1], std, rtol=0.3)
