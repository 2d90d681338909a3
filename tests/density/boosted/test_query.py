"""Every question, against sums over a grid of the whole rows' density."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from skpartition import AdaptivePartitionDensity as Density
from skpartition._columns import Column
from skpartition._density.boosted import BoostedModel, Region, drawn_rows, expected_rows
from skpartition._density.boosted.correction import Correction
from skpartition._density.boosted.linear_terms import LinearTerms
from skpartition._density.boosted.mixture import Mixture
from skpartition._density.boosted.regression import Regression
from skpartition._density.boosted.spline import identity, tabulate
from skpartition._density.boosted.warp import Warp
from skpartition._density.predictive import predict_feature
from skpartition._partition._select import assemble
from skpartition._partition.flow import Flow
from skpartition._partition.forest import Forest
from skpartition._partition.tree import LEAF

ENDS = np.array([-50.0, 50])
LINE = tabulate(ENDS, ENDS, np.ones(2), np.ones(2))
GRID, STEP = np.arange(-7 + 0.01, 7, 0.02), 0.02
AXES = [np.arange(2), np.arange(3), GRID, GRID]
ROW, GAP, INF = np.array([1, 2, 0.5, -0.3]), np.nan, np.inf
REGRESSION = Regression(
    [3, 1, 2],
    [
        np.array([[-3.0, -1, 2.6], [-4, -1, 2]]),
        np.array([[0.0, 1, 2], [-0.5, 0, 0.4]]),
        np.array([[-2.0, 2], [1, -1]]),
    ],
    np.array([[0.7, 0.3], [0, 0.3], [0.5, 1.2]]),
    0.6,
)


def stump(feature, threshold, values):
    tree = assemble(4, [(feature, threshold, 1), (LEAF, 0, 0), (LEAF, 0, 0)])
    return Forest([tree], np.array(values, dtype=float))


def line(feature, values):
    curve = np.int32([feature]), np.int32([2]), np.array([0.0, 1])
    return LinearTerms(*curve, np.array(values))


@pytest.fixture(params=list(product([False, True], repeat=2)), ids=str)
def model(request, rng):
    """Two categories and two numbers, with or without corrections and bounds."""
    corrected, bounded = request.param
    roots = 0.5 * rng.standard_normal((4, 2, 2))
    covariances = roots @ roots.transpose(0, 2, 1) + 0.2 * np.eye(2)
    normals = rng.dirichlet(np.full(4, 5)), rng.normal(size=(4, 2))
    whitening = np.linalg.inv(np.linalg.cholesky(covariances))
    table = np.hstack([rng.dirichlet(np.full(size, 2), 4) for size in (2, 3)])
    mixture = Mixture.of([2, 3], 0, *normals, whitening, [0, 1], [2, 3], table)
    corrections = [
        Correction(
            1,
            np.array([0.5, 1.5]),
            odds=stump(0, 0.5, [[1, 0, -1], [0, 0.5, 0]]),
        ),
        Correction(2, np.empty(0), stump(1, 0.5, [[0.5, -0.3], [-0.2, 0.1]])),
        Correction(
            3,
            np.array([0.0]),
            stump(2, 0.2, [[-0.4, 0], [0.3, -0.2]]),
            stump(0, 0.5, [[0.7, 0], [0, 0.4]]),
            REGRESSION,
        ),
    ]
    bounds = np.tile([-np.inf, np.inf], (4, 1))
    if bounded:  # a column that meets a bound is never shifted
        bounds[2] = -1, 2
        del corrections[1]
    splines = [identity(2), identity(3), LINE, LINE]
    warp = Warp(splines, [mixture], bounds, corrections[: 3 * corrected])
    return BoostedModel(warp, Flow(4, [], []), np.zeros(4))


def on_grid(model, *axes):
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).astype(float)
    return np.exp(model.log_density(mesh.reshape(-1, 4))).reshape(mesh.shape[:-1])


def test_density_adds_up_to_one_and_matches_the_draws(model, rng):
    masses = on_grid(model, range(2), range(3), GRID, GRID) * STEP**2
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    expected = masses.reshape(2, 3, 14, 50, 14, 50).sum(axis=(3, 5))
    edges = [np.arange(3) - 0.5, np.arange(4) - 0.5, *[np.arange(-7, 8)] * 2]
    observed = np.histogramdd(model.sample(60_000, rng), edges)[0]
    common = expected > 2e-4
    result = stats.chisquare(
        observed[common],
        observed[common].sum() * expected[common] / expected[common].sum(),
    )
    assert result.pvalue > 1e-3


@pytest.mark.parametrize(
    "gaps", [[0], [1], [2], [3], [0, 2], [1, 3], [2, 3], [0, 1, 2]]
)
def test_gaps_match_a_sum_over_a_grid(gaps, model):
    row, axes = np.array([1, 2, 0.5, -0.3]), [range(2), range(3), GRID, GRID]
    axes = [axes[j] if j in gaps else [row[j]] for j in range(4)]
    expected = on_grid(model, *axes).sum() * STEP ** len({2, 3} & set(gaps))
    row[gaps] = np.nan
    is_closed = not model.warp.is_changed.any()
    assert model.log_density(row[None]) == pytest.approx(
        np.log(expected), abs=1e-4 if is_closed else 0.03
    )


@pytest.mark.parametrize("kind", ["pairs", "boxes"])
def test_gaps_in_trees_of_pairs_and_in_boxes(kind, chain, checkerboard, rng):
    X = chain(rng, 400, 5) if kind == "pairs" else checkerboard(rng, 3000)
    model = Density().fit(X)
    assert model._model.flow.trees or model._model.warp.mixtures[-1].n_given
    for j, row in enumerate(X[: X.shape[1]]):
        rows = np.tile(row, (len(GRID) + 1, 1))
        rows[:, j] = np.r_[np.nan, GRID]
        gap, *scores = model.score_samples(rows)
        assert gap == pytest.approx(special.logsumexp(scores) + np.log(STEP), abs=0.1)


def test_a_tight_child_pins_its_missing_parent(chain, rng):
    X = chain(rng, 600, 4)
    X = np.c_[X, rng.normal(np.exp(X[:, 2]), 1e-3)]
    model = Density().fit(X)
    assert model._model.warp.pairs
    for j in 2, 4:
        rows = np.where(np.arange(5) == j, GAP, X[:100])
        assert np.median(np.abs(model.predictive(rows, j).mean() - X[:100, j])) < 0.01
        filled = expected_rows(model._model, rows, None)
        assert np.median(np.abs(filled - X[:100])[:, j]) < 0.01


def test_linear_terms_with_a_category_after_a_number(model, rng):
    mixture = replace(model.warp.mixtures[0], label_places=np.array([0, 1], np.int32))
    later = Correction(1, np.array([0.5, 1.5]), odds_terms=line(2, [[2.0], [-2]]))
    terms = line(2, [[0.3], [-0.2]]), line(1, [[-0.3], [0.2]])
    last = Correction(3, np.array([0.0]), shape_terms=terms[0], odds_terms=terms[1])
    warp = replace(model.warp, mixtures=[mixture], corrections=[later, last])
    model = replace(model, warp=warp)
    assert warp.order == [0, 2, 1, 3]
    masses = on_grid(model, *AXES) * STEP**2
    assert masses.sum() == pytest.approx(1, abs=1e-4)
    draws = model.sample(20_000, rng)
    drawn = np.mean((draws[:, 1] == 0) & (draws[:, 2] < 0.5))
    assert drawn == pytest.approx(masses[:, 0, GRID < 0.5].sum(), abs=0.015)
    drawn = np.mean((draws[:, 2] > 0.5) & (draws[:, 3] < 0))
    assert drawn == pytest.approx(
        masses[:, :, GRID > 0.5][..., GRID < 0].sum(), abs=0.015
    )
    expected = np.log(on_grid(model, [1], [2], GRID, [-0.3]).sum() * STEP)
    score = model.log_density(np.array([[1, 2, GAP, -0.3]]))
    assert score == pytest.approx(expected, abs=0.03)


def test_a_correction_may_cut_only_earlier_columns(model):
    backward = Correction(2, np.empty(0), stump(3, 0, [[0, 0], [1, 0]]))
    with pytest.raises(ValueError, match="not earlier"):
        replace(model.warp, corrections=[backward])


def tolerance(model, closed, changed):
    return changed if model.warp.is_changed.any() else closed


GRIDS = {}  # A whole grid has three million cells, and many tests need the same ones.


def masses_given(model, row):
    """Each grid cell's probability, with an axis for each gap of the row."""
    key = len(model.warp.corrections), model.warp.bounded, str(row)
    if key not in GRIDS:
        axes = (a if np.isnan(x) else [x] for a, x in zip(AXES, row, strict=True))
        GRIDS[key] = on_grid(model, *axes)
    return GRIDS[key] / GRIDS[key].sum()


