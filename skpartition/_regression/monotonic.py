"""Monotonic constraints, imposed on the finished curves."""

import numpy as np
from scipy import optimize

from .._typing import Floats
from .fit import Fit
from .terms.basis import AxisBasis
from .terms.curve import CurveFit

EMPTY = 1e-6  # the weight of a knot that no row is near, over that of all rows


def constrain(fit: Fit, directions: list[int]) -> None:
    """Replace each constrained curve by its isotonic regression, the nearest monotone
    curve, and refit the other terms around it.

    That keeps a jump, and cannot move a curve away from a truth that is monotone. The
    curve that changes most goes first, since its partners may only have made up for it.
    The posterior of the free fit still gives the bands.
    """
    free, sums = (fit.posterior, fit.equations), fit.sums
    curves = [curve for curve in fit.curves if directions[curve.feature]]
    while curves:
        precision = fit.linearise()[1]
        trials = [_isotonic(c, directions[c.feature], precision) for c in curves]
        worst = int(np.argmax([distance for distance, _ in trials]))
        distance, monotone = trials[worst]
        fit.hold(curves.pop(worst), monotone)
        if distance:
            fit.descend(learn=False)
    fit.posterior, fit.equations = free
    if np.any(fit.sums != sums):  # what a constraint rules out is now noise
        fit.update_residuals()
        fit.refit_noise(True)


def _isotonic(
    curve: CurveFit, direction: int, precision: Floats
) -> tuple[float, AxisBasis]:
    """The weighted squared distance to the nearest monotone curve, and that curve."""
    whole = curve.whole()
    places, table = whole.locate(curve.X), whole.table.copy()
    weights = places.shares(len(table), precision)[:-1] + EMPTY / len(table)
    table[:-1, 0] = optimize.isotonic_regression(
        table[:-1, 0], weights=weights, increasing=direction > 0
    ).x
    distance = weights @ (table - whole.table)[:-1, 0] ** 2
    return float(distance), AxisBasis(curve.feature, whole.knots, table)
