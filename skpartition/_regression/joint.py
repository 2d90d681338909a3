"""The learning of the priors of all coefficients at once."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from .._typing import Floats, Integers, Mask
from .posterior import Equations, Posterior, WideEquations
from .terms.priors import Prior, PriorLearner

PACE = 0.7  # of a full step in log variance; rival terms would otherwise seesaw
LEAP = 30.0  # an idle coefficient that is wanted again starts this far below
IN_USE = 5e-3  # the prior variance over the noise's, below which none is felt
LEAST_UNLEARNT = 0.2  # so that a well measured coefficient's variance must settle too
# Of the intercept's precision; new rows may need a rare coefficient
LEAST_NOTICE = 0.01
RIVALRY = 2.0  # the prior variance of a rival, over the square of what it could take
SETTLED = 0.03  # degrees of freedom by which any one coefficient may still change

type AnyEquations = Equations | WideEquations


class Solvable[Solved: Posterior](Protocol):
    diagonal: Floats

    def solve(self, variances: Floats) -> Solved: ...


def solve_and_learn[Solved: Posterior](
    equations: Solvable[Solved], priors: list[Prior], most_steps: int
) -> Solved:
    """Alternate between the posterior and the priors, which are updated in place."""
    learner = PriorLearner(priors, equations.diagonal[0])
    posterior = equations.solve(learner.variances)
    for _ in range(most_steps):
        wanted, before = learner.learn(*posterior.readings()), posterior.variances
        posterior = equations.solve(
            wanted**PACE * np.maximum(before, wanted / LEAP) ** (1 - PACE)
        )
        changes = np.log(posterior.variances / before) * (1 - posterior.unlearnt)
        if (
            np.abs(changes * np.maximum(posterior.unlearnt, LEAST_UNLEARNT)).max()
            < SETTLED
        ):
            break
    learner.keep(posterior.variances)
    return posterior


def in_use(posterior: Posterior, equations: AnyEquations) -> Mask:
    """The intercept, and all coefficients but those that the prior holds at 0; (P,)."""
    diagonal = equations.diagonal
    used = (
        posterior.variances * np.maximum(diagonal, LEAST_NOTICE * diagonal[0]) > IN_USE
    )
    used[0] = True
    return used


def with_rivals(
    posterior: Posterior, equations: AnyEquations, owners: Integers
) -> Posterior:
    """The same mean, with a covariance that lets a term take over what a correlated one
    explains. Learning gives the effect to one of them, but the data may not say which.

    ``owners``, of shape (P,), numbers the feature, or the pair, of each coefficient.
    """
    gram, own = equations.gram, np.maximum(equations.diagonal, 1e-100)
    lost = 1 - np.minimum(posterior.readings()[0] / own, 1)
    alone = (gram * (owners[:, None] != owners))[:, 1:] @ posterior.mean[1:] / own
    variances = np.maximum(
        posterior.variances, RIVALRY * (lost * alone) ** 2 * (own > 1)
    )
    return replace(Equations(gram, 0 * own).solve(variances), mean=posterior.mean)
