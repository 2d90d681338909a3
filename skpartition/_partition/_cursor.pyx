"""The cell that a search stands in: its sides, its rows and the cuts it allows."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport NAN, floor, isfinite, log
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

import numpy as np

# Work is counted in visits to a row, about a nanosecond each.
cdef double WORK_BETWEEN_SIGNALS = 2e7
# In steps. A cut that falls on a value goes above it, however it was rounded.
cdef double TIE = 1e-6


cdef class Cursor:
    """A cell's rows are a range of ``order``, which each cut rearranges."""

    def __cinit__(self, rows, rules):
        self.X, self.weights, self.unit = rows.X, rows.weights, rows.unit
        self.order = np.arange(len(rows.X), dtype=np.intp)
        self.spare = np.empty(len(rows.X), np.intp)
        self.core, self.step, self.anchor = rules.core, rules.step, rules.anchor
        self.n_features, self.n_cuts = self.X.shape[1], rules.n_cuts
        self.sides = <Side*>calloc(self.n_features, sizeof(Side))
        if self.sides == NULL:
            raise MemoryError
        for feature, (low, high) in enumerate(rules.box.tolist()):
            self.sides[feature] = Side(low, high, rules.depth[feature])

    def __dealloc__(self):
        free(self.sides)

    cdef double threshold(self, int feature, Side side, int position) noexcept nogil:
        """The cut at a position from 0 to ``n_cuts - 1``; NaN if it is not allowed."""
        cdef double width = side.high - side.low, step = self.step[feature]
        cdef double spacing = width / (self.n_cuts + 1)
        cdef double cut = side.low + spacing * (position + 1), steps
        if step > 0:
            steps = floor((cut - self.anchor[feature]) / step + TIE) + 0.5
            if isfinite(steps):
                cut = self.anchor[feature] + steps * step
        # The bound on what a cut can gain relies on the least width.
        cdef double least = max(0.5 * spacing, 0.49 * step)
        if (
            side.cuts_left > 0
            and self.core[feature, 0] < cut < self.core[feature, 1]
            and min(cut - side.low, side.high - cut) >= least > 0
        ):
            return cut
        return NAN

    cdef Py_ssize_t split(
        self, Rows rows, int feature, double threshold, double* weights
    ) noexcept nogil:
        """Put the lower half's rows first, and weigh both; return where they meet."""
        cdef Py_ssize_t i, row, middle = rows.start, stride = self.n_features
        cdef Py_ssize_t* order = &self.order[0]
        cdef Py_ssize_t* above = &self.spare[0]
        cdef const double* column = &self.X[0, feature]
        cdef const double* weight = &self.weights[0]
        cdef double lower = 0, upper = 0, share
        cdef Py_ssize_t below
        for i in range(rows.start, rows.stop):  # no branch: it would be a coin toss
            row = order[i]
            below = column[row * stride] <= threshold
            order[middle] = above[i - middle] = row
            middle += below
            share = weight[row] * below
            lower += share
            upper += weight[row] - share
        memcpy(order + middle, above, (rows.stop - middle) * sizeof(Py_ssize_t))
        weights[0], weights[1] = lower * self.unit, upper * self.unit
        self.work += rows.stop - rows.start
        return middle

    cdef double gain(
        self, Rows rows, Py_ssize_t middle, Side side, double threshold,
        const double* weights,
    ) noexcept nogil:
        """The score of a cut whose halves have these weights and meet at ``middle``."""
        return cut_gain(side, threshold, weights[0], weights[1])

    cdef int spend(self, double work) except -1 nogil:
        self.work += work
        if self.work > self.next_pause:
            self.next_pause = self.work + WORK_BETWEEN_SIGNALS
            with gil:
                PyErr_CheckSignals()
        return 0


cdef double cut_gain(
    Side side, double threshold, double lower, double upper
) noexcept nogil:
    """The rise in log-likelihood when halves of these weights get their own density."""
    cdef double gain = 0, total = lower + upper, width = side.high - side.low
    if lower > 1e-300 * total:
        gain += lower * log(lower / total * (width / (threshold - side.low)))
    if upper > 1e-300 * total:
        gain += upper * log(upper / total * (width / (side.high - threshold)))
    return max(gain, 0.0)


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL  # SplitMix64's constants
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef uint64_t hash_side(int feature, Side side) noexcept nogil:
    """A cell's key is the XOR of these, so it ignores the order of the cuts."""
    cdef uint64_t bits = scramble((<uint64_t>(feature + 1) << 32) + side.cuts_left)
    return scramble(scramble(bits ^ bits_of(side.low)) ^ bits_of(side.high))
