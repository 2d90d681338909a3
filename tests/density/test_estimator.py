import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skpartition import AdaptivePartitionDensity as Density


@pytest.fixture
def X(rng):
    return rng.gamma(5, size=(300, 2))


@parametrize_with_checks(
    [Density(), Density(method="sieve"), Density(n_regions=4), Density(bandwidth=1.0)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked(method):
    check_dataframe_column_names_consistency("Density", Density(**method))


@pytest.mark.parametrize(
    ("params", "expected"),
    [({}, "boosted"), ({"n_regions": 4}, "sieve"), ({"bandwidth": "scott"}, "kernel")],
)
def test_auto_method(params, expected, X):
    model = Density(**params).fit(X)
    assert model.method_ == expected
    assert (model.bandwidth_ is not None) == (expected == "kernel")
    assert hasattr(model, "partition_") == (expected == "sieve")
    assert hasattr(model, "feature_importances_") == (expected != "kernel")


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"bandwidth": 1, "n_regions": 4}, "Remove n_regions"),
        ({"method": "boosted", "bandwidth": 1}, "Remove bandwidth"),
        ({"kernel": "tophat", "n_regions": 4}, "pass a bandwidth"),
        ({"metric": "manhattan", "method": "boosted"}, "pass a bandwidth"),
        ({"search": "exact"}, "method='sieve'"),
        ({"n_regions": 4, "learning_rate": 0.5}, "Remove learning_rate"),
        ({"bandwidth": 1, "resolution": 0.1}, "Remove resolution"),
        ({"method": "tree"}, "method must be"),
        ({"n_regions": 0}, "n_regions"),
        ({"n_regions": 2.5}, "n_regions"),
        ({"n_regions": 2, "pseudocount": np.nan}, "pseudocount"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": 1.5}, "learning_rate"),
        ({"max_partitions": -1}, "max_partitions"),
        ({"resolution": -1}, "resolution"),
        ({"resolution": [1, 2, 3]}, "resolution"),
        ({"resolution": "fine"}, "resolution"),
        ({"bounds": (1, 0)}, "low < high"),
        ({"bounds": (0, np.nan)}, "NaN"),
        ({"bounds": [(0, 99)] * 3}, "each of the 2"),
        ({"bounds": 5}, "bounds"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "seed"}, "random_state"),
    ],
)
def test_bad_settings_name_the_cause(params, cause, X):
    with pytest.raises(ValueError, match=cause):
        Density(**params).fit(X)


@pytest.mark.parametrize("params", [{"kernel": "tophat"}, {"metric": "manhattan"}])
def test_a_kernel_alone_takes_the_bandwidth_of_kernel_density(params, X):
    model = Density(**params).fit(X)
    assert model.bandwidth_ == 1
    assert model.bandwidth is None
    assert model.score(X) == Density(bandwidth=1.0, **params).fit(X).score(X)


def test_infinity_is_refused(method, X):
    model = Density(**method).fit(X)
    X[7, 1] = np.inf
    for call in (model.score_samples, Density(**method).fit):
        with pytest.raises(ValueError, match="infinity in feature 1"):
            call(X)


@pytest.mark.parametrize(
    "params", [{"method": "sieve"}, {"bandwidth": 1}, {"metric": "haversine"}]
)
def test_other_methods_point_to_the_default(params, X):
    X = X / 20
    model, gappy = Density(**params).fit(X), np.where(X > 0.3, np.nan, X)
    for call in (
        lambda: model.score_samples(gappy),
        lambda: Density(**params).fit(gappy),
        lambda: Density(**params, periods={0: 1}).fit(X),
        lambda: Density(**params, categorical_features=[0]).fit(X),
    ):
        with pytest.raises(ValueError, match="The default method"):
            call()


@pytest.mark.parametrize("labels", [["a", "b"], [1, 0]])
def test_per_feature_values_are_read_by_label(labels, X):
    frame = pd.DataFrame(X * [1, 100], columns=labels)
    widths, corner = frame.std(), frame.quantile(0.9)
    model = Density(bandwidth=widths[::-1]).fit(frame)
    assert_array_equal(model.bandwidth_, widths)
    assert model.probability(None, corner[::-1]) == model.probability(
        None, corner.values
    )
    stated = Density(resolution=widths[::-1] / 9, bounds={labels[1]: (1, None)}).fit(
        frame
    )
    assert_array_equal(stated.resolution_, widths / 9)
    assert stated.marginal(1).ppf(0) == 1
    assert stated.marginal(0).ppf(0) == -np.inf


