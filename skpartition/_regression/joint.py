"""The learning of the priors of all coefficients at once."""

from typing import Protocol

import numpy as np

from .._typing import Floats, Mask
from .groups import GroupedEquations
from .posterior import Equations, Posterior, WideEquations
from .terms.priors import Prior, PriorLearner

PACE = 0.7  # of a full step in log variance; rival terms would otherwise seesaw
LEAP = 30.0  # an idle coefficient that is wanted again starts this far below
IN_USE = 5e-3  # the prior variance over the noise's, below which none is felt
LEAST_UNLEARNT = 0.2  # so that a well measured coefficient's variance must settle too
# Of the intercept's precision; new rows may need a rare coefficient
LEAST_NOTICE = 0.01
# For the band of a term, its prior is widened by so many times the variance with which
# the data measures it. Lines and small categories are then all but unpenalised.
ROOM, ROOM_TO_BEND = 100.0, 3.0
WIDEST = 4.0  # and by no more than this variance, where that of y is 1
SETTLED = 0.03  # degrees of freedom by which any one coefficient may still change

type AnyEquations = Equations | WideEquations | GroupedEquations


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
    """The columns of the design that the prior does not hold at 0, of shape (P,)."""
    diagonal = equations.diagonal
    used = (
        posterior.variances * np.maximum(diagonal, LEAST_NOTICE * diagonal[0]) > IN_USE
    )
    used[0] = True
    if isinstance(equations, GroupedEquations):
        used[equations.span] = False
    return used


def relax(
    posterior: Posterior, equations: AnyEquations, priors: list[Prior], is_alone: bool
) -> Posterior:
    """The posterior under priors that leave room for any effect that the data cannot
    rule out. The learnt ones hold a weak or a confounded term near 0, and are sure.

    The bends of a lone feature need none, since no idle neighbours speak against them.
    """
    rooms = [np.zeros(1)]
    for prior in priors:
        size = len(prior.variances)
        if prior.kind in ("bends", "pair"):
            assert prior.shapes is not None
            rooms.append((not is_alone) * ROOM_TO_BEND * prior.shapes.mean(axis=0))
        else:
            rooms.append(np.full(size, ROOM / size))
    room = np.concatenate(rooms) / np.maximum(posterior.readings()[0], 1e-100)
    return equations.solve(posterior.variances + np.minimum(room, WIDEST))
