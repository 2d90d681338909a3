cimport cython
from libc.stdint cimport int32_t

cdef enum:
    LEAF = -1  # as in Tree
    TILE = 32  # rows of a leaf that are summed at once: four of the widest vectors


cdef struct Node:
    double threshold
    double mass  # the total weight of its rows
    Py_ssize_t start, stop  # its rows
    int32_t feature, child  # as in Tree
    Py_ssize_t after  # the next node in preorder that is not below it; 0 at the end


@cython.final
cdef class Cells:
    cdef readonly object tree  # its leaves are numbered in the order of their rows
    cdef readonly Py_ssize_t n_features, n_nodes
    cdef Node[::1] nodes
    cdef Py_ssize_t[::1] first_rows  # of each leaf
    cdef double[:, ::1] lower, upper  # each node's tight box
    # Leaf by leaf: one column per feature, then a column of weights. TILE spare
    # values follow, so that a tile may run past the end of a column.
    cdef double[::1] values


cdef inline const double* leaf_column(
    Cells cells, const Node* leaf, Py_ssize_t feature
) noexcept nogil:
    """A leaf's values of one feature, or its weights for feature n_features."""
    return &cells.values[
        leaf.start * (cells.n_features + 1) + feature * (leaf.stop - leaf.start)
    ]
