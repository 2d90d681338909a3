"""Grow one tree of a flow, on points in the unit cube."""

import numpy as np

from libc.math cimport log
from libc.stdint cimport int32_t

cdef enum:
    BINS = 16  # equal steps across a cell; a random offset varies the cuts

cdef double MIN_WEIGHT = 20  # observations; a lighter cell is not cut
cdef double MIN_WIDTH = 1e-9  # keeps cuts well apart in floating point
cdef double MIN_SHARE = 1e-3  # of a cell's width, on either side of a cut


cdef inline double contrast(double share, double fraction) noexcept nogil:
    """Ranks cuts nearly as the likelihood does, with no logarithm."""
    cdef double middle = (share + 2 * fraction) / 3
    return (share - fraction) * (share - fraction) / (middle * (1 - middle))


cdef inline double stand_off(double fraction, double left, double right) noexcept nogil:
    """The best cut grazes the denser side's last row. New rows reach farther."""
    cdef double left_density = (left + 1) / fraction
    cdef double right_density = (right + 1) / (1 - fraction)
    cdef double spacings = min(max(0.5 * log(left_density / right_density), -2.0), 2.0)
    fraction += spacings / max(left_density, right_density)
    return min(max(fraction, MIN_SHARE), 1 - MIN_SHARE)


