"""A tree on some of another tree's features, on which the marginal is constant."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, fabs, log1p

import numpy as np

from ._select import assemble
from .tree import LEAF as _LEAF

cdef int LEAF = _LEAF


def project(tree, features, const double[::1] log_densities, double max_leaves):
    """Overlay the leaves' shadows on ``features``, adding up their densities.

    Returns the new tree and its leaves' log densities, or None past ``max_leaves``.
    """
    columns = np.full(tree.n_features, LEAF, np.int32)
    columns[features] = np.arange(len(features))
    cdef const int[::1] column = columns, feature = tree.feature, child = tree.child
    cdef const double[::1] threshold = tree.threshold
    cdef int node, j, n_kept = len(features)
    cdef double total
    cdef list pending, crossing, sides, upper_sides, nodes = [], totals = []
    # A new node: the old ones that reach it, the density so far, and its sides.
    cdef list queue = [([0], -INFINITY, [-INFINITY] * n_kept + [INFINITY] * n_kept)]
    while len(nodes) < len(queue):
        PyErr_CheckSignals()
        pending, total, sides = queue[len(nodes)]
        queue[len(nodes)], crossing = None, []
        for node in pending:  # grows as it is read
            if feature[node] == LEAF:
                total = log_sum(total, log_densities[child[node]])
                continue
            j = column[feature[node]]
            if j == LEAF:
                pending.extend((child[node], child[node] + 1))
            elif threshold[node] <= <double>sides[j]:
                pending.append(child[node] + 1)
            elif threshold[node] >= <double>sides[n_kept + j]:
                pending.append(child[node])
            else:
                crossing.append(node)
        if not crossing:
            nodes.append((LEAF, 0, 0))
            totals.append(total)
            continue
        if len(queue) > 2 * max_leaves:
            return None
        node = crossing[len(crossing) // 2]
        j = column[feature[node]]
        nodes.append((j, threshold[node], len(queue)))
        upper_sides = sides.copy()
        sides[n_kept + j] = upper_sides[j] = threshold[node]
        queue.extend(((crossing, total, sides), (crossing.copy(), total, upper_sides)))
    return assemble(n_kept, nodes), np.array(totals)


cdef inline double log_sum(double a, double b) noexcept:
    if min(a, b) == -INFINITY:
        return max(a, b)
    return max(a, b) + log1p(exp(-fabs(a - b)))
