"""The pickle format. Running this file writes the fixture of a new format version."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

from skpartition import WarpedWaveletClassifier, WarpedWaveletRegressor
from skpartition._persistence import FORMAT_VERSION

LATER_FORMATS = sorted(p.stem for p in Path(__file__).parent.glob("format_[2-9].pkl"))


def saved(name):
    return pickle.loads(Path(__file__).with_name(f"{name}.pkl").read_bytes())


def answers(model, queries):
    if isinstance(model, WarpedWaveletClassifier):
        return [model.decision_function(queries), model.predict(queries)]
    return [
        *model.predict(queries, return_std=True),
        *model.predict_interval(queries).T,
    ]


def every_kind_of_model():
    rng = np.random.default_rng(0)
    X = rng.random((300, 4)) * [1, 1, 24, 3]
    X[:, 3] //= 1
    mean = np.exp(4 * (X[:, 0] - 0.5) * (X[:, 1] - 0.5) + (X[:, 0] > 0.3) + X[:, 3])
    X[::9, 1] = np.nan
    table = WarpedWaveletRegressor(
        link="log", categorical_features=[3], periods={2: 24}
    )
    grouped = np.c_[rng.random((600, 3)), rng.integers(0, 80, 600)]
    chirp = np.sin(3 / (X[:, 0] + 0.05)) + rng.normal(0, 0.02 + 0.1 * X[:, 0])
    return [
        table.fit(X, rng.poisson(5 * mean)),
        WarpedWaveletRegressor().fit(X[:, :1], chirp),
        WarpedWaveletRegressor().fit(X[:, :1], X[:, 0] > X[:, 2] / 24),
        WarpedWaveletClassifier().fit(X, np.where(X[:, 0] > X[:, 2] / 24, 7, 3)),
        WarpedWaveletRegressor(categorical_features=[3], monotonic_cst={0: 1}).fit(
            grouped, rng.poisson(np.exp(grouped[:, 0] + np.sin(grouped[:, 3])))
        ),
    ]


@pytest.fixture
def model(rng):
    X = rng.random((60, 2))
    return WarpedWaveletRegressor().fit(X, np.sin(5 * X[:, 0]) + X[:, 1])


def test_models_of_format_1_still_load():
    cases = saved("format_1")
    assert [model.shrinkage for model, _, _ in cases] == ["adaptive", "universal"]
    for model, queries, expected in cases:
        assert_allclose(model.predict(queries, return_std=True), expected, rtol=1e-12)


def test_models_of_format_1_load_whole():
    fixture = saved("format_1_more")
    assert (
        fixture["unfitted"].get_params()
        == WarpedWaveletRegressor(noise=0.5).get_params()
    )
    for model, queries, (mean, std) in fixture["cases"]:
        model = pickle.loads(pickle.dumps(model))
        reach = 1.959964 * np.hypot(std, model.noise_std_)
        expected = mean, std, mean - reach, mean + reach
        assert_allclose(answers(model, queries), expected, atol=1e-6)
        assert (model.link_, model.interactions_) == ("identity", {})
        assert model.feature_importances_.sum() == pytest.approx(1)


def test_the_papers_rules_fit_as_they_did_in_the_first_release():
    fixture = saved("format_1_more")
    X, y, weights = fixture["training"]
    cases = list(zip(fixture["cases"], fixture["weighted"], strict=True))[2:]
    for (model, queries, expected), is_weighted in cases:
        rows = X[:, : model.n_features_in_]
        fresh = clone(model).fit(rows, y, weights if is_weighted else None)
        assert_allclose(fresh.predict(queries, return_std=True), expected, atol=1e-9)
        assert fresh.noise_std_ == pytest.approx(model.noise_std_)


@pytest.mark.parametrize("name", LATER_FORMATS)
def test_models_of_later_formats_still_load(name):
    cases = saved(name)
    assert cases[0][0].interactions_
    for model, queries, expected in cases:
        assert_allclose(answers(model, queries), expected, rtol=1e-9)


def test_a_model_of_format_2_says_what_it_did_not_keep():
    model, queries, _ = saved("format_2")[0]
    assert model.get_params()["monotonic_cst"] is None
    assert len(model.summary().terms) == 4 + len(model.interactions_)
    assert "fit it again" in repr(model.summary())
    with pytest.raises(ValueError, match="Fit it again"):
        model.predict_interval(queries, sample_weight=2)


def test_a_pickle_names_nothing_private(model):
    saved = pickle.dumps(model)
    assert b"skpartition." not in saved
    assert b"Curve" not in saved


def test_a_design_cdf_is_pickled_as_given(rng):
    X = rng.beta(2, 3, (50, 1))
    model = WarpedWaveletRegressor(design_cdf=stats.beta(2, 3)).fit(X, X[:, 0])
    assert pickle.loads(pickle.dumps(model)).design_cdf.args == (2, 3)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state, curve: curve.update(values=curve["values"][:-1]),
        lambda state, curve: curve.update(std=curve["std"].astype(np.float32)),
        lambda state, curve: curve.update(knots=curve["knots"][::-1].copy()),
        lambda state, curve: curve.update(knots=curve["knots"] * np.nan),
        lambda state, curve: curve.update(details=np.zeros(6)),
        lambda state, curve: curve.update(
            dict.fromkeys(["knots", "values", "std"], np.zeros(1))
        ),
        lambda state, curve: curve.pop("knots"),
        lambda state, curve: state["_components"].pop(),
        lambda state, curve: state.update(_components=[None, None]),
        lambda state, curve: state.pop("intercept_"),
        lambda state, curve: state.pop("_scatter"),
        lambda state, curve: state.pop("_outliers"),
        lambda state, curve: state.update(link_="probit"),
        lambda state, curve: state["_band"].update(root=np.eye(1)),
        lambda state, curve: state["_band"]["bases"][0].update(knots=np.zeros(2)),
        lambda state, curve: state["_band"]["bases"][0].update(feature=2),
    ],
)
def test_damaged_state_is_refused(damage, model):
    state = model.__getstate__()
    damage(state, state["_components"][0])
    with pytest.raises(ValueError, match="Inconsistent model state"):
        WarpedWaveletRegressor().__setstate__(state)


def test_a_newer_format_is_refused(model):
    with pytest.raises(ValueError, match="format version 99"):
        model.__setstate__(model.__getstate__() | {"format_version": 99})


if __name__ == "__main__":
    grid = np.linspace(-0.5, 2, 11)[:, None] * [1, 0.7, 30, 4]
    grid[3, 1:] = np.nan
    cases = [(m, grid[:, : m.n_features_in_]) for m in every_kind_of_model()]
    with Path(__file__).with_name(f"format_{FORMAT_VERSION}.pkl").open("xb") as file:
        pickle.dump([(*case, answers(*case)) for case in cases], file)
