"""Stand-ins for the rows of a cell, in one or two features.

A cell's proxies are a Chebyshev grid over its box, weighted so that they share the
rows' moments up to degree ORDER - 1. To sum a function over the proxies is therefore
to sum its interpolant over the rows.
"""

from libc.math cimport M_PI, cos

import numpy as np

from ..._partition._kd cimport LEAF_LIMIT, Cells, Node, leaf_column, padded
from ..._vector cimport vector_void
from ._profile cimport dot

# A cell with fewer rows than proxies is quicker to sum directly. The share bounds
# the proxies' memory.
cdef Py_ssize_t MOST_CELLS = 4096


cdef class Proxies:
    """Proxies for the cells whose radius is at most ``widest`` bandwidths."""

    def __init__(self, Cells cells, const double[::1] inverse_width, double widest):
        cdef Py_ssize_t index, j, n_slots = 0
        cdef Py_ssize_t size = ORDER if cells.n_features == 1 else ORDER * ORDER
        cdef Py_ssize_t fewest = max(size, cells.nodes[0].stop // MOST_CELLS)
        cdef double radius
        for j in range(ORDER):
            self.position[j] = 0.5 - 0.5 * cos(M_PI * (j + 0.5) / ORDER)
        for j in range(ORDER):
            self.factor[j] = 1.0
            for index in range(ORDER):
                self.factor[j] /= (self.position[j] - self.position[index]) or 1.0
        self.slot = np.empty(cells.n_nodes, dtype=np.int32)
        self.radius = np.empty(cells.n_nodes)
        for index in range(cells.n_nodes):
            radius = 0.0
            for j in range(cells.n_features):
                radius = max(
                    radius,
                    (cells.upper[index, j] - cells.lower[index, j])
                    * (0.5 * inverse_width[j]),
                )
            self.radius[index], self.slot[index] = radius, -1
            if (
                cells.n_features <= 2
                and 0.0 < radius <= widest
                and cells.nodes[index].stop - cells.nodes[index].start >= fewest
            ):
                self.slot[index] = n_slots
                n_slots += 1
        self.weights = np.zeros((n_slots, size))
        with nogil:
            fill(self, cells)


cdef vector_void fill(Proxies proxies, Cells cells) noexcept nogil:
    """From the leaves up, so that a child's proxies can stand in for its rows."""
    cdef Py_ssize_t index, source
    cdef const Node* node
    for index in reversed(range(cells.n_nodes)):
        if proxies.slot[index] < 0:
            continue
        source = index
        while True:
            node = &cells.nodes[source]
            if source != index and proxies.slot[source] >= 0:
                add_proxies(proxies, cells, index, source)
            elif node.feature < 0:
                add_rows(proxies, cells, index, node)
            else:
                source = node.child
                continue
            source = node.after
            if source == cells.nodes[index].after:
                break


cdef void add_rows(
    Proxies proxies, Cells cells, Py_ssize_t index, const Node* leaf
) noexcept nogil:
    cdef double position[2][LEAF_LIMIT]
    cdef double weights[LEAF_LIMIT]
    cdef Py_ssize_t i, j, count = leaf.stop - leaf.start, n = padded(count)
    cdef const double* column
    cdef double low, side
    for j in range(cells.n_features):
        column = leaf_column(cells, leaf, j)
        low, side = cells.lower[index, j], side_length(cells, index, j)
        for i in range(n):
            position[j][i] = (column[i] - low) / side if i < count else 0.0
    column = leaf_column(cells, leaf, cells.n_features)
    for i in range(n):
        weights[i] = column[i] if i < count else 0.0
    spread(proxies, cells.n_features, index, position[0], position[1], weights, n)


cdef void add_proxies(
    Proxies proxies, Cells cells, Py_ssize_t index, Py_ssize_t source
) noexcept nogil:
    cdef double position[2][ORDER * ORDER]
    cdef Py_ssize_t i, j, last = cells.n_features - 1, n = proxies.weights.shape[1]
    cdef double side, offset, shrink
    for j in range(cells.n_features):
        side = side_length(cells, index, j)
        offset = (cells.lower[source, j] - cells.lower[index, j]) / side
        shrink = (cells.upper[source, j] - cells.lower[source, j]) / side
        for i in range(n):
            position[j][i] = offset + shrink * proxies.position[
                i % ORDER if j == last else i // ORDER
            ]
    spread(
        proxies, cells.n_features, index, position[0], position[1],
        &proxies.weights[proxies.slot[source], 0], n,
    )


cdef inline double side_length(Cells cells, Py_ssize_t index, Py_ssize_t j) noexcept nogil:
    """A side of length 0 has every row at position 0, whatever it is divided by."""
    return (cells.upper[index, j] - cells.lower[index, j]) or 1.0


cdef void spread(
    Proxies proxies, Py_ssize_t n_features, Py_ssize_t index,
    const double* x, const double* y, const double* weights, Py_ssize_t n,
) noexcept nogil:
    """Share weights at positions (x, y) in a node's box among its proxies."""
    cdef double along[ORDER][LEAF_LIMIT]
    cdef double across[ORDER][LEAF_LIMIT]
    cdef double* out = &proxies.weights[proxies.slot[index], 0]
    cdef Py_ssize_t a, b, i
    lagrange(proxies, x, n, along)
    if n_features == 1:
        for a in range(ORDER):
            out[a] += dot(along[a], weights, n)
        return
    lagrange(proxies, y, n, across)
    for a in range(ORDER):
        for i in range(n):
            along[a][i] *= weights[i]
        for b in range(ORDER):
            out[a * ORDER + b] += dot(along[a], across[b], n)


cdef void lagrange(
    Proxies proxies, const double* x, Py_ssize_t n, double[LEAF_LIMIT]* out
) noexcept nogil:
    """Each proxy's Lagrange polynomial at each x, from products before and after it."""
    cdef double position[ORDER]
    cdef double factor[ORDER]
    cdef double product
    cdef Py_ssize_t a, i
    for a in range(ORDER):
        position[a], factor[a] = proxies.position[a], proxies.factor[a]
    for i in range(n):
        product = 1.0
        for a in range(ORDER):
            out[a][i] = product * factor[a]
            product *= x[i] - position[a]
        product = 1.0
        for a in reversed(range(ORDER)):
            out[a][i] *= product
            product *= x[i] - position[a]
