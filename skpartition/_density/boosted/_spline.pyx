"""Monotone rational-quadratic splines (Gregory and Delbourgo), one per column."""

import numpy as np

from libc.math cimport expm1, isnan, log, log1p, sqrt

# Past its ends a spline turns a normal's tail into a power law's, so that scores stay
# finite and keep falling however far a query is. The index is this over the variance.
cdef double TAIL_INDEX = 12
cdef double TAIL_START = 3  # the law is matched to a normal this many deviations out
# In format 1 it grew as LOG_TAIL * log(1 + distance / LOG_TAIL).
cdef double LOG_TAIL = 0.5
cdef double FAR = 1e300


cdef class SplineTable:
    """Valid splines, packed end to end."""

    cdef const double[::1] x, z, centre, scale, log_scale
    cdef const double[:, ::1] slopes
    cdef const Py_ssize_t[::1] starts
    cdef const unsigned char[::1] power_tails

    def __init__(self, splines):
        self.x = np.concatenate([spline.x for spline in splines])
        self.z = np.concatenate([spline.z for spline in splines])
        self.slopes = np.concatenate([spline.slopes for spline in splines])
        self.centre = np.array([spline.centre for spline in splines], dtype=float)
        self.scale = np.array([spline.scale for spline in splines], dtype=float)
        self.power_tails = np.array([s.power_tails for s in splines], dtype=np.uint8)
        self.log_scale = np.log(self.scale)
        self.starts = np.cumsum([0] + [len(s.x) for s in splines], dtype=np.intp)

    def forward(self, const double[:, :] X):
        """The warped rows, and each one's log Jacobian. A gap stays one."""
        warped, log_jacobian = self.output_for(X), np.zeros(X.shape[0])
        cdef double[:, ::1] Z = warped
        cdef double[::1] total = log_jacobian
        cdef Py_ssize_t row, column
        cdef double x
        with nogil:
            for row in range(X.shape[0]):
                for column in range(X.shape[1]):
                    x = (X[row, column] - self.centre[column]) / self.scale[column]
                    if not isnan(x):
                        total[row] -= self.log_scale[column]
                        x = self.warp(column, x, &total[row])
                    Z[row, column] = x
        return warped, log_jacobian

    def inverse(self, const double[:, :] Z):
        rows = self.output_for(Z)
        cdef double[:, ::1] X = rows
        cdef Py_ssize_t row, column
        cdef double x
        with nogil:
            for row in range(Z.shape[0]):
                for column in range(Z.shape[1]):
                    x = self.unwarp(column, Z[row, column])
                    X[row, column] = self.centre[column] + self.scale[column] * x
        return rows

    cdef output_for(self, const double[:, :] rows):
        if rows.shape[1] != self.centre.shape[0]:
            raise ValueError("The rows do not match the splines.")
        return np.empty((rows.shape[0], rows.shape[1]))

    cdef inline double warp(
        self, Py_ssize_t column, double x, double* log_jacobian
    ) noexcept nogil:
        cdef Py_ssize_t first = self.starts[column], last = self.starts[column + 1] - 1
        cdef Py_ssize_t k = last if x > self.x[last] else first
        cdef double side = 1 if k == last else -1
        cdef double growth, rise, chord, t, left, right, bend
        if side * (x - self.x[k]) > 0:
            left = self.slopes[k, k == last]
            t = side * (x - self.x[k]) * left
            if self.power_tails[column]:
                growth = log1p(min(t * (TAIL_START / TAIL_INDEX), FAR))
                rise = sqrt(TAIL_START * TAIL_START + 2 * TAIL_INDEX * growth)
                log_jacobian[0] += log(left * TAIL_START / rise) - growth
                return self.z[k] + side * (rise - TAIL_START)
            growth = log1p(min(t / LOG_TAIL, FAR))
            log_jacobian[0] += log(left) - growth
            return self.z[k] + side * LOG_TAIL * growth
        k = first + locate(&self.x[first], last - first, x)
        rise = self.z[k + 1] - self.z[k]
        chord = rise / (self.x[k + 1] - self.x[k])
        t = (x - self.x[k]) / (self.x[k + 1] - self.x[k])
        left, right = self.slopes[k, 1] / chord, self.slopes[k + 1, 0] / chord
        bend = 1 / (1 + (left + right - 2) * t * (1 - t))
        log_jacobian[0] += log(
            (right * t * t + (2 * t + left * (1 - t)) * (1 - t)) * bend * bend * chord
        )
        return self.z[k] + rise * t * (t + left * (1 - t)) * bend

    cdef inline double unwarp(self, Py_ssize_t column, double z) noexcept nogil:
        cdef Py_ssize_t first = self.starts[column], last = self.starts[column + 1] - 1
        cdef Py_ssize_t k = last if z > self.z[last] else first
        cdef double side = 1 if k == last else -1
        cdef double growth, width, chord, share, left, right, b
        if side * (z - self.z[k]) > 0:
            b = side * (z - self.z[k])
            if self.power_tails[column]:
                growth = expm1(b * (b + 2 * TAIL_START) / (2 * TAIL_INDEX))
                growth *= TAIL_INDEX / TAIL_START
            else:
                growth = LOG_TAIL * expm1(b / LOG_TAIL)
            return self.x[k] + side * growth / self.slopes[k, k == last]
        k = first + locate(&self.z[first], last - first, z)
        width = self.x[k + 1] - self.x[k]
        chord = (self.z[k + 1] - self.z[k]) / width
        share = (z - self.z[k]) / (self.z[k + 1] - self.z[k])
        left, right = self.slopes[k, 1] / chord, self.slopes[k + 1, 0] / chord
        b = left * (1 - share) - right * share
        growth = sqrt(b * b + 4 * share * (1 - share))
        # The two forms of the quadratic's root, each where it does not cancel.
        if b > 0:
            return self.x[k] + width * 2 * share / (2 * share + b + growth)
        return self.x[k] + width * (growth - b) / (growth - b + 2 * (1 - share))
