"""Push points through the piecewise-affine maps of a sequence of trees."""

import numpy as np

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

cdef enum:
    BATCH = 256  # rows that descend together, so that their loads overlap


# On reaching a node, a point's coordinate is compared with the cut and stretched,
# which moves the cut to its image. A leaf leads to itself and moves nothing.
cdef struct Move:
    double cut
    double[2] scale
    double[2] shift
    int32_t feature
    int32_t child


cdef class Moves:
    """The maps of valid trees, each taking its source cuts to its target cuts."""

    cdef const unsigned char[::1] storage
    cdef Move* moves
    cdef Py_ssize_t[::1] roots, depths
    cdef Py_ssize_t n_features
    cdef readonly bint invertible

    def __init__(self, Py_ssize_t n_features, trees, sources, targets):
        sizes = [len(tree.feature) for tree in trees]
        self.n_features = n_features
        self.roots = np.cumsum([0, *sizes], dtype=np.intp)
        self.depths = np.zeros(len(sizes), dtype=np.intp)
        self.storage = np.empty((sum(sizes) + 1) * sizeof(Move), dtype=np.uint8)
        self.moves = <Move*>&self.storage[0]
        self.invertible = True
        for number, tree in enumerate(trees):
            self.add(number, tree.feature, tree.child, sources[number], targets[number])

    cdef add(
        self,
        Py_ssize_t number,
        const int32_t[::1] feature,
        const int32_t[::1] child,
        const double[::1] source,
        const double[::1] target,
    ):
        cdef Py_ssize_t[::1] parent = np.zeros(feature.shape[0], dtype=np.intp)
        cdef Py_ssize_t node, below, above, depth, side
        cdef double[2] source_side, target_side
        cdef double share, width
        cdef Move* move
        for node in range(feature.shape[0]):
            move = &self.moves[self.roots[number] + node]
            if feature[node] < 0:
                move[0] = Move(INFINITY, [1, 1], [0, 0], 0, node)
                continue
            parent[child[node]] = parent[child[node] + 1] = node
            source_side[0] = target_side[0] = 0
            source_side[1] = target_side[1] = 1
            below, depth = node, 1
            while below > 0:
                above = parent[below]
                if feature[above] == feature[node] and below == child[above]:
                    source_side[1] = min(source_side[1], source[above])
                    target_side[1] = min(target_side[1], target[above])
                elif feature[above] == feature[node]:
                    source_side[0] = max(source_side[0], source[above])
                    target_side[0] = max(target_side[0], target[above])
                below, depth = above, depth + 1
            self.depths[number] = max(self.depths[number], depth)
            share = (source[node] - source_side[0]) / (source_side[1] - source_side[0])
            width = target_side[1] - target_side[0]
            move.cut = target_side[0] + share * width
            move.scale[0] = (target[node] - target_side[0]) / (share * width)
            move.scale[1] = (target_side[1] - target[node]) / ((1 - share) * width)
            move.feature, move.child = feature[node], child[node]
            for side in range(2):
                move.shift[side] = target_side[side] * (1 - move.scale[side])
                self.invertible &= 0 < move.scale[side] < INFINITY

    def push(self, double[:, ::1] U, double[::1] log_jacobian):
        """Move the rows of U in place, and add each one's log Jacobian."""
        cdef Py_ssize_t batch, start, count
        if U.shape[1] != self.n_features or log_jacobian.shape[0] != U.shape[0]:
            raise ValueError("The points do not match the trees.")
        with nogil:
            for batch in range((U.shape[0] + BATCH - 1) // BATCH):
                start = batch * BATCH
                count = min(<Py_ssize_t>BATCH, U.shape[0] - start)
                self.push_batch(&U[start, 0], &log_jacobian[start], count)

    cdef void push_batch(
        self, double* U, double* log_jacobian, Py_ssize_t count
    ) noexcept nogil:
        cdef int32_t[BATCH] node
        cdef double[BATCH] jacobian
        cdef Py_ssize_t number, row, side, _level
        cdef Py_ssize_t n_trees = self.depths.shape[0], n_features = self.n_features
        cdef const Move* tree
        cdef const Move* move
        cdef double* u
        for row in range(count):
            jacobian[row] = 1
        for number in range(n_trees):
            tree = &self.moves[self.roots[number]]
            for row in range(count):
                node[row] = 0
            for _level in range(self.depths[number]):
                for row in range(count):
                    move = &tree[node[row]]
                    u = &U[row * n_features + move.feature]
                    side = u[0] > move.cut
                    u[0] = u[0] * move.scale[side] + move.shift[side]
                    jacobian[row] *= move.scale[side]
                    node[row] = move.child + side
            # Logarithms are slow, so one is taken only before the product overflows.
            for row in range(count):
                if number == n_trees - 1 or not 1e-100 < jacobian[row] < 1e100:
                    log_jacobian[row] += log(jacobian[row])
                    jacobian[row] = 1
