"""Rows that are only ever read a block at a time: sampled, and then summed over."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._blocks import sum_blocks, visit_blocks
from .._typing import Floats, Integers
from .._validation import check_weights

# The sample that stands in for a Dask array or a large memory map.
SAMPLE_ROWS = 500_000
SAMPLE_VALUES = 4_000_000

type Counter = Callable[[Floats, Floats], Floats]  # of rows and their weights
type Step = Callable[[Floats, np.random.Generator], Floats]  # from rows to rows


@dataclass(frozen=True)
class BlockedRows:
    X: Any
    weights: Any
    read: Callable[[Any], Floats] = np.asarray
    steps: tuple[Step, ...] = ()  # what has since been done to the sample

    def __post_init__(self) -> None:
        if self.weights is not None and np.shape(self.weights) != self.X.shape[:1]:
            raise ValueError(
                f"sample_weight has shape {np.shape(self.weights)}; "
                f"expected ({len(self.X)},)."
            )

    @property
    def _sample_size(self) -> int:
        n_rows, n_features = self.X.shape
        return min(n_rows, SAMPLE_ROWS, max(SAMPLE_VALUES // n_features, 1))

    @property
    def sampled_share(self) -> float:
        return self._sample_size / self.X.shape[0]

    def then(self, step: Step) -> BlockedRows:
        return replace(self, steps=(*self.steps, step))

    def sample(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A uniform sample and its weights, with the rows that span the data's box."""
        # One row from each of as many equal runs: no array is as long as the data.
        edges = np.linspace(0, self.X.shape[0], self._sample_size + 1).astype(np.int64)
        chosen = rng.integers(edges[:-1], edges[1:])
        parts = visit_blocks(
            partial(_sample_block, chosen, self.read), self.X, self.weights
        )
        sampled, spanning = (np.concatenate(part) for part in zip(*parts, strict=True))
        table = np.concatenate([sampled, spanning[_extreme_rows(spanning[:, :-2])]])
        _, first = np.unique(table[:, -1], return_index=True)
        return table[first, :-2], table[first, -2]

    def total(self, count: Counter, n_jobs: int | None = None) -> Floats:
        """The sum over all blocks of ``count(rows, weights)``."""
        count_block = partial(_count_block, count, self.read, self.steps)
        return sum_blocks(count_block, self.X, self.weights, n_jobs)


def _read_block(
    read: Callable[[Any], Floats], block: Any, weights: Any
) -> tuple[Floats, Floats, Integers]:
    """The block's rows of positive weight, their weights and their positions."""
    X = read(block)
    empty = weights is not None and not np.any(weights)
    weights = np.zeros(len(X)) if empty else check_weights(weights, len(X))
    kept = np.flatnonzero(weights)
    return (X, weights, kept) if weights.all() else (X[kept], weights[kept], kept)


def _extreme_rows(X: Floats) -> Integers:
    if len(X) == 0:
        return np.empty(0, dtype=np.intp)
    return np.union1d(
        np.fmin(X, np.inf).argmin(axis=0), np.fmax(X, -np.inf).argmax(axis=0)
    )


def _sample_block(
    chosen: Integers,
    read: Callable[[Any], Floats],
    block: Any,
    weights: Any,
    start: int,
) -> tuple[Floats, Floats]:
    """The chosen rows and the extreme rows, each followed by its weight and index."""
    X, weights, positions = _read_block(read, block, weights)
    index = start + positions
    first, last = np.searchsorted(chosen, [start, start + len(block)])
    sampled, spanning = (
        np.column_stack([X[rows], weights[rows], index[rows]])
        for rows in (np.isin(index, chosen[first:last]), _extreme_rows(X))
    )
    return sampled, spanning


def _count_block(
    count: Counter,
    read: Callable[[Any], Floats],
    steps: tuple[Step, ...],
    block: Any,
    weights: Any,
    start: int,
) -> Floats:
    X, weights, _positions = _read_block(read, block, weights)
    rng = np.random.default_rng(start)
    for step in steps:
        X = step(X, rng)
    return count(X, weights)
