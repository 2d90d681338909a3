"""Average over a grid of normal priors on blocks of independently read coefficients."""

import numpy as np

from libc.math cimport INFINITY, exp, log

from ..._vector cimport exp_negative, log_positive, vector_void


cdef enum:
    LANES = 8  # amplitudes that are weighed side by side, in vector registers
    FACTORS = 6  # that are multiplied before a log is taken; more could overflow
    EM_STEPS = 8

N_LANES = LANES
cdef double NEGLIGIBLE = 16  # nats behind the best candidate


cdef struct Block:
    const double* precision
    const double* pull
    const double* shapes
    Py_ssize_t n_shapes, size


cdef inline void weigh(
    Block b, const double* shape, const double* amplitudes, double* logs
) noexcept nogil:
    """Add the log Bayes factors of one shape at LANES amplitudes."""
    cdef double[LANES] amplitude, totals, products
    cdef double spread, signal, ratio
    cdef Py_ssize_t group, k, a
    for a in range(LANES):
        amplitude[a], totals[a] = amplitudes[a], 0
    for group in range((b.size + FACTORS - 1) // FACTORS):
        for a in range(LANES):
            products[a] = 1
        for k in range(group * FACTORS, min(group * FACTORS + FACTORS, b.size)):
            ratio, signal = shape[k] * b.precision[k], shape[k] * b.pull[k] * b.pull[k]
            for a in range(LANES):
                spread = 1 + amplitude[a] * ratio
                totals[a] += signal / spread
                products[a] *= spread
        for a in range(LANES):
            logs[a] -= log_positive(products[a]) / 2
    for a in range(LANES):
        logs[a] += amplitude[a] * totals[a] / 2


cdef vector_void average(
    Block b, const double* amplitudes, const double* log_odds, Py_ssize_t count,
    double* logs, double* gained, double* kept, double* log_factor,
) noexcept nogil:
    """The block's log Bayes factor against 0, and the posterior means of V / (1 + V s)
    and of 1 / (1 + V s). A variance V is an amplitude times an entry of a shape."""
    cdef double top = -INFINITY, total = 0, share, variance, part, amplitude
    cdef const double* shape
    cdef Py_ssize_t g, a, k
    for g in range(b.n_shapes):
        for a in range(count):
            logs[g * count + a] = log_odds[a]
        for a in range(count // LANES):
            weigh(
                b, b.shapes + g * b.size, amplitudes + a * LANES,
                logs + g * count + a * LANES,
            )
    for a in range(b.n_shapes * count):
        top = max(top, logs[a])
    for g in range(b.n_shapes):
        shape = b.shapes + g * b.size
        for a in range(count):
            if logs[g * count + a] > top - NEGLIGIBLE:
                share = exp_negative(logs[g * count + a] - top)
                amplitude = amplitudes[a]
                total += share
                for k in range(b.size):
                    variance = amplitude * shape[k]
                    part = share / (1 + variance * b.precision[k])
                    gained[k] += variance * part
                    kept[k] += part
    for k in range(b.size):
        gained[k] /= total
        kept[k] /= total
    log_factor[0] = top + log(total / b.n_shapes)


cdef double busy_rate(const double[::1] log_factors) noexcept nogil:
    """The share of blocks that are not idle, given each one's Bayes factor."""
    cdef double rate = 0.5, total, odds
    cdef Py_ssize_t _, b, n = log_factors.shape[0]
    for _ in range(EM_STEPS if n > 1 else 0):
        total = 0.5
        for b in range(n):
            odds = rate * exp(min(log_factors[b], 30))
            total += odds / (odds + 1 - rate)
        rate = total / (n + 1)
    return rate


def learn(
    const double[::1] precision,
    const double[::1] pull,
    const Py_ssize_t[:, ::1] blocks,
    const double[::1] shapes,
    const double[::1] amplitudes,
    const double[::1] log_odds,
    double[::1] variances,
):
    """Set the variances that shrink each coefficient as much as the candidates do on
    average, and return what learning them costs each block in evidence.

    A row of ``blocks`` holds its kind, by which they are sorted, its first coefficient,
    its first entry in ``shapes``, its number of shapes and its size. The amplitudes
    are a multiple of ``N_LANES``.
    """
    cdef Py_ssize_t n = blocks.shape[0], count = amplitudes.shape[0], b, k, at, end = 0
    cdef Py_ssize_t most_shapes = 1
    for b in range(n):
        most_shapes = max(most_shapes, blocks[b, 3])
    result = np.empty(n)
    cdef double[::1] logs = result, work = np.empty(most_shapes * count)
    cdef double[:, ::1] means = np.zeros((2, pull.shape[0]))
    cdef double rate = 0, busy, idle, evidence, own, spread
    with nogil:
        for b in range(n):
            at = blocks[b, 1]
            average(
                Block(
                    &precision[at], &pull[at], &shapes[blocks[b, 2]],
                    blocks[b, 3], blocks[b, 4],
                ),
                &amplitudes[0], &log_odds[0], count,
                &work[0], &means[0, at], &means[1, at], &logs[b],
            )
        for b in range(n):
            if b == end:
                while end < n and blocks[end, 0] == blocks[b, 0]:
                    end += 1
                rate = busy_rate(logs[b:end])
            busy, idle = log(rate) + logs[b], log(1 - rate)
            evidence = max(busy, idle) + log(1 + exp(min(busy - idle, idle - busy)))
            idle, own = exp(idle - evidence), 0
            busy = 1 - idle
            for k in range(blocks[b, 1], blocks[b, 1] + blocks[b, 4]):
                variances[k] = busy * means[0, k] / (idle + busy * means[1, k])
                spread = 1 + variances[k] * precision[k]
                own += (variances[k] * pull[k] * pull[k] / spread - log(spread)) / 2
            logs[b] = min(evidence - own, 0)
    return result