def margin_of(masses, j):
    return masses.sum(axis=tuple({0, 1, 2, 3} - {j}))


@pytest.mark.parametrize("gaps", [[], [0], [1], [0, 1]], ids=str)
@pytest.mark.parametrize("j", [2, 3])
def test_the_law_of_a_number(j, gaps, model, rng):
    rows = np.array([ROW, [0, 0, GAP, GAP], [0, 1, -0.9, 2.5]])
    rows[:, [j, *gaps]] = GAP
    law, error = (
        predict_feature(model.view, rows, j, Column(j), None),
        tolerance(model, 1e-3, 0.04),
    )
    masses = np.array([margin_of(masses_given(model, row), j) for row in rows])
    levels, edges = masses.cumsum(axis=1), GRID + STEP / 2
    assert_allclose(law.cdf(edges[None]), levels, atol=error)
    assert_allclose(law.cdf(edges[None])[0], levels[0], atol=error / 4)  # no draws
    q = np.array([[1e-3, 0.1, 0.5, 0.97]])
    assert_allclose(law.cdf(law.ppf(q)), q.repeat(3, axis=0), atol=1e-6)
    means = masses @ GRID
    assert_allclose(law.mean(), means, atol=1.5 * error)
    assert_allclose(law.std(), np.sqrt(masses @ GRID**2 - means**2), atol=1.5 * error)
    assert_allclose(
        law.logpdf(GRID[380]), np.log(masses[:, 380] / STEP), atol=2 * error
    )
    draws = law.sample(2000, rng)
    assert stats.kstest(law.cdf(draws).ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("gaps", [[], [2], [0, 1, 3]], ids=str)
@pytest.mark.parametrize("j", [0, 1])
def test_the_law_of_a_category(j, gaps, model):
    row, column = ROW.copy(), Column(j, "category", AXES[j].tolist())
    row[[j, *gaps]] = GAP
    law = predict_feature(model.view, row[None], j, column, None)
    expected = margin_of(masses_given(model, row), j)
    assert_allclose(law.probabilities[0], expected, atol=tolerance(model, 1e-4, 0.01))


CONDITIONS = {
    "none": ([GAP] * 4, {}, {}),
    "value": ([GAP, 2, GAP, GAP], {}, {}),
    "range": ([GAP] * 4, {2: (1.2, INF)}, {}),
    "ranges": ([0, GAP, GAP, GAP], {2: (-0.5, 1), 3: (-INF, -1)}, {}),
    "set": ([GAP, GAP, 0.5, GAP], {3: (0, 3)}, {1: [True, False, True]}),
}


@pytest.fixture(params=CONDITIONS)
def conditioned(request, model):
    """A view, and the masses of the grid's cells under its condition."""
    values, ranges, sets = CONDITIONS[request.param]
    region = Region.everywhere(4)
    masses = masses_given(model, values)
    for j, (low, high) in ranges.items():
        region.bounds[j] = low, high
        np.moveaxis(masses, j, 0)[(low > GRID) | (high < GRID)] = 0
    for j, codes in sets.items():
        region.allowed[j] = np.array(codes)
        np.moveaxis(masses, j, 0)[~region.allowed[j]] = 0
    return model.view.conditional(
        np.array(values, float), region
    ), masses / masses.sum()


def test_each_feature_of_a_conditional(conditioned, model, rng):
    view, masses = conditioned
    draws, error = view.sample(20_000, rng), tolerance(model, 2e-3, 0.01)
    for k, j in enumerate(view.kept.tolist()):
        alone, expected = view.marginal(np.array([k])), margin_of(masses, j)
        heights = np.exp(alone.log_density(AXES[j][:, None].astype(float)))
        edges = AXES[j] + (STEP if j > 1 else 1) / 2
        assert_allclose(
            heights.cumsum() * (STEP if j > 1 else 1), expected.cumsum(), atol=error
        )
        if j > 1:
            assert_allclose(alone.cdf(edges), expected.cumsum(), atol=error)
        below = np.searchsorted(np.sort(draws[:, k]), edges) / len(draws)
        assert_allclose(below, expected.cumsum(), atol=0.015)


def test_scores_of_a_conditional(conditioned, model, rng):
    view, masses = conditioned
    for features in np.arange(view.n_features), np.array([view.n_features - 1, 0]):
        kept = view.kept[features].tolist()
        cells = masses.sum(axis=tuple({0, 1, 2, 3} - set(kept)))
        cells = cells.transpose(np.argsort(np.argsort(kept)))
        chosen = np.unravel_index(
            rng.choice(cells.size, 5, p=cells.ravel()), cells.shape
        )
        rows = np.column_stack(
            [AXES[j][at] for j, at in zip(kept, chosen, strict=True)]
        )
        expected = np.log(cells[chosen] / STEP ** len({2, 3} & set(kept)))
        scores = view.marginal(features).log_density(rows.astype(float))
        assert_allclose(scores, expected, atol=tolerance(model, 0.03, 0.05))


def test_boxes_of_a_conditional(conditioned):
    view, masses = conditioned
    lower, upper = np.array([[-INF, -INF, -0.2, -2], [INF, INF, 1.5, 1]])[:, view.kept]
    masses = masses[..., (GRID > -2) & (GRID < 1)]
    if 2 in view.kept:
        masses = masses[:, :, (GRID > -0.2) & (GRID < 1.5)]
    assert view.probability(lower, upper) == pytest.approx(
        masses.sum(), abs=2e-3 if view.is_conditional else 1e-3
    )


def test_a_rare_box_is_right_relative_to_its_mass(model):
    masses = masses_given(model, [GAP] * 4)[:, :, GRID < -0.8][..., GRID > 4]
    lower, upper = np.array([[-INF, -INF, -INF, 4], [INF, INF, -0.8, INF]])
    assert masses.sum() < 1e-3
    assert model.probability(lower, upper) == pytest.approx(masses.sum(), rel=0.1)


def test_filled_gaps(model, rng):
    row = np.array([GAP, GAP, GAP, -0.3])
    shares = [margin_of(masses_given(model, row), j) for j in range(3)]
    filled = expected_rows(model, row[None], None)[0]
    assert_allclose(filled[2:], [shares[2] @ GRID, -0.3], atol=0.06)
    for j in 0, 1:  # a near tie may go either way
        assert shares[j][int(filled[j])] > shares[j].max() - 0.08
    draws = drawn_rows(model, np.tile(row, (3000, 1)), rng)
    assert_allclose(np.bincount(draws[:, 1].astype(int)) / 3000, shares[1], atol=0.03)
    assert (
        stats.kstest(
            draws[:, 2], lambda x: np.interp(x, GRID + STEP / 2, shares[2].cumsum())
        ).pvalue
        > 1e-3
    )


@pytest.mark.parametrize("gaps", [[0], [2], [0, 3], [1, 2], [0, 1, 2]], ids=str)
def test_the_two_proposals_together_give_the_density(gaps, model):
    row = ROW.copy()
    row[gaps] = GAP
    axes = (a if np.isnan(x) else [x] for a, x in zip(AXES, row, strict=True))
    expected = on_grid(model, *axes).sum() * STEP ** len({2, 3} & set(gaps))
    query = replace(model.query, max_divergence=-1)
    weights = np.exp(query.log_weights(row[None], query.points(4096)))
    assert weights.mean() == pytest.approx(expected, rel=0.01)


def test_missing_categories_alone_are_summed_exactly(model):
    expected = on_grid(model, *AXES[:2], [0.5], [-0.3]).sum()
    score = model.log_density(np.array([[GAP, GAP, 0.5, -0.3]]))
    assert score == pytest.approx(np.log(expected), abs=1e-9)
