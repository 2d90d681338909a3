"""The loops of the wavelet transforms. All of them are periodic."""

import numpy as np

from libc.string cimport memcpy

from ..._vector cimport vector_void


cdef enum:
    BLOCK = 512  # outputs that stay in the fastest cache while the taps pass over
    LONGEST = 256  # taps

MAX_TAPS = LONGEST


cdef inline Py_ssize_t wrap(Py_ssize_t i, Py_ssize_t n) noexcept nogil:
    i %= n
    return i + n if i < 0 else i


cdef vector_void add_filtered(
    const double* signal, Py_ssize_t n, const double* taps, Py_ssize_t n_taps,
    Py_ssize_t stride, Py_ssize_t shift, double* out,
) noexcept nogil:
    """out[i] += the sum of taps[t] signal[i + shift + t stride], for |stride| <= 2."""
    cdef double wrapped[BLOCK + 2 * LONGEST]
    cdef double sums[BLOCK]
    cdef const double* window
    cdef const double* at
    cdef double a, b, c, d
    cdef Py_ssize_t reach = (n_taps - 1) * max(stride, -stride)
    cdef Py_ssize_t back = reach if stride < 0 else 0
    cdef Py_ssize_t block, start, size, first, i, t
    for block in range((n + BLOCK - 1) // BLOCK):
        start = block * BLOCK
        size = min(<Py_ssize_t> BLOCK, n - start)
        first = wrap(start + shift - back, n)
        window = signal + first
        if first + size + reach > n:
            i = 0
            while i < size + reach:
                t = min(size + reach - i, n - first)
                memcpy(wrapped + i, signal + first, t * sizeof(double))
                i, first = i + t, 0
            window = wrapped
        for i in range(size):
            sums[i] = out[start + i]
        for t in range(n_taps % 4):
            for i in range(size):
                sums[i] += taps[t] * window[back + t * stride + i]
        for t in range(n_taps % 4, n_taps, 4):  # four at a time saves loads and stores
            a, b, c, d = taps[t], taps[t + 1], taps[t + 2], taps[t + 3]
            at = window + back + t * stride
            for i in range(size):
                sums[i] = (
                    sums[i] + a * at[i] + b * at[i + stride]
                    + c * at[i + 2 * stride] + d * at[i + 3 * stride]
                )
        for i in range(size):
            out[start + i] = sums[i]


def analyse(
    const double[::1] signal,
    const double[:, ::1] taps,
    const Py_ssize_t[:, ::1] plan,
    double[::1] out,
):
    """Fill ``out`` with each level of details in turn, then the last approximation.

    ``taps`` holds the low-pass and the high-pass filter. A row of ``plan`` holds a
    level's length, the spacing of its taps, and the shift of each filter. A level
    that is shorter than the one before takes every other value.
    """
    cdef double[:, ::1] work = np.empty((2, signal.shape[0]))
    cdef const double* coarse = &signal[0]
    cdef double* details = &out[0]
    cdef double* low
    cdef Py_ssize_t level, i, n = 0, n_taps = taps.shape[1]
    with nogil:
        for level in range(plan.shape[0]):
            low = &work[level % 2, 0]
            n = plan[level, 0]
            for i in range(n):
                low[i] = details[i] = 0
            add_filtered(
                coarse, n, &taps[0, 0], n_taps, plan[level, 1], plan[level, 2], low
            )
            add_filtered(
                coarse, n, &taps[1, 0], n_taps, plan[level, 1], plan[level, 3], details
            )
            if level + 1 < plan.shape[0] and plan[level + 1, 0] < n:
                for i in range(n // 2):
                    low[i] = low[2 * i]
            coarse = low
            details += n
        for i in range(n):
            details[i] = coarse[i]


def synthesise(
    const double[::1] coefficients,
    const double[:, ::1] taps,
    const Py_ssize_t[:, ::1] plan,
):
    """The transpose of ``analyse``, with each level weighted so as to invert it."""
    cdef Py_ssize_t level, i, n, last = plan.shape[0] - 1, n_taps = taps.shape[1]
    cdef Py_ssize_t end = coefficients.shape[0] - plan[last, 0]
    result = np.empty((2, plan[0, 0]))
    cdef double[:, ::1] work = result
    cdef double[:, ::1] halved = np.divide(taps, 2)
    cdef double* coarse = &work[(last + 1) % 2, 0]
    cdef double* out
    with nogil:
        for i in range(plan[last, 0]):
            coarse[i] = coefficients[end + i]
        for level in range(last, -1, -1):
            out = &work[level % 2, 0]
            n = plan[level, 0]
            end -= n
            if level < last and plan[level + 1, 0] < n:
                for i in range(n // 2 - 1, -1, -1):
                    coarse[2 * i] = 2 * coarse[i]
                    coarse[2 * i + 1] = 0
            for i in range(n):
                out[i] = 0
            add_filtered(
                coarse, n, &halved[0, 0], n_taps, -plan[level, 1], -plan[level, 2], out
            )
            add_filtered(
                &coefficients[end], n, &halved[1, 0], n_taps,
                -plan[level, 1], -plan[level, 3], out,
            )
            coarse = out
    return result[0]


cdef inline Py_ssize_t halve(
    const double* values, Py_ssize_t first, Py_ssize_t size, Py_ssize_t n,
    const double[:, ::1] taps, double* low, double* high,
) noexcept nogil:
    """One step of the orthogonal transform of a short run; return the new size."""
    cdef Py_ssize_t n_taps = taps.shape[1], half = n // 2
    cdef Py_ssize_t parity = first % 2, new_size = (parity + size + n_taps - 1) // 2
    cdef Py_ssize_t k, i, t, slot = 0
    cdef double smooth, detail
    for k in range(min(new_size, half)):
        low[k] = high[k] = 0
    for k in range(new_size):
        smooth = detail = 0
        t = 2 * k + 1 - parity
        for i in range(max(t - n_taps + 1, 0), min(t + 1, size)):
            smooth += taps[0, t - i] * values[i]
            detail += taps[1, t - i] * values[i]
        low[slot] += smooth
        high[slot] += detail
        slot = slot + 1 if slot + 1 < half else 0
    return min(new_size, half)


def add_variances(
    const double[::1] values,
    const Py_ssize_t[::1] bounds,
    const Py_ssize_t[::1] firsts,
    const double[::1] variances,
    const double[:, ::1] taps,
    double[::1] out,
):
    """Add each point's noise to the variances of the orthogonal coefficients.

    Point i puts ``values[bounds[i]:bounds[i + 1]]`` on a dyadic grid, from cell
    ``firsts[i]`` on. Level j, as PyWavelets numbers it, is ``out[2^j:2^(j + 1)]``.
    """
    cdef Py_ssize_t n_taps = taps.shape[1]
    cdef double[:, ::1] work = np.empty((3, np.diff(bounds).max() + n_taps))
    cdef const double* run
    cdef Py_ssize_t point, first, size, n, k, turn
    with nogil:
        for point in range(firsts.shape[0]):
            run = &values[0] + bounds[point]
            first, size = firsts[point], bounds[point + 1] - bounds[point]
            n, turn = out.shape[0], 0
            while n > 1 and size > 0:
                first = wrap(first + 1 - n_taps // 2, n)
                size = halve(run, first, size, n, taps, &work[turn, 0], &work[2, 0])
                run, turn = &work[turn, 0], 1 - turn
                first, n = first // 2, n // 2
                for k in range(size):
                    out[n + ((first + k) & (n - 1))] += (
                        variances[point] * work[2, k] ** 2
                    )
