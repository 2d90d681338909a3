"""Fit Gaussian mixtures by EM, under a prior that keeps small components sane.

A component's log density is linear in the products z z' of a row (with a leading 1),
and its moments are their weighted sums. So each step is two matrix products.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy.special import gammaln

from ..._parallel import ordered_map, row_chunks
from ..._typing import Floats
from ._em import expect
from ._normals import centre_moments, whiten
from .components import Components, Rows

TASK_PRODUCTS = 10**7  # a few milliseconds, which repays a thread
MIN_VARIANCE = 1e-9  # in columns of variance about 1; exact relations reach it
MIN_COUNT = 2.0  # a lighter component is dropped
# Averaging mixtures removes much of the variance that the prior is there to remove.
PRIOR_DISCOUNT = 0.35
SETTLING_STEPS = 4  # for the halves of a split to draw apart
GROWTH = 1.5
DOUBLING_SIZE = 72  # each size that the average keeps adds to the cost of a score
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
    return Components(counts, mean[None], (covariance + MIN_VARIANCE * np.eye(d))[None])


def growing_mixtures(
    rows: Rows, max_size: int, rng: np.random.Generator
) -> Iterator[tuple[Components, float]]:
    """Ever larger mixtures, each with its mean log-likelihood on the rows it saw."""
    components = single_normal(rows)
    yield components, np.average(log_densities(components, rows), weights=rows.weights)
    size = 1
    while size < max_size:
        size = min(round(size * (GROWTH if size < DOUBLING_SIZE else 2)), max_size)
        components = components.split(size - len(components), rng)
        n_rows = max(
            ROWS_PER_PARAMETER * components.n_parameters,
            ROWS_PER_COMPONENT * size,
            MIN_STAGE_ROWS,
        )
        components, fit = improve(
            components, rows[:n_rows], STAGE_STEPS, STAGE_TOLERANCE, PRIOR_DISCOUNT
        )
        yield components, fit


def improve(
    components: Components,
    rows: Rows,
    max_steps: int,
    tolerance: float = 0,
    discount: float = 1,
) -> tuple[Components, float]:
    """EM, until a step gains under ``tolerance`` per observation; and the mean fit.

    The prior is centred on the components' mean precision, and its strength is
    ``discount`` times that with the most evidence.
    """
    weights, d = rows.weights / rows.weights.sum(), rows.n_features
    fit, strength, floor = -np.inf, discount * (d + 1), MIN_VARIANCE * np.eye(d)
    for step in range(max_steps):
        coefficients, precision = components.log_density_terms()
        moments, log_density = _expect(coefficients, rows)
        alive = moments[:, 0] >= min(MIN_COUNT, moments[:, 0].max())
        counts, means, scatter = centre_moments(moments[alive], d)
        root = whiten(precision[None])[0]
        if step == min(SETTLING_STEPS, max_steps - 1):
            inverse = np.linalg.inv(root)
            spectra = np.linalg.eigvalsh(inverse.T @ scatter @ inverse)
            strength = discount * _prior(counts, spectra, np.ones(1))[0]
        scatter += np.dot(strength * root.T, root)
        covariances = scatter / (counts + strength)[:, None, None] + floor
        components = Components(counts, means, covariances)
        fit, previous = float(np.dot(weights, log_density)), fit
        if step > SETTLING_STEPS + 1 and fit - previous < tolerance:
            break
    return components, fit


def log_densities(components: Components, rows: Rows) -> Floats:
    return _expect(components.log_density_terms()[0], rows)[1]


def _expect(coefficients: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Each component's moments, and each row's log density."""
    log_density = np.empty(len(rows))

    def moments_of(task: slice) -> Floats:
        return expect(
            coefficients, rows.Z, rows.weights, log_density, task.start, task.stop
        )

    tasks = row_chunks(len(rows), max(TASK_PRODUCTS // coefficients.size, 1024))
    return reduce(np.add, ordered_map(moments_of, tasks, rows.n_jobs)), log_density


def _prior(counts: Floats, spectra: np.ndarray, scales: Floats) -> tuple[float, float]:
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
