"""Choose the size of one small Gaussian mixture, by a penalised likelihood."""

from collections.abc import Iterator

import numpy as np

from ..._typing import Floats
from .components import Components, Rows
from .em import growing_mixtures, improve, log_densities, single_normal

MAX_PARAMETERS = 25_000  # in one mixture; this bounds the cost of a fit and a score
TRIAL_SIZE = 12
UNIVARIATE_BINS = 256
PRUNING_ROWS = 4000  # that choose which component to drop


def size_limit(rows: Rows, most: int) -> int:
    d = rows.n_features
    affordable = MAX_PARAMETERS // ((d + 1) * (d + 2) // 2)
    supported = rows.weights.sum() / (1.5 * (d + 3))
    return int(max(min(most, affordable, supported), 1))


def trial_mixture(rows: Rows, seed: int) -> tuple[Components, float]:
    """The small mixture that is best by Akaike's criterion, and its score."""
    total, rng = rows.weights.sum(), np.random.default_rng(seed)
    fits, scores = [], []
    for components, fit in growing_mixtures(rows, size_limit(rows, TRIAL_SIZE), rng):
        fits.append(components)
        scores.append(total * fit - components.n_parameters)
        if len(fits) - np.argmax(scores) > 2:
            break
    return fits[np.argmax(scores)], max(scores)


def univariate_mixture(
    z: Floats, weights: Floats, most: int, cost: float, seed: int
) -> tuple[Components, float]:
    """The best mixture at ``cost`` nats for each parameter past a single normal's.

    It overgrows and then prunes: splitting alone misses narrow modes on a broad one.
    """
    rows = _binned(z, weights)
    rng = np.random.default_rng(seed)
    *_, (components, _) = growing_mixtures(rows, size_limit(rows, most), rng)
    return max(_prunings(components, rows, cost), key=lambda scored: scored[1])


def pruned_mixture(components: Components, rows: Rows) -> Components:
    """Refit, and drop components for as long as Schwarz's criterion improves."""
    best, best_score = components, -np.inf
    for fit, score in _prunings(components, rows, 0.5 * np.log(rows.weights.sum())):
        if score < best_score:
            break
        best, best_score = fit, score
    return best


def _prunings(
    components: Components, rows: Rows, cost: float
) -> Iterator[tuple[Components, float]]:
    """Ever smaller mixtures down to one normal, each with its penalised score."""
    single = single_normal(rows)

    def scored(fit: Components) -> tuple[Components, float]:
        penalty = cost * (fit.n_parameters - single.n_parameters)
        return fit, float(rows.weights @ log_densities(fit, rows)) - penalty

    while len(components) > 1:
        components = improve(components, rows, 40, 0.02 / rows.weights.sum())[0]
        if len(components) > 1:
            yield scored(components)
            components = components.without_weakest(rows[:PRUNING_ROWS])
    yield scored(single)


def _binned(z: Floats, weights: Floats) -> Rows:
    order = np.argsort(z)
    z, weights = z[order], weights[order]
    even = np.linspace(z[0], z[-1], UNIVARIATE_BINS, endpoint=False)
    edges = np.r_[even, z[:: len(z) // UNIVARIATE_BINS + 1]]
    starts = np.unique(np.searchsorted(z, edges))
    totals = np.add.reduceat(weights, starts)
    return Rows.of((np.add.reduceat(weights * z, starts) / totals)[:, None], totals)
