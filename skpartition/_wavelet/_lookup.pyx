"""Linear interpolation that, unlike np.interp, forms no slope that could overflow."""

from libc.math cimport INFINITY, fabs


cdef enum:
    BATCH = 8  # searches that run side by side, so that their memory reads overlap
    NEARBY = 32  # intervals within which a batch of sorted queries tends to stay


cdef inline double blend(
    double x, const double* knots, const double* values
) noexcept nogil:
    cdef double low = knots[0], high = knots[1], fraction
    if x >= high:
        return values[1]
    if x <= low:
        return values[0]
    if high - low < 1e308:
        fraction = (x - low) / (high - low)
    else:
        fraction = (x / 2 - low / 2) / (high / 2 - low / 2)
    return (1 - fraction) * values[0] + fraction * values[1]


def add_interpolated(
    const double[:] x,
    const double[::1] knots,
    const double[::1] values,
    double[::1] out,
):
    """Add the broken line through two or more sorted knots, level beyond the ends.

    Returns whether every x was finite.
    """
    cdef Py_ssize_t n = x.shape[0], n_intervals = knots.shape[0] - 1
    cdef Py_ssize_t batch, start, k, first = 0, size, half
    cdef Py_ssize_t found[BATCH]
    cdef double queries[BATCH]
    cdef double least, most
    cdef bint finite = True
    with nogil:
        for batch in range((n + BATCH - 1) // BATCH):
            start, least, most = batch * BATCH, INFINITY, -INFINITY
            for k in range(BATCH):
                queries[k] = x[min(start + k, n - 1)]
                finite &= fabs(queries[k]) < INFINITY
                least, most = min(least, queries[k]), max(most, queries[k])
            size = min(<Py_ssize_t> NEARBY, n_intervals - first)
            if not (knots[first] <= least and most < knots[first + size]):
                first, size = 0, n_intervals
            elif most < knots[first + 1]:
                size = 1
            for k in range(BATCH):
                found[k] = first
            while size > 1:
                half = size // 2
                for k in range(BATCH):
                    found[k] += half * (knots[found[k] + half] <= queries[k])
                size -= half
            for k in range(min(<Py_ssize_t> BATCH, n - start)):
                out[start + k] += blend(queries[k], &knots[found[k]], &values[found[k]])
            first = found[BATCH - 1]
    return finite
