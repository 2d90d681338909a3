"""Backfitting for ridge-penalised weighted least squares on binned columns.

A column's terms are functions of its bin. So one pass over the rows gives the sums
that all of its terms need, however many levels it has.
"""

import numpy as np

from skpartition._vector cimport vector_void


cdef struct Problem:
    Py_ssize_t n_rows, width
    double* gradient  # row, output: of the log-likelihood, as the fit changes
    const double* curvature  # row, output
    double* change  # row, output
    double* coefficients  # term, output
    const double* precisions  # term, output: of the prior
    double* information  # term, output: the curvature along each coefficient
    const int* starts  # of each term's entries, and then their number
    const int* places  # entry: its bin
    const double* values  # entry
    double* sums  # bin, output: the gradient, then the curvature, then the change


cdef inline void update_terms(
    const Problem* p, const int* bins, Py_ssize_t n_bins, Py_ssize_t first,
    Py_ssize_t stop, Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t row, term, entry, i, at, size = n_bins * width
    cdef double* gradient = p.sums
    cdef double* curvature = p.sums + size
    cdef double* change = p.sums + 2 * size
    cdef double* step = p.sums + 3 * size
    cdef double* information
    cdef double value, precision
    for i in range(3 * size):
        p.sums[i] = 0
    for row in range(p.n_rows):
        at = bins[row] * width
        for i in range(width):
            gradient[at + i] += p.gradient[row * width + i]
            curvature[at + i] += p.curvature[row * width + i]
    for term in range(first, stop):
        information = p.information + term * width
        for i in range(width):
            step[i] = information[i] = 0
        for entry in range(p.starts[term], p.starts[term + 1]):
            at, value = p.places[entry] * width, p.values[entry]
            for i in range(width):
                step[i] += value * gradient[at + i]
                information[i] += value * value * curvature[at + i]
        for i in range(width):
            precision = p.precisions[term * width + i]
            step[i] -= precision * p.coefficients[term * width + i]
            step[i] /= information[i] + precision
            p.coefficients[term * width + i] += step[i]
        for entry in range(p.starts[term], p.starts[term + 1]):
            at, value = p.places[entry] * width, p.values[entry]
            for i in range(width):
                change[at + i] += value * step[i]
                gradient[at + i] -= value * step[i] * curvature[at + i]
    for row in range(p.n_rows):
        at = bins[row] * width
        for i in range(width):
            p.change[row * width + i] += change[at + i]
            p.gradient[row * width + i] -= change[at + i] * p.curvature[row * width + i]


cdef vector_void update_column(
    const Problem* p, const int* bins, Py_ssize_t n_bins, Py_ssize_t first,
    Py_ssize_t stop,
) noexcept nogil:
    if p.width == 1:  # a constant width compiles the loops over outputs away
        update_terms(p, bins, n_bins, first, stop, 1)
    else:
        update_terms(p, bins, n_bins, first, stop, p.width)


def backfit(design, gradient, curvature, coefficients, precisions, int n_sweeps):
    """The new coefficients, the change in each row's sums, and the information.

    ``gradient`` and ``curvature`` are (n_rows, n_outputs), at these ``coefficients``
    of (n_terms, n_outputs).
    """
    cdef const int[:, ::1] bins = design.bins
    cdef const Py_ssize_t[::1] n_bins = design.n_bins, firsts = design.firsts
    cdef const int[::1] starts = design.basis.indptr, places = design.basis.indices
    cdef const double[::1] values = design.basis.data
    cdef Py_ssize_t width = gradient.shape[1], j, _sweep
    if not (
        gradient.shape == curvature.shape == (bins.shape[1], width)
        and coefficients.shape == precisions.shape == (firsts[bins.shape[0]], width)
    ):
        raise ValueError("The slopes or the coefficients do not match the design.")
    results = coefficients.copy(), np.zeros(gradient.shape), np.empty(precisions.shape)
    cdef double[:, ::1] new = results[0], change = results[1], information = results[2]
    cdef double[:, ::1] residual = np.array(gradient, order="C")
    cdef const double[:, ::1] weight = np.ascontiguousarray(curvature)
    cdef const double[:, ::1] prior = np.ascontiguousarray(precisions)
    cdef double[::1] sums = np.empty((3 * design.n_bins.max() + 1) * width)
    cdef Problem problem = Problem(
        bins.shape[1], width, &residual[0, 0], &weight[0, 0], &change[0, 0],
        &new[0, 0], &prior[0, 0], &information[0, 0], &starts[0], &places[0],
        &values[0], &sums[0],
    )
    with nogil:
        for _sweep in range(n_sweeps):
            for j in range(bins.shape[0]):
                update_column(
                    &problem, &bins[j, 0], n_bins[j], firsts[j], firsts[j + 1]
                )
    return results
