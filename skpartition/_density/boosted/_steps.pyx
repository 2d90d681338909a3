"""The best division of a row of cells into runs, by dynamic programming."""

import numpy as np

from libc.math cimport INFINITY, log


cdef inline double height(double count, double mean) noexcept nogil:
    """Observed over expected, tempered so that a chance near-tie gains little."""
    return (count + 0.5) / (mean + 0.5 / (1 + count * count * count * count))


def best_runs(const double[::1] observed, const double[::1] expected, double penalty):
    """The runs' edges, and their gain in nats less the penalties.

    Both arrays are cumulative. Each run gets its own ratio of observed to expected.
    """
    cdef Py_ssize_t n_edges = observed.shape[0], stop, start, i, n_alive = 1, kept
    cdef double[::1] best = np.zeros(n_edges), value = np.empty(n_edges)
    cdef Py_ssize_t[::1] previous = np.zeros(n_edges, dtype=np.intp)
    cdef Py_ssize_t[::1] alive = np.zeros(n_edges + 1, dtype=np.intp)
    cdef double count, mean
    with nogil:
        for stop in range(1, n_edges):
            best[stop] = -INFINITY
            for i in range(n_alive):
                start = alive[i]
                count = observed[stop] - observed[start]
                mean = expected[stop] - expected[start]
                value[i] = best[start] + count * log(height(count, mean))
                if value[i] - penalty > best[stop]:
                    best[stop], previous[stop] = value[i] - penalty, start
            # A start that trails by a whole penalty never leads (Killick et al., 2012).
            kept = 0
            for i in range(n_alive):
                alive[kept] = alive[i]
                kept += value[i] > best[stop] - 1
            alive[kept] = stop
            n_alive = kept + 1
    stop = n_edges - 1
    edges = [stop]
    while stop > 0:
        stop = previous[stop]
        edges.append(stop)
    return np.array(edges[::-1]), best[n_edges - 1] + penalty
