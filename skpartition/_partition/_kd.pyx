"""A k-d partition of weighted rows, laid out for vectorised sums."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcpy

import numpy as np

from .._vector cimport vector_void

from .tree import Tree

cdef enum:
    SAMPLE = 12  # rows that choose a cut: enough to keep the depth near log2(n)
    SCAN = 128  # rows scanned at a time from each end while partitioning
    VALUES_BETWEEN_SIGNALS = 1 << 24

cdef Node _node
NODE = np.asarray(<Node[:1]> &_node).dtype


@cython.final
cdef class Cells:
    """Rows sorted into the leaves of a tree, with each node's box and mass.

    Cuts go across the feature that is widest once multiplied by ``scale``. A leaf
    has at most ``leaf_rows`` rows; a larger run of equal rows is merged into one.
    """

    def __init__(
        self,
        const double[:, ::1] X,
        const double[::1] weights,
        const double[::1] scale,
        Py_ssize_t leaf_rows,
    ):
        self.n_features = X.shape[1]
        self.values = np.empty(X.shape[0] * (X.shape[1] + 1) + TILE)
        with nogil:
            copy_rows(X, weights, self.values)
        grow(self, X.shape[0], scale, leaf_rows)
        self.lower, self.upper = np.empty((2, self.n_nodes, self.n_features))
        cdef double[::1] scratch = np.empty(leaf_rows * (self.n_features + 1))
        with nogil:
            summarise(self, &scratch[0])
        self.tree = make_tree(self)


cdef make_tree(Cells cells):
    arrays = [np.empty(cells.n_nodes, dtype) for dtype in (np.int32, float, np.int32)]
    cdef int32_t[::1] feature = arrays[0], child = arrays[2]
    cdef double[::1] threshold = arrays[1]
    cdef Py_ssize_t _, index = 0, n_leaves = 0
    cdef Node* node
    cells.first_rows = np.empty((cells.n_nodes + 1) // 2, np.intp)
    for _ in range(cells.n_nodes):
        node = &cells.nodes[index]
        if node.feature == LEAF:
            node.child, cells.first_rows[n_leaves] = n_leaves, node.start
            n_leaves += 1
        feature[index], threshold[index] = node.feature, node.threshold
        child[index] = node.child
        index = node.after if node.feature == LEAF else node.child
    return Tree(cells.n_features, *arrays)


cdef void copy_rows(
    const double[:, ::1] X, const double[::1] weights, double[::1] values
) noexcept nogil:
    cdef Py_ssize_t i, j, at = 0
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            values[at + j] = X[i, j]
        values[at + X.shape[1]] = 1.0 if weights is None else weights[i]
        at += X.shape[1] + 1
    values[at:] = 0.0


cdef void grow(
    Cells cells, Py_ssize_t n_rows, const double[::1] scale, Py_ssize_t limit
):
    """Split nodes in preorder, pausing for signals and to make room for more."""
    cdef double[:, ::1] scratch = np.empty((2, cells.n_features))
    cdef Py_ssize_t work, index = 0
    cdef Node* node
    cells.nodes = np.empty(4 * (n_rows // limit) + 3, NODE)
    cells.nodes[0] = Node(0.0, 0.0, 0, n_rows, LEAF, 0, 0)
    cells.n_nodes = 1
    while True:
        with nogil:
            work = 0
            while (
                work < VALUES_BETWEEN_SIGNALS
                and cells.n_nodes + 2 <= cells.nodes.shape[0]
            ):
                node = &cells.nodes[index]
                if node.stop - node.start > limit:
                    work += (node.stop - node.start) * cells.n_features
                    split(cells, node, &scale[0], &scratch[0, 0], &scratch[1, 0])
                index = node.after if node.feature == LEAF else node.child
                if index == 0:
                    return
        PyErr_CheckSignals()
        if cells.n_nodes + 2 > cells.nodes.shape[0]:
            cells.nodes = np.resize(cells.nodes, 2 * cells.n_nodes + 2)


cdef void split(
    Cells cells, Node* node, const double* scale, double* low, double* high
) noexcept nogil:
    cdef Py_ssize_t i, width = cells.n_features + 1, count = node.stop - node.start
    cdef double* rows = &cells.values[node.start * width]
    # A sample of equal rows says nothing about the rest.
    if not (
        choose_cut(node, rows, width, min(count, SAMPLE), scale, low, high)
        or choose_cut(node, rows, width, count, scale, low, high)
    ):
        for i in range(1, count):
            rows[width - 1] += rows[i * width + width - 1]
        node.stop = node.start + 1
        return
    cdef Py_ssize_t middle = node.start + partition(
        rows, width, count, node.feature, node.threshold
    )
    cdef Py_ssize_t child = cells.n_nodes
    cells.nodes[child] = Node(0.0, 0.0, node.start, middle, LEAF, 0, child + 1)
    cells.nodes[child + 1] = Node(0.0, 0.0, middle, node.stop, LEAF, 0, node.after)
    node.child = child
    cells.n_nodes += 2


cdef inline const double* sampled_row(
    const double* rows, Py_ssize_t width, Py_ssize_t count, Py_ssize_t size, size_t k
) noexcept nogil:
    """A row of the k-th of `size` runs, placed so as not to follow a period."""
    cdef Py_ssize_t run = count // size
    return rows + width * (k * run + ((k * 40503 & 0xFFFF) * run >> 16))


cdef bint choose_cut(
    Node* node, const double* rows, Py_ssize_t width, Py_ssize_t size,
    const double* scale, double* low, double* high,
) noexcept nogil:
    """Cut a sample's widest feature at its mean; false if the sample is one point."""
    cdef Py_ssize_t j, k, best = -1, count = node.stop - node.start
    cdef double mean = 0.0, widest = -1.0
    cdef const double* row
    for j in range(width - 1):
        low[j], high[j] = INFINITY, -INFINITY
    for k in range(size):
        row = sampled_row(rows, width, count, size, k)
        for j in range(width - 1):
            low[j], high[j] = min(low[j], row[j]), max(high[j], row[j])
    for j in range(width - 1):
        if low[j] < high[j] and (high[j] - low[j]) * scale[j] > widest:
            best, widest = j, (high[j] - low[j]) * scale[j]
    if best < 0:
        return False
    for k in range(size):
        mean += sampled_row(rows, width, count, size, k)[best] / size
    node.feature = best
    node.threshold = mean if low[best] <= mean < high[best] else low[best]
    return True


