"""Turn validated rows, or blocks too large to gather, into training data."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._blocks import gather, is_dask, is_lazy_frame, map_table, with_known_rows
from .._columns import Layout, Schema, read_training, specimen_rows
from .._typing import Floats, Integers
from .._validation import check_weights
from .blocks import BlockedRows
from .model import TrainingData

# A smaller memory map is read like any array: joblib passes those to its workers.
LARGE_MAP_BYTES = 2**26


class Table(NamedTuple):
    """What a fit reads. If there are ``blocks``, the rows are a sample of them."""

    schema: Schema
    layout: Layout
    rows: Floats
    weights: Any = None
    blocks: BlockedRows | None = None
    worth: float = 1.0  # as in TrainingData

    def select(self, features: Integers) -> Table:
        return Table(
            self.schema.select(features),
            self.layout.select(features),
            self.rows.take(features, axis=1),
            self.weights,
            self.blocks and self.blocks.then(lambda X, _: X.take(features, axis=1)),
        )

    def bootstrapped(self, rng: np.random.Generator) -> Table:
        """Rubin's Bayesian bootstrap. It drops no row, and so no category."""

        def scaled(weights: Any, n_rows: int) -> Floats:
            return check_weights(weights, n_rows) * rng.exponential(size=n_rows)

        if blocks := self.blocks:
            blocks = replace(blocks, weights=scaled(blocks.weights, blocks.X.shape[0]))
        # The weights halve Kish's size, but a bootstrap is as large as its sample.
        weights = scaled(self.weights, len(self.rows))
        return self._replace(weights=weights, blocks=blocks, worth=2.0)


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
    estimator: Any, X: Any, weights: Any, strict_reader: str | None, takes_empty: bool
) -> tuple[Schema, Layout, BlockedRows]:
    """The schema comes from a few rows of each block, which show all that it holds."""
    settings = estimator.categorical_features, estimator.periods
    X = with_known_rows(X)
    if hasattr(weights, "to_dask_array"):  # a Dask series cannot be cut by position
        weights = weights.to_dask_array(lengths=True)
    specimens = gather(partial(specimen_rows, categorical_features=settings[0]), X)
    schema = read_training(estimator, specimens, *settings, takes_empty)[0]
    read: Callable[[Any], Floats] = schema.read
    if is_lazy_frame(X):
        X, read = with_known_rows(map_table(read, X)), np.ascontiguousarray
    layout = Layout.of(specimens, len(schema.columns))
    return (
        schema,
        layout,
        BlockedRows(X, weights, partial(_read_whole, read, strict_reader)),
    )


def _read_whole(read: Callable[[Any], Floats], who: str | None, block: Any) -> Floats:
    X = read(block)
    if who:
        refuse_gaps(X, who)
    return X
