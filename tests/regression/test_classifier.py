"""WarpedWaveletClassifier."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import estimator_checks

from skpartition import WarpedWaveletClassifier as Classifier
from skpartition import WarpedWaveletRegressor


@pytest.fixture
def data(rng):
    X = pd.DataFrame({"age": rng.normal(size=400), "job": rng.choice(list("ab"), 400)})
    events = rng.random(400) < special.expit(2 * X["age"] + (X["job"] == "a"))
    return X, events.to_numpy()


@estimator_checks.parametrize_with_checks([Classifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("labels", [["No", "Yes"], [False, True], [-1, 1], [2.0, 7.0]])
@pytest.mark.parametrize("container", [np.array, pd.Series, pd.Categorical, list])
def test_any_two_labels_get_the_regressors_chances(labels, container, data):
    X, events = data
    y = np.array(labels)[1 * events]
    model = pickle.loads(pickle.dumps(Classifier().fit(X, container(y))))
    chance = WarpedWaveletRegressor().fit(X, events).predict(X)
    assert model.classes_.tolist() == labels
    assert_allclose(model.predict_proba(X), np.c_[1 - chance, chance], atol=1e-12)
    assert_allclose(special.expit(model.decision_function(X)), chance)
    assert_array_equal(model.predict(X), np.array(labels)[1 * (chance > 0.5)])


def test_scorers_of_probabilities_and_the_terms_work(data):
    X, y = data[0], np.where(data[1], "Yes", "No")
    scores = cross_validate(Classifier(), X, y, scoring=["roc_auc", "neg_log_loss"])
    assert scores["test_roc_auc"].mean() > 0.78
    assert scores["test_neg_log_loss"].mean() > -0.56
    model = Classifier(monotonic_cst={"age": 1}).fit(X, y)
    assert np.diff(model.components_["age"]([-0.5, 0.5])) == pytest.approx(2, abs=0.8)
    assert "logit" in repr(model.summary())
    assert model.summary().noise_std is None


def test_three_classes_are_sent_to_one_versus_rest(rng):
    X = rng.random((300, 1))
    y = np.array(["low", "middle", "high"])[(3 * X[:, 0]).astype(int)]
    with pytest.raises(ValueError, match=r"3 classes.*OneVsRestClassifier"):
        Classifier().fit(X, y)
    assert OneVsRestClassifier(Classifier()).fit(X, y).score(X, y) > 0.95


def test_bad_labels_are_named_and_leave_nothing_fitted(data):
    (X, y), model = data, Classifier()
    for arguments, message in [
        ((["Yes"] * 400,), "one class, 'Yes'"),
        ((y, 1.0 * y), "one class, True"),
        (([None, *np.where(y, "a", "b")[1:]],), "missing label"),
        ((pd.Series(np.where(y, "a", "b")).mask(X["age"] > 1),), "missing label"),
        ((pd.Series(y, dtype="boolean").mask(X["age"] > 1),), "missing label"),
        ((X["age"],), "continuous"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, *arguments)
        with pytest.raises(NotFittedError):
            model.predict(X)


def test_dask_answers_stay_lazy(data):
    da, dd = map(pytest.importorskip, ("dask.array", "dask.dataframe"))
    frame, y = data[0][["age"]], np.where(data[1], "Yes", "No")
    array = frame.to_numpy()
    for X, lazy in (frame, dd.from_pandas(frame, 3)), (array, da.from_array(array, 90)):
        model = Classifier().fit(X, y)
        for method in model.predict, model.predict_proba, model.decision_function:
            assert_array_equal(method(lazy).compute(), method(X))
