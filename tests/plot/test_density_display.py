"""DensityDisplay."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skpartition import AdaptivePartitionDensity as Density
from skpartition import DensityDisplay

plt = pytest.importorskip("matplotlib.pyplot")
Outline = pytest.importorskip("matplotlib.path").Path
to_rgb = pytest.importorskip("matplotlib.colors").to_rgb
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


def enclosed(contours, k, points):
    """Which points lie in the contour of level k. Its bands may have holes."""
    bands = contours.get_paths()[: k + 1]
    rings = [Outline(ring) for band in bands for ring in band.to_polygons()]
    return sum(ring.contains_points(points).astype(int) for ring in rings) % 2 == 1


def texts(labels):
    return [label.get_text() for label in labels]


def bars(line):
    """The middle and the height of each."""
    x, y = (np.reshape(values, (-1, 4)) for values in line.get_data())
    return x.mean(axis=1), y.max(axis=1)


def pixels(figure):
    figure.canvas.draw()
    return np.array(figure.canvas.buffer_rgba())[..., :3].astype(int)


def colour_at(ax, x, y):
    image = pixels(ax.figure)
    across, up = ax.transData.transform((x, y)).astype(int)
    return image[len(image) - 1 - up, across]


@pytest.fixture(scope="module")
def shop():
    """Three kinds of order. A third are free, and the dearer ones have more items."""
    rng, n = np.random.default_rng(0), 3000
    kind = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    z = rng.normal(size=n)
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical.from_codes(kind, ["small", "_mid", "$big^$"]),
            "weight": 4 * kind + z,
            "paid": rng.lognormal(3, 1, n) * (rng.random(n) > 0.3),
            "items": np.array([1, 2, 5, 20])[rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])],
            "$gift^$": z + 0.5 * rng.normal(size=n) > 0,
            "depot": np.where(kind == 2, "far", "near"),
        }
    )
    return Density(max_partitions=0).fit(frame), frame


def test_contours_on_the_globe_count_by_area(rng):
    places = np.c_[rng.uniform(-0.2, 1.5, 300), rng.normal(0, 0.3, 300)]
    model = Density(bandwidth=0.1, metric="haversine").fit(places)
    (contours,) = DensityDisplay.from_estimator(model, levels=[0.5]).contours_
    share = enclosed(contours, 0, model.sample(4000, 1)).mean()
    assert share == pytest.approx(0.5, abs=0.03)


def test_a_flat_density_has_one_shade(checkerboard, rng):
    display = DensityDisplay.from_estimator(Density().fit(checkerboard(rng, 6000)))
    (contours,) = display.contours_
    assert [len(band.vertices) > 0 for band in contours.get_paths()] == [0, 0, 0, 1]
    middles = np.argwhere(np.ones((4, 4)))
    assert_array_equal(enclosed(contours, 3, middles + 0.5), middles.sum(1) % 2 == 0)
    assert texts(display.ax_.get_legend().get_texts()) == ["95%"]


def test_a_ridge_is_not_taken_for_flat(rng):
    model = Density().fit(np.c_[rng.random(3000), rng.normal(size=3000)])
    (contours,) = DensityDisplay.from_estimator(model).contours_
    draws = model.sample(4000, 1)
    shares = [enclosed(contours, k, draws).mean() for k in range(4)]
    assert_allclose(shares, [0.25, 0.5, 0.75, 0.95], atol=0.03)


def test_categories_are_bars_in_the_frames_order(shop):
    model, frame = shop
    display = DensityDisplay.from_estimator(model, frame, "kind")
    assert texts(display.ax_.get_xticklabels()) == ["small", "_mid", "$big^$"]
    assert display.ax_.get_ylabel() == "Probability"
    assert_allclose(bars(display.lines_[0]), [[0, 1, 2], [0.6, 0.3, 0.1]], atol=0.02)


def test_few_values_are_bars_at_those_values(shop):
    display = DensityDisplay.from_estimator(shop[0], features="items")
    shares = shop[1]["items"].value_counts(normalize=True).sort_index()
    assert_allclose(bars(display.lines_[0]), [shares.index, shares], atol=0.005)
    flag = DensityDisplay.from_estimator(shop[0], features="$gift^$")
    assert texts(flag.ax_.get_xticklabels()) == ["False", "True"]


@pytest.mark.parametrize(
    ("draw", "params", "height"),
    [
        (lambda rng: np.full(50, 7.5), {}, "Probability"),
        (lambda rng: rng.integers(1, 31, 3000) ** 2, {}, "Probability"),
        (lambda rng: rng.integers(1, 31, 3000), {}, "Density"),
        (lambda rng: rng.normal(0, 15, 30).round(), {}, "Density"),
        (lambda rng: rng.integers(0, 9, 300), {"resolution": 5}, "Density"),
        (lambda rng: rng.integers(0, 4, 300), {"bandwidth": 0.3}, "Density"),
    ],
    ids=["constant", "comb", "steps", "few rows", "smoothed", "kernel"],
)
def test_bars_are_for_a_density_that_lives_on_few_values(draw, params, height, rng):
    model = Density(**params).fit(draw(rng)[:, None])
    assert DensityDisplay.from_estimator(model).ax_.get_ylabel() == height


def test_only_the_commonest_of_many_categories_are_shown(rng):
    codes = np.r_[:100, np.arange(80, 100).repeat(30)]
    X = np.c_[codes, rng.normal(size=len(codes))]
    ax = DensityDisplay.from_estimator(Density(categorical_features=[0]).fit(X), X).ax_
    assert texts(ax.get_xticklabels()) == [f"{code}.0" for code in range(80, 100)]
    assert ax.get_xlabel() == "x0 (top 20 of 100)"
    assert len(ax.collections[-1].get_offsets()) == 20 * 31


@pytest.mark.parametrize("feature", ["kind", "$gift^$"])
def test_each_strip_holds_its_own_probabilities(shop, feature):
    model, _ = shop
    display = DensityDisplay.from_estimator(model, features=[feature, "weight"])
    draws = model.sample(20_000, 1)
    places = draws[feature].cat.codes if feature == "kind" else draws[feature]
    points = np.c_[places, draws["weight"]]
    for k, level in [(1, 0.5), (3, 0.95)]:
        inside = pd.Series(enclosed(display.contours_[0], k, points))
        assert_allclose(inside.groupby(places).mean(), level, atol=0.04)


def test_a_level_is_integrated_over_its_cell(rng):
    z = rng.normal(size=60)
    model = Density().fit(np.c_[z.round(), z + 0.4 * rng.normal(size=60)])
    display = DensityDisplay.from_estimator(model, hue=0)
    names = texts(display.ax_.get_legend().get_texts())
    x, density = display.lines_[names.index("0")].get_data()
    across = np.linspace(-0.5, 0.5, 201)[1::2]
    wanted = [np.exp(model.score_samples(np.c_[np.full_like(x, u), x])) for u in across]
    assert_allclose(density, np.mean(wanted, axis=0), atol=0.02 * density.max())


def test_a_tiles_area_is_its_probability(shop):
    model, frame = shop
    (tiles,) = DensityDisplay.from_estimator(model, None, ["items", "kind"]).contours_
    areas = np.array([np.ptp(p.vertices, axis=0).prod() for p in tiles.get_paths()])
    wanted = pd.crosstab(frame["items"], frame["kind"], normalize=True)
    assert_allclose(areas / areas.sum(), wanted.to_numpy().ravel(), atol=0.015)


def test_a_point_mass_is_a_stem_beside_the_curve(shop):
    model, frame = shop
    display = DensityDisplay.from_estimator(model, features="paid")
    (label,) = display.ax_.texts
    assert label.xy[0] == 0
    share = np.mean(frame["paid"] == 0)
    assert float(label.get_text()[:-1]) == pytest.approx(100 * share, abs=1.5)
    peak = 0.7 * stats.lognorm(1, scale=np.exp(3)).pdf(np.exp(2))
    assert display.ax_.get_ylim()[1] == pytest.approx(peak, rel=0.25)


def test_point_masses_on_bounds(rng):
    model = Density(bounds=(-1, 1)).fit(rng.normal(size=(2000, 1)).clip(-1, 1))
    ax = DensityDisplay.from_estimator(model).ax_
    assert [label.xy[0] for label in ax.texts] == [-1, 1]
    assert ax.get_ylim()[1] < 0.5


def test_a_steep_peak_is_no_point_mass(rng):
    model = Density().fit(rng.lognormal(0, 3, (80, 1)))
    assert not DensityDisplay.from_estimator(model).ax_.texts


def test_a_point_mass_is_a_visible_band_of_a_pair(shop):
    model, _ = shop
    display = DensityDisplay.from_estimator(model, features=["paid", "weight"])
    draws = model.sample(8000, 1)[["paid", "weight"]].to_numpy()
    shares = [enclosed(display.contours_[0], k, draws).mean() for k in (1, 3)]
    assert_allclose(shares, [0.5, 0.95], atol=0.03)
    beside = [[-0.01 * np.ptp(display.ax_.get_xlim()), 0]]
    assert enclosed(display.contours_[0], 1, beside).all()


def test_a_hue_splits_each_panel(shop):
    model, frame = shop
    features = ["weight", "paid", "items"]
    display = DensityDisplay.from_estimator(model, frame, features, hue="kind")
    assert (len(display.lines_), len(display.contours_)) == (9, 9)
    legend = display.ax_.get_legend()
    assert legend.get_title().get_text() == "kind"
    assert texts(legend.get_texts())[:3] == ["small", "_mid", "$big^$"]
    dots = display.axes_[1, 0].collections[-1]
    for k, share in enumerate([0.6, 0.3, 0.1]):
        x, density = display.lines_[k].get_data()
        assert integrate.trapezoid(density, x) == pytest.approx(share, abs=0.02)
        mean = integrate.trapezoid(x * density, x) / integrate.trapezoid(density, x)
        assert mean == pytest.approx(4 * k, abs=0.2)
        colour = to_rgb(display.lines_[k].get_color())
        assert legend.get_patches()[k].get_facecolor()[:3] == colour
        own = (dots.get_facecolors()[:, :3] == colour).all(axis=1)
        assert dots.get_offsets()[own, 0].mean() == pytest.approx(4 * k, abs=0.2)


def test_a_colour_has_no_strip_where_it_was_never_seen(shop):
    display = DensityDisplay.from_estimator(
        shop[0], None, ["depot", "weight"], hue="kind"
    )
    places = [
        np.unique(contours.get_paths()[-1].vertices[:, 0].round()).tolist()
        for contours in display.contours_
    ]
    assert places == [[1], [1], [0]]


def test_a_log_axis_shows_the_density_per_decade(rng):
    X = 10 ** rng.normal([2, 0], 0.5, (3000, 2))
    model = Density().fit(X)
    display = DensityDisplay.from_estimator(model, X, 0, log_scale=0)
    x, density = display.lines_[0].get_data()
    assert display.ax_.get_xscale() == "log"
    assert_allclose(density, stats.norm.pdf(np.log10(x), 2, 0.5), atol=0.05)
    (contours,) = DensityDisplay.from_estimator(model, log_scale=[0, 1]).contours_
    assert enclosed(contours, 1, X).mean() == pytest.approx(0.5, abs=0.03)
    assert enclosed(contours, 0, [[100, 1]]).all()


def test_a_log_axis_has_room_for_zero(shop):
    display = DensityDisplay.from_estimator(*shop, "paid", log_scale="paid")
    ax, (x, density) = display.ax_, display.lines_[0].get_data()
    assert ax.get_xlim()[0] < 0 == ax.texts[0].xy[0]
    on_page = ax.transData.transform(np.c_[np.r_[x, 1e5, 1e6], np.r_[density, 0, 0]])
    decades = on_page[:-2, 0] / (on_page[-1, 0] - on_page[-2, 0])
    assert integrate.trapezoid(density, decades) == pytest.approx(0.7, abs=0.02)


def test_dates_durations_and_cycles_with_gaps(rng):
    from matplotlib.dates import num2date

    days, minutes = rng.normal([0, 60], [300, 10], (500, 2)).T
    frame = pd.DataFrame(
        {
            "when": pd.Timestamp("2010-07-01") + pd.to_timedelta(days, "D"),
            "wait": pd.to_timedelta(minutes, "min"),
            "hour": rng.normal(0, 2, 500),
        }
    ).mask(rng.random((500, 3)) < 0.1)
    model = Density(periods={"hour": 24}).fit(frame)
    display = DensityDisplay.from_estimator(model, frame)
    when, wait, hour = display.axes_[-1]
    assert "2010" in texts(when.get_xticklabels())
    assert wait.get_xlabel() == "wait (min)"
    assert hour.get_xticks().tolist() == [0, 6, 12, 18, 24]
    curves = [line.get_data() for line in display.lines_]
    assert_allclose([integrate.trapezoid(y, x) for x, y in curves], 1, atol=0.01)
    peaks = [x[y.argmax()] for x, y in curves]
    assert (num2date(peaks[0]).year, round(peaks[1], -1)) == (2010, 60)
    whole = frame[["when", "wait"]].notna().all(axis=1).sum()
    assert len(display.axes_[1, 0].collections[-1].get_offsets()) == whole


def test_levels_on_a_cycle_share_its_seam(rng):
    model = Density(periods={0: 7}).fit(rng.integers(0, 7, (3000, 1)))
    (line,) = DensityDisplay.from_estimator(model).lines_
    assert_allclose(bars(line), [range(7), [1 / 7] * 7], atol=0.02)


def test_labels_are_plain_text(shop):
    # As mathtext, the name "$gift^$" and the category "$big^$" would raise.
    for features, hue in [(["kind", "$gift^$"], None), (1, "kind"), (1, "$gift^$")]:
        display = DensityDisplay.from_estimator(*shop, features, hue=hue)
        assert pixels(display.figure_).std() > 0


def test_points_do_not_hide_the_contours(model):
    heap = pd.DataFrame([[0, 50, 5]] * 2000, columns=FRAME.columns)
    bare, marked = (
        colour_at(DensityDisplay.from_estimator(model, X, ["a", "b"]).ax_, 0, 50)
        for X in (None, heap)
    )
    blue, grey = np.ptp(bare), np.ptp(marked)
    assert grey > 0.9 * blue > 0


@pytest.mark.parametrize("style", ["default", "dark_background"])
def test_shades_fade_into_the_background(style):
    model = Density(bandwidth=1).fit([[0, 0]])
    with plt.style.context(style):
        ax = DensityDisplay.from_estimator(model).ax_
        ground, own = 255 * np.array([to_rgb(ax.get_facecolor()), to_rgb("C0")])
        colours = np.array([colour_at(ax, x, 0) for x in (0, 1, 1.4, 2, 2.7)])
    assert_allclose(colours[[0, -1]], [own, ground], atol=15)
    assert (np.diff(np.abs(colours - ground).sum(axis=1)) < 0).all()


def test_a_curve_keeps_the_style_that_it_was_drawn_in():
    with plt.style.context("dark_background"):
        display = DensityDisplay.from_estimator(Density(bandwidth=1).fit([[0]]))
        wanted = to_rgb("C0")
    assert to_rgb(display.lines_[0].get_color()) == wanted != to_rgb("C0")


def test_arrays_of_axes():
    display = DensityDisplay.from_estimator(Density(bandwidth=1).fit(FRAME))
    figure, square = plt.subplots(3, 3)
    display.plot(square)
    assert display.figure_ is figure
    assert len(figure.axes) == 9
    assert_array_equal(display.axes_, np.where(np.tri(3), square, None))
    assert_array_equal([[ax.axison for ax in row] for row in square], np.tri(3))
    assert display.ax_.get_legend() is not None
    row = plt.subplots(2, 3)[1]
    display.plot(row.tolist())
    names = [ax.get_xlabel() + " " + ax.get_ylabel() for ax in row.flat]
    assert names == ["a Density", "a b", "b Density", "a c", "b c", "c Density"]
    for wrong in (row[0], [], "axes", [figure] * 6):
        with pytest.raises(ValueError, match="one for each of the 6 panel"):
            display.plot(wrong)


def test_models_of_format_1_are_drawn():
    saved = Path(__file__).parents[1] / "density" / "format_1.pkl"
    for model, *_ in pickle.loads(saved.read_bytes()):
        display = DensityDisplay.from_estimator(model, features=0)
        x, density = display.lines_[0].get_data()
        assert integrate.trapezoid(density, x) == pytest.approx(1, abs=0.02)


def test_refusals_of_hue_and_log_scale(shop):
    for params, message in [
        ({"hue": "weight"}, "at most 10 levels.*'weight' is continuous"),
        ({"hue": "kind", "features": ["kind", 1]}, "'kind' is the hue"),
        ({"hue": "size"}, "Unknown feature"),
        ({"log_scale": "kind"}, "'kind' is a category"),
        ({"log_scale": True}, "by index or by name"),
    ]:
        with pytest.raises(ValueError, match=message):
            DensityDisplay.from_estimator(shop[0], **params)
    many = Density().fit(np.arange(900).reshape(-1, 2) % 13)
    with pytest.raises(ValueError, match="at most 10 levels"):
        DensityDisplay.from_estimator(many, hue=1)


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


def test_a_search_or_a_frozen_estimator_is_drawn_and_a_pipeline_is_named(rng):
    X = rng.normal(size=(60, 1))
    search = GridSearchCV(Density(), {"bandwidth": [0.3, 5]}).fit(X)
    expected = DensityDisplay.from_estimator(search.best_estimator_, X)
    for wrapper in search, FrozenEstimator(search):
        display = DensityDisplay.from_estimator(wrapper, X)
        assert_allclose(display.lines_[0].get_ydata(), expected.lines_[0].get_ydata())
    with pytest.raises(TypeError, match="Pipeline, pass its last step"):
        DensityDisplay.from_estimator(make_pipeline(Density()).fit(X), X)
