import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityOutlierDetector as Detector


@checks.parametrize_with_checks([Detector(), Detector(Density(bandwidth=1.0))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    checks.check_dataframe_column_names_consistency("Detector", Detector())


def test_new_rows_are_flagged_as_often_as_asked(chain, rng):
    """A fit scores its own rows far higher than new ones, in this many columns."""
    detector = Detector(contamination=0.1).fit(X := chain(rng, 190, 6))
    assert np.sum(detector.predict(X) == -1) == 19
    assert 0.05 < np.mean(detector.predict(chain(rng, 2000, 6)) == -1) < 0.15


@pytest.mark.parametrize("n_kinds", [1, 2, 1000])
def test_a_repeated_error_code_cannot_vouch_for_itself(n_kinds, rng):
    X = np.c_[rng.integers(0, n_kinds, 1005), rng.normal(20, 0.5, 1005).round(1)]
    X[:5, 1] = -999
    detector = Detector()
    labels = detector.fit_predict(X)
    assert (labels[:5] == -1).all()
    assert detector.decision_function(X[:5]).max() < -10
    assert (detector.predict([[n_kinds // 2, 20]]) == 1).all()


@pytest.mark.parametrize("n_coded", [15, 40])
def test_nor_can_many_copies_of_a_row_of_codes(n_coded, rng):
    X = rng.normal(size=(1000, 3))
    X[:n_coded] = -999
    scores = Detector().fit(X).score_samples(X)
    assert scores[0] < scores[n_coded:].min()


def test_nor_can_a_code_among_few_levels(rng):
    X = np.c_[rng.integers(1, 6, 800), rng.normal(size=(800, 2))]
    X[:16, 0] = 99
    assert (Detector(contamination=0.03).fit_predict(X)[:16] == -1).all()


@pytest.mark.parametrize("decimals", [0, 9])
def test_nor_can_stuck_readings(decimals, rng):
    time = np.arange(1500)
    X = np.c_[time, time / 2 + rng.normal(0, 5, 1500), rng.normal(size=(1500, 3))]
    X[1200:1212, 1] = 300
    assert (Detector().fit_predict(X.round(decimals))[1200:1212] == -1).all()


def test_repeated_subjects_are_not_stuck_readings(rng):
    """New rows are of the same subjects, so a fit must not leave a subject out."""
    shares = rng.choice([1.0, 12], 400, p=[0.85, 0.15])
    traits = rng.normal(size=(400, 8))[rng.choice(400, 1600, p=shares / shares.sum())]
    X = np.c_[traits, rng.normal(size=1600)]
    detector = Detector(contamination=0.1).fit(X[:600])
    assert 0.05 < np.mean(detector.predict(X[600:]) == -1) < 0.15


@pytest.mark.parametrize("hidden_in_fit", [0, 0.2])
def test_false_alarms_do_not_depend_on_what_is_missing(hidden_in_fit, rng):
    def rows(size, hidden):
        X = rng.normal(size=(size, 8))
        X[:, 4:] = X[:, :4] + X[:, 4:] * [1, 0.3, 0.1, 0.03]
        return np.where(rng.random(X.shape) < hidden, np.nan, X)

    detector = Detector(contamination=0.1).fit(rows(800, hidden_in_fit))
    for hidden in 0, 0.3, 0.6:
        assert 0.05 < np.mean(detector.predict(rows(600, hidden)) == -1) < 0.15
    lone = np.where(np.eye(8), 7, np.nan)
    assert (detector.predict(lone) == -1).all()
    assert detector.predict(np.full((1, 8), np.nan)) == 1


def test_a_level_that_never_occurs_stands_out_among_many_columns(rng):
    table = pd.DataFrame(rng.normal(size=(700, 40))).add_prefix("x")
    table["term"] = rng.choice([36, 60], 700)
    table["dose"] = rng.choice([0.1, 0.7], 700)
    table["kind"] = rng.choice(["a", "b", "c"], 700)
    table["name"] = [f"person {k}" for k in range(700)]
    detector, fresh = Detector().fit(table[:500]), table[500:]
    # Every name is new, and a level is the same in single precision.
    assert np.mean(detector.predict(fresh.astype({"dose": np.float32})) == -1) < 0.05
    for column, value in {"term": 40, "kind": "d"}.items():
        rows = fresh.assign(**{column: value})
        assert (detector.predict(rows) == -1).all()
        assert table.columns[detector.explain(rows[:1]).argmax()] == column


def test_weights_say_which_rows_are_ordinary(rng):
    X = np.r_[rng.normal(size=(400, 2)), rng.normal(6, 1, (400, 2))]
    weights = np.repeat([1, 1e-5], 400)
    detector = Detector(contamination=0.1).fit(X, sample_weight=weights)
    is_flagged = detector.predict(X) == -1
    assert np.average(is_flagged, weights=weights) == pytest.approx(0.1, abs=0.01)
    assert is_flagged[400:].all()


def test_a_table_of_counts_flags_its_rare_cell():
    cells = pd.DataFrame({"a": list("xxxyyy"), "b": list("uvwuvw")})
    counts = [300, 200, 100, 2, 150, 250]
    labels = (
        Detector(contamination=0.002).fit(cells, sample_weight=counts).predict(cells)
    )
    assert labels.tolist() == [1, 1, 1, -1, 1, 1]


def test_common_rows_are_not_held_out(rng):
    X = rng.choice([1.0, 2, 3, 5, 9], (1000, 1), p=[0.4, 0.3, 0.2, 0.095, 0.005])
    detector = Detector(contamination=0.05).fit(X)
    assert_array_equal(detector.predict(X) == -1, X[:, 0] == 9)
    assert detector.predict([[7]]) == -1


def test_a_point_mass_hides_nothing(rng):
    X = rng.normal(size=(1600, 4))
    X[:, 1:] = np.exp(X[:, 1:]) * (rng.random((1600, 3)) < 0.5)
    train, test, is_odd = X[:600], X[600:], np.arange(1000) < 100
    test[is_odd] = [4.2, 0, 0, 0]
    plain = roc_auc_score(is_odd, -Density().fit(train).score_samples(test))
    assert (
        roc_auc_score(is_odd, -Detector().fit(train).score_samples(test)) > 0.95 > plain
    )


def test_units_change_nothing(chain, rng):
    X = chain(rng, 100, 2)
    scores = [Detector().fit(Z).score_samples(Z) for Z in (X, X * [1024, 1 / 64])]
    assert_allclose(*scores, atol=1e-6)


def test_explain_names_the_odd_value(rng):
    kind, noise = rng.integers(0, 2, 600), rng.normal(size=(3, 600))
    columns = {
        "kind": np.array(["a", "b"])[kind],
        "x": 8 * kind + noise[0],
        "y": noise[1],
    }
    frame = pd.DataFrame(columns | {"z": 8 * kind + noise[2]})
    frame.loc[0] = "a", 0, 50, 0
    detector = Detector(Density(bounds={"y": (-99, 99)})).fit(frame)
    rows = [["b", 0, 0, 0], ["a", 0, 0, 8], ["new", 0, 0, 0], ["a", 0, 100, 0]]
    rows = pd.concat([frame[:1], pd.DataFrame(rows, columns=frame.columns)])
    detector = pickle.loads(pickle.dumps(detector))
    assert (detector.predict(rows) == -1).all()
    assert detector.explain(rows).argmax(axis=1).tolist() == [2, 0, 3, 0, 2]
    mild = detector.explain(pd.DataFrame([["a", 2, np.nan, 0]], columns=frame.columns))
    assert_allclose(mild, [[0, 2, np.nan, 0]], atol=0.6)


@pytest.mark.parametrize("n", [1, 2, 7])
def test_few_rows_and_a_column_of_one_value(n, rng):
    X = np.c_[rng.normal(size=n), [1] + [np.nan] * (n - 1)]
    assert np.isfinite(Detector().fit(X).score_samples(X)).all()


def test_in_a_grid_search_of_a_pipeline(rng):
    X, y = rng.normal(size=(200, 2)), np.where(np.arange(200) % 20, 1, -1)
    X[y < 0] *= 20
    steps = make_pipeline(StandardScaler(), Detector())
    grid = {"densityoutlierdetector__density__bandwidth": [None, 0.3]}
    search = GridSearchCV(steps, grid, scoring="roc_auc", cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.9


@pytest.mark.parametrize("contamination", [0, 0.6, "auto", np.nan])
def test_bad_contamination(contamination, rng):
    with pytest.raises(ValueError, match="contamination"):
        Detector(contamination=contamination).fit(rng.random((20, 2)))


def test_rows_out_of_a_kernels_reach_are_flagged(rng):
    X = np.r_[rng.random((90, 1)), np.arange(10, 20)[:, None]]
    detector = Detector(Density(bandwidth=0.4, kernel="tophat")).fit(X)
    assert_array_equal(detector.predict(X) == -1, X[:, 0] > 1)


def test_explain_needs_the_default_method(rng):
    detector = Detector(Density(n_regions=4)).fit(X := rng.random((20, 2)))
    with pytest.raises(ValueError, match="default method"):
        detector.explain(X)
