"""Average over a grid of normal priors on blocks of independently read coefficients."""

import numpy as np

from libc.math cimport INFINITY, exp, log

from ..._vector cimport log_positive, vector_void


cdef vector_void weigh(
    const double* precision, const double* pull, const double* shape, double amplitude,
    Py_ssize_t size, double* terms,
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double spread
    for k in range(size):
        spread = 1 + amplitude * shape[k] * precision[k]
        terms[k] = amplitude * shape[k] * pull[k] * pull[k] / spread
        terms[k] -= log_positive(spread)


def average(
    const double[:, ::1] precision,
    const double[:, ::1] pull,
    const double[:, ::1] shapes,
    const double[::1] amplitudes,
    const double[::1] log_odds,
):
    """Each block's log Bayes factor against 0, and the posterior means of V / (1 + V s)
    and of 1 / (1 + V s). A variance V is an amplitude times an entry of a shape."""
    cdef Py_ssize_t n_blocks = pull.shape[0], size = pull.shape[1], b, a, g, k
    factors, means = np.empty(n_blocks), np.zeros((2, n_blocks, size))
    cdef double[::1] log_factors = factors, terms = np.empty(size)
    cdef double[:, :, ::1] out = means
    cdef double[:, ::1] logs = np.empty((amplitudes.shape[0], shapes.shape[0]))
    cdef double top, total, share, variance, kept
    with nogil:
        for b in range(n_blocks):
            top = -INFINITY
            for a in range(amplitudes.shape[0]):
                for g in range(shapes.shape[0]):
                    weigh(
                        &precision[b, 0], &pull[b, 0], &shapes[g, 0], amplitudes[a],
                        size, &terms[0],
                    )
                    total = 0
                    for k in range(size):
                        total += terms[k]
                    logs[a, g] = total / 2 + log_odds[a]
                    top = max(top, logs[a, g])
            total = 0
            for a in range(amplitudes.shape[0]):
                for g in range(shapes.shape[0]):
                    if logs[a, g] < top - 25:
                        continue
                    share = exp(logs[a, g] - top)
                    total += share
                    for k in range(size):
                        variance = amplitudes[a] * shapes[g, k]
                        kept = share / (1 + variance * precision[b, k])
                        out[0, b, k] += variance * kept
                        out[1, b, k] += kept
            for k in range(size):
                out[0, b, k] /= total
                out[1, b, k] /= total
            log_factors[b] = top + log(total / shapes.shape[0])
    return factors, means
