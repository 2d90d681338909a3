"""Stand-ins for the rows of a cell, in one or two features.

A cell's proxies are a Chebyshev grid over its box, weighted so that they share the
rows' moments up to degree ORDER - 1. To sum a function over the proxies is therefore
to sum its interpolant over the rows.
"""

cimport cython
from libc.math cimport M_PI, cos

import numpy as np

from ..._partition._kd cimport LEAF, TILE, Cells, Node, leaf_column
from ..._vector cimport vector_void


@cython.final
cdef class Proxies:
    """For cells of ``fewest`` rows or more, up to ``widest`` bandwidths in radius."""

    def __init__(
        self, Cells cells, const double[::1] widths, Py_ssize_t fewest, double widest
    ):
        cdef Py_ssize_t a, b, index, j, n_slots = 0
        cdef double side
        for a in range(ORDER):
            self.position[a] = 0.5 - 0.5 * cos(M_PI * (a + 0.5) / ORDER)
        for a in range(ORDER):
            self.factor[a] = 1.0
            for b in range(ORDER):
                self.factor[a] /= (self.position[a] - self.position[b]) or 1.0
        self.cells = cells
        self.slot = np.full(cells.n_nodes, -1, dtype=np.int32)
        self.radius = np.zeros(cells.n_nodes)
        for index in range(cells.n_nodes):
            for j in range(cells.n_features):
                side = cells.upper[index, j] - cells.lower[index, j]
                self.radius[index] = max(self.radius[index], 0.5 * side / widths[j])
            if (
                0.0 < self.radius[index] <= widest
                and cells.nodes[index].stop - cells.nodes[index].start >= fewest
            ):
                self.slot[index] = n_slots
                n_slots += 1
        self.weights = np.zeros((n_slots, ORDER if cells.n_features == 1 else ORDER**2))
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
            elif node.feature == LEAF:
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
    cdef double basis[2][ORDER][TILE]
    cdef double x[TILE]
    cdef double weights[TILE]
    cdef double* out = &proxies.weights[proxies.slot[index], 0]
    cdef Py_ssize_t a, i, j, first = 0, count = leaf.stop - leaf.start
    cdef const double* column
    cdef double low, side
    while first < count:
        for j in range(cells.n_features):
            column = leaf_column(cells, leaf, j) + first
            low, side = cells.lower[index, j], side_length(cells, index, j)
            for i in range(TILE):
                x[i] = (column[i] - low) / side if first + i < count else 0.0
            lagrange(proxies, x, basis[j])
        column = leaf_column(cells, leaf, cells.n_features) + first
        for i in range(TILE):
            weights[i] = column[i] if first + i < count else 0.0
        if cells.n_features == 1:
            for a in range(ORDER):
                out[a] += dot(basis[0][a], weights, TILE)
        else:
            for a in range(ORDER):
                for i in range(TILE):
                    basis[0][a][i] *= weights[i]
            add_products(basis[0], basis[1], TILE, out)
        first += TILE


cdef void add_proxies(
    Proxies proxies, Cells cells, Py_ssize_t index, Py_ssize_t source
) noexcept nogil:
    cdef double basis[2][ORDER][TILE]
    cdef double moved[ORDER][TILE]  # the weights, once moved along the last feature
    cdef double x[TILE]
    cdef const double* weights = &proxies.weights[proxies.slot[source], 0]
    cdef double* out = &proxies.weights[proxies.slot[index], 0]
    cdef Py_ssize_t a, i, j
    cdef double side, offset, shrink
    for j in range(cells.n_features):
        side = side_length(cells, index, j)
        offset = (cells.lower[source, j] - cells.lower[index, j]) / side
        shrink = (cells.upper[source, j] - cells.lower[source, j]) / side
        for i in range(TILE):
            x[i] = offset + shrink * proxies.position[i % ORDER]
        lagrange(proxies, x, basis[j])
    if cells.n_features == 1:
        for a in range(ORDER):
            out[a] += dot(basis[0][a], weights, ORDER)
        return
    for a in range(ORDER):
        for i in range(ORDER):
            moved[a][i] = dot(basis[1][a], weights + i * ORDER, ORDER)
    add_products(basis[0], moved, ORDER, out)


cdef inline double side_length(
    Cells cells, Py_ssize_t index, Py_ssize_t j
) noexcept nogil:
    """A side of length 0 has every row at position 0, whatever it is divided by."""
    return (cells.upper[index, j] - cells.lower[index, j]) or 1.0


cdef void add_products(
    double[TILE]* left, double[TILE]* right, Py_ssize_t n, double* out
) noexcept nogil:
    """Add left @ right.T, over their first n columns, to an ORDER by ORDER matrix."""
    cdef double turned[TILE][ORDER]
    cdef double total
    cdef Py_ssize_t a, b, i, half
    for b in range(ORDER):
        for i in range(n):
            turned[i][b] = right[b][i]
    for a in range(ORDER):
        for half in range(n // ORDER):
            for b in range(ORDER):
                total = out[a * ORDER + b]
                for i in range(ORDER):
                    total += left[a][half * ORDER + i] * turned[half * ORDER + i][b]
                out[a * ORDER + b] = total


cdef void lagrange(Proxies proxies, const double* x, double[TILE]* out) noexcept nogil:
    """Each proxy's Lagrange polynomial at each x, from products before and after it."""
    cdef double product[TILE]
    cdef Py_ssize_t a, i
    for i in range(TILE):
        product[i] = 1.0
    for a in range(ORDER):
        for i in range(TILE):
            out[a][i] = product[i] * proxies.factor[a]
            product[i] *= x[i] - proxies.position[a]
    for i in range(TILE):
        product[i] = 1.0
    for a in reversed(range(ORDER)):
        for i in range(TILE):
            out[a][i] *= product[i]
            product[i] *= x[i] - proxies.position[a]
