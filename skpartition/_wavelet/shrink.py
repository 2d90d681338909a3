"""Empirical-Bayes shrinkage of the warped wavelet coefficients.

Each coefficient has a normal prior whose variance is learned from the current curve,
and its own noise variance, set by the data beneath it. With evenly spaced sites the
posterior mean is coefficient-by-coefficient shrinkage. With uneven ones, that
shrinkage preconditions a few conjugate-gradient steps on the exact likelihood.
"""

from collections.abc import Callable

import numpy as np

from .._typing import Floats
from .design import Interpolation
from .frame import BLURS, Frame, grid_size
from .pilot import Pilot

CELLS_PER_SITE = 2
PASSES = 2
STEPS = 8  # per pass; the start is close, and more steps gain nothing
PRIOR_SCALE = 1.5  # prior variance over squared coefficient, which is already shrunk
LEAST_PRIOR = 0.01  # in noise variances; bounds the condition number
LEAST_PRECISION = 1e-3  # of the median, for coefficients that lie over a hole


def shrink(pilot: Pilot, taps: Floats, at_knots: Interpolation) -> Floats:
    """The posterior mean at the knots."""
    t, n, weights = pilot.t, len(pilot.t), pilot.weights
    frame = Frame(grid_size(CELLS_PER_SITE * n), taps)

    def from_grid(places: Floats) -> Interpolation:
        return Interpolation.at((places + 0.5) * (frame.size / n) - 0.5, frame.size)

    cells = (np.arange(frame.size) + 0.5) * (n / frame.size) - 0.5
    at_cells = Interpolation.at(np.interp(cells, t, np.arange(n)), n)
    at_sites = from_grid(t)
    # Jumps, and the kinks that the mirror makes of a slope, would need many wavelets.
    baseline = pilot.steps + _line(t, pilot.values - pilot.steps)
    curve: Floats = pilot.curve(at_cells) - at_cells(baseline)
    del cells, at_cells

    pull = at_sites.transpose(weights * (pilot.y - baseline))
    precisions = Frame(frame.size, BLURS).analyse(at_sites.transpose(weights))
    precisions += LEAST_PRECISION * np.median(weights)
    for _ in range(PASSES):
        curve = _refit(curve, pull, weights, precisions, at_sites, frame)
    return from_grid(at_knots(t))(curve) + at_knots(baseline)


def _line(t: Floats, values: Floats) -> Floats:
    t = t - t.mean()
    return values.mean() + t * (t @ values) / (t @ t)


def _refit(
    curve: Floats,
    pull: Floats,
    weights: Floats,
    precisions: Floats,
    at_sites: Interpolation,
    frame: Frame,
) -> Floats:
    prior_precisions = 1 / (
        PRIOR_SCALE * frame.analyse(curve) ** 2 + LEAST_PRIOR / precisions
    )
    posterior_variances = 1 / (prior_precisions + precisions)

    def hessian(change: Floats) -> Floats:
        likelihood = at_sites.transpose(weights * at_sites(change))
        return likelihood + frame.scale(change, prior_precisions)

    def shrinkage(gradient: Floats) -> Floats:
        return frame.scale(gradient, posterior_variances)

    return conjugate_gradients(hessian, shrinkage, pull, curve, STEPS)


def conjugate_gradients(
    matrix: Callable[[Floats], Floats],
    preconditioner: Callable[[Floats], Floats],
    target: Floats,
    start: Floats,
    n_steps: int,
) -> Floats:
    """A fixed number of steps towards solving ``matrix(x) = target``."""
    x, residual = start, target - matrix(start)
    direction, previous = np.zeros(len(start)), 1.0
    for _ in range(n_steps):
        step = preconditioner(residual)
        size = float(residual @ step)
        if size < 1e-12:
            break
        direction = step + size / previous * direction
        image = matrix(direction)
        length = size / (direction @ image)
        x, residual, previous = x + length * direction, residual - length * image, size
    return x
