"""A mixture given the known part of a row: its density there, and a draw of the rest.

With precision P and missing columns M, the residual r is set to 0 on M. Then for
P[M, M] = L L' and y = L^-1 (P r)[M], the known part's squared distance is r'P r - y'y,
and the missing part is its mean plus L^-T (noise - y). Every array has the component
as its last axis, along which the loops vectorise.
"""

import numpy as np

from libc.math cimport INFINITY, isnan, log, sqrt
from libc.string cimport memcmp, memcpy

from ..._vector cimport exp_negative, log_positive, vector_void
from ._spline cimport locate

cdef double LOG_ROOT_2PI = 0.9189385332046727
cdef double MIN_PIVOT = 1e-12  # rounding error must not make a precision negative


cdef struct Work:
    Py_ssize_t d, size, n_missing
    const double* means
    const double* precision
    const double* peaks  # each weighted component's log density at its mean
    Py_ssize_t* missing
    double* factor  # L, with the reciprocal of its diagonal
    double* base  # the peaks of the margin on the known columns
    double* residual
    double* y
    double* score
    double* starts  # the weight of the components before each
    double total, log_density


cdef vector_void factorise(Work* work) noexcept nogil:
    cdef Py_ssize_t size = work.size, m = work.n_missing, a, b, c, k
    cdef double* entry
    cdef const double* left
    cdef const double* right
    for k in range(size):
        work.base[k] = work.peaks[k] + m * LOG_ROOT_2PI
    for a in range(m):
        for b in range(a + 1):
            entry = work.factor + (a * m + b) * size
            left = work.precision + (work.missing[a] * work.d + work.missing[b]) * size
            memcpy(entry, left, size * sizeof(double))
            for c in range(b):
                left = work.factor + (a * m + c) * size
                right = work.factor + (b * m + c) * size
                for k in range(size):
                    entry[k] -= left[k] * right[k]
            if b < a:
                right = work.factor + (b * m + b) * size
                for k in range(size):
                    entry[k] *= right[k]
            else:
                for k in range(size):
                    entry[k] = 1 / sqrt(max(entry[k], MIN_PIVOT))
                    work.base[k] += log_positive(entry[k])


cdef vector_void score_numbers(Work* work, const double* z) noexcept nogil:
    cdef Py_ssize_t size = work.size, d = work.d, m = work.n_missing, a = 0, i, j, k
    cdef double* product
    cdef const double* entry
    memcpy(work.score, work.base, size * sizeof(double))
    for i in range(d):
        for k in range(size * (not isnan(z[i]))):
            work.residual[i * size + k] = z[i] - work.means[i * size + k]
    for i in range(d):
        product = work.y + a * size  # kept only for a missing column
        for k in range(size):
            product[k] = 0
        for j in range(d):
            entry = work.precision + (i * d + j) * size
            for k in range(size * (not isnan(z[j]))):
                product[k] += entry[k] * work.residual[j * size + k]
        if not isnan(z[i]):
            for k in range(size):
                work.score[k] -= 0.5 * product[k] * work.residual[i * size + k]
            continue
        for j in range(a):
            entry = work.factor + (a * m + j) * size
            for k in range(size):
                product[k] -= entry[k] * work.y[j * size + k]
        entry = work.factor + (a * m + a) * size
        for k in range(size):
            product[k] *= entry[k]
            work.score[k] += 0.5 * product[k] * product[k]
        a += 1


cdef vector_void weigh(
    Work* work, const double* log_table, const int* levels, Py_ssize_t n_labels
) noexcept nogil:
    cdef Py_ssize_t size = work.size, j, k
    cdef double top = -INFINITY, total = 0
    for j in range(n_labels):
        for k in range(size * (levels[j] >= 0)):
            work.score[k] += log_table[levels[j] * size + k]
    for k in range(size):
        top = max(top, work.score[k])
    for k in range(size):
        work.score[k] = exp_negative(max(work.score[k] - top, -500.0))
    for k in range(size):
        work.starts[k] = total
        total += work.score[k]
    work.total, work.log_density = total, top + log(total)


