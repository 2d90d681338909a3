"""Components while they are being fitted, and the rows they are fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from skpartition._typing import Floats, Integers, Mask

from ..._gaps import Completer
from ..._normals import log_density_terms, whiten
from ...mixture import by_pattern

FEW_COMPONENTS = 9  # fewer are still finding the clusters, where chance only hurts
PRIORITY_NOISE = 0.5
SPLIT_ODDS = 0.3  # the deviation of the log odds by which the halves' tables differ


def flat_levels(codes: Floats, sizes: Integers) -> Integers:
    """Codes as places among the levels of all the categories; -1 for a gap."""
    return np.nan_to_num(codes + (sizes.cumsum() - sizes + 0.5), nan=-1).astype(np.intc)


def by_category(table: Floats, sizes: Integers) -> Floats:
    """Each entry's total over the levels of its category, which are the last axis."""
    if not len(sizes):
        return table
    return np.add.reduceat(table, sizes.cumsum() - sizes, axis=-1).repeat(sizes, -1)


@dataclass(frozen=True, eq=False)
class Rows:
    """Weighted rows in random order, with their numbers as columns under ones."""

    Z: Floats  # (1 + n_features, n_rows); a gap is NaN
    weights: Floats  # in observations
    levels: Integers  # (n_rows, n_categories), as flat_levels gives them
    sizes: Integers  # the number of levels of each category
    floors: Floats  # the least variance of each number within a component
    n_jobs: int | None = None  # threads for each pass over the rows
    effort: float = 1.0  # tolerances are this much finer, for a sample of far more rows

    @classmethod
    def of(
        cls,
        Z: Floats,
        weights: Floats,
        sizes: ArrayLike = (),
        floors: ArrayLike = 0.0,
        n_jobs: int | None = None,
    ) -> Self:
        """The first columns of Z are codes, one for each of the ``sizes``."""
        sizes = np.array(sizes, np.intp)
        stacked = np.vstack([np.ones(len(Z)), Z.T[len(sizes) :]])
        floors = np.broadcast_to(floors, Z.shape[1])[len(sizes) :]
        levels = np.ascontiguousarray(flat_levels(Z[:, : len(sizes)], sizes))
        return cls(
            np.ascontiguousarray(stacked), weights, levels, sizes, floors, n_jobs
        )

    @property
    def n_features(self) -> int:
        """Numbers alone."""
        return len(self.Z) - 1

    @property
    def n_columns(self) -> int:
        return self.n_features + len(self.sizes)

    @cached_property
    def gappy(self) -> Integers:
        """The rows that lack a number, with those that lack the same ones together."""
        gaps = np.isnan(self.Z.T)
        rows = np.flatnonzero(gaps.any(axis=1))
        return rows[by_pattern(gaps[rows])]

    @cached_property
    def gappy_table(self) -> Floats:
        """(n_gappy, n_columns): their numbers, and then their codes."""
        levels = self.levels[self.gappy]
        codes = np.where(
            levels < 0, np.nan, levels - (self.sizes.cumsum() - self.sizes)
        )
        return np.ascontiguousarray(np.hstack([self.Z[1:, self.gappy].T, codes]))

    @cached_property
    def frequencies(self) -> Floats:
        """Each level's share of its category, never quite 0."""
        weights = self.weights.repeat(len(self.sizes))
        tallies = np.bincount(self.levels.ravel() + 1, weights, self.sizes.sum() + 1)
        padded = tallies[1:] + 0.5 / self.sizes.repeat(self.sizes)
        return padded / by_category(padded, self.sizes)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice | Mask | Integers) -> Self:
        Z = np.ascontiguousarray(self.Z[:, rows])
        return replace(self, Z=Z, weights=self.weights[rows], levels=self.levels[rows])


