"""Linear interpolation that, unlike np.interp, forms no slope that could overflow."""

import numpy as np


def interpolate(
    const double[:] x, const double[::1] knots, const double[::1] values
):
    """The broken line through two or more sorted knots, level beyond the ends."""
    cdef Py_ssize_t row, i = 0, size, half, last = knots.shape[0] - 1
    cdef double query, fraction
    result = np.empty(x.shape[0])
    cdef double[::1] out = result
    with nogil:
        for row in range(x.shape[0]):
            query = x[row]
            if query <= knots[0]:
                out[row] = values[0]
                continue
            if query >= knots[last]:
                out[row] = values[last]
                continue
            # Sorted queries stay in one interval or move on to the next few.
            size = min(8, last - i)
            if not ((knots[i] <= query) & (query < knots[i + size])):
                i, size = 0, last
            while size > 1:
                half = size // 2
                i += half * (knots[i + half] <= query)
                size -= half
            fraction = query - knots[i]
            if knots[i + 1] - knots[i] < 1e308:
                fraction /= knots[i + 1] - knots[i]
            else:
                fraction = (query / 2 - knots[i] / 2) / (knots[i + 1] / 2 - knots[i] / 2)
            out[row] = (1 - fraction) * values[i] + fraction * values[i + 1]
    return result
