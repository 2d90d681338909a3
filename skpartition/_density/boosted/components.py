"""Gaussian components while they are being fitted, and the rows they are fitted to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from ..._typing import Floats, Mask
from ._normals import log_density_terms, whiten

FEW_COMPONENTS = 9  # fewer are still finding the clusters, where chance only hurts
PRIORITY_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class Rows:
    """Weighted rows in random order, held as columns under a row of ones."""

    Z: Floats
    weights: Floats  # in observations
    n_jobs: int | None = None  # threads for each pass over the rows

    @classmethod
    def of(cls, Z: Floats, weights: Floats, n_jobs: int | None = None) -> Self:
        stacked = np.vstack([np.ones(len(Z)), Z.T])
        return cls(np.ascontiguousarray(stacked), weights, n_jobs)

    @property
    def n_features(self) -> int:
        return len(self.Z) - 1

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Mask) -> Self:
        Z = np.ascontiguousarray(self.Z[:, rows])
        return replace(self, Z=Z, weights=self.weights[rows])


@dataclass(frozen=True, eq=False)
class Components:
    counts: Floats  # observations in each
    means: Floats
    covariances: Floats

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, kept: np.ndarray) -> "Components":
        return Components(self.counts[kept], self.means[kept], self.covariances[kept])

    @property
    def n_parameters(self) -> int:
        d = self.means.shape[1]
        return len(self) * (d + 1) * (d + 2) // 2 - 1

    def whitening(self) -> Floats:
        """The inverse of each covariance's lower Cholesky factor."""
        return whiten(self.covariances)

    def log_density_terms(self) -> tuple[Floats, Floats]:
        return log_density_terms(self.counts, self.means, self.whitening())

    def first_margin(self) -> "Components":
        means, covariances = self.means[:, :1], self.covariances[:, :1, :1]
        return Components(self.counts, means.copy(), covariances.copy())

    def shares(self, rows: Rows) -> Floats:
        """Each component's share of each of a few thousand rows."""
        whitening = self.whitening()
        residuals = whitening @ (rows.Z[1:] - self.means[:, :, None])
        peaks = np.log(self.counts) + np.log(whitening.diagonal(0, 1, 2)).sum(axis=1)
        return softmax(peaks[:, None] - 0.5 * (residuals**2).sum(axis=1), axis=0)

    def without_weakest(self, rows: Rows) -> "Components":
        """Drop the component that the others can best stand in for."""
        rest = np.log(np.maximum(1 - self.shares(rows), 1e-12)) @ rows.weights
        regained = rows.weights.sum() * np.log1p(-self.counts / self.counts.sum())
        return self[np.arange(len(self)) != np.argmax(rest - regained)]

    def split(self, n_splits: int, rng: np.random.Generator) -> "Components":
        """Halve the heaviest and widest components, each along a longish direction.

        Chance has a say in both choices. That makes the mixtures of different
        folds differ, and so their average better.
        """
        priority = self.counts * np.einsum("kii->k", self.covariances) ** 0.25
        if len(self) >= FEW_COMPONENTS:
            priority *= rng.lognormal(0, PRIORITY_NOISE, len(self))
        chosen = np.argsort(-priority)[:n_splits]
        covariance = self.covariances[chosen]
        direction = covariance @ rng.standard_normal((*self.means[chosen].shape, 1))
        offset = covariance @ direction
        # 0.8 deviations is the mean of half a normal.
        offset *= 0.8 / np.sqrt(direction.transpose(0, 2, 1) @ offset)
        result = self[np.r_[np.arange(len(self)), chosen]]
        for half, sign in ((chosen, 1), (len(self) + np.arange(len(chosen)), -1)):
            result.counts[half] /= 2
            result.means[half] += sign * offset[:, :, 0]
            result.covariances[half] -= offset @ offset.transpose(0, 2, 1)
        return result
