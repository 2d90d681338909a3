"""Fit mixtures by EM, under priors that keep small components sane.

A component's log density is linear in the products z z' of a row (with a leading 1),
and its moments are their weighted sums, which add up over any blocks of rows.
Missing numbers are drawn afresh every few steps, and missing categories left out.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.special import gammaln

from skpartition._parallel import ordered_map, row_chunks
from skpartition._typing import Floats, Integers

from ..._normals import centre_moments, whiten
from ._em import expect
from .components import Components, Rows, by_category

TASK_PRODUCTS = 10**7  # a few milliseconds, which repays a thread
# Nats below a row's best component, past which another has no share of the row.
STEP_REACH, SCORE_REACH = 9.0, 40.0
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
REDRAW_STEPS = 2  # drawing the gaps costs three times what the rest of a step does
FILLING_STEPS = 12  # for one normal to settle on rows with gaps
TABLE_STRENGTHS = np.geomspace(0.1, 3000, 10)  # observations in a table's prior


def single_normal(rows: Rows) -> Components:
    """Shrunk toward a sphere, so that it holds with more columns than rows."""
    if not len(rows.gappy):
        return _normal_of_whole_rows(rows)
    # EM is slow where much is missing, so it starts from the complete rows if it can.
    start = rows[~np.isnan(rows.Z).any(axis=0)]
    if len(start) <= 2 * rows.n_features + 10:
        start = replace(rows, Z=np.nan_to_num(rows.Z))
    fit = _normal_of_whole_rows(start)
    for step in range(FILLING_STEPS):
        fit = _normal_of_whole_rows(fit.fill(rows, step)[0])
    return fit


def _normal_of_whole_rows(rows: Rows) -> Components:
    total, d = rows.weights.sum(), rows.n_features
    mean = rows.Z[1:] @ rows.weights / total
    centred = rows.Z[1:] - mean[:, None]
    scatter = (centred * rows.weights) @ centred.T
    counts, scales = np.array([total]), np.geomspace(1e-8, 1, 41)
    strength, scale = _prior(counts, np.linalg.eigvalsh(scatter)[None], scales)
    covariance = (scatter + strength * scale * np.eye(d)) / (total + strength)
    covariance += MIN_VARIANCE * np.eye(d)
    table = rows.frequencies[None]
    return Components(counts, mean[None], covariance[None], table, rows.sizes)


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
        stage = rows[: int(n_rows * rows.effort)]
        tolerance = STAGE_TOLERANCE / rows.effort
        components, fit = improve(
            components, stage, STAGE_STEPS, tolerance, PRIOR_DISCOUNT
        )
        yield components, fit


def improve(
    components: Components,
    rows: Rows,
    max_steps: int,
    tolerance: float = 0,
    discount: float = 1,
) -> tuple[Components, float]:
    """EM, until a step gains under ``tolerance`` per observation; and the mean fit."""
    weights, fit = rows.weights / rows.weights.sum(), -np.inf
    maximiser = Maximiser(rows, discount)
    span = REDRAW_STEPS if len(rows.gappy) else 1
    for step in range(max_steps):
        coefficients, precision = components.log_density_terms()
        if step % span == 0:
            whole, of_known = components.fill(rows, step)
        moments, log_density = _expect(components, coefficients, whole, True)
        log_density[rows.gappy] = of_known
        is_settled = step == min(SETTLING_STEPS, max_steps - 1)
        components = maximiser.step(moments, precision, is_settled)
        if step % span == 0:
            fit, previous = float(np.dot(weights, log_density)), fit
            if step > SETTLING_STEPS + 1 and fit - previous < span * tolerance:
                break
    return components, fit


class Maximiser:
    """The M step. Its priors have ``discount`` times their likeliest strength."""

    def __init__(self, rows: Rows, discount: float) -> None:
        self.rows, self.discount = rows, discount
        self.strength = discount * (rows.n_features + 1)
        self.table_strengths: Floats | None = None
        self.floor = MIN_VARIANCE * np.eye(rows.n_features)
        self.floored = np.flatnonzero(rows.floors).tolist()

    def step(self, moments: Floats, precision: Floats, tunes: bool) -> Components:
        """The covariances' prior is centred on ``precision``, the components' mean."""
        rows, d = self.rows, self.rows.n_features
        moments = moments[moments[:, 0] >= min(MIN_COUNT, moments[:, 0].max())]
        counts, means, scatter = centre_moments(moments, d)
        table = moments[:, (d + 1) * (d + 2) // 2 :]
        if len(rows.sizes):
            if tunes or self.table_strengths is None:
                best = _table_prior(table, rows.frequencies, rows.sizes)
                self.table_strengths = self.discount * best
            table = table + self.table_strengths * rows.frequencies
            table /= by_category(table, rows.sizes)
        root = whiten(precision[None])[0]
        if tunes:
            inverse = np.linalg.inv(root)
            spectra = np.linalg.eigvalsh(inverse.T @ scatter @ inverse)
            self.strength = self.discount * _prior(counts, spectra, np.ones(1))[0]
        scatter += np.dot(self.strength * root.T, root)
        covariances = scatter / (counts + self.strength)[:, None, None] + self.floor
        for j in self.floored:
            _widen(covariances, j, rows.floors[j])
        return Components(counts, means, covariances, table, rows.sizes)


def _widen(covariances: Floats, j: int, floor: float) -> None:
    """Raise a column's variance to its floor, and keep the law of the rest given it."""
    along = covariances[:, j] / covariances[:, j, j, None]
    lacking = np.maximum(floor - covariances[:, j, j], 0)
    covariances += lacking[:, None, None] * along[:, None] * along[:, :, None]