cdef inline void swap(double* a, double* b, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(width):
        a[j], b[j] = b[j], a[j]


cdef Py_ssize_t partition(
    double* rows, Py_ssize_t width, Py_ssize_t count, Py_ssize_t feature, double cut
) noexcept nogil:
    """Move the rows at or below the cut to the front, and count them.

    Misplaced rows are listed before they are swapped, so that no branch depends on
    the data.
    """
    cdef double* above[SCAN]
    cdef double* below[SCAN]
    cdef Py_ssize_t _, step, n_above = 0, n_below = 0, unseen = count
    cdef double* left = rows
    cdef double* right = rows + count * width
    while unseen:
        if n_above == 0:
            step = min(SCAN, (unseen + 1) // 2)
            for _ in range(step):
                above[n_above] = left
                n_above += left[feature] > cut
                left += width
        else:
            step = min(SCAN, unseen)
            for _ in range(step):
                right -= width
                below[n_below] = right
                n_below += right[feature] <= cut
        unseen -= step
        for _ in range(min(n_above, n_below)):
            n_above, n_below = n_above - 1, n_below - 1
            swap(above[n_above], below[n_below], width)
    # At most one list has rows left. They go next to where the two scans met.
    while n_above:
        n_above, left = n_above - 1, left - width
        swap(above[n_above], left, width)
    while n_below:
        n_below, left = n_below - 1, left + width
        swap(below[n_below], left - width, width)
    return (left - rows) // width


cdef vector_void summarise(Cells cells, double* scratch) noexcept nogil:
    """Turn each leaf's rows into columns, and find every node's box and mass."""
    cdef Py_ssize_t index, j, a, b
    for index in reversed(range(cells.n_nodes)):
        if cells.nodes[index].feature == LEAF:
            summarise_leaf(cells, index, scratch)
            continue
        a = cells.nodes[index].child
        b = a + 1
        cells.nodes[index].mass = cells.nodes[a].mass + cells.nodes[b].mass
        for j in range(cells.n_features):
            cells.lower[index, j] = min(cells.lower[a, j], cells.lower[b, j])
            cells.upper[index, j] = max(cells.upper[a, j], cells.upper[b, j])


cdef void summarise_leaf(Cells cells, Py_ssize_t index, double* rows) noexcept nogil:
    cdef Node* leaf = &cells.nodes[index]
    cdef Py_ssize_t i, j, width = cells.n_features + 1, count = leaf.stop - leaf.start
    cdef double* column = &cells.values[leaf.start * width]
    cdef double low, high, mass = 0.0
    memcpy(rows, column, count * width * sizeof(double))
    for j in range(width - 1):
        low, high = INFINITY, -INFINITY
        for i in range(count):
            column[i] = rows[i * width + j]
            low, high = min(low, column[i]), max(high, column[i])
        cells.lower[index, j], cells.upper[index, j] = low, high
        column += count
    for i in range(count):
        column[i] = rows[i * width + width - 1]
        mass += column[i]
    leaf.mass = mass
