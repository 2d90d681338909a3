"""DensityDisplay."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityDisplay

plt = pytest.importorskip("matplotlib.pyplot")
pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = np.random.default_rng(0).normal(size=(400, 3)) * [1, 10, 0.1] + [0, 50, 5]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"])


@pytest.fixture(autouse=True)
def _headless():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module", params=["kernel", "sieve", "boosted"])
def model(request):
    return Density(method=request.param).fit(FRAME)


def test_a_curve_with_a_rug(model):
    display = DensityDisplay.from_estimator(model, FRAME, "b")
    x, density = display.lines_[0].get_data()
    wanted = model.marginal("b").score_samples(pd.DataFrame({"b": x}))
    assert_allclose(density, np.exp(wanted))
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("b", "Density")
    rug = display.ax_.collections[-1].get_segments()
    assert_array_equal([segment[0, 0] for segment in rug], FRAME["b"])


def test_contours_enclose_their_probabilities(model):
    _, ax = plt.subplots()
    display = DensityDisplay.from_estimator(
        model, features=["c", "a"], ax=ax, levels=[0.9, 0.5]
    )
    assert display.ax_ is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "a")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["50%", "90%"]
    draws = model.sample(4000, random_state=1)[:, [2, 0]]
    inner = display.contours_[0].get_paths()[0]
    # A sieve can only take whole regions, so it may enclose more.
    most = 0.8 if model.method_ == "sieve" else 0.53
    assert 0.47 < inner.contains_points(draws).mean() < most


def test_a_sieve_is_outlined():
    model = Density(n_regions=7).fit(ROWS[:, :2])
    ax = DensityDisplay.from_estimator(model, features=[1, 0]).ax_
    corners = np.array([path.vertices for path in ax.collections[-1].get_paths()])
    assert_array_equal(corners.min(axis=1), model.partition_.lower[:, ::-1])
    assert_array_equal(corners.max(axis=1), model.partition_.upper[:, ::-1])


def test_a_triangle(model):
    display = DensityDisplay.from_estimator(model, FRAME)
    assert (len(display.lines_), len(display.contours_)) == (3, 3)
    assert [ax.get_xlabel() for ax in display.axes_[-1]] == ["a", "b", "c"]
    assert [ax.get_ylabel() for ax in display.axes_[1:, 0]] == ["b", "c"]
    assert display.axes_[0, 1] is None
    assert display.axes_[1, 1].get_xlim() == display.axes_[2, 1].get_xlim()
    display.plot().figure_.canvas.draw()


def test_a_map_with_longitude_across():
    model = Density(bandwidth=0.05, metric="haversine").fit([[0.5, 2.0]])
    ax = DensityDisplay.from_estimator(model, features=[1, 0]).ax_
    centre = ax.collections[0].get_paths()[0].vertices.mean(axis=0)
    assert centre == pytest.approx([2, 0.5], abs=0.01)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x0")


def test_refusals():
    with pytest.raises(NotFittedError):
        DensityDisplay.from_estimator(Density())
    model = Density(bandwidth=1).fit(np.eye(9))
    for params, message in [
        ({}, "at most 8"),
        ({"features": 9}, "Unknown feature"),
        ({"features": 0, "levels": [0.5, 95]}, "between 0 and 1"),
        ({"features": 0, "X": ROWS}, "expecting 9 features"),
        ({"features": [0, 1, 2], "ax": plt.axes((0, 0, 1, 1))}, "subplot"),
    ]:
        with pytest.raises(ValueError, match=message):
            DensityDisplay.from_estimator(model, **params)


def test_matplotlib_is_imported_only_on_use():
    code = "import sys, skpartition; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
