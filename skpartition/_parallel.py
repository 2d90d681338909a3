"""An ordered map over a thread pool that lives for one call.

A pool kept between calls, like OpenMP's, hangs in a forked child. Work is cut the
same way whatever ``n_jobs`` is, so the results do not depend on it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    n_threads = min(effective_n_jobs(n_jobs), len(items)) if len(items) > 1 else 1
    if n_threads <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(n_threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C must not wait for the queue


def one_blas_thread() -> AbstractContextManager[Any]:
    """BLAS's own threads spin between small products, and compete with ``n_jobs``."""
    # The limit is the whole process's. A caller that finds it set must not restore it.
    if all((library.num_threads or 1) == 1 for library in _blas().lib_controllers):
        return nullcontext()
    return _blas().limit(limits=1)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def row_chunks(n_rows: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
