"""The pickle format."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skpartition import WarpedWaveletRegressor

# Written once by the first release, under numpy 1.26 so that every numpy reads it
SAVED = Path(__file__).with_name("format_1.pkl")


@pytest.fixture
def model(rng):
    X = rng.random((60, 2))
    return WarpedWaveletRegressor().fit(X, np.sin(5 * X[:, 0]) + X[:, 1])


def test_models_of_format_1_still_load():
    cases = pickle.loads(SAVED.read_bytes())
    assert [model.shrinkage for model, _, _ in cases] == ["adaptive", "universal"]
    for model, queries, expected in cases:
        assert_allclose(model.predict(queries, return_std=True), expected, rtol=1e-12)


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
        lambda state, curve: state["components_"].pop(),
        lambda state, curve: state.update(components_=[None, None]),
        lambda state, curve: state.pop("intercept_"),
    ],
)
def test_damaged_state_is_refused(damage, model):
    state = model.__getstate__()
    damage(state, state["components_"][0])
    with pytest.raises(ValueError, match="Inconsistent model state"):
        WarpedWaveletRegressor().__setstate__(state)


def test_a_newer_format_is_refused(model):
    with pytest.raises(ValueError, match="format version 99"):
        model.__setstate__(model.__getstate__() | {"format_version": 99})
