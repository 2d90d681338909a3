"""The Gaussian posterior of all coefficients, given the variances of their prior.

P is the number of coefficients. It is solved for in their space, or in that of the rows
if those are far fewer.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .._typing import Floats, Integers, Mask

# A prior variance is at least this share of the noise in its coefficient, so that the
# evidence for an idle coefficient can still be read from the posterior.
LEAST_SHARE = 1e-5
JITTER = 1e-12  # keeps the system positive when rounding outweighs the prior
PANEL = 96  # columns of a triangle that are multiplied at once

type Selection = slice | Integers | Mask  # of coefficients
# From some rows of the design, and which they are, to two arrays whose rows' inner
# products are covariances
type Spreader = Callable[[Floats, slice], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Posterior(ABC):
    variances: Floats  # (P,), of the prior
    mean: Floats  # (P,)
    unlearnt: Floats  # (P,), the share of each prior variance that the data leaves
    log_occam: float  # the evidence, less the log-likelihood of the mean

    @abstractmethod
    def left(self, coefficients: Selection) -> Floats:
        """The (k, k) covariance of k coefficients, over their prior deviations."""

    @abstractmethod
    def times(self, vector: Floats) -> Floats:
        """The covariance times a vector."""

    @abstractmethod
    def spreader(self, coefficients: Selection) -> Spreader:
        """For a design that has only those coefficients' columns."""

    def root_of(self, coefficients: Selection, about: Floats | None = None) -> Floats:
        """A lower triangular square root of the covariance of some coefficients, or of
        their mean squared distance from other values, of shape (P,)."""
        left, scales = self.left(coefficients), np.sqrt(self.variances[coefficients])
        if about is not None:
            shift = (self.mean - about)[coefficients] / scales
            left += np.outer(shift, shift)
        return np.multiply(_cholesky(left, 0), scales[:, None], order="C")

    def readings(self) -> tuple[Floats, Floats]:
        """What the data says of each coefficient, with the others integrated out: a
        precision, and that times the estimate, each of shape (P,)."""
        left = self.unlearnt * self.variances
        return np.maximum(1 - self.unlearnt, 0) / left, self.mean / left


@dataclass(frozen=True)
class TallPosterior(Posterior):
    whitened: Floats  # (P, P); its Gram matrix is the covariance over the prior's

    @cached_property
    def root(self) -> Floats:
        """(P, P), such that the covariance is ``root @ root.T``."""
        return self.whitened.T * np.sqrt(self.variances)[:, None]

    def left(self, coefficients: Selection) -> Floats:
        part = self.whitened[:, coefficients]
        return part.T @ part

    def times(self, vector: Floats) -> Floats:
        return self.root @ (vector @ self.root)

    def spreader(self, coefficients: Selection) -> Spreader:
        root = self.root_of(coefficients)
        return lambda block, _: (loadings := times_triangle(block, root), loadings)


@dataclass(frozen=True)
class WidePosterior(Posterior):
    learnt: Floats  # (n_rows, P); its Gram matrix is the share that the data removes

    def left(self, coefficients: Selection) -> Floats:
        part = self.learnt[:, coefficients]
        left = part.T @ -part
        np.einsum("ii->i", left)[:] = self.unlearnt[coefficients]
        return left

    def times(self, vector: Floats) -> Floats:
        scales = np.sqrt(self.variances)
        return scales * (
            scales * vector - self.learnt @ (scales * vector) @ self.learnt
        )

    def spreader(self, coefficients: Selection) -> Spreader:
        variances = self.variances[coefficients]
        part = self.learnt[:, coefficients] * np.sqrt(variances)
        return lambda block, _: (block * variances - block @ part.T @ part, block)


class Equations:
    """Phi' W Phi, of shape (P, P), and Phi' W y."""

    def __init__(self, gram: Floats, pull: Floats) -> None:
        self.gram, self.pull, self.diagonal = gram, pull, gram.diagonal().copy()
        self.least = LEAST_SHARE / (1 + self.diagonal)

    def solve(self, variances: Floats) -> TallPosterior:
        variances = np.maximum(variances, self.least)
        scales = np.sqrt(variances)
        system = self.gram * scales
        system *= scales[:, None]
        whitened, log_root = _whiten(system)
        standard = whitened @ (scales * self.pull) @ whitened
        return TallPosterior(
            variances,
            scales * standard,
            np.einsum("ij,ij->j", whitened, whitened),
            float(-log_root - standard @ standard / 2),
            whitened,
        )


class WideEquations:
    """The same as Phi, of shape (n, P), and y, each row times its weight's root."""

    def __init__(self, rows: Floats, targets: Floats) -> None:
        self.rows, self.targets, self.pull = rows, targets, targets @ rows
        self.diagonal = np.einsum("ij,ij->j", rows, rows)

    @property
    def gram(self) -> Floats:
        return self.rows.T @ self.rows

    def solve(self, variances: Floats) -> WidePosterior:
        variances = np.maximum(variances, LEAST_SHARE / (1 + self.diagonal))
        scaled = self.rows * np.sqrt(variances)
        whitened, log_root = _whiten(scaled @ scaled.T)
        learnt = whitened @ scaled
        standard = whitened @ self.targets @ learnt
        # No coefficient is surer than it would be alone, whatever rounding says.
        unlearnt = np.maximum(
            1 - np.einsum("ij,ij->j", learnt, learnt),
            1 / (1 + variances * self.diagonal),
        )
        log_occam = float(-log_root - standard @ standard / 2)
        mean = np.sqrt(variances) * standard
        return WidePosterior(variances, mean, unlearnt, log_occam, learnt)


def times_triangle(block: Floats, lower: Floats) -> Floats:
    """``block @ lower``, without most of the zeros above the diagonal."""
    out = np.empty(block.shape)
    for start in range(0, len(lower), PANEL):
        panel = slice(start, start + PANEL)
        np.matmul(block[:, start:], lower[start:, panel], out=out[:, panel])
    return out


def _cholesky(system: Floats, ridge: float) -> Floats:
    diagonal = system.ravel()[:: len(system) + 1]
    diagonal += ridge + JITTER * diagonal
    return lapack.dpotrf(system.T, lower=1, overwrite_a=1)[0]


def _whiten(system: Floats) -> tuple[Floats, float]:
    """The inverse of the Cholesky factor of I + system, and that factor's log size."""
    factor = _cholesky(system, 1)
    log_root = np.log(factor.diagonal()).sum()
    return lapack.dtrtri(factor, lower=1, overwrite_c=1)[0], log_root
