"""The one question: the density of the known part of a row, with the rest summed out.

The mixtures answer it in closed form. Where bounds, partitions or a tree of pairs make
the model differ from them, the unknown columns are drawn from the mixtures given the
known ones, on fixed quasi-random points, and each draw is weighed by that difference.
"""

from functools import cache

import numpy as np
from scipy.stats import qmc

from ..._parallel import row_chunks
from ..._partition.flow import Flow
from ..._typing import Floats, Integers, Mask
from .warp import CHUNK_ROWS, Warp

FEW_DRAWS, MANY_DRAWS = 32, 256
MAX_ERROR = 0.02  # the standard error, in nats, at which few draws are enough


def log_density_of_known(warp: Warp, flow: Flow, X: Floats) -> Floats:
    """NaN marks what is unknown."""
    Z, log_density = warp.to_scores(X)
    known = ~np.isnan(Z[:, warp.order])
    # A column after the last known one sums to 1, whatever has been done to it.
    matters = np.logical_or.accumulate(known[:, ::-1], axis=1)[:, ::-1]
    matters |= bool(flow.trees) & known.any(axis=1, keepdims=True)
    after_gap = np.logical_or.accumulate(~known, axis=1)
    is_open = (after_gap & matters) @ (warp.is_changed | bool(flow.trees))
    by_pattern = np.lexsort(np.packbits(known, axis=1).T)

    def estimate(rows: Integers, n_draws: int) -> tuple[Floats, Floats]:
        means, errors = np.empty((2, len(rows)))
        for chunk in row_chunks(len(rows), CHUNK_ROWS // n_draws):
            part = rows[chunk]
            weights = _log_weights(warp, flow, Z[part], matters[part], n_draws)
            top = weights.max(axis=1, initial=-1e300)
            weights = np.exp(weights - top[:, None]) + 1e-300
            means[chunk] = top + np.log(weights.mean(axis=1))
            errors[chunk] = weights.std(axis=1) / weights.mean(axis=1) + (top == -1e300)
        return means, errors / np.sqrt(n_draws)

    scores = np.empty(len(Z))
    closed, rows = by_pattern[~is_open[by_pattern]], by_pattern[is_open[by_pattern]]
    scores[closed] = estimate(closed, 1)[0]
    scores[rows], errors = estimate(rows, FEW_DRAWS)
    rows = rows[errors > MAX_ERROR]
    scores[rows] = estimate(rows, MANY_DRAWS)[0]
    return log_density + scores


def _log_weights(
    warp: Warp, flow: Flow, Z: Floats, matters: Mask, n_draws: int
) -> Floats:
    """For each row and draw, the model's density over the density of the draw."""
    n_rows, d = Z.shape
    points = np.tile(_points(d + len(warp.mixtures), n_draws), (n_rows, 1))
    Z, log_weights = Z.repeat(n_draws, axis=0), np.zeros(n_rows * n_draws)
    for mixture, picks in zip(warp.mixtures, points.T[d:], strict=True):
        log_weights += mixture.complete(Z, points, picks)
        if mixture.n_given:
            given = Z.copy()
            given[:, mixture.modelled] = np.nan
            log_weights -= mixture.complete(given, points, picks)
    if warp.bounded or warp.corrections:
        ratios = warp.log_ratios(Z)[:, warp.order]
        log_weights += ratios.sum(axis=1, where=matters.repeat(n_draws, axis=0))
    if flow.trees:
        log_ratio = np.zeros(len(Z))
        flow.forward.push(warp.to_cube(Z)[0], log_ratio)
        log_weights += log_ratio * matters[:, 0].repeat(n_draws)
    return log_weights.reshape(n_rows, n_draws)


@cache
def _points(n_dimensions: int, size: int) -> Floats:
    return np.clip(qmc.Sobol(n_dimensions, seed=0).random(size), 1e-12, 1 - 1e-12)
