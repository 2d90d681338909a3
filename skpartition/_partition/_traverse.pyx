"""Walks through a fitted tree by boxes: its own cells, and those of a query."""

cimport cython

import numpy as np

from .tree import LEAF as _LEAF

cdef int LEAF = _LEAF


@cython.final
cdef class Walker:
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
