from libc.stdint cimport int32_t

cdef enum:
    LANES = 8  # doubles in the widest vector; loops over a leaf run to a multiple
    LEAF_LIMIT = 256  # the most rows in a leaf, so that buffers can be on the stack


cdef struct Node:
    double threshold
    double mass  # the total weight of its rows
    Py_ssize_t start, stop  # its rows
    int32_t feature, child  # as in Tree; a leaf's feature is negative
    Py_ssize_t after  # the next node in preorder that is not below it; 0 at the end


cdef class Cells:
    cdef readonly Py_ssize_t n_features, n_nodes
    cdef Node[::1] nodes
    cdef double[:, ::1] lower, upper  # each node's tight box
    # Leaf by leaf: one column per feature, then a column of weights. LANES spare
    # values follow, so that a loop may run past the end of a column.
    cdef double[::1] values
    cdef Py_ssize_t find_leaf(self, const double* point) noexcept nogil


cdef inline const double* leaf_column(
    Cells cells, const Node* leaf, Py_ssize_t feature
) noexcept nogil:
    """A leaf's values of one feature, or its weights for feature n_features."""
    return &cells.values[
        leaf.start * (cells.n_features + 1) + feature * (leaf.stop - leaf.start)
    ]


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + LANES - 1) & -LANES
