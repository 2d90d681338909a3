"""Fit Gaussian mixtures by EM, under a prior that keeps small components sane.

A component's log density is linear in the products z z' of a row (with a leading 1),
and its moments are their weighted sums. So each step is two matrix products.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import gammaln

from ..._parallel import ordered_map, row_chunks
from ..._typing import Floats, Integers
from ._em import expand, share_rows
from .components import Components, Rows

CACHE_VALUES = 80_000  # the products and shares of one chunk of rows stay in cache
CHUNKS_PER_TASK = 16  # a few milliseconds, which repays a thread
MIN_VARIANCE = 1e-9  # in columns of variance about 1; exact relations reach it
MIN_COUNT = 2.0  # a lighter component is dropped
# Averaging mixtures removes much of the variance that the prior is there to remove.
PRIOR_DISCOUNT = 0.35
GROWTH = 1.5
# A mixture that is about to be split again needs neither convergence nor every row.
STAGE_STEPS = 20
STAGE_TOLERANCE = 1e-3
ROWS_PER_COMPONENT = 400
ROWS_PER_PARAMETER = 5
MIN_STAGE_ROWS = 5000


def single_normal(rows: Rows) -> Components:
    """Shrunk toward a sphere, so that it holds with more columns than rows."""
    total, d = rows.weights.sum(), rows.n_features
    mean = rows.Z[1:] @ rows.weights / total
    centred = rows.Z[1:] - mean[:, None]
    scatter = (centred * rows.weights) @ centred.T
    counts, scales = np.array([total]), np.geomspace(1e-8, 1, 41)
    strength, scale = _prior(counts, np.linalg.eigvalsh(scatter)[None], scales)
    covariance = (scatter + strength * scale * np.eye(d)) / (total + strength)
    return Components(counts, mean[None], _floored(covariance[None]))


def growing_mixtures(
    rows: Rows, max_size: int, rng: np.random.Generator
) -> Iterator[tuple[Components, float]]:
    """Ever larger mixtures, each with its mean log-likelihood on the rows it saw."""
    components = single_normal(rows)
    yield components, np.average(log_densities(components, rows), weights=rows.weights)
    size = 1
    while size < max_size:
        size = min(round(size * GROWTH), max_size)
        components = components.split(size - len(components), rng)
        n_rows = max(
            ROWS_PER_PARAMETER * components.n_parameters,
            ROWS_PER_COMPONENT * size,
            MIN_STAGE_ROWS,
        )
        components, fit = improve(
            components, rows[:n_rows], STAGE_STEPS, STAGE_TOLERANCE
        )
        yield components, fit


def improve(
    components: Components, rows: Rows, max_steps: int, tolerance: float = 0
) -> tuple[Components, float]:
    """EM, until a step gains under ``tolerance`` per observation; and the mean fit."""
    weights = rows.weights / rows.weights.sum()
    fit, strength = -np.inf, None
    for step in range(max_steps):
        coefficients, precisions = _coefficients(components)
        moments, log_density = _expect(coefficients, rows)
        stale = step % 8 == 3  # first once the halves of a split have drawn apart
        components, strength = _maximise(
            moments, precisions, None if stale else strength
        )
        fit, previous = weights @ log_density, fit
        if step > 4 and fit - previous < tolerance:
            break
    return components, fit


def log_densities(components: Components, rows: Rows) -> Floats:
    return _expect(_coefficients(components)[0], rows)[1]


@cache
def _triangle(size: int) -> tuple[Integers, Integers, Integers]:
    """The lower triangle's indices, and each entry's place among them."""
    i, j = np.tril_indices(size)
    place = np.empty((size, size), dtype=np.intp)
    place[i, j] = place[j, i] = np.arange(len(i))
    return i, j, place


def _coefficients(components: Components) -> tuple[Floats, Floats]:
    """Each component's weighted log density in the products, and its precision."""
    whitening = components.whitening()
    d = whitening.shape[1]
    affine = np.concatenate([-whitening @ components.means[:, :, None], whitening], 2)
    form = affine.transpose(0, 2, 1) @ affine
    i, j, _ = _triangle(d + 1)
    coefficients = form[:, i, j] * np.where(i == j, -0.5, -1)
    coefficients[:, 0] += (
        np.log(whitening.diagonal(0, 1, 2)).sum(axis=1)
        + np.log(components.counts / components.counts.sum())
        - 0.5 * d * np.log(2 * np.pi)
    )
    return np.ascontiguousarray(coefficients), form[:, 1:, 1:]


def _expect(coefficients: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Each component's moments, and each row's log density."""
    log_density = np.empty(len(rows))

    def moments_of(chunks: list[slice]) -> Floats:
        moments = np.zeros(coefficients.shape)
        for chunk in chunks:
            products = np.empty((coefficients.shape[1], chunk.stop - chunk.start))
            expand(rows.Z, chunk.start, products)
            shares = np.dot(coefficients, products)
            share_rows(shares, rows.weights[chunk], log_density[chunk])
            moments += np.dot(shares, products.T)
        return moments

    # An odd multiple of 8 rows keeps the chunk's lines from sharing cache sets.
    size = max(CACHE_VALUES // sum(coefficients.shape), 64) // 16 * 16 + 8
    chunks = row_chunks(len(rows), size)
    tasks = [chunks[task] for task in row_chunks(len(chunks), CHUNKS_PER_TASK)]
    return np.sum(ordered_map(moments_of, tasks, rows.n_jobs), axis=0), log_density


def _maximise(
    moments: Floats, precisions: Floats, strength: float | None
) -> tuple[Components, float]:
    """The M step. The prior is centred on the components' mean precision."""
    d = precisions.shape[1]
    alive = moments[:, 0] >= min(MIN_COUNT, moments[:, 0].max())
    square = moments[alive][:, _triangle(d + 1)[2]]
    counts, sums = square[:, 0, 0], square[:, 1:, 0]
    means = sums / counts[:, None]
    scatter = square[:, 1:, 1:] - sums[:, :, None] * means[:, None, :]
    typical = np.einsum("k,kij->ij", counts / counts.sum(), precisions[alive])
    if strength is None:
        root = np.linalg.cholesky(typical)
        spectra = np.linalg.eigvalsh(root.T @ scatter @ root)
        strength = PRIOR_DISCOUNT * _prior(counts, spectra, np.ones(1))[0]
    covariances = scatter + strength * np.linalg.inv(typical)
    covariances /= (counts + strength)[:, None, None]
    return Components(counts, means, _floored(covariances)), strength


def _prior(counts: Floats, spectra: Floats, scales: Floats) -> tuple[float, float]:
    """The strength and scale of the Wishart prior with the most evidence.

    ``spectra`` are the scatter matrices' eigenvalues, relative to the prior's shape.
    """
    d = spectra.shape[1]
    before = d - 1 + 0.5 * (60 * d) ** (np.arange(10) / 9)[:, None, None]
    after = before + np.maximum(counts[:, None] - 1, 0)
    gammas = gammaln((after - np.arange(d)) / 2) - gammaln((before - np.arange(d)) / 2)
    ridges = before * scales[:, None, None, None]
    logs = before * np.log(ridges) - after * np.log(ridges + np.maximum(spectra, 0))
    evidence = (gammas + logs / 2).sum(axis=(2, 3))
    scale, strength = divmod(int(evidence.argmax()), len(before))
    return float(before.flat[strength]), float(scales[scale])


def _floored(covariances: Floats) -> Floats:
    variances = np.einsum("kii->ki", covariances)
    variances += MIN_VARIANCE * (1 + np.abs(variances))
    return covariances
