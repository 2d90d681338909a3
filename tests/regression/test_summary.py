"""The table of terms, and terms by name."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import special, stats
from sklearn.exceptions import NotFittedError

from skpartition import WarpedWaveletRegressor as Regressor
from skpartition._regression.significance import _tail


@pytest.fixture
def model(rng):
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=["lat", "long", "<b>\n"])
    X["shop"], X["hour"] = rng.choice(list("abc"), 600), rng.uniform(0, 24, 600)
    mean = 2 * X["lat"] + X["lat"] * X["long"] ** 3 / 3 + 2 * (X["shop"] == "a")
    model = Regressor(periods={"hour": 24}, interactions=[("long", "lat")])
    return model.fit(X, rng.normal(mean))


def test_the_table_lists_the_features_and_then_the_pairs(model):
    terms = model.summary().terms
    assert [(term.name, term.kind) for term in terms] == [
        ("lat", "curve"),
        ("long", "curve"),
        ("<b>\n", "curve"),
        ("shop", "category"),
        ("hour", "cycle"),
        (("lat", "long"), "pair"),
    ]
    assert terms[3].edf == pytest.approx(2, abs=0.1)
    assert terms[3].importance == pytest.approx(0.89 / 7.5, rel=0.5)
    assert max(terms[k].p_value for k in (0, 3, 5)) < 1e-6
    text, html = repr(model.summary()), model.summary()._repr_html_()
    assert len(text.splitlines()) == 9
    assert all(word in text for word in ("identity", "noise", "lat & long", "<0.0001"))
    assert "<b>" not in html
    assert "&lt;b&gt;" in html


def test_terms_are_found_by_name(model):
    assert model.components_["shop"] is model.components_[3] is model.components_[-2]
    surface = model.interactions_["lat", "long"]
    assert surface is model.interactions_[0, 1]
    assert_array_equal(
        model.interactions_["long", "lat"](2, [0, 1]), surface([0, 1], 2)
    )
    assert ("long", "lat") in model.interactions_
    assert ("lat", "shop") not in model.interactions_
    with pytest.raises(KeyError, match="Unknown feature 'age'"):
        model.components_["age"]
    with pytest.raises(KeyError, match=r"Its pairs are \[\('lat', 'long'\)\]"):
        model.interactions_["lat", "shop"]


@pytest.mark.parametrize("labels", [False, True])
def test_idle_terms_have_uniform_p_values_beside_a_confounder(labels, rng):
    p_values = []
    for _ in range(40):
        cause = rng.normal(size=400)
        X = np.c_[cause, rng.normal(cause), rng.integers(0, [4, 80], (400, 2))]
        y = rng.random(400) < special.expit(cause) if labels else rng.normal(cause / 5)
        model = Regressor(categorical_features=[2, 3], interactions=0).fit(X, y)
        p_values.append([term.p_value for term in model.summary().terms[1:]])
    assert np.mean(np.less(p_values, 0.05)) < 0.13
    assert np.all(np.abs(np.mean(p_values, axis=0) - 0.5) < 0.17)


def test_on_pure_noise_nothing_matters(rng):
    model = Regressor().fit(rng.random((500, 6)), rng.normal(size=500))
    assert max(term.importance for term in model.summary().terms) < 0.03


@pytest.mark.parametrize(
    "effect",
    [
        lambda x: x,
        lambda x: np.cos(6 * x) / 2,
        lambda x: 6.0 * (np.abs(x - 0.5) < 0.01),
        lambda x: 2 * np.sin(300 * x),
    ],
)
def test_each_kind_of_curve_is_significant(effect, rng):
    X = rng.random((1000, 2))
    term = Regressor().fit(X, rng.normal(effect(X[:, 0]))).summary().terms[0]
    assert term.p_value < 1e-4
    assert term.edf > 0.9


def test_the_tail_of_a_sum_of_chi_squares_matches_draws(rng):
    assert _tail(9, 3, 3, 3, 20) == pytest.approx(stats.f.sf(3, 3, 20))
    weights = 0.5 ** np.arange(8)
    cut = np.quantile(rng.chisquare(1, (100_000, 8)) @ weights, 0.98)
    sums = (np.sum(weights**power) for power in (1, 2, 3))
    assert _tail(cut, *sums, np.inf) == pytest.approx(0.02, rel=0.15)


def test_the_papers_rules_have_a_table_without_tests(rng):
    X = rng.random((200, 2))
    with pytest.raises(NotFittedError):
        Regressor().summary()
    summary = Regressor(shrinkage="universal").fit(X, X[:, 0]).summary()
    assert summary.terms[0].importance == pytest.approx(1, abs=0.1)
    assert "p-value" not in repr(summary)
    assert "shrinkage='adaptive'" in repr(summary)
