"""The Gaussian posterior of all coefficients at once, and the learning of its prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._typing import Floats, Integers, Mask
from .terms.priors import Prior, learn_priors

# A prior variance is at least this share of the noise in its coefficient, so that the
# evidence for an idle coefficient can still be read from the posterior.
LEAST_SHARE = 1e-5
JITTER = 1e-12  # keeps the system positive when rounding outweighs the prior
PACE = 0.7  # of a full step in log variance; rival terms would otherwise seesaw
LEAP = 30.0  # an idle coefficient that is wanted again starts this far below
IN_USE = 5e-3  # the prior variance over the noise's, below which none is felt
SETTLED = 0.03  # degrees of freedom by which any one coefficient may still change


@dataclass(frozen=True)
class Posterior:
    variances: Floats  # (P,), of the prior
    mean: Floats  # (P,)
    whitened: Floats  # (P, P); its Gram matrix is the covariance over the prior's
    in_use: Mask  # (P,), all but those that the prior holds at 0
    log_occam: float  # the evidence, less the log-likelihood of the mean

    @cached_property
    def root(self) -> Floats:
        """(P, P), such that the covariance is ``root @ root.T``."""
        return self.whitened.T * np.sqrt(self.variances)[:, None]

    @cached_property
    def unlearnt(self) -> Floats:
        """The share of each prior variance that the data leaves."""
        return np.einsum("ij,ij->j", self.whitened, self.whitened)

    def root_of(self, coefficients: Any) -> Floats:
        """A square root of the covariance of some coefficients."""
        part = self.whitened[:, coefficients]
        system = part.T @ part
        np.einsum("ii->i", system)[:] *= 1 + JITTER
        factor, _ = lapack.dpotrf(system.T, lower=1, overwrite_a=1)
        return np.ascontiguousarray(
            factor * np.sqrt(self.variances[coefficients])[:, None]
        )

    def readings(self) -> tuple[Floats, Floats]:
        """What the data says of each coefficient, with the others integrated out: a
        precision, and that times the estimate."""
        left = self.unlearnt * self.variances
        return np.maximum(1 - self.unlearnt, 0) / left, self.mean / left


def with_rivals(posterior: Posterior, gram: Floats, owners: Integers) -> Posterior:
    """The same mean, with a covariance that lets a term take over what a correlated one
    explains. Learning gives the effect to one of them, but the data may not say which.

    ``owners`` numbers the feature, or the pair, of each coefficient.
    """
    own = np.maximum(gram.diagonal(), 1e-100)
    lost = 1 - np.minimum(posterior.readings()[0] / own, 1)
    alone = (gram * (owners[:, None] != owners))[:, 1:] @ posterior.mean[1:] / own
    variances = np.maximum(posterior.variances, 2 * (lost * alone) ** 2 * (own > 1))
    return replace(solve(gram, 0 * own, variances), mean=posterior.mean)


def solve(gram: Floats, pull: Floats, variances: Floats) -> Posterior:
    """``gram`` is Phi' W Phi and ``pull`` is Phi' W y."""
    variances = np.maximum(variances, LEAST_SHARE / (1 + gram.diagonal()))
    scales = np.sqrt(variances)
    system = gram * scales
    system *= scales[:, None]
    diagonal = np.einsum("ii->i", system)
    diagonal += 1 + JITTER * diagonal
    factor, _ = lapack.dpotrf(system.T, lower=1, overwrite_a=1)
    log_root = np.log(factor.diagonal()).sum()
    whitened, _ = lapack.dtrtri(factor, lower=1, overwrite_c=1)
    standard = whitened.T @ (whitened @ (scales * pull))
    log_occam = float(-log_root - standard @ standard / 2)
    in_use = variances * np.maximum(gram.diagonal(), gram[0, 0] / 100) > IN_USE
    in_use[0] = True
    return Posterior(variances, scales * standard, whitened, in_use, log_occam)


def solve_and_learn(
    gram: Floats, pull: Floats, priors: list[Prior], most_steps: int
) -> Posterior:
    """Alternate between the posterior and the priors, which are updated in place."""
    edges = np.cumsum([len(prior.variances) for prior in priors])[:-1]
    posterior = solve(gram, pull, np.concatenate([p.variances for p in priors]))
    for _ in range(most_steps):
        wanted = learn_priors(priors, *posterior.readings(), gram[0, 0])
        before = posterior.variances
        posterior = solve(
            gram, pull, wanted**PACE * np.maximum(before, wanted / LEAP) ** (1 - PACE)
        )
        changes = np.log(posterior.variances / before) * (1 - posterior.unlearnt)
        if np.abs(changes * np.maximum(posterior.unlearnt, 0.2)).max() < SETTLED:
            break
    for prior, variances in zip(
        priors, np.split(posterior.variances, edges), strict=True
    ):
        prior.variances = variances
    return posterior