cdef inline void draw(
    const Work* work, Py_ssize_t k, const double* noise, double* z
) noexcept nogil:
    cdef Py_ssize_t size = work.size, m = work.n_missing, a, b
    cdef double t
    for a in reversed(range(m)):
        t = noise[work.missing[a]] - work.y[a * size + k]
        for b in range(a + 1, m):
            t -= work.factor[(b * m + a) * size + k] * z[work.missing[b]]
        z[work.missing[a]] = t * work.factor[(a * m + a) * size + k]
    for a in range(m):
        z[work.missing[a]] += work.means[work.missing[a] * size + k]


cdef class Completer:
    """A valid mixture. ``table`` has each component's probability of each level."""

    cdef const double[:, ::1] means, precision, log_table
    cdef const double[::1] peaks

    def __init__(self, weights, means, whitening, table):
        size, d = means.shape
        precision = np.einsum("kmi,kmj->ijk", whitening, whitening).reshape(d * d, size)
        self.means, self.precision = means.T.copy(), precision.copy()
        self.log_table = np.log(table).T.copy()
        slopes = np.log(whitening.diagonal(0, 1, 2)).sum(axis=1)
        self.peaks = np.log(weights) + slopes - d * LOG_ROOT_2PI

    def complete(
        self, const double[:, ::1] Z, const int[:, ::1] levels,
        const double[:, ::1] noise, const double[::1] picks,
    ):
        """The known parts' log densities, the filled rows, and the components drawn.

        A gap is NaN in Z, and -1 in ``levels``. Normal noise and a uniform pick fix
        each draw. A row reuses what it has in common with the one before.
        """
        cdef Py_ssize_t n = Z.shape[0], d = self.means.shape[0]
        cdef Py_ssize_t size = self.peaks.shape[0], width = levels.shape[1], row, j
        if not (
            n == levels.shape[0] == noise.shape[0] == picks.shape[0]
            and d == Z.shape[1] == noise.shape[1]
            and np.max(levels, initial=-1) < self.log_table.shape[0]
        ):
            raise ValueError("The rows do not match the mixture.")
        results = np.empty(n), np.array(Z), np.empty(n, np.intp)
        cdef double[::1] log_density = results[0]
        cdef double[:, ::1] filled = results[1]
        cdef Py_ssize_t[::1] picked = results[2], missing = np.empty(d + 1, np.intp)
        cdef Py_ssize_t most = np.isnan(results[1]).sum(axis=1).max(initial=0)
        cdef double[:, ::1] spare = np.empty((5 + 2 * d + most * most, size))
        cdef Work work = Work(
            d, size, 0, NULL, NULL, &self.peaks[0], &missing[0],
            &spare[4 + 2 * d, 0], &spare[0, 0], &spare[3, 0], &spare[3 + d, 0],
            &spare[1, 0], &spare[2, 0], 0, 0,
        )
        cdef const double* z = work.peaks  # any address will do for no columns
        cdef const int* level = NULL
        cdef const double* log_table = NULL
        cdef bint same
        if n and d:
            z, work.means = &Z[0, 0], &self.means[0, 0]
            work.precision = &self.precision[0, 0]
        if n and width:
            level, log_table = &levels[0, 0], &self.log_table[0, 0]
        with nogil:
            for row in range(n):
                same = row > 0
                for j in range(d * same):
                    same &= (isnan(z[j]) != 0) == (isnan(z[j - d]) != 0)
                if not same:
                    work.n_missing = 0
                    for j in range(d):
                        work.missing[work.n_missing] = j
                        work.n_missing += isnan(z[j]) != 0
                    factorise(&work)
                same = same and memcmp(z, z - d, d * sizeof(double)) == 0
                for j in range(width * same):
                    same &= level[j] == level[j - width]
                if not same:
                    score_numbers(&work, z)
                    weigh(&work, log_table, level, width)
                log_density[row] = work.log_density
                picked[row] = locate(work.starts, size, picks[row] * work.total)
                if work.n_missing:
                    draw(&work, picked[row], &noise[row, 0], &filled[row, 0])
                z, level = z + d, level + width
        return results