def test_sample_follows_the_global_seed(method, X):
    model, draws = Density(**method).fit(X), []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(model.sample(5))
    assert_array_equal(*draws)


def test_bad_tables_name_the_cause(method, X):
    model = Density(**method)
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(X[:0])
    with pytest.raises(TypeError, match="parse"):
        model.fit(sparse.csr_array(X))
    with pytest.raises(ValueError, match="string"):
        model.fit(np.array([["red"], ["blue"]]))
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.fit(X).score_samples(X[:, :1].copy())


@pytest.mark.parametrize(
    "weights", [np.zeros(300), -np.ones(300), np.ones(299), np.full(300, np.nan)]
)
def test_bad_weights(weights, method, X):
    with pytest.raises(ValueError, match="weight"):
        Density(**method).fit(X, sample_weight=weights)


def test_row_outside_bounds_names_the_feature(method, X):
    frame = pd.DataFrame(X, columns=["age", "price"])
    with pytest.raises(ValueError, match="'price'"):
        Density(bounds=[None, (0, 1)], **method).fit(frame)


def test_failed_refit_leaves_no_model(X):
    model = Density().fit(X)
    with pytest.raises(ValueError, match="bounds"):
        model.set_params(bounds=(0, 1)).fit(X[:, :1])
    with pytest.raises(NotFittedError):
        model.score_samples(X[:, :1])


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(np.float32),
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
        lambda X: pd.DataFrame(X, columns=["a", "b"]).astype("Int64"),
    ],
)
def test_containers_and_dtypes_agree(convert, method, X):
    X = X.round()
    scores = Density(**method).fit(convert(X)).score_samples(convert(X))
    assert_array_equal(scores, Density(**method).fit(X).score_samples(X))


@pytest.mark.parametrize("factor", [1e-300, 0.37, 1e300])
def test_weights_are_relative_and_zero_removes_a_row(factor, method, X, rng):
    weights = rng.uniform(0.5, 2, len(X))
    expected = Density(**method).fit(X, sample_weight=weights).score_samples(X)
    padded = np.r_[weights * factor, np.zeros(len(X))]
    model = Density(**method).fit(np.r_[X, X + 100], sample_weight=padded)
    assert_allclose(model.score_samples(X), expected, atol=1e-6)


def test_score_is_the_weighted_total(method, X, rng):
    model, weights = Density(bounds=(0, None), **method).fit(X), rng.random(len(X))
    scores = model.score_samples(X)
    assert model.score(X) == pytest.approx(scores.sum())
    outside = model.score(np.r_[X, -X[:1]], sample_weight=np.r_[weights, 0])
    assert outside == pytest.approx(weights @ scores)


def test_seeds(method, X):
    model = Density(**method).fit(X)
    assert_array_equal(
        model.score_samples(X), Density(**method).fit(X).score_samples(X)
    )
    for seed in (int, np.random.RandomState, np.random.default_rng):
        assert_array_equal(model.sample(5, seed(1)), model.sample(5, seed(1)))
        assert (model.sample(5, seed(1)) != model.sample(5, seed(2))).all()
    assert (model.sample(5) != model.sample(5)).all()
    assert model.sample(0).shape == (0, 2)


def test_grid_search_picks_a_sensible_size(checkerboard, rng):
    pipeline = make_pipeline(StandardScaler(), Density())
    grid = {"adaptivepartitiondensity__n_regions": [1, 64, 2000]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(checkerboard(rng, 1500))
    assert search.best_index_ == 1


def test_verbose_shows_progress(checkerboard, rng, capsys):
    X = checkerboard(rng, 2000)
    Density().fit(X)
    assert capsys.readouterr().out == ""
    Density(verbose=1).fit(X)
    assert "partition(s) gain" in capsys.readouterr().out
