"""Work on a Dask array or frame, or a memory map, one block of rows at a time."""

from collections.abc import Callable
from functools import reduce
from operator import call
from typing import Any

import numpy as np
lazy import dask

from ._parallel import ordered_map, row_chunks
from ._typing import Floats

MAPPED_BLOCK_VALUES = 2**19  # 4 MB of doubles
GROUP_BLOCKS = 16  # whose results are added at once


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask array, without importing Dask."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "map_blocks")


def is_lazy_frame(X: Any) -> bool:
    return hasattr(X, "map_partitions") and hasattr(X, "columns")


def is_dask(X: Any) -> bool:
    return is_lazy(X) or is_lazy_frame(X)


def in_memory(X: Any) -> Any:
    """A Dask collection computed, with its labels; anything else as it is."""
    return X.compute() if hasattr(X, "__dask_graph__") else X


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


def visit_blocks[Result](
    function: Callable[[Any, Any, int], Result], X: Any, weights: Any
) -> list[Result]:
    """``function(rows, their weights or None, first row's index)`` for each block."""
    if not is_lazy(X):
        return [function(*block) for block in _blocks(X, weights)]
    return list(dask.compute(*_tasks(function, X, weights)))


def sum_blocks(
    function: Callable[[Any, Any, int], Floats],
    X: Any,
    weights: Any,
    n_jobs: int | None,
) -> Floats:
    """The sum of the same, with only a few of its terms in memory at once."""
    if not is_lazy(X):
        terms = (
            term
            for group in _groups(_blocks(X, weights))
            for term in ordered_map(lambda block: function(*block), group, n_jobs)
        )
        return reduce(np.add, terms)
    tasks = _tasks(function, X, weights)
    while len(tasks) > 1:
        tasks = list(map(dask.delayed(sum), _groups(tasks)))
    return tasks[0].compute()


def _groups(items: list[Any]) -> list[list[Any]]:
    return [items[group] for group in row_chunks(len(items), GROUP_BLOCKS)]


def _blocks(X: Any, weights: Any) -> list[tuple[Any, Any, int]]:
    if is_lazy(X):
        stops = np.cumsum(X.chunks[0]).tolist()
        spans = list(map(slice, [0, *stops[:-1]], stops, strict=True))
        blocks = X.to_delayed().ravel()
    else:
        spans = row_chunks(len(X), max(MAPPED_BLOCK_VALUES // X.shape[1], 1))
        blocks = [X[rows] for rows in spans]
    return [
        (block, None if weights is None else weights[rows], rows.start)
        for block, rows in zip(blocks, spans, strict=True)
        if rows.stop > rows.start
    ]


def _tasks(function: Callable[..., Any], X: Any, weights: Any) -> list[Any]:
    # As a node of the graph, what the function holds goes to each worker only once.
    shared = dask.delayed(lambda: function)()
    return [dask.delayed(call)(shared, *block) for block in _blocks(X, weights)]
