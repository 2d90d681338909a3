"""The three shrinkage rules that Pham Ngoc compares.

Each takes the coefficients b, their variances gamma2 and their levels j, with the
number of observations n and the noise variance sigma2.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..._typing import Floats, Integers


def posterior_median(
    b: Floats, gamma2: Floats, tau2: Floats, log_odds: Floats
) -> Floats:
    """The median of beta given b ~ N(beta, gamma2).

    A priori beta is N(0, tau2) with the given odds, and otherwise 0.
    """
    kappa = tau2 / (tau2 + gamma2)
    log_slab = np.log(tau2 + gamma2) - np.log(gamma2)
    log_eta = -log_odds + log_slab / 2 - kappa * b**2 / (2 * gamma2)
    eta = np.exp(np.minimum(log_eta, 0))
    quantile = np.minimum(special.ndtri((1 + eta) / 2), 1e100)
    return np.sign(b) * np.maximum(
        kappa * np.abs(b) - np.sqrt(kappa * gamma2) * quantile, 0
    )


def large_variance(
    b: Floats,
    gamma2: Floats,
    j: Integers,
    n: float,
    sigma2: float,
    w: float | None = None,
    tau2: float | None = None,
) -> Floats:
    """E1: the same wide prior at every level."""
    w = 20 / np.sqrt(n) if w is None else w
    tau2 = 20 * sigma2 / np.sqrt(n * np.log(n)) if tau2 is None else tau2
    return posterior_median(b, gamma2, np.full(1, tau2), np.log([w]))


def small_variance(
    b: Floats,
    gamma2: Floats,
    j: Integers,
    n: float,
    sigma2: float,
    c1: float = 1.0,
    c2: float = 2.0,
    alpha: float = 0.5,
    beta: float = 1.0,
) -> Floats:
    """E2: a prior that narrows and thins from each level to the next."""
    log_odds = special.logit(np.minimum(c2 * np.exp2(-beta * j), 1))
    return posterior_median(b, gamma2, c1 * np.exp2(-alpha * j), log_odds)


def universal(
    b: Floats, gamma2: Floats, j: Integers, n: float, sigma2: float
) -> Floats:
    """E3: Kerkyacharian and Picard's hard threshold."""
    return np.where(b**2 > 2 * np.log(n) * gamma2, b, 0)


RULES: dict[str, Callable[..., Floats]] = {
    "large_variance": large_variance,
    "small_variance": small_variance,
    "universal": universal,
}
