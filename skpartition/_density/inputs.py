"""Turn validated rows, or blocks too large to gather, into training data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._blocks import (
    gather,
    is_dask,
    is_lazy_frame,
    map_table,
    visit_blocks,
    with_known_rows,
)
from .._columns import Layout, Schema, read_training, specimen_rows
from .._typing import Floats, Integers
from .._validation import check_weights
from .model import TrainingData

# The sample that stands in for a Dask array or a large memory map.
SAMPLE_ROWS = 500_000
SAMPLE_VALUES = 4_000_000
# A smaller memory map is read like any array: joblib passes those to its workers.
LARGE_MAP_BYTES = 2**26

Counter = Callable[[Floats, Floats], Floats]


def is_out_of_core(X: Any) -> bool:
    is_map = isinstance(X, np.memmap) and X.ndim == 2
    return is_dask(X) or (is_map and X.nbytes > LARGE_MAP_BYTES)


def training_data(
    X: Floats, sample_weight: Any, bounds: Floats, schema: Schema
) -> TrainingData:
    weights = check_weights(sample_weight, len(X))
    if sample_weight is not None:
        weights = weights / weights.max()
        if not weights.all():
            X, weights = X[weights > 0], weights[weights > 0]
    for feature in np.flatnonzero(np.isfinite(bounds).any(axis=1)).tolist():
        low, high = bounds[feature]
        least, most = np.fmin.reduce(X[:, feature]), np.fmax.reduce(X[:, feature])
        if least < low or most > high:
            raise ValueError(
                f"A training row has {least if least < low else most} in feature "
                f"{schema.labels[feature]!r}, outside its bounds ({low}, {high})."
            )
    return TrainingData(X, weights, bounds, schema.n_categories)


def refuse_gaps(X: Floats, who: str) -> None:
    if math.isnan(X.min(initial=0)):
        raise ValueError(
            f"Input X contains NaN, and {who} cannot take gaps. The default method, "
            "with the default metric, handles them."
        )


def refuse_kinds(schema: Schema, who: str) -> None:
    for column in schema.columns:
        if column.is_category or column.period:
            kind = "cycle" if column.period else "category"
            raise ValueError(
                f"Feature {column.label!r} is a {kind}, "
                f"but {who} takes only numeric values and dates. The default method, "
                "with the default metric, handles categories and periods."
            )


def read_blocks(
    estimator: Any, X: Any, weights: Any, strict_reader: str | None
) -> tuple[Schema, Layout, "Blocks"]:
    """The schema comes from a few rows of each block, which show all that it holds."""
    settings = estimator.categorical_features, estimator.periods
    X = with_known_rows(X)
    specimens = gather(partial(specimen_rows, categorical_features=settings[0]), X)
    schema = read_training(estimator, specimens, *settings)[0]
    read: Callable[[Any], Floats] = schema.read
    if is_lazy_frame(X):
        X, read = with_known_rows(map_table(read, X)), np.ascontiguousarray
    layout = Layout.of(specimens, len(schema.columns))
    return schema, layout, Blocks(X, weights, partial(_read_whole, read, strict_reader))


def _read_whole(read: Callable[[Any], Floats], who: str | None, block: Any) -> Floats:
    X = read(block)
    if who:
        refuse_gaps(X, who)
    return X


@dataclass(frozen=True)
class Blocks:
    """Rows that are only ever read a block at a time."""

    X: Any
    weights: Any
    read: Callable[[Any], Floats]
    prepare: Callable[[Floats], Floats] = np.asarray  # applied before counting

    def __post_init__(self) -> None:
        if self.weights is not None and np.shape(self.weights) != self.X.shape[:1]:
            raise ValueError(
                f"sample_weight has shape {np.shape(self.weights)}; "
                f"expected ({len(self.X)},)."
            )

    def sample(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A uniform sample and its weights, with the rows that span the data's box."""
        n_rows, n_features = self.X.shape
        size = min(n_rows, SAMPLE_ROWS, max(SAMPLE_VALUES // n_features, 1))
        # One row from each of `size` equal runs: no array is as long as the data.
        edges = np.linspace(0, n_rows, size + 1).astype(np.int64)
        chosen = rng.integers(edges[:-1], edges[1:])
        parts = visit_blocks(
            partial(_sample_block, chosen, self.read), self.X, self.weights
        )
        sampled, spanning = (np.concatenate(part) for part in zip(*parts, strict=True))
        table = np.concatenate([sampled, spanning[_extreme_rows(spanning[:, :-2])]])
        _, first = np.unique(table[:, -1], return_index=True)
        return table[first, :-2], table[first, -2]

    def total(self, count: Counter) -> Floats:
        """The sum over all blocks of ``count(rows, weights)``."""
        count_block = partial(_count_block, count, self.read, self.prepare)
        return np.sum(visit_blocks(count_block, self.X, self.weights), axis=0)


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
    prepare: Callable[[Floats], Floats],
    block: Any,
    weights: Any,
    _: int,
) -> Floats:
    X, weights, _positions = _read_block(read, block, weights)
    return count(prepare(X), weights)
