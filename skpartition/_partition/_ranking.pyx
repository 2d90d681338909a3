"""Which cuts of a cell look best, judged one feature at a time."""

from libc.math cimport isnan

from ._cursor cimport Side, cut_gain, half

import numpy as np

cdef enum:
    SAMPLE_ROWS = 256  # a first look at a large cell; also a block that stays in cache
    LANES = 4  # probes weighed in one pass, their sums held in registers

# A gain in nats that chance does not give, so the first look is enough.
cdef double DECISIVE = 12
cdef double WORK_PER_PROBE = 8


cdef class Ranker:
    """Weighs the rows below each probe, which is a feature and a threshold.

    With ``follow``, a midpoint is probed along with the midpoints of its halves: the
    first cut through a symmetric peak gains nothing, but the next two do.
    """

    def __cinit__(self, Cursor cursor, bint follow):
        self.cursor, self.follow = cursor, follow
        room = cursor.n_features * max(cursor.n_cuts, 3) + LANES
        self.features = np.zeros(room, np.intc)
        self.thresholds, self.below = np.zeros(room), np.zeros(room)

    cdef int rank(self, Rows rows, Candidate* best, int width) noexcept nogil:
        """Fill ``best`` with at most ``width`` cuts, in order; return how many."""
        cdef Py_ssize_t stride = 1
        cdef int found
        if self.follow:
            stride = max((rows.stop - rows.start) // SAMPLE_ROWS, 1)
        self.place_probes()
        while True:
            found = self.select(self.weigh(rows, stride), best, width)
            if stride == 1 or found == 0 or best[0].promise > DECISIVE:
                break
            stride = max(stride // 8, 1)
        best[0].promise *= stride
        return found

    cdef void place_probes(self) noexcept nogil:
        cdef int feature, position, upper
        cdef double threshold
        cdef Side side
        self.n_probes = 0
        for feature in range(self.cursor.n_features):
            side = self.cursor.sides[feature]
            for position in range(self.cursor.n_cuts):
                threshold = self.cursor.threshold(feature, side, position)
                if isnan(threshold):
                    continue
                self.add_probe(feature, threshold)
                for upper in range(2 * (self.follow and self.cursor.n_cuts == 1)):
                    self.add_probe(
                        feature,
                        self.cursor.threshold(feature, half(side, threshold, upper), 0),
                    )

    cdef void add_probe(self, int feature, double threshold) noexcept nogil:
        self.features[self.n_probes] = feature
        self.thresholds[self.n_probes] = threshold
        self.n_probes += 1

    cdef double weigh(self, Rows rows, Py_ssize_t stride) noexcept nogil:
        """Fill ``below`` from every stride-th row; return their total weight."""
        cdef const double* block[SAMPLE_ROWS]
        cdef double weights[SAMPLE_ROWS]
        cdef double total = 0
        cdef Py_ssize_t row, at = rows.start
        cdef int size, group, probe
        for probe in range(self.n_probes):
            self.below[probe] = 0
        while at < rows.stop:
            size = 0
            while size < SAMPLE_ROWS and at < rows.stop:
                row = self.cursor.order[at]
                block[size] = &self.cursor.X[row, 0]
                weights[size] = self.cursor.weights[row] * self.cursor.unit
                total += weights[size]
                size += 1
                at += stride
            for group in range((self.n_probes + LANES - 1) // LANES):
                probe = group * LANES
                weigh_block(
                    block, weights, size,
                    &self.features[probe], &self.thresholds[probe], &self.below[probe],
                )
            self.cursor.work += self.n_probes * (WORK_PER_PROBE + size / <double>LANES)
        return total

    cdef double promise(self, int probe, double total) noexcept nogil:
        cdef Side side = self.cursor.sides[self.features[probe]]
        cdef double threshold = self.thresholds[probe], lower = self.below[probe]
        cdef double gain = cut_gain(side, threshold, lower, total - lower)
        if not (self.follow and self.cursor.n_cuts == 1):
            return gain
        cdef double first = 0, second = 0
        cdef double* quarters = &self.thresholds[probe + 1]
        cdef double* below = &self.below[probe + 1]
        if not isnan(quarters[0]):
            first = cut_gain(
                half(side, threshold, False), quarters[0], below[0], lower - below[0]
            )
        if not isnan(quarters[1]):
            second = cut_gain(
                half(side, threshold, True), quarters[1],
                below[1] - lower, total - below[1],
            )
        return max(gain, (gain + max(first, second)) / 2, (gain + first + second) / 3)

    cdef int select(self, double total, Candidate* best, int width) noexcept nogil:
        cdef int place, found = 0, probe = 0
        cdef double promise
        while probe < self.n_probes:
            promise = self.promise(probe, total)
            place = found
            while place > 0 and promise > best[place - 1].promise * (1 + 1e-9):
                if place < width:
                    best[place] = best[place - 1]
                place -= 1
            if place < width:
                best[place] = Candidate(
                    promise, self.thresholds[probe], self.features[probe]
                )
            found = min(found + 1, width)
            probe += 3 if self.follow and self.cursor.n_cuts == 1 else 1
        return found


cdef inline void weigh_block(
    const double** block, const double* weights, int size,
    const int* features, const double* thresholds, double* below,
) noexcept nogil:
    cdef double sums[LANES]
    cdef int i, lane
    for lane in range(LANES):
        sums[lane] = below[lane]
    for i in range(size):
        for lane in range(LANES):
            sums[lane] += weights[i] * (block[i][features[lane]] <= thresholds[lane])
    for lane in range(LANES):
        below[lane] = sums[lane]
