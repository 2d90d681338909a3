"""The parts that make the search grow a tree of Newton steps, rather than of masses.

Each row has a gradient and a curvature for each of several outputs. A cell is worth
the rise in log-likelihood that one Newton step on each output promises.
"""

from libc.string cimport memset

from .._vector cimport vector_void
from ._cursor cimport Cursor, Rows, Side
from ._ranking cimport Candidate, Ranker

import numpy as np


cdef inline double worth(
    const double* sums, Py_ssize_t width, double ridge
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(width):
        total += sums[i] * sums[i] / (sums[width + i] + ridge)
    return 0.5 * total


cdef inline void add_row(
    double* sums, const double* row, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double[4] total
    if size == 4:  # two outputs are the commonest, and fill one vector
        for i in range(4):
            total[i] = sums[i] + row[i]
        for i in range(4):
            sums[i] = total[i]
    else:
        for i in range(size):
            sums[i] += row[i]


cdef vector_void fill_histograms(
    const Py_ssize_t* order, Rows rows, const unsigned char* bins,
    Py_ssize_t n_features, const int* starts, const double* slopes, Py_ssize_t size,
    double* histograms,
) noexcept nogil:
    cdef Py_ssize_t at, row, j
    for at in range(rows.start, rows.stop):
        row = order[at]
        for j in range(n_features):
            add_row(
                histograms + (starts[j] + bins[row * n_features + j]) * size,
                slopes + row * size, size,
            )


cdef class NewtonCursor(Cursor):
    """``rows.slopes`` has each row's weighted gradients, and then its curvatures."""

    cdef const double[:, ::1] slopes
    cdef double[:, ::1] sums  # spare: a lower half's, an upper half's, and the whole's
    cdef Py_ssize_t width
    cdef double ridge

    def __cinit__(self, rows, rules):
        self.order = rows.chosen.astype(np.intp)
        self.slopes, self.ridge = rows.slopes, rows.ridge
        self.width = self.slopes.shape[1] // 2
        self.sums = np.empty((3, 2 * self.width))

    cdef double gain(
        self, Rows rows, Py_ssize_t middle, Side side, double threshold,
        const double* weights,
    ) noexcept nogil:
        cdef Py_ssize_t at, size = 2 * self.width
        memset(&self.sums[0, 0], 0, 3 * size * sizeof(double))
        for at in range(rows.start, rows.stop):
            add_row(&self.sums[at >= middle, 0], &self.slopes[self.order[at], 0], size)
        for at in range(2):
            add_row(&self.sums[2, 0], &self.sums[at, 0], size)
        return self.worth_of(0) + self.worth_of(1) - self.worth_of(2)

    cdef inline double worth_of(self, Py_ssize_t part) noexcept nogil:
        return worth(&self.sums[part, 0], self.width, self.ridge)


cdef class NewtonRanker(Ranker):
    """Finds the one best cut, among the edges of each feature's bins."""

    cdef NewtonCursor newton
    cdef const unsigned char[:, ::1] bins
    cdef const int[::1] starts
    cdef const Py_ssize_t[::1] columns
    cdef const double[::1] edges
    cdef double[:, ::1] histograms

    def __init__(self, NewtonCursor cursor not None, bint follow):
        self.newton = cursor

    def use(self, binning):
        self.bins, self.starts, self.edges = binning.bins, binning.starts, binning.edges
        self.columns = binning.features
        self.histograms = np.empty((self.edges.shape[0], 2 * self.newton.width))

    cdef int rank(self, Rows rows, Candidate* best, int width) noexcept nogil:
        cdef Py_ssize_t size = self.histograms.shape[1], j, slot, i
        cdef double* lower = &self.newton.sums[0, 0]
        cdef double* upper = lower + size
        cdef double* whole = upper + size
        cdef double gain, base
        memset(&self.histograms[0, 0], 0, self.edges.shape[0] * size * sizeof(double))
        fill_histograms(
            &self.cursor.order[0], rows, &self.bins[0, 0], self.bins.shape[1],
            &self.starts[0], &self.newton.slopes[0, 0], size, &self.histograms[0, 0],
        )
        memset(whole, 0, size * sizeof(double))
        for slot in range(self.starts[1]):
            add_row(whole, &self.histograms[slot, 0], size)
        base, best[0].promise = self.newton.worth_of(2), 0
        for j in range(self.bins.shape[1]):
            memset(lower, 0, size * sizeof(double))
            for slot in range(self.starts[j], self.starts[j + 1] - 1):
                for i in range(size):
                    lower[i] += self.histograms[slot, i]
                    upper[i] = whole[i] - lower[i]
                gain = self.newton.worth_of(0) + self.newton.worth_of(1) - base
                if gain > best[0].promise * (1 + 1e-9):
                    best[0] = Candidate(gain, self.edges[slot], self.columns[j])
        return best[0].promise > 0


def sum_by_leaf(
    const double[:, ::1] slopes, const Py_ssize_t[::1] rows, const int[::1] leaves,
    Py_ssize_t n_leaves,
):
    """The sum of these rows' slopes in each leaf."""
    result = np.zeros((n_leaves, slopes.shape[1]))
    cdef double[:, ::1] sums = result
    cdef Py_ssize_t at
    with nogil:
        for at in range(rows.shape[0]):
            add_row(&sums[leaves[rows[at]], 0], &slopes[rows[at], 0], slopes.shape[1])
    return result
