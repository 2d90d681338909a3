"""The pickle format. Running this file writes the fixture of a new format version."""

import pickle
import pickletools
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skpartition import AdaptivePartitionDensity as Density
from skpartition._density.sieve import model as sieve_model
from skpartition._persistence import FORMAT_VERSION

FIXTURES = sorted(Path(__file__).parent.glob("format_*.pkl"))


def every_kind_of_model():
    rng = np.random.default_rng(0)
    squares = rng.integers(0, 4, (3000, 1)) + [0, 2] * rng.integers(0, 2, (3000, 2))
    board = squares % 4 + rng.random((3000, 2))
    series = rng.standard_normal((1000, 12))
    for j in range(1, 12):
        series[:, j] += 0.9 * series[:, j - 1]
    on_sphere, waits = rng.normal(0, 0.3, (40, 2)), rng.exponential(size=(60, 3))
    with patch.object(sieve_model, "MAX_MARGINAL_REGIONS", 0):
        summed = Density(n_regions=200).fit(series[:, :3]).marginal([2, 0])
    return {
        "partitions": Density(max_partitions=3).fit(board),
        "linked mixtures": Density().fit(series),
        "bounded": Density(bounds=(0, None)).fit(waits[:, :1]),
        "sieve": Density(n_regions=8).fit(waits),
        "summed marginal": summed,
        "kernel": Density(bandwidth=[0.5, 1, 2], bounds=(0, None)).fit(waits),
        "sphere kernel": Density(bandwidth=0.2, metric="haversine").fit(on_sphere),
        "equal area": Density(metric="haversine").fit(on_sphere),
    }


def every_typed_model():
    rng = np.random.default_rng(0)
    kind, x = rng.integers(0, 4, (5, 1500)), rng.random(1500)
    mixed = np.c_[kind.T, kind.sum(axis=0) > 7, rng.normal(kind.sum(axis=0) * x, 0.1)]
    hours = np.c_[rng.vonmises(0, 2, 80), rng.normal(size=80)]
    model = Density(categorical_features=range(6), max_partitions=8).fit(mixed)
    assert any(correction.regression for correction in model._model.warp.corrections)
    heaps = rng.normal(200, 50, (500, 1)) // [1, 20] * [1, 20]
    heaps = np.c_[kind[0, :500] > 1, np.where(kind[0, :500] > 1, *heaps.T)]
    is_hidden = (np.arange(7) == 6) & (kind[0, :400, None] > 1)
    ruled = np.c_[
        kind[0], kind[0] // 2, kind[1], mixed[:, :3].sum(axis=1), x, x + x**2, x
    ]
    return {
        "rules": Density(categorical_features=[0, 1], max_partitions=2).fit(
            np.where(
                is_hidden,
                np.nan,
                ruled[:400] + (np.arange(7) > 4) * rng.random((400, 7)),
            )
        ),
        "view": model.conditional({0: 1, 1: [0, 2], 6: (1, None)}).marginal([5, 0]),
        "heaps": Density().fit(heaps),
        "mixed": model,
        "cycle": Density(periods={0: 2 * np.pi}).fit(hours),
        "sum": Density().fit(rng.integers(0, 60, (40, 2)) @ [[1, 0, 1], [0, 1, 1]]),
    }


def answers(model, queries):
    box = np.quantile(queries[:10], [0.1, 0.9], axis=0)
    box[:, model._schema.n_categories > 0] = [[-np.inf], [np.inf]]
    return model.score_samples(queries), model.probability(*box)


@cache
def saved_cases():
    return [case for path in FIXTURES for case in pickle.loads(path.read_bytes())]


@pytest.fixture(params=[*range(8), *range(-6, 0)])
def model(request):
    return saved_cases()[request.param][0]


def test_every_released_format_still_loads():
    for model, queries, (scores, mass) in saved_cases():
        new_scores, new_mass = answers(model, queries)
        assert_allclose(new_scores, scores, atol=1e-7)
        assert new_mass == pytest.approx(mass, abs=2e-3)


def test_a_model_of_format_1_is_whole():
    model, queries, _ = saved_cases()[1]
    assert model.get_params() == Density().get_params()
    gappy = np.where(np.arange(12) < 3, queries, np.nan)
    expected = model.marginal([0, 1, 2]).score_samples(queries[:, :3])
    assert_allclose(model.score_samples(gappy), expected, atol=1e-9)
    assert model.sample(2, as_recorded=True).shape == (2, 12)


def test_round_trip_is_exact_and_names_nothing_private(model):
    saved = pickle.dumps(model)
    texts = [arg for _, arg, _ in pickletools.genops(saved) if isinstance(arg, str)]
    assert [text for text in texts if "skpartition" in text] == ["skpartition"]
    draws, loaded = model.sample(20, 0), pickle.loads(saved)
    assert_array_equal(loaded.sample(20, 0), draws)
    assert_array_equal(loaded.score_samples(draws), model.score_samples(draws))


def test_a_newer_format_is_refused(model):
    state = model.__getstate__() | {"format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade skpartition"):
        Density().__setstate__(state)


def arrays_in(state):
    """Each (container, key) that holds an array."""
    items = state.items() if isinstance(state, dict) else enumerate(state)
    for key, value in items:
        if isinstance(value, np.ndarray):
            yield state, key
        elif isinstance(value, dict | list):
            yield from arrays_in(value)


@pytest.mark.parametrize(
    "damage",
    [
        lambda array: array[:-1],
        lambda array: array.astype(np.float32),
        lambda array: array + 10**6 if array.dtype.kind == "i" else array * np.nan,
    ],
    ids=["short", "dtype", "values"],
)
def test_each_damaged_array_is_refused(damage, model):
    state = model.__getstate__()
    places = [
        (box, key)
        for box, key in arrays_in(state["_model"])
        if key != "bandwidth" and box[key].size
    ]
    assert places
    for container, key in places:
        array, container[key] = container[key], damage(container[key])
        if key not in ("X", "orders") or len(container[key]) == len(
            array
        ):  # may be fewer
            with pytest.raises(ValueError, match="Inconsistent model state"):
                Density().__setstate__(state)
        container[key] = array


if __name__ == "__main__":
    cases = []
    for model in (every_kind_of_model() | every_typed_model()).values():
        queries = model.sample(10, 0, as_recorded=False)
        cases.append((model, queries, answers(model, queries)))
    with Path(__file__).with_name(f"format_{FORMAT_VERSION}.pkl").open("xb") as file:
        pickle.dump(cases, file)
