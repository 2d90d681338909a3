"""A fitted mixture of normals and tables over some columns, perhaps given others."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from ._gaps import Completer
from ._normals import whiten
from .spline import Spline, tabulate


def _no_indices() -> NDArray[np.int32]:
    return np.empty(0, np.int32)


def by_pattern(gaps: Mask) -> Integers:
    """An order in which rows with the same gaps are together, and share their work."""
    return np.lexsort(np.packbits(gaps, axis=1).T)


@stored("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """The density of ``columns[n_given:]``, given ``columns[:n_given]``.

    In each component the categories ``labels`` are independent of all else.
    """

    columns: NDArray[np.int32]
    n_given: int
    weights: Floats  # (n_components,)
    means: Floats  # (n_components, n_columns)
    whitening: Floats  # (n_components, n_columns, n_columns): inverse Cholesky factors
    labels: NDArray[np.int32] = field(default_factory=_no_indices)
    sizes: NDArray[np.int32] = field(default_factory=_no_indices)  # levels in each
    shares: Floats = field(default_factory=lambda: np.empty(0))  # the table, flattened
    # How many of the numbers come before each category; empty if none does.
    label_places: NDArray[np.int32] = field(default_factory=_no_indices)

    def __post_init__(self) -> None:
        require_array("columns", self.columns, np.int32, (None,))
        require_array("weights", self.weights, np.float64, (None,))
        shape = len(self.weights), len(self.columns)
        require_array("means", self.means, np.float64, shape)
        require_array("whitening", self.whitening, np.float64, (*shape, shape[1]))
        require_array("labels", self.labels, np.int32, (None,))
        require_array("sizes", self.sizes, np.int32, self.labels.shape)
        n_shares = len(self.weights) * int(self.sizes.sum())
        require_array("shares", self.shares, np.float64, (n_shares,))
        require_array("label_places", self.label_places, np.int32, (None,))
        places = np.r_[0, self.numbers_before, len(self.columns)]
        require(
            len(places) == len(self.labels) + 2 and (np.diff(places) >= 0).all(),
            "a mixture's categories are out of order",
        )
        most_given = 0 if len(self.labels) else len(self.columns) - 1
        require(0 <= self.n_given <= most_given, "a mixture models no column")
        positive = (
            self.weights,
            self.whitening.diagonal(0, 1, 2),
            self.sizes,
            self.shares,
        )
        require(
            len(self.weights) > 0 and all((array > 0).all() for array in positive),
            "a mixture has a weight or a variance that is not positive",
        )

    @classmethod
    def of(
        cls,
        columns: ArrayLike,
        n_given: int,
        weights: Floats,
        means: Floats,
        whitening: Floats,
        labels: ArrayLike = (),
        sizes: ArrayLike = (),
        table: ArrayLike = (),
    ) -> Self:
        columns, labels, sizes = (
            np.array(a, np.int32) for a in (columns, labels, sizes)
        )
        weights, means, whitening = map(
            np.ascontiguousarray, (weights, means, whitening)
        )
        shares = np.ravel(table)
        return cls(columns, n_given, weights, means, whitening, labels, sizes, shares)

    @property
    def table(self) -> Floats:
        """Each component's probability of each level, of each category in turn."""
        return self.shares.reshape(len(self.weights), -1)

    @property
    def numbers_before(self) -> NDArray[np.int32]:
        return self.label_places if len(self.label_places) else 0 * self.labels

    @property
    def modelled(self) -> list[int]:
        """The columns, in the order that they are scored and drawn."""
        numbers = self.columns[self.n_given :]
        return np.insert(numbers, self.numbers_before, self.labels).tolist()

    @property
    def is_independent(self) -> bool:
        return len(self.weights) == 1 and not np.tril(self.whitening[0], -1).any()

    @cached_property
    def deviations(self) -> Floats:
        """Each number's typical deviation within a component, given all the others."""
        precisions = (self.whitening**2).sum(axis=1)
        return np.exp(-0.5 * self.weights @ np.log(precisions))

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.inv(self.whitening)

    @cached_property
    def completer(self) -> Completer:
        return self.completer_by(np.zeros(self.columns.max(initial=0) + 1))

    def completer_by(self, priorities: Floats | Mask) -> Completer:
        """Of a row's numbers that are gaps, it draws first the highest in priority."""
        order = np.argsort(priorities[self.columns], kind="stable")
        arrays = self.weights, self.means, self.whitening, self.table
        return Completer(*arrays, self.columns, self.labels, self.sizes, order)

    @cached_property
    def given(self) -> Completer:
        """That of the given columns alone."""
        columns = self.columns[: self.n_given]
        return replace(self.margin(columns.tolist()), columns=columns).completer

    def confined(self, allowed: dict[int, Mask]) -> Mixture:
        """With only these codes. Its weights add up to their probability."""
        if allowed.keys().isdisjoint(self.labels.tolist()):
            return self
        counts = [
            allowed.get(j, np.ones(size, bool))
            for j, size in zip(self.labels.tolist(), self.sizes, strict=True)
        ]
        table = np.where(np.concatenate(counts), self.table, 1e-300)
        masses = np.add.reduceat(table, self.sizes.cumsum() - self.sizes, axis=1)
        weights = self.weights * masses.prod(axis=1) + 1e-300
        shares = (table / masses.repeat(self.sizes, axis=1)).ravel()
        return replace(self, weights=weights, shares=shares)

    def margin(self, features: list[int]) -> Mixture:
        """The joint margin of these columns, numbered by place in ``features``."""
        kept, listed = np.isin(self.columns, features), np.isin(self.labels, features)
        roots = self._roots[:, kept]
        whitening = whiten(np.ascontiguousarray(roots @ roots.transpose(0, 2, 1)))
        columns, labels = (
            [features.index(j) for j in own]
            for own in (self.columns[kept], self.labels[listed])
        )
        table = self.table[:, np.repeat(listed, self.sizes)]
        normals = self.weights, self.means[:, kept], whitening
        return self.of(columns, 0, *normals, labels, self.sizes[listed], table)

    def normal_scores(self) -> Spline:
        """For one number: the map that takes it to a standard normal."""
        z, slopes = np.linspace(-6, 6, 241), self.whitening[:, :, 0]
        t = (z - self.means) * slopes
        scores = ndtri(np.clip(self.weights @ ndtr(t), 1e-300, 1 - 1e-16))
        slope = self.weights @ (slopes * np.exp((scores**2 - t**2) / 2)) + 1e-300
        return tabulate(z, scores, slope, slope)


def standard_normal(columns: list[int]) -> Mixture:
    d = len(columns)
    return Mixture.of(columns, 0, np.ones(1), np.zeros((1, d)), np.eye(d)[None])
