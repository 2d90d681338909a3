"""The best division of a row of cells into runs, by dynamic programming."""

import numpy as np

from libc.math cimport INFINITY, log


def best_runs(const double[::1] observed, const double[::1] expected, double penalty):
    """The edges of the runs, and their log-likelihood gain less the penalties.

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
                # Half a row on each side keeps a chance near-tie from gaining much.
                value[i] = best[start] + count * log((count + 0.5) / (mean + 0.5))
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
