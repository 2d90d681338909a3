"""Fill the gaps of many rows, from the query's weighted draws."""

import numpy as np

from skpartition._parallel import ordered_map, row_chunks
from skpartition._typing import Floats

from ..mixture import by_pattern
from ..warp import CHUNK_ROWS
from .query import Query, relative_weights

# Their mean adds under 0.5% to the error of a filled value. Corrections make a draw ten
# times as costly, and the fewer add about 1%.
N_DRAWS, N_CORRECTED_DRAWS = 128, 32


def expected_rows(query: Query, X: Floats, n_jobs: int | None) -> Floats:
    """Each gap's mean, its likeliest category, or its mean direction on a cycle."""
    gaps, filled = np.isnan(X), X.copy()
    n_draws = N_CORRECTED_DRAWS if query.warp.corrections else N_DRAWS
    points, order = query.points(n_draws), by_pattern(gaps)
    order = order[gaps[order].any(axis=1)]

    def fill(chunk: slice) -> None:
        rows = order[chunk]
        Z, log_weights = query.draw(X[rows], points, n_draws, True)
        draws, weights = query.rows_of(Z), relative_weights(log_weights)
        weights /= weights.sum(axis=1, keepdims=True)
        for j in np.flatnonzero(gaps[rows].any(axis=0)).tolist():
            lost = gaps[rows, j]
            filled[rows[lost], j] = _centre(query, j, draws[lost, :, j], weights[lost])

    ordered_map(fill, row_chunks(len(order), CHUNK_ROWS // n_draws), n_jobs)
    return filled


def _centre(query: Query, j: int, draws: Floats, weights: Floats) -> Floats:
    if size := query.warp.n_categories[j]:
        cells = draws.astype(np.intp) + size * np.arange(len(draws))[:, None]
        shares = np.bincount(cells.ravel(), weights.ravel(), size * len(draws))
        return shares.reshape(-1, size).argmax(axis=1).astype(np.float64)
    if query.cycles and (period := query.cycles.periods[j]):
        directions = (weights * np.exp(2j * np.pi * draws / period)).sum(axis=1)
        return np.angle(directions) * period / (2 * np.pi) % period
    return (weights * draws).sum(axis=1)


def drawn_rows(query: Query, X: Floats, rng: np.random.Generator) -> Floats:
    """The gaps of each row drawn together: one of its draws, picked by weight."""
    filled, gappy = X.copy(), np.flatnonzero(np.isnan(X).any(axis=1))
    for chunk in row_chunks(len(gappy), CHUNK_ROWS // N_DRAWS):
        rows = X[gappy[chunk]]
        wanted = query.must_weigh_all
        n_draws = N_DRAWS if query.is_open(rows, wanted).any() else 1
        points = query.random_points(len(rows) * n_draws, rng)
        Z, log_weights = query.draw(rows, points, n_draws, wanted)
        picked = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=1)
        draws = query.finish(
            rows, Z[np.arange(len(rows)), picked], rng.random(rows.shape)
        )
        filled[gappy[chunk]] = np.where(np.isnan(rows), draws, rows)
    return filled