def log_densities(components: Components, rows: Rows) -> Floats:
    whole, of_known = components.fill(rows)
    coefficients = components.log_density_terms()[0]
    log_density = _expect(components, coefficients, whole, False)[1]
    log_density[rows.gappy] = of_known
    return log_density


def moments_of(components: Components, rows: Rows) -> Floats:
    """(n_components, n_products + n_levels): weighted sums over the rows."""
    coefficients = components.log_density_terms()[0]
    return _expect(components, coefficients, components.fill(rows)[0], True)[0]


def _expect(
    components: Components, coefficients: Floats, rows: Rows, tallies: bool
) -> tuple[Floats, Floats]:
    """Each component's moments and tallies, and each row's log density."""
    log_density = np.empty(len(rows))
    log_table = np.log(components.table, order="C")
    reach = STEP_REACH if tallies else SCORE_REACH

    def run(task: slice) -> Floats:
        arrays = coefficients, log_table, rows.Z, rows.levels, rows.weights, log_density
        return expect(*arrays, task.start, task.stop, reach, tallies)

    cost = coefficients.size + len(components) * len(rows.sizes)
    tasks = row_chunks(len(rows), max(TASK_PRODUCTS // cost, 1024)) or [slice(0, 0)]
    moments = reduce(np.add, ordered_map(run, tasks, rows.n_jobs))
    return moments, log_density


def _table_prior(tallies: Floats, frequencies: Floats, sizes: Integers) -> Floats:
    """For each level, the strength of its category's likeliest Dirichlet prior."""
    starts, strengths = sizes.cumsum() - sizes, TABLE_STRENGTHS[:, None, None]
    before, totals = strengths * frequencies, np.add.reduceat(tallies, starts, axis=1)
    evidence = np.add.reduceat(gammaln(before + tallies) - gammaln(before), starts, 2)
    evidence -= gammaln(strengths + totals) - gammaln(strengths)
    return TABLE_STRENGTHS[evidence.sum(axis=1).argmax(axis=0)].repeat(sizes)


def _prior(counts: Floats, spectra: np.ndarray, scales: Floats) -> tuple[float, float]:
    """The strength and scale of the Wishart prior with the most evidence.

    ``spectra`` are the scatter matrices' eigenvalues, relative to the prior's shape.
    """
    d = spectra.shape[1]
    before = (
        max(d - 1, 0) + 0.5 * (60 * max(d, 1)) ** (np.arange(10) / 9)[:, None, None]
    )
    after = before + np.maximum(counts[:, None] - 1, 0)
    gammas = gammaln((after - np.arange(d)) / 2) - gammaln((before - np.arange(d)) / 2)
    ridges = before * scales[:, None, None, None]
    logs = before * np.log(ridges) - after * np.log(ridges + np.maximum(spectra, 0))
    evidence = (gammas + logs / 2).sum(axis=(2, 3))
    scale, strength = divmod(int(evidence.argmax()), len(before))
    return float(before.flat[strength]), float(scales[scale])
