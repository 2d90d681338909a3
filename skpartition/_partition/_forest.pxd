cdef enum:
    FOREST_ROWS = 64  # the most that one call of add_leaves takes

cdef struct Branch:  # a leaf is its own child, so a row that has arrived stays put
    double threshold
    int feature
    int child

cdef struct ForestView:
    Py_ssize_t n_trees, width
    const Branch* nodes
    const int* leaves  # each node's row of values
    const int* roots
    const int* depths
    const double* values


cdef class PackedForest:
    cdef ForestView forest
    cdef list arrays


cdef inline void add_leaves(
    const ForestView* forest, const double* X, Py_ssize_t stride, Py_ssize_t count,
    double* sums,
) noexcept nogil:
    """Add to each row's sums the values of its leaf in every tree."""
    cdef int[FOREST_ROWS] at
    cdef Py_ssize_t number, row, i, _level, width = forest.width
    cdef const Branch* node
    cdef const double* values
    for number in range(forest.n_trees):
        for row in range(count):
            at[row] = forest.roots[number]
        for _level in range(forest.depths[number]):
            for row in range(count):
                node = &forest.nodes[at[row]]
                at[row] = node.child + (X[row * stride + node.feature] > node.threshold)
        for row in range(count):
            values = forest.values + forest.leaves[at[row]] * width
            if width == 2:  # the commonest width, which is too short for a loop
                sums[2 * row] += values[0]
                sums[2 * row + 1] += values[1]
            else:
                for i in range(width):
                    sums[row * width + i] += values[i]
