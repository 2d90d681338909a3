"""Walks through a fitted tree, by points and by boxes."""

cimport cython
from libc.math cimport INFINITY, log

import numpy as np

from .tree import LEAF as _LEAF

cdef int LEAF = _LEAF

cdef enum:
    BLOCK = 256  # rows that descend together, within the first-level cache


@cython.final
cdef class Walker:
    """Holds a tree's arrays, so that a query of one row does not pay to view them."""

    cdef const int[::1] feature
    cdef const double[::1] threshold
    cdef const int[::1] child
    cdef int n_features, n_leaves

    def __cinit__(self, tree):
        self.feature, self.child = tree.feature, tree.child
        self.threshold = tree.threshold
        self.n_features, self.n_leaves = tree.n_features, tree.n_leaves

    cdef int check_columns(self, Py_ssize_t n_columns) except -1:
        if n_columns != self.n_features:
            raise ValueError(
                f"X has {n_columns} features, but the partition has {self.n_features}."
            )
        return 0

    def apply(self, const double[:, ::1] X):
        """The leaf of each row."""
        self.check_columns(X.shape[1])
        result = np.zeros(X.shape[0], np.int32)
        cdef int[::1] leaves = result
        cdef Py_ssize_t block, start, size
        with nogil:
            for block in range((X.shape[0] + BLOCK - 1) // BLOCK):
                start = block * BLOCK
                size = min(BLOCK, X.shape[0] - start)
                self.descend(&X[start, 0], size, &leaves[start])
        return result

    cdef void descend(self, const double* X, int size, int* nodes) noexcept nogil:
        # Every row takes one step before any takes the next. With no branch on the
        # data, the processor overlaps the rows instead of guessing their way.
        cdef const int* feature = &self.feature[0]
        cdef const double* threshold = &self.threshold[0]
        cdef const int* child = &self.child[0]
        cdef int active[BLOCK]
        cdef int i, row, node, kept, n_active = size * (feature[0] != LEAF)
        cdef Py_ssize_t stride = self.n_features
        for i in range(size):
            active[i] = i
        while n_active > 0:
            kept = 0
            for i in range(n_active):
                row = active[i]
                node = nodes[row]
                node = child[node] + (X[row * stride + feature[node]] > threshold[node])
                nodes[row] = node
                active[kept] = row
                kept += feature[node] != LEAF
            n_active = kept
        for i in range(size):
            nodes[i] = child[nodes[i]]

    def cells(self, const double[:, ::1] box):
        """Each leaf's lower and upper corners, and its number of cuts per feature."""
        self.check_columns(box.shape[0])
        shape = (self.n_leaves, self.n_features)
        arrays = np.empty(shape), np.empty(shape), np.zeros(shape, np.int32)
        arrays[0][:], arrays[1][:] = box[:, 0], box[:, 1]
        cdef double[:, ::1] lower = arrays[0], upper = arrays[1]
        cdef int[:, ::1] depth = arrays[2]
        # Each node keeps its cell in the row of its lowest leaf.
        cdef int[::1] home = np.array(self.child)
        cdef int node, feature, first, second, j
        with nogil:
            for node in range(home.shape[0] - 1, -1, -1):
                if self.feature[node] != LEAF:
                    home[node] = home[self.child[node]]
            for node in range(home.shape[0]):
                feature = self.feature[node]
                if feature == LEAF:
                    continue
                first, second = home[node], home[self.child[node] + 1]
                depth[first, feature] += 1
                for j in range(self.n_features):
                    lower[second, j] = lower[first, j]
                    upper[second, j] = upper[first, j]
                    depth[second, j] = depth[first, j]
                upper[first, feature] = lower[second, feature] = self.threshold[node]
        return arrays

    def totals(self, const double[::1] values):
        """For each node, the sum of ``values`` over the leaves below it."""
        result = np.empty(self.feature.shape[0])
        cdef double[::1] total = result
        cdef int node, child
        for node in range(total.shape[0] - 1, -1, -1):
            child = self.child[node]
            if self.feature[node] == LEAF:
                total[node] = values[child]
            else:
                total[node] = total[child] + total[child + 1]
        return result

    def overlaps(self, const double[:, ::1] lower, const double[:, ::1] upper):
        """Every (box, leaf) that meet, by box. A side with no width is a point."""
        self.check_columns(lower.shape[1])
        cdef int[::1] stack = np.empty(self.n_leaves + 1, np.int32)
        cdef int[:, ::1] pairs = np.empty((0, 2), np.int32)
        cdef Py_ssize_t box, n_pairs = 0
        cdef int node, top, feature
        cdef double low, high, threshold
        for box in range(lower.shape[0]):
            if n_pairs + self.n_leaves > pairs.shape[0]:
                grown = np.empty((2 * n_pairs + self.n_leaves, 2), np.int32)
                grown[:n_pairs] = np.asarray(pairs)[:n_pairs]
                pairs = grown
            stack[0], top = 0, 1
            while top > 0:
                top -= 1
                node = stack[top]
                feature, threshold = self.feature[node], self.threshold[node]
                if feature == LEAF:
                    pairs[n_pairs, 0], pairs[n_pairs, 1] = box, self.child[node]
                    n_pairs += 1
                    continue
                low, high = lower[box, feature], upper[box, feature]
                stack[top] = self.child[node] + 1
                top += high > threshold
                stack[top] = self.child[node]
                top += low < threshold or high <= threshold
        return np.asarray(pairs)[:n_pairs].T


def add_log_tails(
    const double[:, ::1] X, const double[:, ::1] core, const double[:, ::1] scales,
    double power, double[::1] scores,
):
    """Lower the scores by ``power * log(1 + distance / scale)`` outside the core."""
    cdef Py_ssize_t row, j
    cdef double x, scale, half_distance
    cdef bint upper
    with nogil:
        for row in range(X.shape[0]):
            for j in range(X.shape[1]):
                x = X[row, j]
                if core[j, 0] <= x <= core[j, 1]:
                    continue
                upper = x > core[j, 1]
                scale = scales[j, upper]
                # Halves and a difference of logarithms never overflow.
                half_distance = abs(x / 2 - core[j, upper] / 2)
                if scale > 0:
                    scores[row] -= power * (log(scale / 2 + half_distance) - log(scale / 2))
                else:
                    scores[row] = -INFINITY
