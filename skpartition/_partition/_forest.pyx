"""Valid trees with a vector of values in each leaf, packed end to end."""

from libc.math cimport INFINITY

import numpy as np


cdef class PackedForest:
    def __init__(self, trees, const double[:, ::1] values):
        self.forest.n_trees, self.forest.width = len(trees), values.shape[1]
        if not trees:
            return
        cdef Py_ssize_t n_nodes = 2 * values.shape[0] - len(trees), number, node
        cdef unsigned char[::1] storage = np.empty(n_nodes * sizeof(Branch), np.uint8)
        cdef Branch* nodes = <Branch*>&storage[0]
        cdef int[::1] leaves = np.zeros(n_nodes, np.intc)
        cdef int[::1] levels = np.zeros(n_nodes, np.intc)
        cdef int[::1] roots = np.zeros(len(trees), np.intc)
        cdef int[::1] depths = np.zeros(len(trees), np.intc)
        cdef const int[::1] feature, child
        cdef const double[::1] threshold
        cdef int root = 0, first_leaf = 0, at
        for number, tree in enumerate(trees):
            feature, threshold, child = tree.feature, tree.threshold, tree.child
            for node in range(feature.shape[0]):
                at = root + child[node]
                if feature[node] < 0:
                    nodes[root + node] = Branch(INFINITY, 0, root + node)
                    leaves[root + node] = first_leaf + child[node]
                    depths[number] = max(depths[number], levels[root + node])
                else:
                    nodes[root + node] = Branch(threshold[node], feature[node], at)
                    levels[at] = levels[at + 1] = levels[root + node] + 1
            roots[number] = root
            root, first_leaf = root + feature.shape[0], first_leaf + tree.n_leaves
        self.arrays = [storage, leaves, roots, depths, values]
        self.forest.nodes, self.forest.leaves = nodes, &leaves[0]
        self.forest.roots, self.forest.depths = &roots[0], &depths[0]
        self.forest.values = &values[0, 0]