@dataclass(frozen=True, eq=False)
class Components:
    """Each is a normal on the numbers, times a table for each category."""

    counts: Floats  # (n_components,): observations in each
    means: Floats  # (n_components, n_features)
    covariances: Floats  # (n_components, n_features, n_features)
    table: Floats  # (n_components, n_levels): the probability of each level
    sizes: Integers

    @classmethod
    def normal(cls, counts: Floats, means: Floats, covariances: Floats) -> Self:
        return cls(counts, means, covariances, means[:, :0], np.empty(0, np.intp))

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.counts, self.means, self.covariances, self.table

    def __add__(self, other: Components) -> Components:
        pairs = zip(self._arrays, other._arrays, strict=True)
        counts, means, covariances, table = map(np.concatenate, pairs)
        return Components(counts, means, covariances, table, self.sizes)

    def __getitem__(self, kept: np.ndarray) -> Components:
        counts, means, covariances, table = (array[kept] for array in self._arrays)
        return Components(counts, means, covariances, table, self.sizes)

    @property
    def n_parameters(self) -> int:
        d = self.means.shape[1]
        return len(self) * ((d + 1) * (d + 2) // 2 + int((self.sizes - 1).sum())) - 1

    def whitening(self) -> Floats:
        """The inverse of each covariance's lower Cholesky factor."""
        return whiten(self.covariances)

    def log_density_terms(self) -> tuple[Floats, Floats]:
        return log_density_terms(self.counts, self.means, self.whitening())

    def first_margin(self) -> Components:
        means, covariances = self.means[:, :1], self.covariances[:, :1, :1]
        return self.normal(self.counts, means.copy(), covariances.copy())

    def fill(self, rows: Rows, seed: int = 0) -> tuple[Rows, Floats]:
        """The rows with their numbers' gaps drawn, and the gappy rows' log density."""
        if not len(rows.gappy):
            return rows, np.empty(0)
        rng = np.random.default_rng([seed, len(self)])
        weights, Z = self.counts / self.counts.sum(), rows.Z.copy()
        table, columns = rows.gappy_table.copy(), np.arange(rows.n_columns)
        numbers, labels = np.split(columns, [rows.n_features])
        arrays = weights, self.means, self.whitening(), self.table
        # Antithetic pairs. The seed is fixed, so the noise's mean would bias every fit.
        noise = rng.standard_normal(table.shape)
        noise[1::2] = -noise[:-1:2]
        log_density = Completer(*arrays, numbers, labels, self.sizes, numbers).complete(
            table, noise, rng.random(len(table))
        )
        Z[1:, rows.gappy] = table[:, : rows.n_features].T
        return replace(rows, Z=Z), log_density

    def shares(self, rows: Rows) -> Floats:
        """(n_components, n_rows): each one's share of each of a few thousand rows."""
        whitening, rows = self.whitening(), self.fill(rows)[0]
        residuals = whitening @ (rows.Z[1:] - self.means[:, :, None])
        peaks = np.log(self.counts) + np.log(whitening.diagonal(0, 1, 2)).sum(axis=1)
        scores = peaks[:, None] - 0.5 * (residuals**2).sum(axis=1)
        log_table = np.column_stack([np.log(self.table), np.zeros(len(self))])
        return softmax(
            sum((log_table[:, own] for own in rows.levels.T), scores), axis=0
        )

    def without_weakest(self, rows: Rows) -> Components:
        """Drop the component that the others can best stand in for."""
        rest = np.log(np.maximum(1 - self.shares(rows), 1e-12)) @ rows.weights
        regained = rows.weights.sum() * np.log1p(-self.counts / self.counts.sum())
        return self[np.arange(len(self)) != np.argmax(rest - regained)]

    def split(self, n_splits: int, rng: np.random.Generator) -> Components:
        """Halve the heaviest and widest components, each along a longish direction.

        Chance has a say in both choices. That makes the mixtures of different
        folds differ, and so their average better.
        """
        variance = np.einsum("kii->k", self.covariances)
        variance += (self.table * (1 - self.table)).sum(axis=1)
        priority = self.counts * variance**0.25
        if len(self) >= FEW_COMPONENTS:
            priority *= rng.lognormal(0, PRIORITY_NOISE, len(self))
        chosen = np.argsort(-priority)[:n_splits]
        covariance = self.covariances[chosen]
        direction = covariance @ rng.standard_normal((*self.means[chosen].shape, 1))
        offset = covariance @ direction
        # 0.8 deviations is the mean of half a normal.
        offset *= 0.8 / np.sqrt(direction.transpose(0, 2, 1) @ offset + 1e-300)
        odds = rng.normal(0, SPLIT_ODDS, self.table[chosen].shape)
        result = self[np.r_[np.arange(len(self)), chosen]]
        for half, sign in ((chosen, 1), (len(self) + np.arange(len(chosen)), -1)):
            result.counts[half] /= 2
            result.means[half] += sign * offset[:, :, 0]
            result.covariances[half] -= offset @ offset.transpose(0, 2, 1)
            table = result.table[half] * np.exp(sign * odds)
            result.table[half] = table / by_category(table, self.sizes)
        return result
