"""How far a proposed change to the fit can be followed.

The objective is the negative quasi-likelihood of the rows, plus the penalty of the
priors. A proposal minimises it with the first part replaced by its quadratic expansion,
as in iteratively reweighted least squares, and may overshoot.
"""

import numpy as np

from .._typing import Floats
from . import link as links

SUFFICIENT = 0.75  # at 1 the objective merely does not rise, and a quadratic has 0.5


def step_length(link: str, sums: Floats, change: Floats, precision: Floats) -> float:
    """The first of 1, 1/2, 1/4, ... of ``change`` that is sure to lower the objective.

    At the proposal, the slope of the penalty balances that of the expansion. The
    penalty is convex, so it is no steeper on the way there, and a share t of the change
    lowers the objective by at least ``t * precision @ change**2``, less what the loss
    lies above its tangent. So the penalty itself is never needed, and one test serves
    for the coefficients, the change points and the wavelets. All arrays are (n,).
    """
    if link == "identity":
        return 1.0
    weights = precision / links.working_slope(link, links.to_mean(link, sums))
    promised, largest = SUFFICIENT * precision @ change**2, np.abs(change).max()
    length = 1.0
    # Within one unit of the sums the curvature grows too little to fail the test.
    while length * largest > 1:
        with np.errstate(over="ignore"):
            excess = weights @ _above_tangent(link, sums, length * change)
        if excess <= length * promised:
            break
        length /= 2
    return length


def _above_tangent(link: str, sums: Floats, change: Floats) -> Floats:
    """The Bregman divergence of each row's loss, in which y has no part."""
    mean = links.to_mean(link, sums)
    if link == "log":
        return np.exp(sums + change) - mean * (1 + change)
    return np.logaddexp(0, sums + change) - np.logaddexp(0, sums) - mean * change
