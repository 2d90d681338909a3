"""Interactions that no single cut reveals, found by counting bits.

The sign of a feature at level l alternates over 2**l equal strips of a cell. On a
checkerboard or a parity pattern, a product of two or three signs has a mean far from
the product of their means. With one bit per row, a product is an XOR.
"""

from libc.math cimport fabs, log, sqrt

from ._cursor cimport Side

import numpy as np

cdef enum:
    MAX_WORDS = 256  # 16,384 rows show a pattern that moves 3% of the mass
    # Beyond these numbers of features, the scan would outweigh the whole search.
    MAX_FOR_PAIRS = 512
    MAX_FOR_TRIPLES = 128
    ABSENT = 0  # the number of a sign that is 1 on every row


cdef class PatternFinder:
    def __cinit__(self, Cursor cursor):
        self.cursor = cursor
        room = LEVELS * cursor.n_features + 1
        self.bits = np.zeros((room, MAX_WORDS), np.uint64)
        self.features, self.levels = np.zeros((2, room), np.intc)
        self.means = np.ones(room)

    cdef Plan find(self, Rows rows, double weight, double penalty) noexcept nogil:
        """The halvings that expose the most rewarding pattern; none if all is noise."""
        cdef int a, b, c
        cdef double both
        self.weight, self.penalty = weight, penalty
        self.best.length, self.best_value = 0, 0
        self.n_rows = min(rows.stop - rows.start, 64 * MAX_WORDS)
        self.n_words = (self.n_rows + 63) // 64
        self.list_signs()
        # The largest excess that noise gives, over about n_signs**2 products.
        self.least_excess = sqrt(4 * log(self.n_signs) / self.n_rows)
        if self.least_excess >= 1 or not self.affordable(2):
            return self.best
        self.fill_bits(rows)
        for a in range(1, self.n_signs):
            self.means[a] = self.mean(a, ABSENT, ABSENT)
            if self.levels[a] == LEVELS:  # the ranking of cuts sees coarser stripes
                self.consider(self.means[a], a, ABSENT, ABSENT)
        for a in range(1, self.n_signs * (self.n_halvings <= MAX_FOR_PAIRS)):
            for b in range(1, a):
                if not self.affordable(self.levels[a] + self.levels[b]):
                    break
                if self.features[a] != self.features[b]:
                    both = self.means[a] * self.means[b]
                    self.consider(self.mean(a, b, ABSENT) - both, a, b, ABSENT)
        if self.n_halvings <= MAX_FOR_TRIPLES and self.affordable(3):
            self.least_excess *= sqrt(1.5)
            for a in range(1, self.n_halvings + 1):
                for b in range(1, a):
                    both = self.means[a] * self.means[b]
                    for c in range(1, b):
                        self.consider(
                            self.mean(a, b, c) - both * self.means[c], a, b, c
                        )
        return self.best

    cdef void list_signs(self) noexcept nogil:
        """Number the signs whose strips can be cut, the coarsest first."""
        cdef int level, feature
        cdef Side side
        self.n_signs = 1
        for level in range(1, LEVELS + 1):
            for feature in range(self.cursor.n_features):
                side = self.cursor.sides[feature]
                if side.cuts_left >= level and (
                    (side.high - side.low) / (1 << level)
                    >= 0.49 * level * self.cursor.step[feature]
                ):
                    self.features[self.n_signs] = feature
                    self.levels[self.n_signs] = level
                    self.n_signs += 1
            if level == 1:
                self.n_halvings = self.n_signs - 1

    cdef void fill_bits(self, Rows rows) noexcept nogil:
        """Take rows at equal steps of weight, so that plain counts stand for weight."""
        cdef const double* block[64]
        cdef double step = self.weight / self.cursor.unit / self.n_rows, due = step / 2
        cdef Py_ssize_t at = rows.start - 1
        cdef int word, size, i, sign, feature
        for word in range(self.n_words):
            size = min(64, self.n_rows - 64 * word)
            for i in range(size):
                while at < rows.start or (due > 0 and at + 1 < rows.stop):
                    at += 1
                    due -= self.cursor.weights[self.cursor.order[at]]
                block[i] = &self.cursor.X[self.cursor.order[at], 0]
                due += step
            for sign in range(1, self.n_signs):
                feature = self.features[sign]
                self.bits[sign, word] = sign_bits(
                    block, size, feature, self.cursor.sides[feature], self.levels[sign]
                )
        self.cursor.work += rows.stop - rows.start + self.n_signs * self.n_rows

    cdef inline double mean(self, int a, int b, int c) noexcept nogil:
        cdef int word, odd = 0
        for word in range(self.n_words):
            odd += count_bits(
                self.bits[a, word] ^ self.bits[b, word] ^ self.bits[c, word]
            )
        self.cursor.work += 3 + self.n_words
        return 1 - 2.0 * odd / self.n_rows

    cdef inline bint affordable(self, int n_halvings) noexcept nogil:
        """Whether even a perfect pattern, which gains log 2 a row, pays for itself."""
        return 0.7 * self.weight > ((1 << n_halvings) - 1) * self.penalty

    cdef inline void consider(self, double excess, int a, int b, int c) noexcept nogil:
        if fabs(excess) <= self.least_excess:
            return
        cdef int[3] signs = [a, b, c]
        cdef int i, length = self.levels[a] + self.levels[b] + self.levels[c]
        # An upper bound on the gain: the search then weighs the pattern properly.
        cdef double value = 0.7 * self.weight * excess * excess
        value -= ((1 << length) - 1) * self.penalty
        if value > self.best_value:
            self.best_value, self.best.length = value, 0
            for i in range(3):
                for _ in range(self.levels[signs[i]]):
                    self.best.features[self.best.length] = self.features[signs[i]]
                    self.best.length += 1


cdef inline uint64_t sign_bits(
    const double** block, int size, int feature, Side side, int level
) noexcept nogil:
    cdef double strip = (side.high - side.low) / (1 << level)
    cdef uint64_t bits = 0
    cdef int i
    for i in range(size * (strip > 0)):
        bits = bits << 1 | <int>((block[i][feature] - side.low) / strip) & 1
    return bits


cdef inline int count_bits(uint64_t bits) noexcept nogil:
    bits -= bits >> 1 & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL
    return bits * 0x0101010101010101ULL >> 56
