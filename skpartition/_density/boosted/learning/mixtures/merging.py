"""Merge the near twins in an average of mixtures, by hierarchical EM.

Each component is assigned to the merged ones by its expected log density under them,
and each merged one takes the moments of its members. Every later score pays for each
component, so the size is the least at which the loss is small.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from skpartition._typing import Floats

from ..._normals import centre_moments
from .components import Components, Rows
from .em import log_densities

FIRST_SIZE = 16  # each further size is twice the last
N_STEPS = 8
VIRTUAL_ROWS = 3  # that a component counts as, which sharpens its assignment
# Nats in all that a parameter must earn, for its share of the time of a score.
PARAMETER_PRICE, PRICED_ROWS = 0.02, 4000  # Fewer rows count as this many.
N_DRAWS = 1000  # on which the loss is measured


def merged(full: Components, rng: np.random.Generator) -> Components:
    """The smallest whose KL divergence from ``full`` is under its parameters' price."""
    size, n_rows = FIRST_SIZE, max(full.counts.sum(), PRICED_ROWS)
    if len(full) < 2 * size:
        return full
    draws, moments = _draws(full, rng), _moments(full)
    scores, seeds = log_densities(full, draws), _seeds(full, moments, rng)
    while 2 * size <= len(full):
        fit = full[next(chosen for chosen in seeds if len(chosen) == size)]
        for _ in range(N_STEPS):
            fit = _step(fit, full, moments)
        # The density ratio has mean 1, so it serves as a control variate.
        log_ratios = (log_densities(fit, draws) - scores).clip(max=5)
        loss = np.mean(np.expm1(log_ratios) - log_ratios)
        if n_rows * loss < PARAMETER_PRICE * fit.n_parameters:
            return fit
        size *= 2
    return full


def _draws(full: Components, rng: np.random.Generator) -> Rows:
    picked = rng.choice(len(full), N_DRAWS, p=full.counts / full.counts.sum())
    noise = rng.standard_normal((N_DRAWS, full.means.shape[1], 1))
    roots = np.linalg.cholesky(full.covariances)[picked]
    tables = np.split(full.table[picked], full.sizes.cumsum(), axis=1)[:-1]
    codes = [
        (table.cumsum(axis=1)[:, :-1] < rng.random((N_DRAWS, 1))).sum(axis=1)
        for table in tables
    ]
    Z = np.column_stack([*codes, full.means[picked] + (roots @ noise)[:, :, 0]])
    return Rows.of(Z, np.ones(N_DRAWS), full.sizes)


def _moments(full: Components) -> Floats:
    """(n_components, n_products + n_levels): the means of EM's statistics."""
    means = np.c_[np.ones(len(full)), full.means]
    products = means[:, :, None] * means[:, None]
    products[:, 1:, 1:] += full.covariances
    return np.c_[products[:, *np.tril_indices(means.shape[1])], full.table]


def _coefficients(fit: Components) -> Floats:
    """Of each component's log density on those statistics, without its weight."""
    coefficients = np.c_[fit.log_density_terms()[0], np.log(fit.table)]
    coefficients[:, 0] -= np.log(fit.counts / fit.counts.sum())
    return coefficients


def _seeds(
    full: Components, moments: Floats, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Ever more components, chosen as by k-means++ on the KL divergence."""
    coefficients = _coefficients(full)
    own = np.einsum("ij,ij->i", moments, coefficients)
    divergences, chosen = np.full(len(full), np.inf), [int(full.counts.argmax())]
    while True:
        yield np.array(chosen)
        divergences = np.minimum(divergences, own - moments @ coefficients[chosen[-1]])
        odds = full.counts * divergences.clip(1e-9)
        chosen.append(rng.choice(len(full), p=odds / odds.sum()))


def _step(fit: Components, full: Components, moments: Floats) -> Components:
    scores = VIRTUAL_ROWS * _coefficients(fit) @ moments.T
    responsibilities = softmax(scores + np.log(fit.counts)[:, None], axis=0)
    sums = (responsibilities * full.counts) @ moments
    sums = sums[sums[:, 0] > 1e-3 * full.counts.min()]
    counts, means, scatter = centre_moments(sums, full.means.shape[1])
    table = sums[:, sums.shape[1] - full.table.shape[1] :] / counts[:, None]
    return Components(counts, means, scatter / counts[:, None, None], table, full.sizes)
