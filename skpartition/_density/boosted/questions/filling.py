"""Fill the missing values of many rows, from the query's weighted draws."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skpartition._parallel import ordered_map, row_chunks
from skpartition._typing import Floats

from ..mixture import by_pattern
from ..model import BoostedModel
from ..warp import CHUNK_ROWS
from .query import Query, relative_weights
from .view import MAX_REDRAWS

# Their mean adds under 0.5% to the error of a filled value. Corrections make a draw ten
# times as costly, and the fewer add about 1%.
N_DRAWS, N_CORRECTED_DRAWS = 128, 32
MAX_VOTED_LEVELS = 16  # the draws would not try each level of a larger category


def map_completions(
    function: Callable[[Floats, Floats, Floats], Floats],
    query: Query,
    X: Floats,
    n_draws: int,
    n_jobs: int | None,
) -> Floats:
    """``function(rows, draws, weights)``, for one or more rows with missing values.

    The draws are complete rows, of shape (n_rows, n_draws, n_features). They follow the
    model given each row, under weights that add up to 1 for it.
    """
    points, order = query.points(n_draws), by_pattern(np.isnan(X))

    def run(chunk: slice) -> Floats:
        rows = X[order[chunk]]
        Z, log_weights = query.draw(rows, points, n_draws, True)
        draws = np.where(np.isnan(rows)[:, None], query.rows_of(Z), rows[:, None])
        weights = relative_weights(log_weights)
        return function(rows, draws, weights / weights.sum(axis=1, keepdims=True))

    results = ordered_map(run, row_chunks(len(X), CHUNK_ROWS // n_draws), n_jobs)
    return np.concatenate(results)[np.argsort(order)]


def expected_rows(model: BoostedModel, X: Floats, n_jobs: int | None) -> Floats:
    """Each missing value's mean, likeliest category, or mean direction on a cycle."""
    missing, filled = np.isnan(X), X.copy()
    n_missing, sizes = missing.sum(axis=1), model.warp.n_categories
    # To score each level is exact, and for a row's only missing value it is no slower.
    is_scored = missing & (
        sizes > np.where(n_missing > 1, MAX_VOTED_LEVELS, 0)[:, None]
    )
    if (rows := (missing & ~is_scored).any(axis=1)).any():
        n_draws = N_CORRECTED_DRAWS if model.warp.corrections else N_DRAWS
        centres = partial(_centres, model)
        filled[rows] = map_completions(centres, model.query, X[rows], n_draws, n_jobs)
    for j in np.flatnonzero(is_scored.any(axis=0)).tolist():
        filled[is_scored[:, j], j] = _likeliest(model, X[is_scored[:, j]], j, n_jobs)
    return filled


def _likeliest(model: BoostedModel, X: Floats, j: int, n_jobs: int | None) -> Floats:
    size = int(model.warp.n_categories[j])

    def best(chunk: slice) -> Floats:
        choices = X[chunk].repeat(size, axis=0)
        choices[:, j] = np.arange(len(choices)) % size
        # The levels share one slot's few draws, so most of their errors cancel.
        scores = model.query.log_density(choices, np.zeros(len(choices), np.intp))
        return scores.reshape(-1, size).argmax(axis=1).astype(np.float64)

    chunks = row_chunks(len(X), CHUNK_ROWS // size + 1)
    return np.concatenate(ordered_map(best, chunks, n_jobs))


def _centres(model: BoostedModel, X: Floats, draws: Floats, weights: Floats) -> Floats:
    missing, filled, deviations = np.isnan(X), X.copy(), np.zeros(X.shape)
    for j in np.flatnonzero(missing.any(axis=0)).tolist():
        rows = missing[:, j]
        filled[rows, j] = _centre(model, j, draws[rows, :, j], weights[rows])
        deviations[rows, j] = np.ptp(draws[rows, :, j], axis=1)
    if model.recorder and len(relations := model.recorder.relations):
        filled = _onto_relations(filled, deviations, relations)
    return np.where(missing, filled.clip(*_ranges(model)), X)


def _centre(model: BoostedModel, j: int, draws: Floats, weights: Floats) -> Floats:
    if size := model.warp.n_categories[j]:
        cells = draws.astype(np.intp) + size * np.arange(len(draws))[:, None]
        shares = np.bincount(cells.ravel(), weights.ravel(), size * len(draws))
        return shares.reshape(-1, size).argmax(axis=1).astype(np.float64)
    if model.cycles and (period := model.cycles.periods[j]):
        directions = (weights * np.exp(2j * np.pi * draws / period)).sum(axis=1)
        return np.angle(directions) * period / (2 * np.pi) % period
    if atoms := model.atoms(j):  # where in its cell a draw lies is only noise
        draws = atoms.recorded(draws)
    # Measured from one draw, the mean of equal draws is exactly their value.
    return draws[:, 0] + (weights * (draws - draws[:, :1])).sum(axis=1)


def _onto_relations(X: Floats, deviations: Floats, relations: Floats) -> Floats:
    """The nearest rows that keep the exact relations, in each value's deviations."""
    slopes = relations[:, :-1] * deviations[:, None]
    units = np.abs(slopes).max(axis=2) + 1e-300
    excess = X @ relations[:, :-1].T + relations[:, -1]
    excess[~slopes.any(axis=2)] = 0
    steps = np.linalg.pinv(slopes / units[..., None], rtol=1e-6)
    return X - deviations * np.matvec(steps, excess / units)


def _ranges(model: BoostedModel) -> Floats:
    """(2, n_features): a discrete number keeps its range, and an amount its sign."""
    ranges = model.warp.bounds.copy()
    for j, margin in enumerate(model.recorder.margins if model.recorder else []):
        if (atoms := model.atoms(j)) and atoms.is_discrete:
            ranges[j] = atoms.values[[0, -1]]
        elif margin.recorded[0] >= 0:
            ranges[j, 0] = max(ranges[j, 0], 0)
    return ranges.T


def drawn_rows(model: BoostedModel, X: Floats, rng: np.random.Generator) -> Floats:
    """Each row's missing values, drawn together as they would have been recorded."""
    filled, known = X.copy(), ~np.isnan(X)
    pending = np.flatnonzero(~known.all(axis=1))
    for _ in range(MAX_REDRAWS):
        if not len(pending):
            break
        chunks = row_chunks(len(pending), CHUNK_ROWS // N_DRAWS)
        draws = np.vstack([_draw(model.query, X[pending[c]], rng) for c in chunks])
        filled[pending], is_valid = model.record(draws, known[pending], rng)
        pending = pending[~is_valid]
    return filled


def _draw(query: Query, X: Floats, rng: np.random.Generator) -> Floats:
    """One of each row's draws, picked by weight."""
    wanted = query.must_weigh_all
    n_draws = N_DRAWS if query.is_open(X, wanted).any() else 1
    points = query.random_points(len(X) * n_draws, rng)
    Z, log_weights = query.draw(X, points, n_draws, wanted)
    picked = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)
    draws = query.finish(X, Z[np.arange(len(X)), picked], rng.random(X.shape))
    return np.where(np.isnan(X), draws, X)
