"""The leaf that holds each row, and the row's score."""

cimport cython
from libc.math cimport INFINITY, fabs, log
from libc.stdint cimport uint64_t
from libc.stdlib cimport calloc, free

from ._cursor cimport bits_of

import numpy as np

from .tree import LEAF as _LEAF

cdef int LEAF = _LEAF

cdef enum:
    BLOCK = 128  # rows that are read together, and then stay in the cache
    LANES = 16  # rows that descend together
    STRIDE = 3  # levels between checks that they have all arrived

cdef struct Node:  # a leaf is its own child, so a row that has arrived stays put
    double threshold
    int feature
    int child


@cython.final
cdef class Locator:
    cdef Node* nodes
    cdef const int[::1] leaf_numbers
    cdef Py_ssize_t n_features

    def __cinit__(self, tree):
        cdef const int[::1] feature = tree.feature
        cdef const double[::1] threshold = tree.threshold
        cdef int node
        self.leaf_numbers, self.n_features = tree.child, tree.n_features
        self.nodes = <Node*>calloc(feature.shape[0], sizeof(Node))
        if self.nodes == NULL:
            raise MemoryError
        for node in range(feature.shape[0]):
            if feature[node] == LEAF:
                self.nodes[node] = Node(INFINITY, 0, node)
            else:
                self.nodes[node] = Node(
                    threshold[node], feature[node], self.leaf_numbers[node]
                )

    def __dealloc__(self):
        free(self.nodes)

    cdef Py_ssize_t count_blocks(self, const double[:, ::1] X) except -1:
        if X.shape[1] != self.n_features:
            raise ValueError(
                f"X has {X.shape[1]} features, but the partition has {self.n_features}."
            )
        return (X.shape[0] + BLOCK - 1) // BLOCK

    def apply(self, const double[:, ::1] X):
        """The leaf of each row."""
        result = np.empty(X.shape[0], np.int32)
        cdef int[::1] leaves = result
        cdef Py_ssize_t block, start, n_blocks = self.count_blocks(X)
        with nogil:
            for block in range(n_blocks):
                start = block * BLOCK
                self.descend(
                    &X[start, 0], min(BLOCK, X.shape[0] - start), &leaves[start]
                )
        return result

    def score(
        self, const double[:, ::1] X, const double[::1] leaf_scores, Tails tails
    ):
        """The score of each row's leaf, plus that of its tails."""
        result = np.empty(X.shape[0])
        cdef double[::1] scores = result
        cdef Py_ssize_t block, start, n_blocks = self.count_blocks(X)
        cdef int leaves[BLOCK]
        cdef int i, size
        with nogil:
            for block in range(n_blocks):
                start = block * BLOCK
                size = min(BLOCK, X.shape[0] - start)
                # The tails read the block in order, which is the quick way to cache it.
                tails.fill(&X[start, 0], size, &scores[start])
                self.descend(&X[start, 0], size, leaves)
                for i in range(size):
                    scores[start + i] += leaf_scores[leaves[i]]
        return result

    cdef void descend(self, const double* X, int size, int* leaves) noexcept nogil:
        # Every lane takes a step before any takes the next. With no branch on the
        # data, the processor overlaps the rows instead of guessing their way.
        cdef const Node* nodes = self.nodes
        cdef const double* rows[LANES]
        cdef unsigned int at[LANES]
        cdef unsigned int moved, after
        cdef int lane, start = 0
        while start < size:
            for lane in range(LANES):
                rows[lane] = X + min(start + lane, size - 1) * self.n_features
                at[lane] = 0
            moved = True
            while moved:
                for _ in range(STRIDE - 1):
                    for lane in range(LANES):
                        at[lane] = step(nodes + at[lane], rows[lane])
                moved = False
                for lane in range(LANES):
                    after = step(nodes + at[lane], rows[lane])
                    moved |= after ^ at[lane]
                    at[lane] = after
            for lane in range(min(LANES, size - start)):
                leaves[start + lane] = self.leaf_numbers[at[lane]]
            start += LANES


cdef inline unsigned int step(const Node* node, const double* row) noexcept nogil:
    return node.child + (row[node.feature] > node.threshold)


@cython.final
cdef class Tails:
    """``-power * log(1 + distance / scale)`` for each side of a box that a row is past.

    A side whose scale is 0 gives minus infinity.
    """

    cdef const double[:, ::1] box
    cdef const double[:, ::1] scales
    cdef const double[::1] low
    cdef const double[::1] high
    cdef double power
    cdef Py_ssize_t n_features, n_tiled

    def __cinit__(self, box, scales, double power):
        self.box, self.scales, self.power = box, scales, power
        self.n_features = len(box)
        # The sides, repeated so that even a single feature makes a long vector loop.
        self.n_tiled = max(BLOCK // self.n_features, 1)
        self.low, self.high = np.tile(box.T, self.n_tiled).copy()

    def score(self, const double[:, ::1] X):
        result = np.empty(X.shape[0])
        cdef double[::1] scores = result
        if X.shape[0] > 0:
            self.fill(&X[0, 0], X.shape[0], &scores[0])
        return result

    cdef void fill(
        self, const double* X, Py_ssize_t size, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, stop, start = 0, n_features = self.n_features
        while start < size:
            stop = min(start + self.n_tiled, size)
            if self.any_outside(X + start * n_features, (stop - start) * n_features):
                for i in range(start, stop):
                    scores[i] = self.score_row(X + i * n_features)
            else:
                for i in range(start, stop):
                    scores[i] = 0
            start = stop

    cdef bint any_outside(self, const double* values, Py_ssize_t size) noexcept nogil:
        cdef const double* low = &self.low[0]
        cdef const double* high = &self.high[0]
        cdef uint64_t signs = 0  # an OR of sign bits vectorises; comparisons do not
        cdef Py_ssize_t i
        for i in range(size):
            signs |= bits_of(values[i] - low[i]) | bits_of(high[i] - values[i])
        return signs >> 63

    cdef double score_row(self, const double* row) noexcept nogil:
        cdef double score = 0, half_scale, half_distance
        cdef Py_ssize_t j
        cdef bint upper
        for j in range(self.n_features):
            upper = row[j] > self.high[j]
            if upper or row[j] < self.low[j]:
                # Halves and a difference of logarithms never overflow.
                half_scale = self.scales[j, upper] / 2
                half_distance = fabs(row[j] / 2 - self.box[j, upper] / 2)
                if half_scale == 0:
                    return -INFINITY
                score += log(half_scale) - log(half_scale + half_distance)
        return self.power * score
