"""The solvers behind the corrections and the merged mixture, against obvious twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skpartition._density.boosted.learning.corrections._backfit import backfit
from skpartition._density.boosted.learning.corrections.design import (
    Design,
    category_basis,
    number_basis,
)
from skpartition._density.boosted.learning.mixtures.components import Components, Rows
from skpartition._density.boosted.learning.mixtures.em import log_densities
from skpartition._density.boosted.learning.mixtures.merging import merged


@pytest.fixture
def table(rng):
    """A category, a number, and a number with three values."""
    return np.c_[rng.integers(0, 7, 400), rng.normal(size=400), rng.uniform(0, 3, 400)]


@pytest.fixture
def design(table):
    bases = {
        0: category_basis(table[:, 0], 7, 3),
        1: number_basis(table[:, 1], np.empty(0), np.zeros(1, bool), 4),
        2: number_basis(table[:, 2], np.array([1.0, 2]), np.ones(3, bool), 5),
        3: category_basis(np.zeros(400), 2, 6),
    }
    return Design.of(bases).before(3, np.ones(400, bool))


def dense(design):
    blocks = np.split(design.basis.toarray(), design.firsts[1:])[:-1]
    return np.vstack(
        [own[:, bins] for own, bins in zip(blocks, design.bins, strict=True)]
    ).T


@pytest.mark.parametrize("width", [1, 3])
def test_backfitting_solves_the_ridge_equations(width, design, rng):
    A = dense(design)
    gradient, curvature = rng.normal(size=(400, width)), rng.random((400, width))
    start, precisions = (
        rng.normal(size=(A.shape[1], width)),
        rng.uniform(20, 50, (A.shape[1], width)),
    )
    new, change, information = backfit(
        design, gradient, curvature, start, precisions, 300
    )
    for k in range(width):
        hessian = A.T * curvature[:, k] @ A
        right = A.T @ gradient[:, k] - precisions[:, k] * start[:, k]
        step = np.linalg.solve(hessian + np.diag(precisions[:, k]), right)
        assert_allclose(new[:, k], start[:, k] + step, atol=1e-8)
        assert_allclose(change[:, k], A @ step, atol=1e-8)
        assert_allclose(information[:, k], hessian.diagonal())


def test_stored_terms_are_those_that_were_fitted(design, table, rng):
    coefficients = rng.normal(size=(len(design.families), 1))
    terms = design.stored(coefficients, np.ones(len(coefficients)))
    sums = terms.sums(table)[:, 0]
    fitted = dense(design) @ coefficients[:, 0]
    assert np.std(sums - fitted) < 0.2 * fitted.std()  # A number is fitted in bins.


def test_near_twins_merge_into_the_mixture_that_they_came_from(rng):
    centres, table = rng.normal(0, 4, (5, 3)), rng.dirichlet(np.ones(4), 5)
    covariances, sizes = np.tile(np.eye(3), (200, 1, 1)), np.array([4])
    means = rng.normal(centres.repeat(40, axis=0), 0.1)
    full = Components(
        np.full(200, 5.0), means, covariances, table.repeat(40, axis=0), sizes
    )
    fit = merged(full, rng)
    assert len(fit) <= 16
    assert fit.counts.sum() == pytest.approx(1000)
    assert_allclose(fit.counts @ fit.means, full.counts @ full.means)
    assert_allclose(fit.counts @ fit.table, full.counts @ full.table)
    rows = Rows.of(
        np.c_[rng.integers(0, 4, 200), rng.normal(means)], np.ones(200), sizes
    )
    assert_allclose(log_densities(fit, rows), log_densities(full, rows), atol=0.1)
