# Squared distances from one point to a block of columns.

from libc.math cimport INFINITY, M_PI, fabs, sqrt

from ..._partition._kd cimport LEAF_LIMIT
from ..._vector cimport exp_negative, log_positive

cdef enum:
    FEATURES_PER_PASS = 4  # between looks at whether a whole block is out of reach
    ARCSINE_TERMS = 11  # pairs of terms that give full precision up to 1 / 2


cdef struct Metric:
    Py_ssize_t n_features
    const double* scale  # multiplies each feature's difference
    double power  # Minkowski's p
    double edge  # squared distances from here up need not be exact
    const double* arcsine  # on the unit sphere, the series of asin(x) / x; or NULL


cdef inline void squared_distances(
    const Metric* metric, const double* point, const double* columns,
    Py_ssize_t stride, Py_ssize_t n, double* out,
) noexcept nogil:
    """The n <= LEAF_LIMIT rows have feature j at columns + j * stride."""
    cdef Py_ssize_t i
    if metric.power == 2.0:
        accumulate(metric, 2.0, metric.edge, point, columns, stride, n, out)
        if metric.arcsine:
            chords_to_arcs(metric, out, n)
        return
    if metric.power == 1.0:
        accumulate(metric, 1.0, 2.0 * metric.edge, point, columns, stride, n, out)
    else:
        accumulate(metric, INFINITY, 2.0 * metric.edge, point, columns, stride, n, out)
        if metric.power < INFINITY:
            largest_to_minkowski(metric, point, columns, stride, n, out)
    for i in range(n):
        out[i] *= out[i]


cdef inline double combine(double power, double total, double t) noexcept nogil:
    if power == 2.0:
        return total + t * t
    return total + fabs(t) if power == 1.0 else max(total, fabs(t))


cdef inline void accumulate(
    const Metric* metric, double power, double enough, const double* point,
    const double* columns, Py_ssize_t stride, Py_ssize_t n, double* out,
) noexcept nogil:
    """Combine differences for a power of 1, 2 or infinity, until all are `enough`."""
    cdef Py_ssize_t i, j = 0, k, any_close = True
    cdef double centre[FEATURES_PER_PASS]
    cdef double scale[FEATURES_PER_PASS]
    cdef double total
    while j == 0 or (metric.n_features - j) % FEATURES_PER_PASS:
        centre[0], scale[0] = point[j], metric.scale[j]
        for i in range(n):
            total = out[i] if j else 0.0
            out[i] = combine(power, total, (columns[i] - centre[0]) * scale[0])
        j, columns = j + 1, columns + stride
    while j < metric.n_features and any_close:
        for k in range(FEATURES_PER_PASS):
            centre[k], scale[k] = point[j + k], metric.scale[j + k]
        any_close = False
        for i in range(n):
            total = out[i]
            for k in range(FEATURES_PER_PASS):
                total = combine(
                    power, total, (columns[k * stride + i] - centre[k]) * scale[k]
                )
            out[i] = total
            any_close |= total < enough
        j, columns = j + FEATURES_PER_PASS, columns + FEATURES_PER_PASS * stride


cdef inline void largest_to_minkowski(
    const Metric* metric, const double* point, const double* columns,
    Py_ssize_t stride, Py_ssize_t n, double* largest,
) noexcept nogil:
    """Powers are taken relative to the largest difference, so that none overflows."""
    cdef double total[LEAF_LIMIT]
    cdef double ratio, power = metric.power
    cdef Py_ssize_t i, j
    for i in range(n):
        total[i] = 0.0
    for j in range(metric.n_features):
        for i in range(n):
            ratio = fabs((columns[j * stride + i] - point[j]) * metric.scale[j])
            ratio = ratio / largest[i] if ratio < largest[i] else 1.0
            total[i] += exp_negative(power * log_positive(ratio)) if ratio else 0.0
    for i in range(n):
        largest[i] /= max(exp_negative(-log_positive(total[i]) / power), 1e-308)


cdef inline void chords_to_arcs(
    const Metric* metric, double* squares, Py_ssize_t n
) noexcept nogil:
    cdef double x, y, y2, even, odd, angle, scale = metric.scale[0]
    cdef const double* series = metric.arcsine
    cdef Py_ssize_t i, k
    for i in range(n):
        # The arc is 2 asin(x). Above 1/2, asin(x) = pi / 2 - 2 asin(sqrt((1 - x) / 2)).
        x = min(sqrt(squares[i]) * (0.5 / scale), 1.0)
        y = x if x <= 0.5 else sqrt(0.5 - 0.5 * x)
        y2, even, odd = y * y, 0.0, 0.0
        for k in range(ARCSINE_TERMS):
            even = even * (y2 * y2) + series[2 * (ARCSINE_TERMS - k) - 2]
            odd = odd * (y2 * y2) + series[2 * (ARCSINE_TERMS - k) - 1]
        angle = 2.0 * y * (even + y2 * odd)
        angle = (angle if x <= 0.5 else M_PI - 2.0 * angle) * scale
        squares[i] = angle * angle
