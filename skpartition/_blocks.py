"""Work on a Dask array or frame, or a memory map, one block of rows at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ._parallel import row_chunks

Result = TypeVar("Result")

MAPPED_BLOCK_VALUES = 2**21  # 16 MB of doubles


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask array, without importing Dask."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "map_blocks")


def is_lazy_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions") and hasattr(X, "columns")


def is_dask(X: Any) -> bool:
    return is_lazy(X) or is_lazy_frame(X)


def _whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a {X.ndim}D Dask array instead.")
    return X.rechunk({1: -1})


def _apply_to_rows(block: Any, function: Callable[[Any], Any], n_outputs: int) -> Any:
    # A filtered Dask array has empty blocks, which the estimators would refuse.
    outputs = function(block) if len(block) else ()
    return np.reshape(outputs, (n_outputs, len(block))).T


def map_rows(function: Callable[[Any], Any], X: Any, n_outputs: int = 1) -> Any:
    """Lazily apply ``function``, which gives one vector or a tuple of vectors."""
    columns = map_columns(function, X, n_outputs)
    return columns[:, 0] if n_outputs == 1 else tuple(columns.T)


def map_columns(function: Callable[[Any], Any], X: Any, n_outputs: int) -> Any:
    """The same, with the vectors as the columns of one array."""
    return _map_blocks(_apply_to_rows, X, n_outputs, function, n_outputs)


def map_table(function: Callable[[Any], Any], X: Any) -> Any:
    """Lazily apply ``function``, which gives floats in the shape of its block."""
    return _map_blocks(_apply_to_table, X, X.shape[1], function)


def _apply_to_table(block: Any, function: Callable[[Any], Any]) -> Any:
    return function(block) if len(block) else np.empty(block.shape)


def _map_blocks(function: Callable[..., Any], X: Any, width: int, *args: Any) -> Any:
    meta = np.empty((0, width))
    if is_lazy_frame(X):
        return X.map_partitions(function, *args, meta=meta)
    X = _whole_rows(X)
    return X.map_blocks(function, *args, chunks=(X.chunks[0], (width,)), meta=meta)


def gather(function: Callable[[Any], Any], X: Any) -> Any:
    """The few rows that ``function`` keeps of each block, as one table in memory."""
    if is_lazy_frame(X):
        return X.map_partitions(function, meta=X._meta).compute()
    return np.concatenate(visit_blocks(lambda block, *_: function(block), X, None))


def with_known_rows(X: Any) -> Any:
    """X with whole rows in each block, and the size of each block known."""
    if not is_lazy(X):
        return X
    X = _whole_rows(X)
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape[0]) else X


def visit_blocks(
    function: Callable[[Any, Any, int], Result], X: Any, weights: Any
) -> list[Result]:
    """``function(rows, their weights or None, first row's index)`` for each block."""
    if not is_lazy(X):
        size = max(MAPPED_BLOCK_VALUES // X.shape[1], 1)
        return [
            function(X[rows], None if weights is None else weights[rows], rows.start)
            for rows in row_chunks(len(X), size)
        ]
    import dask

    stops = np.cumsum(X.chunks[0]).tolist()
    blocks = zip(X.to_delayed().ravel(), [0, *stops[:-1]], stops, strict=True)
    task = dask.delayed(function)
    tasks = [
        task(block, None if weights is None else weights[start:stop], start)
        for block, start, stop in blocks
        if stop > start
    ]
    return list(dask.compute(*tasks))
