"""The E step: two matrix products, with a softmax between them.

They are not left to BLAS, whose own threads would fight those of ``n_jobs`` and
would change the last bits of a fit.
"""

import numpy as np

from libc.math cimport log

from ..._vector cimport vector_void
from ._mixing cimport BATCH, exponentiate

cdef enum:
    LANES = 8  # partial sums of each moment; one sum over rows would not vectorise


cdef vector_void score_batch(
    const double* coefficients, Py_ssize_t n_components, const double* Z,
    Py_ssize_t size, Py_ssize_t stride, Py_ssize_t count, double* products,
    double* scores,
) noexcept nogil:
    """The rows' products, and each component's weighted log density at each row."""
    cdef Py_ssize_t n_terms = 0, term, i, j, k, row
    cdef double[BATCH] total
    cdef double* product
    cdef double factor
    for i in range(size):
        for j in range(i + 1):
            product = products + n_terms * BATCH
            for row in range(count):
                product[row] = Z[i * stride + row] * Z[j * stride + row]
            n_terms += 1
    for k in range(n_components):
        for row in range(BATCH):
            total[row] = 0
        for term in range(n_terms):
            factor = coefficients[k * n_terms + term]
            for row in range(BATCH):
                total[row] += factor * products[term * BATCH + row]
        for row in range(BATCH):
            scores[k * BATCH + row] = total[row]


cdef vector_void score_levels(
    const double* log_table, Py_ssize_t n_components, const int* levels,
    Py_ssize_t width, Py_ssize_t count, double* spare, double* scores,
) noexcept nogil:
    """Add each component's log probability of each row's categories."""
    cdef Py_ssize_t row, j, k, level
    for row in range(count):
        for k in range(n_components):
            spare[k] = 0
        for j in range(width):
            level = levels[row * width + j]
            for k in range(n_components * (level >= 0)):
                spare[k] += log_table[level * n_components + k]
        for k in range(n_components):
            scores[k * BATCH + row] += spare[k]


cdef vector_void tally_levels(
    const double* shares, Py_ssize_t n_components, const int* levels, Py_ssize_t width,
    Py_ssize_t count, double* spare, double* tallies,
) noexcept nogil:
    cdef Py_ssize_t row, j, k, level
    for row in range(count):
        for k in range(n_components):
            spare[k] = shares[k * BATCH + row]
        for j in range(width):
            level = levels[row * width + j]
            for k in range(n_components * (level >= 0)):
                tallies[level * n_components + k] += spare[k]


cdef vector_void share_batch(
    double* scores, Py_ssize_t n_components, const double* weights, Py_ssize_t count,
    double* log_density,
) noexcept nogil:
    """Turn the scores into shares of each row's weight."""
    cdef double[BATCH] top, total
    cdef Py_ssize_t k, row
    exponentiate(n_components, scores, scores, top, total, BATCH)
    for row in range(count):
        log_density[row] = top[row] + log(total[row])
    for row in range(BATCH):  # a short batch's spare rows weigh nothing
        total[row] = weights[row] / total[row] if row < count else 0
    for k in range(n_components):
        for row in range(BATCH):
            scores[k * BATCH + row] *= total[row]


cdef vector_void add_moments(
    const double* shares, Py_ssize_t n_components, const double* products,
    Py_ssize_t n_terms, double* moments,
) noexcept nogil:
    cdef Py_ssize_t k, term, part, row, i
    cdef double[BATCH] share
    cdef double[LANES] total
    for k in range(n_components):
        for i in range(BATCH):
            share[i] = shares[k * BATCH + i]
        for term in range(n_terms):
            for i in range(LANES):
                total[i] = moments[(k * n_terms + term) * LANES + i]
            for part in range(BATCH // LANES):
                for i in range(LANES):
                    row = part * LANES + i
                    total[i] += share[row] * products[term * BATCH + row]
            for i in range(LANES):
                moments[(k * n_terms + term) * LANES + i] = total[i]


def expect(
    const double[:, ::1] coefficients, const double[:, ::1] log_table,
    const double[:, ::1] Z, const int[:, ::1] levels, const double[::1] weights,
    double[::1] log_density, Py_ssize_t start, Py_ssize_t stop,
):
    """Each component's moments and then its tally of each level, over these rows.

    It fills their log densities. A level is a row of ``log_table``, or -1 for a gap.
    """
    cdef Py_ssize_t width = levels.shape[1], n_levels = log_table.shape[0]
    cdef Py_ssize_t n_components = coefficients.shape[0]
    cdef Py_ssize_t n_terms = coefficients.shape[1]
    cdef double[::1] work = np.zeros(
        (n_terms + n_components) * BATCH + (n_components * n_terms + 1) * LANES
        + (n_levels + 1) * n_components
    )
    # Vectors that straddle cache lines load at half speed.
    cdef double* products = &work[(-(<size_t>&work[0] // sizeof(double))) % LANES]
    cdef double* shares = products + n_terms * BATCH
    cdef double* partial = shares + n_components * BATCH
    cdef Py_ssize_t count, i, k
    cdef double* spare = partial + n_components * n_terms * LANES
    cdef double* tallies = spare + n_components
    moments = np.zeros((n_components, n_terms + n_levels))
    cdef double[:, ::1] total = moments
    with nogil:
        while start < stop:
            count = min(<Py_ssize_t>BATCH, stop - start)
            score_batch(
                &coefficients[0, 0], n_components, &Z[0, start], Z.shape[0], Z.shape[1],
                count, products, shares,
            )
            if width:
                score_levels(
                    &log_table[0, 0], n_components, &levels[start, 0], width, count,
                    spare, shares,
                )
            share_batch(
                shares, n_components, &weights[start], count, &log_density[start]
            )
            add_moments(shares, n_components, products, n_terms, partial)
            if width:
                tally_levels(
                    shares, n_components, &levels[start, 0], width, count, spare,
                    tallies
                )
            start += BATCH
        for k in range(n_components):
            for i in range(n_terms * LANES):
                total[k, i // LANES] += partial[k * n_terms * LANES + i]
            for i in range(n_levels):
                total[k, n_terms + i] = tallies[i * n_components + k]
    return moments
