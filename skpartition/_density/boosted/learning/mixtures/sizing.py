"""Choose the size of one small Gaussian mixture, by a penalised likelihood."""

from collections.abc import Iterator

import numpy as np

from skpartition._typing import Floats

from .components import Components, Rows
from .em import growing_mixtures, improve, log_densities, single_normal

MAX_PARAMETERS = 25_000  # in one mixture; this bounds the cost of a fit and a score
TRIAL_ROWS = 4000
TRIAL_WORK = 56_000  # rows times components
CATEGORY_WORK = 3  # times that, since categories take up the first components
SIZE_PER_FEATURE = 7  # a few components already tell the warps of two features apart
# Nats a parameter. A trial scores the mean of its best at each: the first suits an
# average of many mixtures, and the second one plain mixture.
TRIAL_COSTS = np.array([0.75, 2.5])
MAX_TRIES = 3
UNIVARIATE_BINS = 256


def size_limit(rows: Rows, most: int) -> int:
    d = rows.n_features
    affordable = MAX_PARAMETERS // ((d + 1) * (d + 2) // 2 + (rows.sizes - 1).sum())
    supported = rows.weights.sum() / (1.5 * (rows.n_columns + 3))
    return max(min(most, int(affordable), int(supported)), 1)


def trial_mixture(rows: Rows, seed: int) -> tuple[Components, float]:
    """The small mixture that has the best penalised likelihood, and a typical score.

    Few rows in many columns have many local optima, so they get several tries.
    """
    rng = np.random.default_rng(seed)
    n_tries = min(rows.n_columns - 1, TRIAL_ROWS // len(rows), MAX_TRIES)
    fits, scores = zip(*(_try_sizes(rows, rng) for _ in range(n_tries)), strict=True)
    return fits[np.argmax(scores)], float(np.mean(scores))


def _try_sizes(rows: Rows, rng: np.random.Generator) -> tuple[Components, float]:
    fits, scores = [], []
    work = TRIAL_WORK * (CATEGORY_WORK if len(rows.sizes) else 1)
    most = min(work // len(rows), SIZE_PER_FEATURE * rows.n_columns)
    for components, fit in growing_mixtures(rows, size_limit(rows, most), rng):
        fits.append(components)
        scores.append(rows.weights.sum() * fit - TRIAL_COSTS * components.n_parameters)
        best = np.argmax(scores, axis=0)[0]
        if len(fits) - best > 2:
            break
    return fits[best], np.max(scores, axis=0).mean()


def univariate_mixture(
    z: Floats, weights: Floats, most: int, cost: float, seed: int
) -> tuple[Components, float]:
    """The best mixture at ``cost`` nats for each parameter past a single normal's.

    It overgrows and then prunes: splitting alone misses narrow modes on a broad one.
    """
    rows = _binned(z, weights)
    rng, size = np.random.default_rng(seed), size_limit(rows, most)
    prunings: list[tuple[Components, float]] = []
    for _try in range(2 if size > 3 else 1):  # more components have more local optima
        *_, (components, _fit) = growing_mixtures(rows, size, rng)
        # The bins are few, and nested modes are slow to part, so this converges fully.
        prunings += _prunings(components, rows, cost, 0.02 / weights.sum())
    return max(prunings, key=lambda scored: scored[1])


def pruned_mixture(components: Components, rows: Rows) -> Components:
    """Refit, and drop components for as long as Schwarz's criterion improves."""
    best, best_score = components, -np.inf
    cost = 0.5 * np.log(rows.weights.sum())
    for fit, score in _prunings(components, rows, cost, 3e-4):
        if score < best_score:
            break
        best, best_score = fit, score
    return best


def _prunings(
    components: Components, rows: Rows, cost: float, tolerance: float
) -> Iterator[tuple[Components, float]]:
    """Ever smaller mixtures down to one normal, each with its penalised score."""
    single = single_normal(rows)

    def scored(fit: Components) -> tuple[Components, float]:
        penalty = cost * (fit.n_parameters - single.n_parameters)
        return fit, float(rows.weights @ log_densities(fit, rows)) - penalty

    while len(components) > 1:
        components = improve(components, rows, 40, tolerance)[0]
        if len(components) > 1:
            yield scored(components)
            components = components.without_weakest(rows[:TRIAL_ROWS])
    yield scored(single)


def _binned(z: Floats, weights: Floats) -> Rows:
    order = np.argsort(z)
    z, weights = z[order], weights[order]
    even = np.linspace(z[0], z[-1], UNIVARIATE_BINS, endpoint=False)
    edges = np.r_[even, z[:: len(z) // UNIVARIATE_BINS + 1]]
    starts = np.unique(np.searchsorted(z, edges))
    totals = np.add.reduceat(weights, starts)
    return Rows.of((np.add.reduceat(weights * z, starts) / totals)[:, None], totals)