cdef class Grower:
    """Grows depth first, and drops a subtree that does not pay for its cuts.

    ``U`` must be in random order, since a cell's first rows choose its cut.
    """

    cdef const double[:, ::1] U
    cdef const double[::1] weights, offsets
    cdef int32_t[::1] rows, spare, feature, child
    cdef double[::1] threshold, mass, gain, low, high, slope, intercept
    cdef double[:, ::1] histogram
    cdef Py_ssize_t n_nodes, n_draws, max_depth, choosing_rows, zooms
    cdef double rate, prior, penalty

    def __init__(self, U, weights, offsets, style):
        n_rows, n_features = U.shape
        self.U, self.weights, self.offsets = U, weights, offsets
        self.max_depth = style.max_depth
        self.choosing_rows, self.zooms = style.choosing_rows, style.zooms
        self.rate, self.prior, self.penalty = style.rate, style.prior, style.penalty
        self.rows = np.arange(n_rows, dtype=np.int32)
        self.spare = np.empty(n_rows, dtype=np.int32)
        capacity = 2 ** (style.max_depth + 1)
        self.feature, self.child = np.empty((2, capacity), dtype=np.int32)
        self.threshold, self.mass, self.gain = np.empty((3, capacity))
        self.low, self.slope, self.intercept = np.zeros((3, n_features))
        self.high = np.ones(n_features)
        self.histogram = np.empty((n_features, BINS + 2))

    def grow(self):
        """Each node's feature, cut, first child, moved cut and gain in nats."""
        cdef double total = np.sum(self.weights)
        self.n_nodes, self.n_draws = 1, 0
        with nogil:
            self.split(0, 0, self.rows.shape[0], total, 0)
            self.move_cuts(0)
        arrays = [self.feature, self.threshold, self.child, self.mass, self.gain]
        return tuple([np.array(array[:self.n_nodes]) for array in arrays])

    cdef double split(
        self, Py_ssize_t node, Py_ssize_t start, Py_ssize_t stop, double total,
        Py_ssize_t depth,
    ) noexcept nogil:
        """Grow below this node, and return the subtree's gain less its penalties."""
        cdef Py_ssize_t first = self.n_nodes, feature = -1, middle, zoom
        cdef double fraction = 0.5, step = 1.0 / BINS, left = 0
        cdef double low, high, cut, mass, gain, worth
        cdef bint last
        self.feature[node] = -1
        self.threshold[node] = self.mass[node] = self.gain[node] = 0
        if depth < self.max_depth and total >= MIN_WEIGHT and stop - start > 1:
            middle = min(stop, start + self.choosing_rows)
            feature = self.choose(start, middle, &fraction)
        if feature < 0:
            return 0
        for zoom in range(self.zooms):
            last = zoom == self.zooms - 1
            fraction = self.zoom(start, stop, total, feature, fraction, step, last)
            step *= 2.0 / BINS
        low, high = self.low[feature], self.high[feature]
        cut = low + fraction * (high - low)
        middle = self.divide(start, stop, feature, cut, &left)
        mass = fraction + self.rate * (left - total * fraction) / (total + self.prior)
        gain = left * log(mass / fraction)
        gain += (total - left) * log((1 - mass) / (1 - fraction))

        self.n_nodes += 2
        self.high[feature] = cut
        worth = gain - self.penalty + self.split(first, start, middle, left, depth + 1)
        self.low[feature], self.high[feature] = cut, high
        worth += self.split(first + 1, middle, stop, total - left, depth + 1)
        self.low[feature] = low
        if not worth > 0:
            self.n_nodes = first
            return 0
        self.feature[node], self.child[node] = feature, first
        self.threshold[node], self.mass[node], self.gain[node] = cut, mass, gain
        return worth

    cdef Py_ssize_t choose(
        self, Py_ssize_t start, Py_ssize_t stop, double* fraction
    ) noexcept nogil:
        """The best feature to cut, or -1, and the share of its width on the left."""
        cdef Py_ssize_t n_features = self.U.shape[1], best_feature = -1, i, j, slot
        cdef double offset = self.offsets[self.n_draws % self.offsets.shape[0]]
        cdef double total = 0, best = 0, weight, below, candidate, score
        cdef const double* u
        cdef double* histogram = &self.histogram[0, 0]
        cdef double* slope = &self.slope[0]
        cdef double* intercept = &self.intercept[0]
        self.n_draws += 1
        self.histogram[:, :] = 0
        for j in range(n_features):
            slope[j] = BINS / (self.high[j] - self.low[j])
            intercept[j] = offset - slope[j] * self.low[j]
        for i in range(start, stop):
            u, weight = &self.U[self.rows[i], 0], self.weights[self.rows[i]]
            total += weight
            for j in range(n_features):
                slot = <Py_ssize_t>(u[j] * slope[j] + intercept[j])
                slot = min(<size_t>slot, <size_t>BINS + 1)
                histogram[j * (BINS + 2) + slot] += weight
        for j in range(n_features):
            if slope[j] * MIN_WIDTH > BINS:
                continue
            below = 0
            for slot in range(BINS):
                below += self.histogram[j, slot]
                candidate = (slot + 1 - offset) / BINS
                score = contrast(below / total, candidate)
                if score > best and MIN_SHARE < candidate < 1 - MIN_SHARE:
                    best, best_feature, fraction[0] = score, j, candidate
        return best_feature

    cdef double zoom(
        self, Py_ssize_t start, Py_ssize_t stop, double total, Py_ssize_t feature,
        double fraction, double step, bint last,
    ) noexcept nogil:
        """The best cut on a finer grid, within one step of this one."""
        cdef double first = max(fraction - step, MIN_SHARE)
        cdef double fine = (min(fraction + step, 1 - MIN_SHARE) - first) / BINS
        cdef double width = self.high[feature] - self.low[feature]
        cdef double origin = self.low[feature] + first * width
        cdef double slope = 1 / (fine * width), below = 0, best = 0, place, score
        cdef double left = 0
        cdef Py_ssize_t i, slot
        self.histogram[0, :] = 0
        for i in range(start, stop):
            place = (self.U[self.rows[i], feature] - origin) * slope + 1
            slot = <Py_ssize_t>min(max(place, 0.0), BINS + 1.0)
            self.histogram[0, slot] += self.weights[self.rows[i]]
        for slot in range(BINS + 1):
            below += self.histogram[0, slot]
            score = contrast(below / total, first + slot * fine)
            if score > best:
                best, fraction, left = score, first + slot * fine, below
        return stand_off(fraction, left, total - left) if last else fraction

    cdef Py_ssize_t divide(
        self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t feature, double cut,
        double* left_weight,
    ) noexcept nogil:
        """Put the left rows first, keeping their order, and return where they end."""
        cdef Py_ssize_t middle = start, n_right = 0, i, is_left
        cdef int32_t row
        cdef double left = 0
        for i in range(start, stop):
            row = self.rows[i]
            is_left = self.U[row, feature] <= cut
            self.rows[middle] = self.spare[n_right] = row
            middle += is_left
            n_right += 1 - is_left
            left += is_left * self.weights[row]
        for i in range(n_right):
            self.rows[middle + i] = self.spare[i]
        left_weight[0] = left
        return middle

    cdef void move_cuts(self, Py_ssize_t node) noexcept nogil:
        """Replace each left share of mass by the place that it moves the cut to."""
        cdef Py_ssize_t feature = self.feature[node]
        if feature < 0:
            return
        cdef double low = self.low[feature], high = self.high[feature]
        self.mass[node] = self.high[feature] = low + self.mass[node] * (high - low)
        self.move_cuts(self.child[node])
        self.low[feature], self.high[feature] = self.mass[node], high
        self.move_cuts(self.child[node] + 1)
        self.low[feature] = low
