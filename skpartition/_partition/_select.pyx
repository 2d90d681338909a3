"""The best tree within a graph of cells, under a penalty or of a given size."""

cimport cython
from libc.math cimport isnan
from libc.stdlib cimport free

from ._cursor cimport Cursor, Side, half
from ._graph cimport NO_CUT, ROOT, UNCUT, CellGraph, Cut, reserve

import numpy as np

from .tree import LEAF as _LEAF, Tree

cdef int LEAF = _LEAF


def best_penalised_tree(CellGraph graph, double penalty, int n_features):
    """The tree of the greatest gain less the penalty per cut, and its plain gain."""
    cdef list cells = [ROOT], nodes = []
    cdef int cell, number
    cdef Cut cut
    cdef double gain = 0
    graph.revalue(penalty)
    for cell in cells:  # grows as it is read
        number = graph.best_cut(cell)
        if number == NO_CUT:
            nodes.append((LEAF, 0, 0))
        else:
            cut = graph.cuts[number]
            nodes.append((cut.feature, cut.threshold, len(cells)))
            cells.extend((cut.lower, cut.upper))
            gain += cut.gain
    return assemble(n_features, nodes), gain


def assemble(n_features, nodes):
    """A tree from (feature, threshold, child) per node; numbers the leaves."""
    table = np.asarray(nodes, np.float64)
    feature, child = table[:, 0].astype(np.int32), table[:, 2].astype(np.int32)
    child[feature == LEAF] = np.arange((len(child) + 1) // 2)
    return Tree(n_features, feature, table[:, 1].copy(), child)


@cython.final
cdef class SizeTable:
    """Each cell's curve: its greatest gain from 0, 1, 2, ... cuts.

    A curve ends where further cuts add less than ``floor`` apiece, since a tree that
    can gain ``floor`` elsewhere has no use for them.
    """

    cdef CellGraph graph
    cdef Cursor cursor
    cdef double* gains
    cdef Py_ssize_t room
    cdef Py_ssize_t[::1] starts
    cdef int[::1] lengths
    cdef int n_cuts, spare
    cdef list nodes

    def __cinit__(self, CellGraph graph, Cursor cursor, int n_cuts, double floor):
        cdef int[::1] order = graph.deepest_first()
        cdef Py_ssize_t i, end = 1
        self.graph, self.cursor, self.n_cuts = graph, cursor, n_cuts
        self.starts = np.zeros(graph.n_cells, np.intp)
        self.lengths = np.ones(graph.n_cells, np.intc)
        with nogil:
            reserve(<void**>&self.gains, &self.room, sizeof(double))
            self.gains[0] = 0  # the curve of UNCUT
            for i in range(order.shape[0]):
                self.starts[order[i]] = end
                reserve(
                    <void**>&self.gains, &self.room, (end + n_cuts + 1) * sizeof(double)
                )
                self.fill(order[i])
                if order[i] != ROOT:
                    self.trim(order[i], floor)
                end += self.lengths[order[i]]

    def __dealloc__(self):
        free(self.gains)

    cdef inline double* curve(self, int cell) noexcept nogil:
        return self.gains + self.starts[cell]

    cdef int fill(self, int cell) except -1 nogil:
        cdef int limit = self.n_cuts + 1 - self.graph.cells[cell].depth
        cdef int a, b, short_half, long_half, reach, length = 1
        cdef int number = self.graph.cells[cell].first_cut
        cdef double* curve = self.curve(cell)
        cdef double* others
        cdef double base
        cdef Cut cut
        curve[0] = 0
        while number != NO_CUT:
            cut = self.graph.cuts[number]
            short_half, long_half = cut.lower, cut.upper
            if self.lengths[short_half] > self.lengths[long_half]:
                short_half, long_half = long_half, short_half
            reach = min(self.lengths[cut.lower] + self.lengths[cut.upper], limit)
            while length < reach:
                curve[length] = 0
                length += 1
            others = self.curve(long_half)
            for a in range(self.lengths[short_half]):
                base = cut.gain + self.curve(short_half)[a]
                reach = min(self.lengths[long_half], limit - 1 - a)
                for b in range(reach):
                    curve[a + 1 + b] = max(curve[a + 1 + b], base + others[b])
                self.cursor.spend(4 + reach / 4)
            number = cut.next_cut
        self.lengths[cell] = length
        return 0

    cdef void trim(self, int cell, double floor) noexcept nogil:
        cdef double* curve = self.curve(cell)
        cdef int k, best = 0
        for k in range(self.lengths[cell]):
            if curve[k] - curve[best] >= (k - best) * floor:
                best = k
        self.lengths[cell] = best + 1

    def slope(self):
        """The least gain per cut over any smaller tree; 0 if the size is not met."""
        cdef double* curve = self.curve(ROOT)
        cdef int k, n = self.n_cuts
        if self.lengths[ROOT] <= n:
            return 0.0
        return max(min([(curve[n] - curve[k]) / (n - k) for k in range(n)]), 0.0)

    def tree(self, int max_path):
        """The best tree of the size, or the finest if the rules allow no such size."""
        self.spare = self.n_cuts + 1 - self.lengths[ROOT]
        self.nodes = [(LEAF, 0, 0)]
        self.write(0, ROOT, self.lengths[ROOT] - 1, max_path)
        return assemble(self.cursor.n_features, self.nodes)

    cdef int write(self, int node, int cell, int n_cuts, int max_path) except -1:
        cdef Cut cut
        cdef int n_lower = 0, child = len(self.nodes)
        if n_cuts > 0:
            cut = self.best_cut(cell, n_cuts, &n_lower)
        elif self.spare > 0 and max_path > 0 and self.any_cut(&cut):
            n_cuts, self.spare = 1, self.spare - 1
        else:
            return 0
        cdef Side side = self.cursor.sides[cut.feature]
        self.nodes[node] = (cut.feature, cut.threshold, child)
        self.nodes += [(LEAF, 0, 0)] * 2
        self.cursor.sides[cut.feature] = half(side, cut.threshold, False)
        self.write(child, cut.lower, n_lower, max_path - 1)
        self.cursor.sides[cut.feature] = half(side, cut.threshold, True)
        self.write(child + 1, cut.upper, n_cuts - 1 - n_lower, max_path - 1)
        self.cursor.sides[cut.feature] = side
        return 0

    cdef Cut best_cut(self, int cell, int n_cuts, int* n_lower) noexcept:
        """The first of a cell's best ``n_cuts`` cuts, and its lower half's share."""
        cdef int a, number = self.graph.cells[cell].first_cut
        cdef double gain, best_gain = -1
        cdef Cut cut, best = self.graph.cuts[number]
        while number != NO_CUT:
            cut = self.graph.cuts[number]
            for a in range(
                max(n_cuts - self.lengths[cut.upper], 0),
                min(self.lengths[cut.lower], n_cuts),
            ):
                gain = self.curve(cut.lower)[a] + self.curve(cut.upper)[n_cuts - 1 - a]
                if gain + cut.gain > best_gain * (1 - 1e-13):
                    best, best_gain, n_lower[0] = cut, gain + cut.gain, a
            number = cut.next_cut
        return best

    cdef bint any_cut(self, Cut* cut) noexcept:
        """A cut that only makes up the size, once the data has no use for more."""
        cdef int feature, position, n_cuts = self.cursor.n_cuts
        for feature in range(self.cursor.n_features):
            for position in range(n_cuts // 2, n_cuts // 2 + n_cuts):
                cut.threshold = self.cursor.threshold(
                    feature, self.cursor.sides[feature], position % n_cuts
                )
                if not isnan(cut.threshold):
                    cut.feature, cut.lower, cut.upper = feature, UNCUT, UNCUT
                    return True
        return False
